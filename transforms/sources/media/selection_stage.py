"""The steps that apply `--drop_duplicates`, `--stratify` and `--limit` to the item index.

No file is decoded, and only `--drop_duplicates` reads the files outside the sample.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, NamedTuple, override

import numpy as np
from xxhash import xxh3_64

from transforms.core.errors import InvalidItemError, UsageError
from transforms.core.hashing.text_hash import hash_key
from transforms.core.split_counters import DUPLICATE_REASON
from transforms.core.split_names import TRAIN
from transforms.execution.selection import (
    DUPLICATE,
    DUPLICATE_DETAIL,
    UNSAMPLED,
    CountItems,
    DescribeItems,
    GroupDecisions,
    ItemKeys,
    ItemSelection,
    SelectionSettings,
    SelectItems,
)
from transforms.execution.step import Step
from transforms.sources.media.item import Item
from transforms.sources.media.item_files import ItemFileReader
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.item_splits import create_field_error, get_field_values
from transforms.sources.media.item_store import ItemStore
from transforms.sources.media.item_vocabularies import ItemVocabularyCollector
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.work_units import ItemFiles, ItemUnit

_ITEMS_PER_READ = 256
_UNITS_PER_TASK = 64
_TARGET_COLUMNS = ("label", "target")
_TEXT_FIELDS = frozenset(("captions", "text"))


def list_selection_steps(options: MediaOptions) -> Sequence[type[Step[Any, Any, Any, Any]]]:
    """Returns the steps that replace the `ItemIndex` by the items that `options` select, if any."""
    if not SelectionSettings.from_options(options):
        return ()
    return DescribeMediaItems, CountItems, SelectItems, GroupDecisions, IndexSelectedItems


@dataclass(frozen=True)
class DescribeMediaItems(DescribeItems[MediaOptions, ItemUnit]):
    """Describes the items of the index. Those that `--stratify` divides are in train so far."""

    index: ItemIndex

    @override
    def list_tasks(self) -> list[ItemUnit]:
        return self.index.units

    @override
    def describe_unit(self, unit: ItemUnit) -> Iterator[ItemKeys]:
        options = self.run.options
        for item, content_hash in self._hash_contents(unit):
            keys = ItemKeys(item.split, 1)
            if content_hash is not None:
                keys = keys._replace(content_hashes=np.array([content_hash], np.uint64))
            if options.stratify and item.split == TRAIN:
                stratum = hash_key(self._get_stratum(item, options.stratify))
                keys = keys._replace(split=None, strata=np.array([stratum], np.uint64))
            yield keys

    def _hash_contents(self, unit: ItemUnit) -> Iterator[tuple[Item, int | None]]:
        """Yields each item with its hash, or with None if it cannot be a duplicate."""
        if not self.run.options.drop_duplicates:
            yield from ((item, None) for item in unit.read_items())
            return
        with ItemFileReader() as reader:
            for items in map(list, batched(unit.read_items(), _ITEMS_PER_READ, strict=False)):
                for item, (data, companions) in zip(items, reader.read_items(items), strict=True):
                    yield item, _hash_item(item, data, companions) if data else None

    def _get_stratum(self, item: Item, field: str) -> object:
        """An item that lacks a label or text which others have is left to be rejected."""
        options, present_fields = self.run.options, self.index.present_fields
        if item.labels is None and "labels" in present_fields:
            item = item._replace(labels="")
        if item.text is None and "text" in present_fields:
            item = item._replace(text="")
        values = get_field_values(item, options, {})
        is_passthrough = any(feature.key == field for feature in self.index.passthrough_features)
        is_known = field in values or is_passthrough or item.error
        if not is_known or isinstance(values.get(field), tuple | list):
            raise create_field_error(f"--stratify {field}", item, options)
        return values.get(field)


def _hash_item(item: Item, data: bytes, companions: Mapping[str, bytes]) -> int:
    """Hashes the files of `item` with its labels, so that items in conflict are both kept."""
    targets = [(item.passthrough_values or {}).get(name) for name in _TARGET_COLUMNS]
    labels = sorted(map(str, item.label_tuple)), item.annotation, item.captions, item.text, targets
    digest = xxh3_64(data)
    for name in sorted(companions):
        digest.update(name.encode())
        digest.update(companions[name])
    digest.update(ascii(labels).encode())
    if item.segment is not None:
        digest.update(ascii(item.segment).encode())
    return digest.intdigest()


class _SelectedItems(NamedTuple):
    files: ItemFiles
    vocabularies: ItemVocabularyCollector


@dataclass(frozen=True)
class IndexSelectedItems(Step[MediaOptions, range, _SelectedItems, ItemIndex]):
    """Groups the selected items into new units, and counts the tokens of the final train split.

    The classes stay those of the whole input, so a sample has the class ids of the full dataset.
    """

    title = "Selecting"
    has_local_tasks = False  # They would hold the GIL.
    index: ItemIndex
    selection: ItemSelection

    @override
    def list_tasks(self) -> list[range]:
        if self.run.options.stratify and "captions" in self.index.present_fields:
            return []  # The rows of one file must be compared, wherever they are.
        units = range(len(self.index.units))
        return [units[start : start + _UNITS_PER_TASK] for start in units[::_UNITS_PER_TASK]]

    @override
    def process_task(self, index: int, task: range) -> _SelectedItems:
        options = self.run.options
        item_files = ItemFiles()
        collector = ItemVocabularyCollector(options, self.run.reference_schema)

        def count_tokens(item: Item, split: str) -> tuple[Item, str]:
            collector.add_item(item._replace(labels=None, annotation=None), split)
            return item, split

        with closing(ItemStore(options.media_type)) as store:
            store.add_items(count_tokens(*pair) for pair in self._read_selected_items(task))
            if conflict := store.find_caption_split_conflict():
                raise UsageError(
                    f"--stratify would divide the caption rows of {conflict[0]} between splits. "
                    "Put all its captions in one row, or omit --stratify."
                )
            item_files.write_items(self.get_work_path(), store.iter_stored_items())
        return _SelectedItems(item_files, collector)

    @override
    def combine_results(self, results: Iterator[_SelectedItems]) -> _SelectedItems:
        total = next(results, None) or self.process_task(0, range(len(self.index.units)))
        for result in results:
            total.files.merge(result.files)
            total.vocabularies.merge(result.vocabularies)
        return total

    @override
    def merge_results(self, results: Iterator[_SelectedItems]) -> ItemIndex:
        index = self.index
        item_files, collector = self.combine_results(results)
        encoders = collector.build(index.present_fields & _TEXT_FIELDS)
        vocabularies = replace(
            index.vocabularies, captions=encoders.captions, transcriptions=encoders.transcriptions
        )
        return replace(index, units=item_files.list_units(), vocabularies=vocabularies)

    def _read_selected_items(self, unit_indices: range) -> Iterator[tuple[Item, str]]:
        """Yields each selected item and each duplicate with its split. A duplicate has an error."""
        duplicate_error = InvalidItemError(DUPLICATE_REASON, DUPLICATE_DETAIL)
        for unit_index in unit_indices:
            unit = self.index.units[unit_index]
            decisions = self.selection.read_decisions(unit_index)
            if (decisions == UNSAMPLED).all():
                continue
            for item, decision in zip(unit.read_items(), decisions.tolist(), strict=True):
                if decision == DUPLICATE:
                    yield item._replace(error=duplicate_error), item.split or TRAIN
                elif decision != UNSAMPLED:
                    yield item, self.selection.splits[decision]
