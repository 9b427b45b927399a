"""The reader of Arrow's IPC formats: the stream that Hugging Face saves, and the file (Feather)."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from tfr_dataset import storage
from transforms.tables.readers.base import (
    ColumnFilter,
    FilePart,
    ReaderOptions,
    RowBatch,
    TableReader,
    create_whole_file_part,
)
from transforms.tables.readers.batch_sizes import resize_batches
from transforms.tables.readers.binary_files import (
    check_magic,
    check_uncompressed,
    open_binary_file,
)
from transforms.tables.readers.class_names import (
    ClassNames,
    parse_class_names,
    read_schema_class_names,
)
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.normalize_types import build_typed_batch, flatten_columns

_FILE_MAGIC = b"ARROW1\0\0"
_STREAM_MAGIC = b"\xff\xff\xff\xff"
_KIND = "an Arrow file"
# A corrupt length can ask for any amount of memory.
_READ_ERRORS = (pa.ArrowException, OSError, MemoryError, OverflowError, UnicodeError)


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns a reader of `file`, with the `json_columns` of `options`.

    Raises:
        ConversionError: `file` is of another kind.
    """
    check_magic(file, (_FILE_MAGIC, _STREAM_MAGIC), _KIND)
    is_stream = file.read_head().startswith(_STREAM_MAGIC)
    if not is_stream:
        check_uncompressed(file, _KIND)
    info_path = storage.join(posixpath.dirname(file.path), "dataset_info.json")
    class_names = parse_class_names(storage.read(info_path)) if storage.stat(info_path) else {}
    return ArrowReader(is_stream, class_names, options.json_columns)


@dataclass(frozen=True)
class ArrowReader(TableReader):
    """Reads an Arrow file from start to end.

    Attributes:
        is_stream: Whether the file has the stream format, which has no footer.
        class_names: Those of the dataset_info.json beside the file.
        json_columns: As in ReaderOptions.
    """

    is_stream: bool
    class_names: ClassNames
    json_columns: frozenset[str]

    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        """Yields a single part: a stream has no index, and reading is only a copy."""
        yield create_whole_file_part(self, file)

    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        with open_binary_file(part.path, part.source, "Arrow", _READ_ERRORS) as stream:
            if self.is_stream:
                reader = record_batches = pa.ipc.open_stream(stream)
            else:
                reader = pa.ipc.open_file(stream)
                record_batches = map(reader.get_batch, range(reader.num_record_batches))
            class_names = self.class_names | read_schema_class_names(reader.schema)
            line = 1
            for table in resize_batches(map(_validate_batch, record_batches)):
                columns = flatten_columns(
                    zip(table.column_names, table.columns, strict=True), self.json_columns
                )
                rows = range(line, line + len(table))
                batch = build_typed_batch(part.source, columns, rows, column_filter)
                yield replace(batch, class_names=class_names)
                line = rows.stop


def _validate_batch(record_batch: pa.RecordBatch) -> pa.RecordBatch:
    record_batch.validate(full=True)  # The IPC reader trusts the offsets in the file.
    return record_batch
