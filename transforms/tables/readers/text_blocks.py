"""The base class of the text formats: splits files between rows, numbers lines, checks UTF-8."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfr_dataset import storage
from tfr_dataset.format.jit import Array, compute_offsets
from transforms.core.arrow_lists import build_text_array
from transforms.core.errors import ConversionError
from transforms.tables.ascii_codes import CR, LF
from transforms.tables.locations import build_multi_file_locations
from transforms.tables.readers.base import (
    MAX_BATCH_ROWS,
    MAX_ROW_BYTES,
    PART_BYTES,
    ColumnFilter,
    FilePart,
    RowBatch,
    TableReader,
)
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.lines import (
    find_line_ends,
    find_nonblank_line_spans,
    has_cr_line_ends,
)
from transforms.tables.row_errors import RowError, build_rejects

NOT_UTF8_ERROR = RowError("not UTF-8", "this is not UTF-8 text. Save the file as UTF-8.")
_OVERSIZED_ROW_CAUSE = f"the row exceeds {MAX_ROW_BYTES >> 20} MiB"
_OVERSIZED_ROW_ERROR = RowError("row too long", f"{_OVERSIZED_ROW_CAUSE}. Split it.")
# A blank line, which follows each part in a shared buffer.
_PART_SEPARATOR = b"\n\n"


@dataclass
class ParsedBlock:
    """The result of `TextFormatReader.parse_rows`.

    Attributes:
        row_count: The number of rows consumed, valid or not. If the parser stops early, it is
            called again with the remaining rows.
        table: The valid rows.
        row_errors: The errors of the invalid rows, by index among the consumed rows.
        quoted_counts: As in RowBatch.
        delimiter: As in RowBatch.
        text_columns: As in RowBatch.
        csv_quoted_counts: As in RowBatch.
    """

    row_count: int
    table: pa.Table
    row_errors: dict[int, RowError] = field(default_factory=dict)
    quoted_counts: Counter[str] = field(default_factory=Counter)
    delimiter: str = ""
    text_columns: frozenset[str] = frozenset()
    csv_quoted_counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class TextFormatReader(TableReader):
    """A reader of UTF-8 text. A subclass finds the rows in a block of bytes, and parses them.

    Attributes:
        data_offset: The byte offset of the first row, after any byte order mark, title and header.
        first_line: The line number at `data_offset`.
        cr_ends_line: Whether a lone CR ends a line. `split_file` detects it.
        can_skip_lines: Whether parsing can resume after skipping a line over MAX_ROW_BYTES.
        is_concatenable: Whether a blank line ends any row and belongs to none, so that several
            files can be scanned as one block.
        oversized_row_hint: The remedy to show when a row over MAX_ROW_BYTES cannot be skipped.
    """

    data_offset: int = 0
    first_line: int = 1
    cr_ends_line: bool = False
    can_skip_lines: ClassVar[bool] = True
    is_concatenable: ClassVar[bool] = True
    oversized_row_hint: ClassVar[str] = "Split it."

    def find_rows(self, data: Array, line_ends: Array, is_final: bool) -> tuple[Array, Array]:
        """Returns the start and stop offsets of the complete rows: by default, non-blank lines.

        Args:
            data: Bytes that begin at a row boundary.
            line_ends: The result of `find_line_ends`.
            is_final: Whether `data` also ends at a row boundary, so that its last row is complete.
        """
        return find_nonblank_line_spans(data, line_ends, is_final)

    @abstractmethod
    def parse_rows(
        self, data: Array, starts: Array, stops: Array, column_filter: ColumnFilter
    ) -> ParsedBlock:
        """Parses rows, which may come from several files.

        Args:
            data: The bytes. At least one byte follows each row, and a row may be overwritten once
                it is consumed.
            starts: The start offset of each row.
            stops: The stop offset of each row.
            column_filter: Selects the columns to return.
        """

    def adapt_to_block(self, block: bytes, is_final: bool) -> Self:
        """Returns the reader of `block` and the later ones, for settings that only rows reveal.

        Args:
            block: The next bytes of the file, which begin at a row boundary.
            is_final: Whether `block` ends the file.
        """
        return self

    def validate_file_end(self, source: str, tail: bytes) -> None:
        """Raises ConversionError if `tail`, the last block of the file `source`, is invalid."""

    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        """Yields parts that end at row boundaries. A part of size 0 marks a skipped line."""
        return (part for part, _ in self.create_cursor(file).scan_blocks(file) if part)

    def create_cursor(self, file: FileHeadCache) -> "ScanCursor":
        """Returns the state of a scan of `file` before its first block."""
        reader = replace(self, cr_ends_line=has_cr_line_ends(file.read_head()))
        return ScanCursor(reader, self.data_offset, self.data_offset, self.first_line)

    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        return self.read_parts([part], column_filter)

    def read_parts(
        self, parts: Sequence[FilePart], column_filter: ColumnFilter
    ) -> Iterator[RowBatch]:
        data, part_offsets = _concatenate_parts(parts)
        line_ends = find_line_ends(data, self.cr_ends_line)
        starts, stops = self._find_rows_in_parts(data, line_ends, part_offsets)

        first_rows = starts.searchsorted(part_offsets)
        first_lines = np.array([part.first_line for part in parts])
        line_shifts = first_lines - line_ends.searchsorted(part_offsets[:-1])
        sources = [part.source for part in parts]
        for first_row in range(0, len(starts), MAX_BATCH_ROWS):
            rows = slice(first_row, first_row + MAX_BATCH_ROWS)
            row_counts = np.diff(first_rows.clip(rows.start, rows.stop))
            line_numbers = line_shifts.repeat(row_counts) + line_ends.searchsorted(starts[rows])
            locations = build_multi_file_locations(sources, row_counts.tolist(), line_numbers)
            yield from self._read_rows(data, starts[rows], stops[rows], locations, column_filter)

    def measure_complete_rows(self, data: Array) -> tuple[int, int]:
        """Returns the byte count and line count of the complete rows at the start of `data`."""
        if data[-1] == CR:  # The next block may start with the LF of this line terminator.
            data = data[:-1]
        line_ends = find_line_ends(data, self.cr_ends_line)
        _, stops = self.find_rows(data, line_ends, is_final=False)
        size = int(stops[-1]) if len(stops) else 0
        if self.can_skip_lines:
            # Include the line terminators, so that an oversized line starts its own block.
            remainder = data[size:]
            is_content = (remainder != LF) & (remainder != CR)
            size += int(np.append(is_content, True).argmax())
        return size, int(np.searchsorted(line_ends, size))

    def _read_rows(
        self,
        data: Array,
        starts: Array,
        stops: Array,
        locations: pa.Table,
        column_filter: ColumnFilter,
    ) -> Iterator[RowBatch]:
        unreadable_rows = _find_unreadable_rows(data, starts, stops)
        rejects = build_rejects(locations, unreadable_rows)
        pending_rows = np.delete(np.arange(len(starts)), list(unreadable_rows))
        while len(pending_rows) or rejects:
            block = self.parse_rows(data, starts[pending_rows], stops[pending_rows], column_filter)
            row_errors = {int(pending_rows[row]): error for row, error in block.row_errors.items()}
            valid_rows = np.delete(pending_rows[: block.row_count], list(block.row_errors))
            yield RowBatch(
                block.table,
                locations.take(valid_rows),
                rejects + build_rejects(locations, row_errors),
                block.quoted_counts,
                block.delimiter,
                block.text_columns,
                block.csv_quoted_counts,
            )
            pending_rows, rejects = pending_rows[block.row_count :], []

    def _find_rows_in_parts(
        self, data: Array, line_ends: Array, part_offsets: Array
    ) -> tuple[Array, Array]:
        """Returns the start and stop offsets of all rows. A skipped line has a stop of -1."""
        part_starts = part_offsets[:-1]
        part_sizes = np.diff(part_offsets) - len(_PART_SEPARATOR)
        if self.is_concatenable:
            starts, stops = self.find_rows(data, line_ends, is_final=True)
        else:
            spans = []
            for start, size in zip(part_starts.tolist(), part_sizes.tolist(), strict=True):
                first_line, stop_line = line_ends.searchsorted([start, start + size])
                part_line_ends = line_ends[first_line:stop_line] - start
                rows = self.find_rows(data[start : start + size], part_line_ends, is_final=True)
                spans.append(start + np.array(rows))
            starts, stops = np.concatenate(spans, axis=1, dtype=np.int64)
        skipped_starts = part_starts[part_sizes == 0]
        if len(skipped_starts):
            indices = starts.searchsorted(skipped_starts)
            return np.insert(starts, indices, skipped_starts), np.insert(stops, indices, -1)
        return starts, stops


class ScanCursor(NamedTuple):
    """All that the search for row boundaries carries from one block of PART_BYTES to the next.

    Attributes:
        reader: The reader, as the blocks so far have adapted it.
        row_offset: The offset of the first byte that is in no part yet.
        block_offset: The offset of the next block.
        line: The line number at `row_offset`.
    """

    reader: TextFormatReader
    row_offset: int
    block_offset: int
    line: int

    def scan_blocks(self, file: FileHeadCache) -> Iterator[tuple[FilePart | None, Self | None]]:
        """Yields for each block of `file` its part, if any, and the next cursor, if any."""
        reader, offset, block_offset, line = self
        with file.open() as stream:
            stream.seek(offset)
            block = stream.read(block_offset - offset)
            while True:
                chunk = stream.read(PART_BYTES)
                block += chunk
                data = np.frombuffer(block, np.uint8)
                is_final = len(chunk) < PART_BYTES
                reader = reader.adapt_to_block(block, is_final)
                if is_final:
                    reader.validate_file_end(file.source, block)
                    size, line_count = len(block), 0
                else:
                    size, line_count = reader.measure_complete_rows(data)
                part = FilePart(reader, file.path, file.source, offset, offset + size, line, size)
                is_skipped = not size and len(block) > MAX_ROW_BYTES
                if is_skipped:
                    line_ends = find_line_ends(data[:MAX_ROW_BYTES], reader.cr_ends_line)
                    if not reader.can_skip_lines or len(line_ends):
                        raise ConversionError(
                            f"{file.source}:{line}: {_OVERSIZED_ROW_CAUSE}. "
                            f"{reader.oversized_row_hint}"
                        )
                    skipped_bytes, block = _skip_line(block, stream, reader.cr_ends_line)
                    offset += skipped_bytes
                    line_count = 1
                # Workers cannot seek in a compressed file, and need not fetch a small one.
                elif file.is_complete() or file.is_compressed():
                    part = part._replace(content=block[:size])
                offset, line, block = offset + size, line + line_count, block[size:]
                cursor = None if is_final else type(self)(reader, offset, offset + len(block), line)
                yield part if size or is_skipped else None, cursor
                if is_final:
                    return


def _concatenate_parts(parts: Sequence[FilePart]) -> tuple[Array, Array]:
    """Returns the bytes of all `parts`, each followed by a blank line, and their offsets."""
    offsets = compute_offsets(np.array([part.size + len(_PART_SEPARATOR) for part in parts]))
    data = np.empty(offsets[-1], np.uint8)
    buffer = data.data
    for part, start in zip(parts, offsets[:-1].tolist(), strict=True):
        stop = start + part.size
        if part.content is None:
            storage.read_into(part.path, part.start, buffer[start:stop])
        else:
            buffer[start:stop] = part.content
        buffer[stop : stop + len(_PART_SEPARATOR)] = _PART_SEPARATOR
    return data, offsets


def _skip_line(block: bytes, stream: BinaryIO, cr_ends_line: bool) -> tuple[int, bytes]:
    """Skips the line that starts `block`. Returns its size and the bytes already read after it."""
    skipped_bytes = 0
    while block:
        if block[-1] == CR:  # An LF may follow.
            block += stream.read(1)
        line_ends = find_line_ends(np.frombuffer(block, np.uint8), cr_ends_line)
        if len(line_ends):
            stop = int(line_ends[0]) + 1
            return skipped_bytes + stop, block[stop:]
        skipped_bytes += len(block)
        block = stream.read(PART_BYTES)
    return skipped_bytes, b""


def _find_unreadable_rows(data: Array, starts: Array, stops: Array) -> dict[int, RowError]:
    """Returns the errors of the rows that are oversized or not UTF-8."""
    is_oversized = (stops - starts > MAX_ROW_BYTES) | (stops < starts)
    non_utf8_rows = _find_non_utf8_rows(data, starts, np.maximum(starts, stops))
    row_errors = dict.fromkeys(non_utf8_rows, NOT_UTF8_ERROR)
    return row_errors | dict.fromkeys(np.flatnonzero(is_oversized).tolist(), _OVERSIZED_ROW_ERROR)


def _find_non_utf8_rows(data: Array, starts: Array, stops: Array) -> list[int]:
    """Returns the indices of the rows that are not UTF-8. Bisects, so valid data takes one pass."""
    if not len(starts):
        return []
    try:
        build_text_array(data, np.array([starts[0], stops[-1]])).validate(full=True)
    except pa.ArrowInvalid:
        if len(starts) == 1:
            return [0]
        middle = len(starts) // 2
        left_rows = _find_non_utf8_rows(data, starts[:middle], stops[:middle])
        right_rows = _find_non_utf8_rows(data, starts[middle:], stops[middle:])
        return left_rows + [middle + row for row in right_rows]
    return []
