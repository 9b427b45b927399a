"""Reads MNIST from CSV: a label and 784 pixels in each row, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tfr_dataset.concurrency import map_concurrently
from transforms.core.batch import Reject
from transforms.core.errors import ConversionError
from transforms.io.text import open_text
from transforms.sources.mnist.integer_parser import NUMBER_PATTERN, parse_integer_rows
from transforms.sources.mnist.types import DigitBatch
from transforms.tables.readers.csv.dialect import (
    DELIMITERS,
    detect_delimiter,
    find_data_cell,
    sample_rows,
)
from transforms.tables.readers.file_head import FileHeadCache

PIXEL_COUNT = 28 * 28
MAX_LINE_CHARACTERS = 1 << 16
_BATCH_ROW_COUNT = 2048
_LABEL_COLUMN_NAMES = {"label", "labels", "class", "digit", "target", "y"}
_INDEX_COLUMN_NAMES = {"", "id", "index", "unnamed:0"}
# A row above the table with more cells than this, all numbers, is corrupt data and not a title.
_MAX_TITLE_NUMBERS = 20
# A column of labels has only values below this.
_MAX_CLASS_COUNT = 100


@dataclass(frozen=True)
class CsvDigitReader:
    """The DigitReader of one CSV file.

    Attributes:
        path: The file.
        delimiter: The character between cells. A space matches any run of whitespace.
        first_line: The line number of the first data row, counted from 1.
        column_count: The number of cells in each row.
        label_column: The index of the label column.
        pixel_columns: The index of each pixel's column, in row-major order.
    """

    path: str
    delimiter: str
    first_line: int
    column_count: int
    label_column: int
    pixel_columns: tuple[int, ...]
    image_shape = (28, 28, 1)

    @classmethod
    def from_path(cls, path: str) -> "CsvDigitReader":
        """Detects the delimiter, the header and the label column of the file at `path`.

        Raises:
            ConversionError: The rows do not consist of a label and 784 pixels.
        """
        delimiter, line, cells = _find_first_row(path)
        label_columns = [index for index, cell in enumerate(cells) if cell in _LABEL_COLUMN_NAMES]
        has_index_column = bool(label_columns) and cells[0] in _INDEX_COLUMN_NAMES
        if len(cells) != PIXEL_COUNT + (2 if has_index_column else 1):
            raise ConversionError(
                f"{path}: line {line} has {len(cells):,} columns, but MNIST has {PIXEL_COUNT + 1}: "
                f"a label and {PIXEL_COUNT} pixels. Correct the file, or remove it from --input."
            )
        has_header = bool(label_columns) or _is_header(cells)
        first_line = line + 1 if has_header else line
        if label_columns:
            label_column = label_columns[0]
        else:
            label_column = _detect_label_column(path, first_line, delimiter)
        other_columns = [index for index in range(len(cells)) if index != label_column]
        pixel_columns = other_columns[-PIXEL_COUNT:]
        if has_header:  # The numbers in names such as pixel17 or 3x5 give the pixel order.
            pixel_columns.sort(key=lambda index: _extract_numbers(cells[index]))
        return cls(path, delimiter, first_line, len(cells), label_column, tuple(pixel_columns))

    @property
    def paths(self) -> tuple[str, ...]:
        """The one file."""
        return (self.path,)

    def list_parts(self) -> list[range]:
        """Returns one placeholder range, since the file is read sequentially."""
        return [range(0)]

    def read_part(self, part: range) -> Iterator[DigitBatch | Reject]:
        """Yields the examples and rejects of the entire file, regardless of `part`."""
        rows = _read_rows(self.path, self.first_line, self.delimiter)
        batches = iter(lambda: dict(islice(rows, _BATCH_ROW_COUNT)), {})
        # The file is one task, so other threads parse while this one reads and encodes.
        for digits, rejects in map_concurrently(self._parse_rows, batches, thread_count=2):
            yield from rejects
            yield digits

    def _parse_rows(self, rows_by_line: dict[int, str]) -> tuple[DigitBatch, list[Reject]]:
        lines = np.array(list(rows_by_line))
        values, is_valid = parse_integer_rows(
            rows_by_line.values(), self.delimiter, self.column_count
        )
        pixels = values.take(self.pixel_columns, axis=1)
        is_valid &= (pixels.min(axis=1) >= 0) & (pixels.max(axis=1) <= 255)
        rejects = [
            Reject(f"{self.path}:{line}", "bad row", self._describe_invalid_row(rows_by_line[line]))
            for line in lines[~is_valid].tolist()
        ]
        images = pixels.astype(np.uint8)[is_valid].reshape(-1, *self.image_shape)
        labels = values[is_valid, self.label_column].astype(np.int64)
        return DigitBatch(images, labels, lines[is_valid]), rejects

    def _describe_invalid_row(self, row: str) -> str:
        cells = row.split(self.delimiter)
        if len(cells) != self.column_count:
            return f"the row has {len(cells):,} columns, expected {self.column_count}. Correct it."
        first_data_column = self.column_count - PIXEL_COUNT - 1  # After any index column.
        for index in range(first_data_column, self.column_count):
            cell = cells[index]
            if not _is_number(cell) or float(cell) not in range(256):
                return f"column {index + 1} contains {cell[:20]!r}. Use an integer from 0 to 255."
        return f"column 1 contains {cells[0][:20]!r}. Use an integer."


def _find_first_row(path: str) -> tuple[str, int, list[str]]:
    """Returns the delimiter, and the line number and lowercase cells of the first table row."""
    _, head = FileHeadCache(path).read_text_head()
    # Quotes are insignificant here, even those around an entire row; see `_normalize_row`.
    head = head.replace(b'"', b" ")
    delimiter = detect_delimiter(head, default=" ", min_column_count=PIXEL_COUNT)
    for row in sample_rows(head, delimiter):
        text = head[row.start : row.stop].decode(errors="replace")
        if row.nonempty_count >= PIXEL_COUNT:
            return delimiter, row.line, _normalize_row(text, delimiter).lower().split(delimiter)
        words = re.findall(f"[^{DELIMITERS} ]+", text)
        if len(words) > _MAX_TITLE_NUMBERS and all(map(_is_number, words)):
            break
    raise ConversionError(
        f"{path}: this is not MNIST, whose first row has a label and {PIXEL_COUNT} pixels. "
        "Correct the file, or remove it from --input."
    )


def _is_header(cells: list[str]) -> bool:
    # The general detection does not take "7." for a number, as NUMBER_PATTERN does.
    normalized_cells = [re.sub(r"\.(?![0-9])", "", cell) for cell in cells[:PIXEL_COUNT]]
    return find_data_cell(normalized_cells) is None


def _detect_label_column(path: str, first_line: int, delimiter: str) -> int:
    """Returns 0, unless the first column looks like a corner pixel and the last like a label."""
    first_values: Counter[str] = Counter()
    last_values: Counter[str] = Counter()
    for row_count, (_, row) in enumerate(_read_rows(path, first_line, delimiter), 1):
        first_values[row.partition(delimiter)[0]] += 1
        last_values[row.rpartition(delimiter)[2]] += 1
        if max(len(first_values), len(last_values)) > _MAX_CLASS_COUNT:
            return 0
        if row_count == _BATCH_ROW_COUNT and max(first_values.values()) < row_count / 2:
            return 0  # No corner pixel varies this much, so the other rows need not be read.
    is_label_last = (
        _is_nearly_constant(first_values)
        and not _is_nearly_constant(last_values)
        and all(float(value) < _MAX_CLASS_COUNT for value in last_values if _is_number(value))
    )
    return PIXEL_COUNT if is_label_last else 0


def _is_nearly_constant(value_counts: Counter[str]) -> bool:
    return max(value_counts.values(), default=0) >= 0.9 * value_counts.total()


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER_PATTERN, cell) is not None


def _extract_numbers(column_name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]{1,9}", column_name)]


def _read_rows(path: str, first_line: int, delimiter: str) -> Iterator[tuple[int, str]]:
    """Yields the line number and normalized text of each non-empty row from `first_line` on."""
    with open_text(path) as stream:
        lines = iter(lambda: stream.readline(MAX_LINE_CHARACTERS), "")
        for line_number, line in enumerate(lines, 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise ConversionError(
                    f"{path}:{line_number}: the line exceeds {MAX_LINE_CHARACTERS:,} characters. "
                    "Write one image on each line."
                )
            if line_number >= first_line and (row := _normalize_row(line.rstrip("\n"), delimiter)):
                yield line_number, row


def _normalize_row(row: str, delimiter: str) -> str:
    """Removes quotes, padding and trailing delimiters, and converts decimal commas to points."""
    if '"' in row:  # Searching is far faster than replacing nothing.
        row = row.replace('"', "")
    if delimiter == " ":
        row = " ".join(row.split())
    elif " " in row:
        row = row.replace(" ", "")
    if delimiter != ",":
        row = row.replace(",", ".")
    return row.rstrip(delimiter)
