"""The CSV and TSV reader."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array
from transforms.core.errors import ConversionError
from transforms.tables.readers.base import ColumnFilter, FilePart, RowBatch
from transforms.tables.readers.csv.list_cells import (
    ABBREVIATED_LIST_REASON,
    contains_lists,
    parse_list_cells,
)
from transforms.tables.readers.csv.quoting import UNQUOTED_DELIMITERS, detect_quoting
from transforms.tables.readers.csv.tokenizer import CsvSyntax, CsvTokens, Quoting, tokenize_csv
from transforms.tables.readers.text_blocks import ParsedBlock, TextFormatReader
from transforms.tables.row_errors import RowError

_TOTALS_ROW_PATTERN = re.compile(rb'(?i)[\s",;|]*(grand )?totals?:?"? *[,;|\t]\W*\d[\d\W]*')
_MAX_TOTALS_ROW_BYTES = 1 << 16
_BROKEN_QUOTE_ERROR = RowError(
    "broken quote", "a quoted cell is not closed. Double each quote inside a cell."
)
_REPEATED_HEADER_ERROR = RowError(
    "repeated header", "the row repeats the header. Remove it, or pass the files unjoined."
)


def generate_column_name(index: int) -> str:
    """Returns the name of the unnamed column at `index`."""
    return f"column_{index + 1}"


@dataclass(frozen=True)
class CsvReader(TextFormatReader):
    """Reads delimiter-separated values as text columns.

    Attributes:
        delimiter: The character between cells.
        quoting: How cells are quoted. Any block of rows can change it.
        strip_spaces: Whether spaces around cells are padding.
        column_names: The name of each column. "" marks an unnamed column that is empty in the
            first rows; it is returned only by batches in which it has a value.
        header_text: The header row as the file has it, if it has several columns.
        text_columns: The columns that are never parsed as lists.
        list_columns: The columns whose cells are parsed as lists. Any block can add to them.
    """

    delimiter: str = ","
    quoting: Quoting = Quoting.DOUBLED
    strip_spaces: bool = False
    column_names: tuple[str, ...] = ()
    header_text: bytes = b""
    text_columns: frozenset[str] = frozenset()
    list_columns: frozenset[str] = frozenset()
    is_concatenable = False
    oversized_row_hint = "Check that line for an unclosed quote."

    @property
    def _syntax(self) -> CsvSyntax:
        return CsvSyntax(self.delimiter, self.quoting, self.strip_spaces, self.cr_ends_line)

    def adapt_to_block(self, block: bytes, is_final: bool) -> Self:
        reader = replace(self, quoting=detect_quoting(block, self._syntax, is_final))
        if b"[" not in block:
            return reader
        data = np.frombuffer(block, np.uint8)
        tokens = tokenize_csv(data, reader._syntax, is_final=is_final)
        first_cells = tokens.cell_offsets[:-1][~self._find_invalid_rows(tokens)]
        decided_columns = self.text_columns | self.list_columns
        list_columns = {
            name
            for index, name in enumerate(self.column_names)
            if name not in decided_columns and contains_lists(data, tokens, first_cells + index)
        }
        return replace(reader, list_columns=self.list_columns | list_columns)

    def find_rows(self, data: Array, line_ends: Array, is_final: bool) -> tuple[Array, Array]:
        tokens = tokenize_csv(data, self._syntax, is_final=is_final)
        return tokens.row_starts, tokens.row_stops

    def validate_file_end(self, source: str, tail: bytes) -> None:
        """Raises ConversionError if the last row is a spreadsheet's row of totals."""
        lines = (
            tail[-_MAX_TOTALS_ROW_BYTES:].rstrip(b" \r\n" + self.delimiter.encode()).splitlines()
        )
        if lines and _TOTALS_ROW_PATTERN.fullmatch(lines[-1]):
            raise ConversionError(
                f"{source}: the last row, {lines[-1][:40].decode(errors='replace')!r}, looks like "
                "a row of totals. Remove it, or move it to an earlier line if it is data."
            )

    def read_parts(
        self, parts: Sequence[FilePart], column_filter: ColumnFilter
    ) -> Iterator[RowBatch]:
        """Raises ConversionError at an abbreviated list: to reject it would drop the long rows."""
        for batch in super().read_parts(parts, column_filter):
            for reject in batch.rejects:
                if reject.reason == ABBREVIATED_LIST_REASON:
                    raise ConversionError(f"{reject.source}: {reject.detail}")
            yield batch

    def parse_rows(
        self, data: Array, starts: Array, stops: Array, column_filter: ColumnFilter
    ) -> ParsedBlock:
        tokens = tokenize_csv(data, self._syntax, segments=(starts, stops))
        row_errors = self._find_row_errors(tokens)
        row_errors |= dict.fromkeys(self._find_headers(data, starts, stops), _REPEATED_HEADER_ERROR)
        first_cells = np.delete(tokens.cell_offsets[:-1], list(row_errors))
        columns = {}
        quoted_counts = Counter[str]()
        has_quotes = tokens.has_quoted_cells()
        for index, name in enumerate(self.column_names):
            output_name = name or generate_column_name(index)
            if column_filter(output_name):
                texts = tokens.extract_texts(data, first_cells + index)
                if name or texts.null_count < len(texts):
                    columns[output_name] = texts
                    if has_quotes:
                        quoted_counts[output_name] = tokens.count_quoted_cells(first_cells + index)
        block = ParsedBlock(
            len(starts),
            pa.table(columns),
            row_errors,
            delimiter=self.delimiter,
            csv_quoted_counts=quoted_counts,
        )
        return parse_list_cells(block, self.list_columns) if len(first_cells) else block

    def _find_invalid_rows(self, tokens: CsvTokens) -> Array:
        column_count = len(self.column_names)
        # Extra cells are allowed if they are empty.
        is_invalid: Array = np.diff(tokens.cell_offsets) < column_count
        is_invalid |= tokens.used_cell_counts > column_count
        if self.delimiter not in UNQUOTED_DELIMITERS:
            is_invalid |= tokens.has_unclosed_quote
        return is_invalid

    def _find_headers(self, data: Array, starts: Array, stops: Array) -> list[int]:
        """Returns the rows that equal the header, as in files that were concatenated."""
        rows = np.flatnonzero(stops - starts == len(self.header_text))
        for offset, byte in enumerate(self.header_text):
            if not len(rows):
                break
            rows = rows[data[starts[rows] + offset] == byte]
        return list(rows.tolist())

    def _find_row_errors(self, tokens: CsvTokens) -> dict[int, RowError]:
        rows = np.flatnonzero(self._find_invalid_rows(tokens))
        cell_counts = np.diff(tokens.cell_offsets)[rows].tolist()
        errors_by_count = {
            cell_count: RowError(
                "wrong number of cells",
                f"the row has {cell_count:,} cells, but the header has {len(self.column_names):,}. "
                f"Correct it, and quote any cell that contains {self.delimiter!r}.",
            )
            for cell_count in set(cell_counts)
        }
        errors = (errors_by_count[cell_count] for cell_count in cell_counts)
        row_errors = dict(zip(rows.tolist(), errors, strict=True))
        broken_rows = rows[tokens.has_unclosed_quote[rows]].tolist()
        return row_errors | dict.fromkeys(broken_rows, _BROKEN_QUOTE_ERROR)
