"""Turns the paths and the embedded bytes in a manifest's columns into file references."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfr_dataset import storage
from transforms.core import split_names
from transforms.core.errors import ConversionError, InvalidItemError
from transforms.io.exclusion import ExclusionFilter
from transforms.io.file_names import normalize_name
from transforms.io.input_file import FileReference
from transforms.sources.media import path_rules
from transforms.sources.media.item import EXCLUDED_ERROR, Item
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.manifest.cells import get_column_values, to_texts
from transforms.sources.media.layouts.manifest.discovery import DiscoveredManifest
from transforms.sources.media.layouts.manifest.media_columns import MediaColumns
from transforms.sources.media.parquet_cells import ParquetCell, ParquetColumn
from transforms.tables.readers.base import FilePart, RowBatch


class FileColumnReader:
    """Finds the files that the rows of one manifest refer to."""

    def __init__(self, context: FormatContext, manifest: DiscoveredManifest) -> None:
        """Prepares to read the columns of `manifest`, which belongs to `context`."""
        self._context = context
        self._file, self._table, self._manifest_split = manifest
        self._exclusions = ExclusionFilter(context.options.exclude)
        indexes = context.media_indexes or [context.files]
        self._stored_splits = {index.split for index in indexes} | {
            split_names.find_split_directory(directory)
            for index in indexes
            for directory in index.media_counts
        }

    def find_companion_columns(self) -> dict[str, MediaColumns]:
        """Returns the columns of further files, by the name of the companions that they hold.

        Raises:
            ConversionError: If two columns would give the same companion, or a flag names a
                column that does not exist.
        """
        context, table = self._context, self._table
        companion_columns: dict[str, MediaColumns] = {}
        for columns in table.other_media_columns:
            name = context.conventions.get_column_companion(columns.name)
            if not name or not self._has_companions(columns, name):
                continue
            if companion_columns.setdefault(name, columns) != columns:
                raise ConversionError(
                    f"{table.source}: the columns {companion_columns[name].name} and "
                    f"{columns.name} each contain the {name} files. Drop one with --columns=-NAME."
                )
        context.conventions.check_columns(table.source, set(companion_columns))
        return companion_columns

    def read_files(
        self,
        columns: MediaColumns,
        part: FilePart | None,
        batch: RowBatch,
        locations: Sequence[str],
        splits: Sequence[str | None],
        companion_name: str | None = None,
    ) -> Iterator[Item]:
        """Returns an item with the file of each row. It has an `error` if there is no such file.

        Args:
            columns: The columns that identify the files.
            part: The part of the manifest that contains `batch`.
            batch: The rows.
            locations: The location of each row.
            splits: The split of each row.
            companion_name: The name of the companions in `columns`, or None for the items' files.
        """
        values = get_column_values(batch, columns.path)
        if part and columns.content:
            return self._list_cells(ParquetColumn(part, columns.content), batch, values, locations)
        paths = [self._parse_path(*pair, columns) for pair in zip(values, locations, strict=True)]
        return self._resolve_paths(paths, locations, splits, companion_name)

    def _has_companions(self, columns: MediaColumns, name: str) -> bool:
        """A column of names, such as those before a renaming, is no column of further files."""
        context, table = self._context, self._table
        if not context.passthrough_columns.may_include(columns.name):
            return False
        if columns.content or context.conventions.is_annotation_column(columns.name):
            return True
        sample = table.column_samples[columns.name]
        if not sample.is_complete or table.media_columns.content:
            return False

        def resolve_sources(texts: list[str], companion_name: str | None) -> set[str]:
            placeholders = [""] * len(texts)
            items = self._resolve_paths(texts, placeholders, [None] * len(texts), companion_name)
            return {item.file.source for item in items if not item.error}

        item_texts = table.column_samples[table.media_columns.name].texts
        return any(
            resolve_sources([text], name) - resolve_sources([item_text], None)
            for text, item_text in zip(sample.texts, item_texts, strict=False)
        )

    def _parse_path(self, value: object, location: str, columns: MediaColumns) -> str:
        paths = to_texts(value)
        if len(paths) > 1:
            raise ConversionError(
                f"{location}: the column {columns.name!r} is a list of "
                f"{self._context.media_type.plural_noun}, and this row has {len(paths)}. Write a "
                "row for each, or put each in a column of its own."
            )
        return paths[0] if paths else ""

    def _list_cells(
        self, column: ParquetColumn, batch: RowBatch, paths: list[Any], locations: Sequence[str]
    ) -> Iterator[Item]:
        row_numbers = batch.locations["line"].to_pylist()
        estimated_size = 1 + column.part.size // max(1, len(batch))
        for row_number, path, location in zip(row_numbers, paths, locations, strict=True):
            name = next(map(normalize_name, to_texts(path, strip=False)), None)
            yield Item(
                FileReference(
                    name or f"{self._file.name}:{row_number}",
                    location,
                    self._table.path,
                    estimated_size,
                    (column, ParquetCell(row_number)),
                    order=row_number,
                )
            )

    def _resolve_paths(
        self,
        paths: Sequence[str],
        locations: Sequence[str],
        splits: Sequence[str | None],
        companion_name: str | None,
    ) -> Iterator[Item]:
        context = self._context
        has_companion_input = any(name == companion_name for name, _ in context.companion_inputs)
        is_listed = context.files.media_counts or self._file.layers or has_companion_input
        if is_listed or (context.media_indexes and not companion_name):
            rows = zip(paths, locations, splits, strict=True)
            return (self._resolve_path(*row, companion_name) for row in rows)
        # These files were not listed, so the manifest may refer to any file in storage.
        statuses = storage.stat_files(
            filter(None, (self._find_stored_path(path, companion_name) for path in paths))
        )
        statuses_by_path = {status.path: status for status in statuses if status}
        items = (
            self._build_unlisted_item(path, location, companion_name, statuses_by_path)
            for path, location in zip(paths, locations, strict=True)
        )
        if not context.media_indexes:
            return items
        return (
            self._resolve_path(path, location, split, companion_name) if item.error else item
            for item, path, location, split in zip(items, paths, locations, splits, strict=True)
        )

    def _resolve_path(
        self, path: str, location: str, split: str | None, companion_name: str | None
    ) -> Item:
        context = self._context
        if split and not any(
            stored and split_names.may_be_same_split(stored, split)
            for stored in self._stored_splits
        ):
            split = self._manifest_split  # A column may divide the files of one split directory.
        if not companion_name:
            return context.resolve_item(path, self._file, location, split)
        try:
            return Item(
                context.resolve_companion(path, self._file, location, split, companion_name)
            )
        except InvalidItemError as error:
            return Item(FileReference(path, location), error=error.with_traceback(None))

    def _is_excluded(self, referenced_path: str, companion_name: str | None) -> bool:
        if companion_name or not self._context.options.exclude:
            return False
        return self._exclusions.matches(path_rules.normalize_referenced_path(referenced_path))

    def _find_stored_path(self, referenced_path: str, companion_name: str | None) -> str | None:
        if self._is_excluded(referenced_path, companion_name):
            return None
        return path_rules.resolve_referenced_path(self._file.path, referenced_path)

    def _build_unlisted_item(
        self,
        referenced_path: str,
        location: str,
        companion_name: str | None,
        statuses: Mapping[str, storage.FileStatus],
    ) -> Item:
        name = path_rules.normalize_referenced_path(referenced_path)
        missing_file = FileReference(name, f"{location} ({name})")
        if self._is_excluded(referenced_path, companion_name):
            return Item(missing_file, error=EXCLUDED_ERROR)
        path = path_rules.resolve_referenced_path(self._file.path, referenced_path)
        if path and (status := statuses.get(path)):
            return Item(FileReference(name, status.path, status.path, status.size))
        media_type = self._context.media_type
        if not path:
            detail = "only local and gs:// paths are read. Download the file, and write its path."
        elif companion_name:
            detail = f"{path} does not exist. Add the file, or correct the path."
        else:
            detail = (
                f"{path} does not exist. Add the file, or pass its directory as "
                f"--{media_type.directory_flag}."
            )
        reason = f"missing {companion_name}" if companion_name else media_type.missing_file_reason
        return Item(missing_file, error=InvalidItemError(reason, detail))
