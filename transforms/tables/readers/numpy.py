"""The reader of NumPy's .npy and .npz files. The first axis of each array indexes the rows."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from tfr_dataset import storage
from tfr_dataset.format.jit import Array
from transforms.core.arrow_lists import build_list_array
from transforms.core.errors import ConversionError
from transforms.io.compression import open_decompressed
from transforms.tables.readers.base import (
    MAX_BATCH_ROWS,
    MAX_ROW_BYTES,
    PART_BYTES,
    ColumnFilter,
    FilePart,
    ReaderOptions,
    RowBatch,
    TableReader,
    create_whole_file_part,
)
from transforms.tables.readers.batch_sizes import MIN_VALUE_BYTES
from transforms.tables.readers.binary_files import check_magic
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.normalize_types import build_typed_batch

_NPY_COLUMN_NAME = "values"
_ZIP_MAGIC = b"PK"
# The rows of an array in Fortran order are not contiguous, so it is loaded entirely.
_MAX_FORTRAN_BYTES = 256 << 20
# A continuous stream of token ids is split into rows of this length.
_STREAM_ROW_LENGTH = 4096
# What NumPy's header parser and zipfile raise for corrupt or unsupported files.
_READ_ERRORS = (
    ValueError,
    EOFError,
    SyntaxError,
    TypeError,
    NotImplementedError,
    RuntimeError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns a NumPy reader, which depends on `options.is_continuous_text`.

    Raises:
        ConversionError: `file` is of another kind.
    """
    check_magic(file, (npy_format.MAGIC_PREFIX, _ZIP_MAGIC), "a NumPy file")
    return NumpyReader(options.is_continuous_text)


class _ArrayStream:
    """Reads the rows of one array in .npy format sequentially.

    Raises ValueError if the data is corrupt or cannot be read incrementally.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        if npy_format.read_magic(stream) == (1, 0):
            header = npy_format.read_array_header_1_0(stream)
        else:
            header = npy_format.read_array_header_2_0(stream)
        self.shape, is_fortran_order, self.dtype = header
        if self.dtype.hasobject:
            raise ValueError("it contains pickled objects; save variable-length lists as Parquet")
        if not self.shape or min(self.shape) < 0:
            raise ValueError(f"an array of shape {self.shape} has no rows; drop it with --columns")
        self.row_count = self.shape[0]
        self.values_per_row = math.prod(self.shape[1:])
        self.row_bytes = self.values_per_row * self.dtype.itemsize
        if not 0 < self.row_bytes <= MAX_ROW_BYTES:
            raise ValueError(
                f"a row has {self.row_bytes:,} bytes, expected 1 byte to {MAX_ROW_BYTES >> 20} MiB"
            )
        self._loaded_rows: Array | None = None
        if is_fortran_order:
            if self.row_count * self.row_bytes > _MAX_FORTRAN_BYTES:
                raise ValueError(
                    f"it exceeds {_MAX_FORTRAN_BYTES >> 20} MiB and is in Fortran order; save "
                    "np.ascontiguousarray(array)"
                )
            self._loaded_rows = self._read_values(self.row_count).reshape(self.shape, order="F")

    def read_rows(self, row_count: int) -> pa.Array:
        """Returns the next `row_count` rows."""
        if self._loaded_rows is None:
            rows = self._read_values(row_count).reshape(row_count, *self.shape[1:])
        else:
            rows, self._loaded_rows = self._loaded_rows[:row_count], self._loaded_rows[row_count:]
        return convert_to_arrow(rows)

    def _read_values(self, row_count: int) -> Array:
        size = row_count * self.row_bytes
        data = self._stream.read(size)
        if len(data) < size:
            raise ValueError("it is truncated; download it again")
        return np.frombuffer(data, self.dtype)


@dataclass(frozen=True)
class NumpyReader(TableReader):
    """Reads a .npy file as the column "values", and each member of a .npz file as one column.

    Attributes:
        is_continuous_text: Whether a single one-dimensional array is a stream of token ids, which
            is read as rows of lists and not as one row for each id.
    """

    is_continuous_text: bool

    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        """Yields a single part: .npz members are not seekable, and reading is only a copy."""
        yield create_whole_file_part(self, file)

    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        with _open_arrays(part, column_filter) as arrays:
            total_row_count = _get_row_count(part.source, arrays)
            row_bytes = sum(
                max(array.row_bytes, MIN_VALUE_BYTES * array.values_per_row)
                for array in arrays.values()
            )
            batch_size = max(1, PART_BYTES // max(row_bytes, 1))
            ranks = [len(array.shape) for array in arrays.values()]
            is_token_stream = self.is_continuous_text and ranks == [1]
            if not is_token_stream:
                batch_size = min(batch_size, MAX_BATCH_ROWS)
            has_single_npy = arrays.keys() == {_NPY_COLUMN_NAME}
            field_names = arrays[_NPY_COLUMN_NAME].dtype.names if has_single_npy else None
            line = 1
            for start in range(0, total_row_count, batch_size):
                row_count = min(batch_size, total_row_count - start)
                columns = {name: array.read_rows(row_count) for name, array in arrays.items()}
                if is_token_stream:
                    offsets = np.append(np.arange(0, row_count, _STREAM_ROW_LENGTH), row_count)
                    columns = {
                        name: build_list_array(offsets, ids) for name, ids in columns.items()
                    }
                    row_count = len(offsets) - 1
                if field_names:  # The fields of a structured array are top-level columns.
                    fields = columns[_NPY_COLUMN_NAME].flatten()
                    columns = dict(zip(field_names, fields, strict=True))
                rows = range(line, line + row_count)
                yield build_typed_batch(part.source, columns.items(), rows, column_filter)
                line += row_count


def _get_row_count(path: str, arrays: Mapping[str, _ArrayStream]) -> int:
    """Returns the common row count of `arrays`, or raises ConversionError if they differ."""
    row_counts = {array.row_count for array in arrays.values()}
    if len(row_counts) > 1:
        summary = ", ".join(f"{name} has {array.row_count:,}" for name, array in arrays.items())
        raise ConversionError(
            f"{path}: the arrays have different row counts: {summary}. Select arrays of equal "
            "length with --columns."
        )
    return max(row_counts, default=0)


def convert_to_arrow(array: Array) -> pa.Array:
    """Returns one value for each row of `array`. Further dimensions become lists."""
    if array.ndim > 1:
        row_count, row_length, *inner_shape = array.shape
        values = convert_to_arrow(array.reshape(row_count * row_length, *inner_shape))
        return build_list_array(np.arange(row_count + 1) * row_length, values)
    if field_names := array.dtype.names:
        fields = [convert_to_arrow(array[name]) for name in field_names]
        return pa.StructArray.from_arrays(fields, field_names)
    if np.issubdtype(array.dtype, np.datetime64):
        has_nanoseconds = np.datetime_data(array.dtype)[0] == "ns"
        return pa.array(array.astype("datetime64[ns]" if has_nanoseconds else "datetime64[us]"))
    return pa.array(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))


@contextmanager
def _open_arrays(part: FilePart, column_filter: ColumnFilter) -> Iterator[dict[str, _ArrayStream]]:
    """Opens the arrays by column name. Read errors in the block become ConversionError."""
    path = part.path
    try:
        with ExitStack() as stack:
            if storage.read(path, 0, len(_ZIP_MAGIC)) != _ZIP_MAGIC:
                yield {_NPY_COLUMN_NAME: _ArrayStream(stack.enter_context(open_decompressed(path)))}
                return
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(storage.open(path))))
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            yield {
                name: _ArrayStream(stack.enter_context(archive.open(member)))
                for name, member in members.items()
                if column_filter(name)
            }
    except _READ_ERRORS as error:
        raise ConversionError(f"{part.source}: cannot read this NumPy file: {error}.") from None
