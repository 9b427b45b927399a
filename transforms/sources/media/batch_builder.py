"""Builds batches of rows from items and the contents of their files."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import compute_offsets
from tfr_dataset.format.parse_spec import DTYPE_NAMES
from tfr_dataset.schema import Feature, Schema
from transforms.core.batch import Batch, FileValue
from transforms.core.errors import InvalidItemError
from transforms.core.split_names import TRAIN
from transforms.sources.media.item import Item
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.text_encoders import TextEncoder
from transforms.vocabulary.labels import NO_LABEL_ID, ClassLabels

# The fields of Item that a model is trained to predict, with their names in reject reasons.
_TARGET_NOUNS = {
    "labels": "label",
    "annotation": "annotation",
    "captions": "caption",
    "text": "text",
}


class MediaBatchBuilder:
    """Accumulates the rows of one batch of one split.

    Attributes:
        counters: The counts of the batch's items, for the report.
    """

    def __init__(
        self,
        *,
        schema: Schema,
        index: ItemIndex,
        options: MediaOptions,
        measured_keys: tuple[str, ...],
        split: str | None,
    ) -> None:
        """Starts an empty batch.

        Args:
            schema: Determines the batch's columns.
            index: Supplies the vocabularies, and the fields that items are required to have.
            options: The run's options.
            measured_keys: The keys of the values whose ranges the batch has.
            split: The split of every item.
        """
        self._schema = schema
        self._index = index
        self._options = options
        self._keys = options.media_type.keys
        self._measured_keys = measured_keys
        self._split = split
        self._required_fields = self._list_required_fields()
        self._rows: list[dict[str, Any]] = []
        self._row_sources: list[str] = []
        self._file_values: list[FileValue | None] = []
        self._item_count = 0
        self.counters = Counter[str]()

    @property
    def row_count(self) -> int:
        """The number of rows so far."""
        return len(self._rows)

    def add_rows(
        self,
        item: Item,
        values: dict[str, Any],
        *,
        file_value: FileValue | None = None,
        is_new_item: bool = True,
    ) -> None:
        """Adds one row, or one for each caption.

        Args:
            item: An item of this batch's split, which `validate_item` has accepted.
            values: The values of the medium's own features, by record key.
            file_value: The one of `values` that is the content of the item's file, if any.
            is_new_item: False for the further clips of an item, which is counted once.
        """
        keys = self._keys
        row = {
            **(item.passthrough_values or {}),
            keys.text: item.text,
            keys.filename: item.file.name,
            keys.source_id: item.source_id,
            **values,
        }
        if classes := self._index.vocabularies.item_classes:
            self._set_class_values(row, item, classes)
        if item.captions is None:
            rows = [row]
        else:
            rows = [row | {keys.caption_text: caption} for caption in item.captions or [""]]
        self._rows += rows
        self._row_sources += [item.file.source] * len(rows)
        self._file_values += [file_value] * len(rows)
        self._item_count += is_new_item

    def build(self) -> Batch:
        """Returns the batch, which must have at least one row. The builder cannot be reused."""
        vocabularies = self._index.vocabularies
        if vocabularies.captions:
            self._encode_captions(vocabularies.captions)
        if vocabularies.transcriptions:
            self._encode_transcriptions(vocabularies.transcriptions)
        columns = {
            feature.key: _build_column(self._get_values(feature.key), _get_arrow_type(feature))
            for feature in self._schema.features
        }
        ranges = {}
        for key in self._measured_keys:
            if values := [value for value in self._get_values(key) if value is not None]:
                ranges[key] = (min(values), max(values))
        self._rows.clear()  # The columns are copies, and a row may have many megabytes.
        return Batch(
            pa.table(columns),
            self._split,
            get_source_location=self._row_sources.__getitem__,
            item_count=self._item_count,
            counters=self.counters,
            ranges=ranges,
            file_values=self._file_values,
        )

    def _get_values(self, key: str) -> list[Any]:
        return [row.get(key) for row in self._rows]

    def _list_required_fields(self) -> list[str]:
        """Returns the targets that each item needs. A separate test split may have none."""
        if self._split != TRAIN and self._split not in (self._options.splits or ()):
            return []
        optional_fields = {"labels"} if self._index.is_multi_label else set()
        required_fields = self._index.present_fields - optional_fields
        return [name for name in _TARGET_NOUNS if name in required_fields]

    def validate_item(self, item: Item) -> None:
        """Raises InvalidItemError if `item` lacks a target, or has an unknown character."""
        for field_name in self._required_fields:
            if getattr(item, field_name) is None:
                noun = _TARGET_NOUNS[field_name]
                raise InvalidItemError(
                    f"no {noun}",
                    f"it has no {noun}, but other items do. Add one, or remove the item.",
                )
        encoder = self._index.vocabularies.transcriptions
        if self._options.charset and encoder and item.text:
            unknown_characters = set(item.text).difference(encoder.entries)
            if unknown_characters:
                raise InvalidItemError(
                    "unknown character",
                    f"its text contains {min(unknown_characters)!r}, which is not in --charset "
                    f"{self._options.charset}. Correct the text, or add the character.",
                )

    def _set_class_values(self, row: dict[str, Any], item: Item, classes: ClassLabels) -> None:
        class_ids = [classes.ids[label] for label in item.label_tuple]
        if self._index.is_multi_label:
            class_ids = [class_id for class_id in class_ids if class_id != NO_LABEL_ID]
            row[self._keys.class_id] = class_ids
            row[self._keys.class_name] = list(map(classes.get_name, class_ids))
        elif class_ids and (class_ids != [NO_LABEL_ID] or "labels" in self._required_fields):
            # Where labels are optional, an unlabeled item has no value in place of NO_LABEL_ID.
            row[self._keys.class_id] = class_ids[0]
            row[self._keys.class_name] = classes.get_name(class_ids[0])
        if self._keys.class_name_copy:
            row[self._keys.class_name_copy] = row.get(self._keys.class_name)

    def _encode_captions(self, encoder: TextEncoder) -> None:
        """Adds each caption's tokens and ids, between start and end tokens unless it is empty."""
        keys = self._keys
        *_, start_token, end_token = encoder.special_tokens
        start_id = encoder.special_tokens.index(start_token)
        end_id = encoder.special_tokens.index(end_token)
        token_lists, id_lists = encoder.encode_texts(self._get_values(keys.caption_text))
        for row, tokens, token_ids in zip(self._rows, token_lists, id_lists, strict=True):
            row[keys.caption_tokens] = [start_token, *tokens, end_token] if tokens else tokens
            row[keys.caption_ids] = [start_id, *token_ids, end_id] if token_ids else token_ids

    def _encode_transcriptions(self, encoder: TextEncoder) -> None:
        _, id_lists = encoder.encode_texts(self._get_values(self._keys.text))
        for row, token_ids in zip(self._rows, id_lists, strict=True):
            row[self._keys.text_ids] = token_ids


class SplitBuilders(dict[str | None, MediaBatchBuilder]):
    """The builder of each split, which `create_builder` creates on first use."""

    def __init__(self, create_builder: Callable[[str | None], MediaBatchBuilder]) -> None:
        self._create_builder = create_builder

    def __missing__(self, split: str | None) -> MediaBatchBuilder:
        return self.setdefault(split, self._create_builder(split))

    def flush(self) -> Iterator[Batch]:
        """Yields the batches that have rows, and empties their builders."""
        for split, builder in self.items():
            if builder.row_count:
                self[split] = self._create_builder(split)
                yield builder.build()


def _build_column(values: list[Any], arrow_type: pa.DataType) -> pa.Array:
    """Joins encoded files, which `pa.array` would copy into a growing buffer, holding the GIL."""
    value_types = set(map(type, values))
    is_binary = value_types == {bytes} and arrow_type == pa.large_binary()
    is_binary_list = value_types == {list} and arrow_type == pa.list_(pa.large_binary())
    if not (is_binary or is_binary_list):
        return pa.array(values, arrow_type)
    offsets = compute_offsets(np.fromiter(map(len, values), np.int64))
    if is_binary_list:
        elements = _build_column(list(chain.from_iterable(values)), pa.large_binary())
        return pa.ListArray.from_arrays(offsets, elements)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))]
    return pa.Array.from_buffers(arrow_type, len(values), buffers)


def _get_arrow_type(feature: Feature) -> pa.DataType:
    arrow_type = pa.type_for_alias(DTYPE_NAMES[feature.dtype].arrow)
    for _ in feature.shape:
        arrow_type = pa.list_(arrow_type)
    return arrow_type
