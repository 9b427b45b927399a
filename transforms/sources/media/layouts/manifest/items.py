"""Converts the rows of one manifest to items."""

import pkgutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.media.item import Item
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.manifest import labels
from transforms.sources.media.layouts.manifest.annotation_columns import AnnotationColumns
from transforms.sources.media.layouts.manifest.cells import get_column_values, to_texts
from transforms.sources.media.layouts.manifest.column_roles import (
    ManifestColumnRoles,
    assign_column_roles,
)
from transforms.sources.media.layouts.manifest.discovery import DiscoveredManifest
from transforms.sources.media.layouts.manifest.file_columns import FileColumnReader
from transforms.sources.media.layouts.manifest.line_list import EXTRA_FIELDS_COLUMN
from transforms.sources.media.layouts.manifest.object_rows import merge_object_rows
from transforms.sources.media.layouts.manifest.segment_columns import SegmentColumns
from transforms.sources.media.layouts.manifest.split_columns import parse_split
from transforms.tables.readers.base import FilePart, RowBatch


class ManifestItemReader:
    """Reads one manifest. `declare_columns` must precede `read_items`.

    Attributes:
        file: The manifest.
        split: The split of the rows that state none.
        roles: The columns of labels, texts and splits.
    """

    def __init__(self, context: FormatContext, manifest: DiscoveredManifest) -> None:
        """Scans `manifest`, which belongs to `context`, and assigns roles to its columns.

        Raises:
            ConversionError: If the file has no rows, or no column of media files.
        """
        self._context = context
        self.file, self._table, self.split = manifest
        table = self._table
        table.check_is_manifest()
        self._segment_columns = SegmentColumns.detect(table)
        self._files = FileColumnReader(context, manifest)
        self._companion_columns = self._files.find_companion_columns()
        file_columns = [table.media_columns, *self._companion_columns.values()]
        first_values = _omit_keys(table.first_values, *file_columns, table.empty_file_columns)
        self._annotation_columns = self._detect_annotation_columns(first_values)
        if self._annotation_columns:
            first_values = _omit_keys(first_values, self._annotation_columns.column_names)
        self.roles = assign_column_roles(table, first_values)
        if self._has_row_per_object:
            self.roles = ManifestColumnRoles(split=self.roles.split)
        self._other_columns = list(_omit_keys(first_values, self.roles))
        self._stored_columns: set[str] = set()
        self._label_reader: labels.LabelColumn | labels.OneHotColumns | None = None

    @property
    def is_path_list(self) -> bool:
        """Whether the manifest states nothing about its files, except possibly their split."""
        return not (
            self.describes_files
            or self._label_reader
            or self._other_columns
            or any(self.roles._replace(split=None))
            or self._table.media_columns.content
        )

    @property
    def describes_files(self) -> bool:
        """Whether the rows have annotations or companions, so that directories are no classes."""
        return bool(self._annotation_columns or self._companion_columns)

    @cached_property
    def one_hot_columns(self) -> list[str]:
        """The columns that encode the labels, with a column for each class."""
        context = self._context
        if self.roles.label or context.options.label_column is not None or self._annotation_columns:
            return []
        is_requested = context.passthrough_columns.is_requested
        candidates = [name for name in self._other_columns if not is_requested(name)]
        return labels.find_label_columns(self._table, candidates)

    def contradicts_one_hot(self, column_names: set[str]) -> bool:
        """Returns whether the manifest has some of `column_names`, but not as its labels."""
        return not self.one_hot_columns and not column_names.isdisjoint(self._other_columns)

    def has_regression_target(self) -> bool:
        """Returns whether the label column holds numbers to predict, and not classes."""
        column = self.roles.label
        return bool(column and labels.has_regression_target(self._context, self._table, column))

    def declare_columns(self, *, is_regression: bool, is_one_hot: bool) -> None:
        """Declares the classes, the passthrough columns and the unused columns.

        Args:
            is_regression: Whether the label column is stored as a number.
            is_one_hot: Whether `one_hot_columns` are read as labels.
        """
        context, table = self._context, self._table
        passthrough_columns = context.passthrough_columns
        if self.roles.label and is_regression:
            self._other_columns.append(self.roles.label)
            passthrough_columns.declare_target(self.roles.label)
        elif self.roles.label:
            passthrough_columns.declare_class_column(self.roles.label)
            self._label_reader = labels.LabelColumn(context, table, self.roles.label)
        elif is_one_hot and (names := self.one_hot_columns):
            self._label_reader = labels.OneHotColumns(context, table.source, names)
            self._other_columns = [name for name in self._other_columns if name not in names]
        # The other columns of a row for each object may differ between the rows of one item.
        is_stored = (
            passthrough_columns.is_requested
            if self._has_row_per_object
            else passthrough_columns.includes
        )
        stored_names = set(filter(is_stored, self._other_columns)) - {EXTRA_FIELDS_COLUMN}
        unused_names = (name for name in self._other_columns if name not in stored_names)
        context.declare_unused_fields(self.file, unused_names)
        self._stored_columns = stored_names
        if stored_names:
            for _, batch in table.read_batches(stored_names.__contains__):
                passthrough_columns.declare_columns(batch)

    def read_items(self) -> Iterator[Item]:
        """Returns an item for each row, or each file's rows, including those that are invalid."""
        if self._annotation_columns and self._has_row_per_object:
            return merge_object_rows(self._read_rows(), self._annotation_columns)
        return self._read_rows()

    @property
    def _has_row_per_object(self) -> bool:
        return bool(self._annotation_columns and self._annotation_columns.has_row_per_object)

    def _detect_annotation_columns(self, values: dict[str, object]) -> AnnotationColumns | None:
        for class_path in self._context.media_type.annotation_columns:
            columns_class: type[AnnotationColumns] = pkgutil.resolve_name(class_path)
            if columns := columns_class.detect(self._context, self._table, values):
                return columns
        return None

    def _read_rows(self) -> Iterator[Item]:
        for part, batch, content_hashes in self._table.read_rows():
            for reject in batch.rejects:
                location = self._rewrite_location(reject.source)
                error = InvalidItemError(reject.reason, reject.detail)
                yield Item(FileReference(location, location), self.split, error=error)
            items = self._convert_batch(part, batch)
            if content_hashes is None:
                yield from items
            else:  # These names are often missing or repeated, so the content decides.
                for item, content_hash in zip(items, content_hashes, strict=True):
                    yield item._replace(split_key=content_hash)

    def _convert_batch(self, part: FilePart | None, batch: RowBatch) -> Iterator[Item]:
        if not len(batch):
            return
        roles = self.roles
        row_labels = self._label_reader.read_labels(batch) if self._label_reader else None
        captions = get_column_values(batch, roles.caption)
        texts = get_column_values(batch, roles.text)
        splits = [self._parse_split(value) for value in get_column_values(batch, roles.split)]
        locations = [f"{self.file.source}:{line}" for line in batch.locations["line"].to_pylist()]
        items = self._files.read_files(self._table.media_columns, part, batch, locations, splits)
        for name, columns in self._companion_columns.items():
            companions = self._files.read_files(columns, part, batch, locations, splits, name)
            paths = (
                [True] * len(batch) if columns.content else get_column_values(batch, columns.path)
            )
            items = _add_companions(items, name, companions, paths)
        if self._annotation_columns:
            items = _add_annotations(items, self._annotation_columns, batch, locations)
        if self._segment_columns:
            items = self._segment_columns.add_segments(items, batch, locations)
        cast_results = self._context.passthrough_columns.cast_values(batch, self._stored_columns)
        for row, (item, cast_result) in enumerate(zip(items, cast_results, strict=True)):
            cast_error = cast_result if isinstance(cast_result, InvalidItemError) else None
            yield item._replace(
                split=splits[row],
                labels=row_labels[row] if row_labels else None,
                captions=to_texts(captions[row]) or None,
                text=next(iter(to_texts(texts[row], strip=False)), None),
                passthrough_values=cast_result if isinstance(cast_result, dict) else None,
                error=item.error or cast_error,
            )

    def _rewrite_location(self, location: str) -> str:
        """Replaces the path in "PATH:LINE", which may be a work file, by the manifest's source."""
        return f"{self.file.source}:{location.rpartition(':')[2]}"

    def _parse_split(self, value: object) -> str | None:
        row_split = parse_split(self.roles.split, value) if self.roles.split else None
        return self._context.files.split or row_split or self.split


def _omit_keys(values: dict[str, object], *key_groups: Any) -> dict[str, object]:
    omitted_keys = set().union(*key_groups)
    return {key: value for key, value in values.items() if key not in omitted_keys}


def _add_companions(
    items: Iterator[Item], name: str, companions: Iterator[Item], paths: Sequence[object]
) -> Iterator[Item]:
    """A row whose element of `paths` is empty has no such companion."""
    for item, companion, path in zip(items, companions, paths, strict=True):
        if not path:
            yield item
        elif companion.error:
            yield item._replace(error=item.error or companion.error)
        else:
            yield item._replace(companions={**(item.companions or {}), name: companion.file})


def _add_annotations(
    items: Iterator[Item], columns: AnnotationColumns, batch: RowBatch, locations: Sequence[str]
) -> Iterator[Item]:
    values = {name: get_column_values(batch, name) for name in columns.column_names}
    for row, (item, location) in enumerate(zip(items, locations, strict=True)):
        try:
            annotation = columns.parse_row({name: values[name][row] for name in values})
        except InvalidItemError as error:
            row_error = InvalidItemError(error.reason, f"{location}: {error.detail}")
            yield item._replace(error=item.error or row_error)
        else:
            yield item._replace(annotation=annotation)
