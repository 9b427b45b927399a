"""The reader of Avro container files."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, BinaryIO

import cramjam
import fastavro
import msgspec
import pyarrow as pa
from fastavro.schema import SchemaParseException

from transforms.core.errors import ConversionError
from transforms.tables.readers.base import (
    MAX_BATCH_ROWS,
    PART_BYTES,
    ColumnFilter,
    FilePart,
    ReaderOptions,
    RowBatch,
    TableReader,
    create_whole_file_part,
)
from transforms.tables.readers.binary_files import check_magic, open_binary_file
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.normalize_types import build_typed_batch, flatten_columns

_MAGIC = b"Obj\x01"
# As Python objects, records take many times their encoded size.
_BATCH_BYTES = PART_BYTES // 8
_VALUE_COLUMN_NAME = "value"
# The logical types that Arrow converts itself. A UUID becomes its text.
_ARROW_VALUE_TYPES = (bytes, date, datetime, time, Decimal)
_READ_ERRORS = (
    ValueError,
    EOFError,
    LookupError,
    TypeError,
    OverflowError,
    MemoryError,
    RecursionError,
    SchemaParseException,
    zlib.error,
    cramjam.DecompressionError,
)


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns an Avro reader, with the `json_columns` of `options`.

    Raises:
        ConversionError: `file` is of another kind.
    """
    check_magic(file, _MAGIC, "an Avro file")
    return AvroReader(options.json_columns)


@dataclass(frozen=True)
class AvroReader(TableReader):
    """Reads each record as a row. Records and maps flatten as JSON objects do."""

    json_columns: frozenset[str]

    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        """Yields a single part, since the file has no index of its blocks."""
        yield create_whole_file_part(self, file)

    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        with open_binary_file(part.path, part.source, "Avro", _READ_ERRORS) as stream:
            line = 1
            for records in _read_records(stream):
                columns = _build_columns(part.source, records, column_filter)
                columns = flatten_columns(columns, self.json_columns)
                rows = range(line, line + len(records))
                yield build_typed_batch(part.source, columns, rows, column_filter)
                line = rows.stop


def _read_records(stream: BinaryIO) -> Iterator[list[dict[str, Any]]]:
    """Yields records in lists of about _BATCH_BYTES after decompression."""
    values: list[Any] = []
    size = 0
    for block in fastavro.block_reader(stream):
        get_offset = block.bytes_.tell  # type: ignore[attr-defined]
        for value in block:
            values.append(value)
            if size + get_offset() >= _BATCH_BYTES or len(values) == MAX_BATCH_ROWS:
                yield _convert_to_records(values)
                values, size = [], -get_offset()
        size += get_offset()
    if values:
        yield _convert_to_records(values)


def _convert_to_records(values: list[Any]) -> list[dict[str, Any]]:
    return [
        value if isinstance(value, dict) else {_VALUE_COLUMN_NAME: value}
        for value in msgspec.to_builtins(values, builtin_types=_ARROW_VALUE_TYPES)
    ]


def _build_columns(
    source: str, records: list[dict[str, Any]], column_filter: ColumnFilter
) -> Iterator[tuple[str, pa.Array]]:
    for name in dict.fromkeys(name for record in records for name in record):
        try:
            yield name, pa.array([record.get(name) for record in records])
        except pa.ArrowException as error:
            if column_filter(name):
                raise ConversionError(
                    f"{source}: the column {name!r} is a union of types that no one type holds "
                    f"({error}). Exclude it with --columns."
                ) from None
