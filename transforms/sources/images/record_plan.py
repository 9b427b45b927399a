"""What the records of a run contain, and the step that decides it before they are encoded."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from transforms.core.errors import ConversionError, InvalidItemError
from transforms.core.split_names import TRAIN
from transforms.execution.step import Step
from transforms.io.input_file import FileReference, InputFileReader
from transforms.sources.images import keys
from transforms.sources.images.codec.deep_decoders import detect_array_layout
from transforms.sources.images.codec.encoded_image import ArrayLayout
from transforms.sources.images.companions import SEGMENT_MAP, SEMANTIC_MASK
from transforms.sources.images.image_feature import ImageFeature
from transforms.sources.images.item_contents import ItemContents
from transforms.sources.images.masks.classes import MaskClasses
from transforms.sources.images.masks.mapping_resolution import (
    resolve_mask_classes,
    resolve_mask_mapping,
)
from transforms.sources.images.masks.mask_file import MaskFile, decode_mask_file
from transforms.sources.images.masks.semantic import (
    MaskMapping,
    collect_mask_evidence,
)
from transforms.sources.images.options import ImageOptions
from transforms.sources.media.item import Item
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.path_rules import get_suffix
from transforms.sources.media.work_units import MAX_CHUNK_ITEMS, ItemUnit

MAX_KEYPOINT_COUNT = 1000
_SAMPLE_UNIT_COUNT = 4
_SAMPLE_ITEMS_PER_UNIT = 16
_ARRAY_SUFFIXES = (".tif", ".tiff", ".pnm")


@dataclass(frozen=True)
class RecordPlan:
    """The result of `PlanRecords`.

    Attributes:
        image: The main image.
        further_images: The other images of a sample.
        mask_mapping: The mapping of semantic masks, or None if there are none.
        contents: The optional features of the records.
        required_companions: The companions that each item of a split must have.
        omitted_keys: The features that the items have, but the reference dataset lacks.
    """

    image: ImageFeature
    further_images: tuple[ImageFeature, ...]
    mask_mapping: MaskMapping | None
    contents: ItemContents
    required_companions: dict[str | None, list[str]]
    omitted_keys: list[str]


@dataclass(frozen=True)
class PlanRecords(Step[ImageOptions, ItemUnit, ItemContents, RecordPlan]):
    """Finds the features that the items need, and the types that all of them must share."""

    title = "Inspecting annotations"
    index: ItemIndex

    def list_tasks(self) -> list[ItemUnit]:
        """Returns the units of the index, unless their items have nothing but an image."""
        has_details = self.index.present_fields & {"annotation", "source_id", "companions"}
        return self.index.units if has_details else []

    def process_task(self, index: int, task: ItemUnit) -> ItemContents:
        """Returns what the items of the unit `task` have."""
        contents = ItemContents()
        for item in task.read_items():
            contents.add_item(item)
        if SEMANTIC_MASK in self.index.companion_names:
            masks = _read_masks(task.read_items())
            contents.mask_evidence = collect_mask_evidence(masks, self._resolve_mask_classes())
        return contents

    def combine_results(self, results: Iterator[ItemContents]) -> ItemContents:
        """Returns what the items of all `results` have."""
        contents = ItemContents()
        for unit_contents in results:
            contents.merge(unit_contents)
        return contents

    def merge_results(self, results: Iterator[ItemContents]) -> RecordPlan:
        """Returns the plan for the units' `results`, in which the reference's types win."""
        options, reference_schema = self.run.options, self.run.reference_schema
        contents = self.combine_results(results)
        omitted_keys = contents.conform_to_reference(reference_schema) if reference_schema else []
        if len(contents.keypoint_names) > MAX_KEYPOINT_COUNT:
            raise ConversionError(
                f"The annotations have {len(contents.keypoint_names):,} distinct keypoint names, "
                f"and the limit is {MAX_KEYPOINT_COUNT:,}. Use the same names in every class."
            )
        names = [name for name in self.index.companion_names if name != SEGMENT_MAP]
        mask_mapping = None
        if SEMANTIC_MASK in names:
            classes, evidence = self._resolve_mask_classes(), contents.mask_evidence
            mask_mapping = resolve_mask_mapping(options, classes, evidence, reference_schema)
        # A separate evaluation split may have no masks or targets at all.
        required_companions: dict[str | None, list[str]] = dict.fromkeys(
            (TRAIN, *(options.splits or ())), names
        )
        for split in {split for split, _ in contents.split_companions} - set(required_companions):
            present_names = [name for name in names if (split, name) in contents.split_companions]
            required_companions[split] = present_names
        sample = self._sample_items()
        image = self._plan_image(keys.IMAGE_PREFIX, [item.file for item in sample])
        image = replace(image, is_raw=options.image_encoding == "raw")
        further_images = tuple(
            self._plan_image(name, list(_select_companions(sample, name)))
            for name in names
            if name != SEMANTIC_MASK
        )
        return RecordPlan(
            image, further_images, mask_mapping, contents, required_companions, omitted_keys
        )

    def _resolve_mask_classes(self) -> MaskClasses:
        return resolve_mask_classes(self.run.options, self.index, self.run.reference_schema)

    def _sample_items(self) -> list[Item]:
        """Returns a bounded number of items, evenly spaced over the input."""
        units = self.index.units
        sample = []
        for unit in units[:: math.ceil(len(units) / _SAMPLE_UNIT_COUNT) or 1]:
            items = [item for item in islice(unit.read_items(), MAX_CHUNK_ITEMS) if not item.error]
            sample += items[:: math.ceil(len(items) / _SAMPLE_ITEMS_PER_UNIT) or 1]
        return sample

    def _plan_image(self, name: str, sample_files: list[FileReference]) -> ImageFeature:
        """The reference, or else the most frequent type, wins. Other images are then rejected."""
        if image := ImageFeature.from_reference(name, self.run.reference_schema):
            return image
        photo_suffixes = self.run.options.media_type.suffixes.difference(_ARRAY_SUFFIXES)
        layout_counts = Counter[ArrayLayout | None]({None: 0})  # None wins a tie.
        with InputFileReader() as reader:
            for file in sample_files:
                if get_suffix(file.name) in photo_suffixes:
                    layout_counts[None] += 1
                else:
                    with suppress(InvalidItemError):
                        layout_counts[detect_array_layout(reader.read_if_allowed(file))] += 1
        return ImageFeature(name, layout_counts.most_common(1)[0][0])


def _select_companions(items: Iterable[Item], name: str) -> Iterator[FileReference]:
    for item in items:
        if not item.error and item.companions and name in item.companions:
            yield item.companions[name]


def _read_masks(items: Iterable[Item]) -> Iterator[MaskFile]:
    """Yields the semantic masks that decode. The encoding step rejects the others."""
    with InputFileReader() as reader:
        for file in _select_companions(items, SEMANTIC_MASK):
            with suppress(InvalidItemError):
                yield decode_mask_file(reader.read_if_allowed(file), file.source)
