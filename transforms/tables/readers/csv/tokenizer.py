"""The CSV tokenizer.

Arrow's CSV reader is not used because it reports neither the line number of a row nor the offsets
at which a file can be split.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, as_readonly, gather_spans, kernel
from transforms.core.arrow_lists import build_text_array
from transforms.tables.ascii_codes import BACKSLASH, CR, LF, QUOTE, SPACE

# In place of a closing quote's offset: the cell is not quoted, so any quote in it is literal.
_UNQUOTED = -1
# In place of a closing quote's offset: the quote may be closed in the next block.
_INCOMPLETE = -2
# The columns of the kernels' `rows` array.
_ROW_START, _ROW_STOP, _FIRST_CELL, _USED_CELL_COUNT, _HAS_UNCLOSED_QUOTE = range(5)
# The columns of the `cell_spans` array.
CELL_START, CELL_STOP, CELL_KIND = range(3)
# The kinds of cells. A broken cell opens a quote that is not closed, and is read as a bare one.
BARE_CELL, BROKEN_CELL, QUOTED_CELL, ESCAPED_CELL = range(4)


class Quoting(IntEnum):
    """How a file writes a quote inside a cell."""

    DOUBLED = 0  # "a ""b""", as in RFC 4180.
    BACKSLASH = 1  # "a \"b\"", as Spark does. A backslash in quotes is doubled.
    BACKSLASH_ANYWHERE = 2  # a \"b\", also without quotes, as Python's `escapechar` gives.
    NONE = 3  # a "b". No cell is quoted.


class CsvSyntax(NamedTuple):
    """The rules that divide bytes into rows and cells.

    Attributes:
        delimiter: The ASCII character between cells.
        quoting: How cells are quoted.
        strip_spaces: Whether spaces around a cell are padding.
        cr_ends_line: Whether a lone CR ends a row. If not, it is padding at either end of a cell.
    """

    delimiter: str
    quoting: Quoting = Quoting.DOUBLED
    strip_spaces: bool = False
    cr_ends_line: bool = False


# CsvSyntax for the kernels: the delimiter, the quoting, and the bytes that are padding and that end
# a row besides LF. An unused byte is -1.
type _SyntaxCodes = tuple[int, int, int, int]
_DOUBLED_QUOTING, _NO_QUOTING = int(Quoting.DOUBLED), int(Quoting.NONE)


class CsvTokens(NamedTuple):
    """The rows and cells of a block of CSV. Blank rows are omitted.

    Attributes:
        row_starts: The start offset of each row.
        row_stops: The stop offset of each row.
        cell_offsets: The index of each row's first cell, followed by the total cell count.
        used_cell_counts: The number of cells in each row, excluding trailing empty ones.
        has_unclosed_quote: For each row, whether it opens a quote that is not closed.
        cell_spans: For each cell, its start and stop offsets without enclosing quotes, and its
            kind. An ESCAPED_CELL is quoted, and contains an escaped quote.
        quoting: The quoting of the syntax.
    """

    row_starts: Array
    row_stops: Array
    cell_offsets: Array
    used_cell_counts: Array
    has_unclosed_quote: Array
    cell_spans: Array
    quoting: Quoting

    def extract_texts(self, data: Array, cell_indices: Array) -> pa.Array:
        """Returns the unescaped text of some cells, with a null for each empty one.

        Args:
            data: The bytes that were tokenized.
            cell_indices: The cells, as indices into `cell_spans`.
        """
        starts, stops, kinds = self.cell_spans.take(cell_indices, axis=0).T
        content, offsets = gather_spans(data, starts.astype(np.int64), stops)
        texts = build_text_array(content, offsets, starts < stops)
        is_escaped_anywhere = self.quoting == Quoting.BACKSLASH_ANYWHERE
        if (is_escaped_anywhere or self.quoting == Quoting.BACKSLASH) and BACKSLASH in content:
            unescaped_texts = pc.replace_substring_regex(texts, r'\\(["\\])', r"\1")
            return pc.if_else((kinds >= QUOTED_CELL) | is_escaped_anywhere, unescaped_texts, texts)
        if ESCAPED_CELL in kinds:
            return pc.if_else(kinds == ESCAPED_CELL, pc.replace_substring(texts, '""', '"'), texts)
        return texts

    def has_quoted_cells(self) -> bool:
        """Returns whether any cell is quoted."""
        return bool(self.cell_spans[:, CELL_KIND].max(initial=BARE_CELL) >= QUOTED_CELL)

    def count_quoted_cells(self, cell_indices: Array) -> int:
        """Returns how many of the cells at `cell_indices` are quoted and not empty."""
        starts, stops, kinds = self.cell_spans.take(cell_indices, axis=0).T
        return int(np.count_nonzero((kinds >= QUOTED_CELL) & (starts < stops)))


def tokenize_csv(
    data: Array,
    syntax: CsvSyntax,
    *,
    is_final: bool = True,
    segments: tuple[Array, Array] | None = None,
) -> CsvTokens:
    """Splits bytes into rows and cells.

    Args:
        data: Bytes that begin at a row boundary.
        syntax: The delimiter, quoting, padding and line terminator.
        is_final: Whether `data` ends at a row boundary. If not, an unterminated row is omitted.
        segments: The start and stop offsets of ranges to tokenize independently. By default `data`
            is one segment.
    """
    segment_spans = np.column_stack(segments or ([0], [len(data)]))
    rows = np.empty((len(data) // 2 + 2, 5), np.int32)
    cell_spans = np.empty((len(data) + 2, 3), np.int32)
    codes = (
        ord(syntax.delimiter),
        int(syntax.quoting),
        SPACE if syntax.strip_spaces else -1,
        CR if syntax.cr_ends_line else -1,
    )
    row_count = _tokenize_segments(
        as_readonly(data), segment_spans, codes, is_final, rows, cell_spans
    )
    row_fields = rows[:row_count].T
    return CsvTokens(
        row_starts=row_fields[_ROW_START],
        row_stops=row_fields[_ROW_STOP],
        cell_offsets=rows[: row_count + 1, _FIRST_CELL],
        used_cell_counts=row_fields[_USED_CELL_COUNT],
        has_unclosed_quote=row_fields[_HAS_UNCLOSED_QUOTE] > 0,
        cell_spans=cell_spans[: rows[row_count, _FIRST_CELL]],
        quoting=syntax.quoting,
    )


@kernel
def _find_closing_quote(
    data: Array, position: int, codes: _SyntaxCodes, is_final: bool
) -> tuple[int, int, int]:
    """Scans the cell whose opening quote is at `position`.

    Returns the offset of the closing quote (or _UNQUOTED or _INCOMPLETE), the offset at which the
    cell ends, and the kind of the cell.
    """
    delimiter, quoting, _, terminator = codes
    escape = QUOTE if quoting == _DOUBLED_QUOTING else BACKSLASH
    kind = QUOTED_CELL
    position += 1
    while position < len(data):
        byte = data[position]
        if byte == escape and position + 1 < len(data) and data[position + 1] == QUOTE:
            kind = ESCAPED_CELL
            position += 1
        elif byte == escape and position + 1 < len(data) and data[position + 1] == escape:
            position += 1
        elif byte == QUOTE:
            for end in range(position + 1, len(data)):
                if data[end] == delimiter or data[end] == LF or data[end] == terminator:
                    return position, end, kind
                if data[end] != SPACE and data[end] != CR:
                    return _UNQUOTED, 0, BROKEN_CELL
            return position, len(data), kind
        position += 1
    return _UNQUOTED if is_final else _INCOMPLETE, 0, BROKEN_CELL


@kernel
def _tokenize_segments(
    data: Array,
    segment_spans: Array,
    codes: _SyntaxCodes,
    is_final: bool,
    rows: Array,
    cell_spans: Array,
) -> int:
    """Fills `rows` and `cell_spans` for all segments, and returns the row count."""
    row_count = 0
    rows[0, _FIRST_CELL] = 0
    for span in segment_spans:
        start, stop = span[0], span[1]
        row_count += _tokenize_segment(
            data[:stop], start, codes, is_final, rows[row_count:], cell_spans
        )
    return row_count


@kernel
def _is_padding(byte: int, codes: _SyntaxCodes) -> bool:
    _, _, padding, terminator = codes
    return byte == padding or (byte == CR and terminator != CR)


@kernel
def _tokenize_segment(
    data: Array, position: int, codes: _SyntaxCodes, is_final: bool, rows: Array, cell_spans: Array
) -> int:
    """Tokenizes `data[position:]`, and returns the row count.

    Cells are appended from the index `rows[0, _FIRST_CELL]`. The next free cell index is stored in
    the same column after the last row.
    """
    delimiter, quoting, _, terminator = codes
    row = 0
    cell = int(rows[0, _FIRST_CELL])
    while position < len(data):
        row_start, first_cell = position, cell
        used_cell_count, has_unclosed_quote, is_blank = 0, False, True
        while True:
            while position < len(data) and _is_padding(data[position], codes):
                position += 1
            start, stop, quoted_end, kind = position, _UNQUOTED, position, BARE_CELL
            if position < len(data) and data[position] == QUOTE and quoting != _NO_QUOTING:
                stop, quoted_end, kind = _find_closing_quote(data, position, codes, is_final)
                has_unclosed_quote |= stop == _UNQUOTED
            if stop == _UNQUOTED:
                while position < len(data) and data[np.uint64(position)] != delimiter:
                    byte = data[np.uint64(position)]
                    if byte <= CR and byte in (LF, terminator):
                        break
                    is_blank = is_blank and byte in (SPACE, CR)
                    position += 1
                stop = position
                while stop > start and _is_padding(data[stop - 1], codes):
                    stop -= 1
            else:
                start += 1
                position = quoted_end if stop != _INCOMPLETE else len(data)
                is_blank &= start == stop
            cell_spans[cell, CELL_START] = start
            cell_spans[cell, CELL_STOP] = stop
            cell_spans[cell, CELL_KIND] = kind
            cell += 1
            if start < stop:
                used_cell_count = cell - first_cell
            if position == len(data) or data[position] != delimiter:
                break
            position += 1
        if is_blank or (position == len(data) and not is_final):
            cell = first_cell
        else:
            rows[row, _ROW_START] = row_start
            rows[row, _ROW_STOP] = position
            rows[row, _FIRST_CELL] = first_cell
            rows[row, _USED_CELL_COUNT] = used_cell_count
            rows[row, _HAS_UNCLOSED_QUOTE] = has_unclosed_quote
            row += 1
        position += 1
    rows[row, _FIRST_CELL] = cell
    return row
