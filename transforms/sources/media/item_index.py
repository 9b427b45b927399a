"""All items of a run, with their splits, their vocabularies and their work units."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from tfr_dataset.format.input_usage import InputUsage
from tfr_dataset.schema import Feature
from transforms.core.errors import ConversionError
from transforms.core.reference_dataset import ReferenceDataset
from transforms.sources.media.companions.metadata import CompanionMetadata
from transforms.sources.media.item import Item
from transforms.sources.media.item_splits import ItemSplitter
from transforms.sources.media.item_store import ItemStore
from transforms.sources.media.item_vocabularies import (
    ITEM_CLASS_VOCABULARY,
    ItemVocabularies,
    ItemVocabularyCollector,
)
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.passthrough_columns import PassthroughColumns
from transforms.sources.media.work_units import ItemFiles, ItemUnit


@dataclass(frozen=True)
class ItemIndex:
    """The result of `IndexInputs`.

    Attributes:
        units: The work units, which together contain every item.
        present_fields: The names of the fields of `Item` that at least one item has.
        is_multi_label: Whether each record has a list of classes.
        vocabularies: The vocabularies of classes, captions and transcriptions.
        passthrough_features: The features of the manifests' passthrough columns.
        companion_names: The sorted keys of `Item.companions` that at least one item has.
        companion_metadata: What the inputs state about the companions of each name.
        input_usage: The files and fields that are not used.
    """

    units: list[ItemUnit]
    present_fields: frozenset[str]
    is_multi_label: bool
    vocabularies: ItemVocabularies
    passthrough_features: tuple[Feature, ...]
    companion_names: tuple[str, ...]
    companion_metadata: dict[str, object]
    input_usage: InputUsage


class ItemIndexBuilder:
    """Builds an `ItemIndex` from the items of all inputs. It is picklable and mergeable.

    Attributes:
        vocabularies: Collects the classes and tokens of the items.
        passthrough_columns: Infers the types of the manifests' passthrough columns.
        companion_names: The keys of `Item.companions` so far.
        companion_metadata: Collects what the inputs state about the companions.
    """

    def __init__(self, options: MediaOptions, reference: ReferenceDataset | None) -> None:
        """Starts an empty index for `options`, held to the `reference` dataset, if any."""
        reference_schema = reference.schema if reference else None
        self.vocabularies = ItemVocabularyCollector(options, reference_schema)
        self.passthrough_columns = PassthroughColumns(options, reference_schema)
        self.companion_names: set[str] = set()
        self.companion_metadata = CompanionMetadata()
        self._options = options
        self._splitter = ItemSplitter(
            options, self.vocabularies.item_classes.declared_names, reference
        )
        self._present_fields: set[str] = set()
        reference_features = reference_schema.features if reference_schema else ()
        self._is_multi_label = bool(options.label_separator) or any(
            feature.alias == ITEM_CLASS_VOCABULARY and feature.shape
            for feature in reference_features
        )
        self._item_files = ItemFiles()
        self._stream_hashes: set[int] = set()

    def add_items(self, items: Iterable[Item], directory: str) -> None:
        """Adds `items` in order, and writes them to a work file in `directory`.

        Raises:
            ConversionError: If a file has captions in two splits.
        """
        with closing(ItemStore(self._options.media_type)) as store:
            store.add_items(map(self._register_item, items))
            if conflict := store.find_caption_split_conflict():
                source, first_split, second_split = conflict
                raise ConversionError(
                    f"{source} has captions in both {first_split!r} and {second_split!r}, so a "
                    "model would be evaluated on its training data. Give all rows of each "
                    f"{self._options.media_type.noun} the same split."
                )
            self._item_files.write_items(directory, store.iter_stored_items())
            self._stream_hashes |= store.hash_streams()

    def list_decisions(self) -> dict[str, object]:
        """Returns what has been inferred from the items, as for `FileIndex.record_decision`."""
        types = self.passthrough_columns.column_types
        return {f"the type of the column {name!r}": types[name] for name in types} | {
            "the further files of a sample": sorted(self.companion_names)
        }

    def merge(self, other: "ItemIndexBuilder") -> None:
        """Adds the items of `other`, which follow these and have other files.

        Raises:
            ConversionError: If the two contradict each other, or share a sequential stream.
        """
        if not self._stream_hashes.isdisjoint(other._stream_hashes):
            raise ConversionError("The members of a compressed archive are in several tasks.")
        self._stream_hashes |= other._stream_hashes
        self._item_files.merge(other._item_files)
        self._present_fields |= other._present_fields
        self._is_multi_label |= other._is_multi_label
        self._splitter.add_splits(other._splitter.splits)
        self.vocabularies.merge(other.vocabularies)
        self.passthrough_columns.merge(other.passthrough_columns)
        self.companion_names |= other.companion_names
        self.companion_metadata.merge(other.companion_metadata)

    def build(self, input_usage: InputUsage) -> ItemIndex:
        """Returns the index, with the `input_usage` of the layouts.

        Raises:
            ConversionError: If a vocabulary is invalid.
        """
        notices = tuple(self.passthrough_columns.list_notices())
        return ItemIndex(
            units=self._item_files.list_units(),
            present_fields=frozenset(self._present_fields),
            is_multi_label=self._is_multi_label,
            vocabularies=self.vocabularies.build(self._present_fields),
            passthrough_features=tuple(self.passthrough_columns.build_features()),
            companion_names=tuple(sorted(self.companion_names)),
            companion_metadata=self.companion_metadata.values,
            input_usage=input_usage + InputUsage(notices=notices),
        )

    def _register_item(self, item: Item) -> tuple[Item, str]:
        """Records the fields, classes and tokens of `item`, and returns it with its split."""
        self._present_fields.update(
            [name for name, value in zip(item._fields, item, strict=True) if value is not None]
        )
        if isinstance(item.labels, tuple):
            self._is_multi_label = True
        if item.companions:
            self.companion_names.update(item.companions)
        split = self._splitter.assign_split(item)
        self.vocabularies.add_item(item, split)
        return item, split
