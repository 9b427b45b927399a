"""The Parquet reader."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from transforms.core.arrow_lists import FlattenedList
from transforms.core.errors import ConversionError
from transforms.tables.readers.base import (
    MAX_BATCH_ROWS,
    PART_BYTES,
    ColumnFilter,
    FilePart,
    ReaderOptions,
    RowBatch,
    TableReader,
    check_column_count,
)
from transforms.tables.readers.batch_sizes import (
    MIN_VALUE_BYTES,
    measure_decoded_bytes,
    resize_batches,
)
from transforms.tables.readers.binary_files import (
    check_magic,
    check_uncompressed,
    open_binary_file,
)
from transforms.tables.readers.class_names import read_schema_class_names
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.normalize_types import build_typed_batch, flatten_columns

_MAGIC = b"PAR1"
_KIND = "a Parquet file"
# What one read may decode to, if every row has the longest value of each dictionary.
_MAX_READ_BYTES = 8 * PART_BYTES
# A column chunk that stores this much for each value repeats little, and is costly to read twice.
_MAX_PROBED_BYTES_PER_VALUE = 256
# Assumed for the values of such a chunk, and for those stored as a prefix of the previous one.
_ASSUMED_VALUE_BYTES = 64 << 10
_PROBE_ROWS = 64
_STREAM_OPTIONS = {"buffer_size": 1 << 20, "pre_buffer": False}


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns a Parquet reader, with the `json_columns` of `options`.

    Raises:
        ConversionError: `file` is of another kind, or is compressed as a whole.
    """
    check_magic(file, _MAGIC, _KIND)
    check_uncompressed(file, _KIND)
    return ParquetReader(options.json_columns)


@dataclass(frozen=True)
class ParquetReader(TableReader):
    """Reads Parquet files. A part is a range of row groups."""

    json_columns: frozenset[str] = frozenset()

    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        with _open_stream(file.path, file.source) as stream:
            metadata = pq.read_metadata(stream)
        start, first_line, row_count, size = 0, 1, 0, 0
        for stop in range(1, metadata.num_row_groups + 1):
            row_group = metadata.row_group(stop - 1)
            row_count += row_group.num_rows
            size += _estimate_decoded_bytes(row_group)
            if row_count and (size >= PART_BYTES or stop == metadata.num_row_groups):
                yield FilePart(self, file.path, file.source, start, stop, first_line, size)
                first_line += row_count
                start, row_count, size = stop, 0, 0

    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        with _open_stream(part.path, part.source) as stream:
            parquet_file = _open_parquet(stream, int96_unit="us")
            class_names = read_schema_class_names(parquet_file.schema_arrow)
            names = _select_columns(
                part.source, parquet_file.schema_arrow, self.json_columns, column_filter
            )
            batch_size = _compute_batch_size(stream, parquet_file, part, names)
            batches = _iterate_batches(parquet_file, part, names, batch_size)
            # An INT96 time has nanoseconds and any year, which no single Arrow type holds. Each
            # such column is read again in nanoseconds, and follows the others.
            if any(column.physical_type == "INT96" for column in parquet_file.schema):
                nanosecond_file = _open_parquet(stream, int96_unit="ns")
                int96_names = [
                    field.name
                    for field in nanosecond_file.schema_arrow
                    if field.name in names and field != parquet_file.schema_arrow.field(field.name)
                ]
                extra_batches = _iterate_batches(nanosecond_file, part, int96_names, batch_size)
                batches = map(_join_columns, batches, extra_batches)
            line = part.first_line
            for table in resize_batches(batches):
                named_columns = list(zip(table.column_names, table.columns, strict=True))
                columns = flatten_columns(named_columns[: len(names)], self.json_columns)
                nanoseconds = dict(flatten_columns(named_columns[len(names) :], self.json_columns))
                columns = (
                    (name, _add_nanoseconds(part.source, name, column, nanoseconds.get(name)))
                    for name, column in columns
                )
                rows = range(line, line + len(table))
                batch = build_typed_batch(part.source, columns, rows, column_filter)
                yield replace(batch, class_names=class_names)
                line = rows.stop


def _open_stream(path: str, source: str) -> AbstractContextManager[BinaryIO]:
    return open_binary_file(path, source, "Parquet", (pa.ArrowException, OSError, UnicodeError))


def _open_parquet(stream: BinaryIO, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(stream, coerce_int96_timestamp_unit=int96_unit, **_STREAM_OPTIONS)


def _compute_batch_size(
    stream: BinaryIO, parquet_file: pq.ParquetFile, part: FilePart, names: Sequence[str]
) -> int:
    """Returns how many rows of the columns `names` to read at a time.

    The metadata counts a repeated text once, so the dictionaries are read to bound the size.
    """
    metadata, selected_names = parquet_file.metadata, set(names)
    text_paths = {
        index: ".".join(path)
        for index, path in enumerate(parquet_file.reader.column_paths)
        if path[0] in selected_names and parquet_file.schema[index].physical_type == "BYTE_ARRAY"
    }
    encoded_file = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=[*text_paths.values()], **_STREAM_OPTIONS
    )
    row_count = max_row_bytes = 0
    for group_index in range(part.start, part.stop):
        row_group = metadata.row_group(group_index)
        row_count += row_group.num_rows
        max_bytes = 0
        for index, path in text_paths.items():
            chunk = row_group.column(index)
            is_large = (
                chunk.total_uncompressed_size > chunk.num_values * _MAX_PROBED_BYTES_PER_VALUE
            )
            if is_large or "DELTA_BYTE_ARRAY" in chunk.encodings:
                max_bytes += chunk.num_values * _ASSUMED_VALUE_BYTES
            elif chunk.has_dictionary_page and chunk.num_values:
                max_bytes += chunk.num_values * _measure_dictionary(encoded_file, group_index, path)
        max_row_bytes = max(max_row_bytes, max_bytes // max(row_group.num_rows, 1))
    batch_size = row_count * PART_BYTES // max(part.size, PART_BYTES)
    return max(1, min(batch_size, _MAX_READ_BYTES // max(max_row_bytes, 1), MAX_BATCH_ROWS))


def _measure_dictionary(encoded_file: pq.ParquetFile, group_index: int, path: str) -> int:
    """Returns the size of the longest value in the dictionary of one column chunk."""
    # The first row that has a value comes with the entire dictionary.
    batches = encoded_file.iter_batches(_PROBE_ROWS, [group_index], [path], use_threads=False)
    for batch in batches:
        values = FlattenedList.from_column(batch.column(0)).values
        while isinstance(values.type, pa.StructType):
            values = FlattenedList.from_column(values.field(0)).values
        if not isinstance(values.type, pa.DictionaryType):
            break
        if len(values.dictionary):
            return int(np.max(measure_decoded_bytes(values.dictionary)))
    return 0


def _iterate_batches(
    parquet_file: pq.ParquetFile, part: FilePart, names: list[str], batch_size: int
) -> Iterator[pa.RecordBatch]:
    row_groups = range(part.start, part.stop)
    yield from parquet_file.iter_batches(batch_size, row_groups, names, use_threads=False)


def _join_columns(left: pa.RecordBatch, right: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch(left.columns + right.columns, left.column_names + right.column_names)


def _add_nanoseconds(
    source: str, name: str, column: pa.Array, nanosecond_column: pa.Array | None
) -> pa.Array:
    """Returns the reading of an INT96 column that is exact.

    Args:
        source: How messages refer to the file.
        name: The name of the column.
        column: The values in microseconds, which may be truncated.
        nanosecond_column: The values in nanoseconds, which may have overflowed. None if the column
            is no INT96.
    """
    if nanosecond_column is None or nanosecond_column.type == column.type:
        return column
    microseconds, nanoseconds = (
        np.asarray(FlattenedList.from_column(array).values.view(pa.int64()).drop_null())
        for array in (column, nanosecond_column)
    )
    if np.array_equal(microseconds * 1000, nanoseconds):  # Both sides overflow alike.
        return column
    if np.array_equal(microseconds, nanoseconds // 1000):
        return nanosecond_column
    raise ConversionError(
        f"{source}: the column {name!r} has both nanoseconds and times outside the years 1678 to "
        "2261, which 64 bits cannot hold. Export it in microseconds."
    )


def _select_columns(
    source: str, schema: pa.Schema, json_columns: frozenset[str], column_filter: ColumnFilter
) -> list[str]:
    """Returns the top-level columns that contain a flattened column accepted by the filter."""
    selected_names = []
    for field in schema:
        columns = flatten_columns([(field.name, pa.nulls(0, field.type))], json_columns)
        if [name for name, _ in columns if column_filter(name)]:
            selected_names.append(field.name)
    check_column_count(source, len(selected_names))
    return selected_names


def _estimate_decoded_bytes(row_group: pq.RowGroupMetaData) -> int:
    """Counts each value too, since dictionary and run-length encodings expand in memory."""
    value_count = sum(row_group.column(index).num_values for index in range(row_group.num_columns))
    return int(row_group.total_byte_size + MIN_VALUE_BYTES * value_count)
