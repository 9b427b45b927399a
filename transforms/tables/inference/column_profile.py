"""Mergeable counts of one column's contents, from which its type is inferred."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from transforms.core.arrow_lists import TEXT_TYPE, FlattenedList, get_value_range, to_numpy_mask
from transforms.tables.inference import precision
from transforms.tables.inference.cell_types import NUMBER_TYPES, CellClassifier, CellType
from transforms.tables.inference.datetimes import Times
from transforms.tables.readers.base import RowBatch

# The fraction of a column's values that must match a type. Rows with other values are rejected.
MIN_MATCH_FRACTION = 0.9
_MAX_EXAMPLE_CHARACTERS = 40


def is_dominant(match_count: int, value_count: int) -> bool:
    """Returns whether a type that matches `match_count` of `value_count` values is the column's."""
    has_single_outlier = value_count > 2 and match_count == value_count - 1
    return match_count >= MIN_MATCH_FRACTION * value_count or has_single_outlier


class ExampleCell(NamedTuple):
    """A cell to quote in messages."""

    source_location: str
    text: str


@dataclass
class ColumnProfile:
    """Counts of one column's contents.

    Attributes:
        type_counts: The number of non-missing values of each cell type.
        depth_counts: The number of rows that contain a value, by list depth.
        length_counts: The number of inner lists, by depth and length.
        examples: The first text cell of each cell type.
        quoted_count: The number of values that the file format itself declares as text.
        csv_quoted_count: The number of CSV cells in quotes, which declare no type.
        missing_word_count: The number of placeholders for missing values, such as NA.
        float32_change_count: The number of values that float32 would change.
        float64_change_count: The number of decimals that float64 would change.
        nanosecond_count: The number of times that microseconds would change.
        nanosecond_overflow_count: The number of times outside the range of int64 nanoseconds.
        day_first_count: The number of dates that are valid when the day comes first.
        month_first_count: The number of dates that are valid when the month comes first.
        ambiguous_date_count: The number of dates that are valid but different in the two orders.
    """

    type_counts: Counter[CellType] = field(default_factory=Counter)
    depth_counts: Counter[int] = field(default_factory=Counter)
    length_counts: Counter[tuple[int, int]] = field(default_factory=Counter)
    examples: dict[CellType, ExampleCell] = field(default_factory=dict)
    quoted_count: int = 0
    csv_quoted_count: int = 0
    missing_word_count: int = 0
    float32_change_count: int = 0
    float64_change_count: int = 0
    nanosecond_count: int = 0
    nanosecond_overflow_count: int = 0
    day_first_count: int = 0
    month_first_count: int = 0
    ambiguous_date_count: int = 0

    @property
    def number_count(self) -> int:
        """The number of values that have the syntax of a number."""
        return sum(self.type_counts[cell_type] for cell_type in NUMBER_TYPES)

    @property
    def is_declared_text(self) -> bool:
        """Whether the file format declares at least half of the values as text."""
        return 2 * (self.quoted_count - self.missing_word_count) >= self.type_counts.total()

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers, apart from a few that would be rejected."""
        if self.is_declared_text or self.type_counts[CellType.IDENTIFIER]:
            return False
        return is_dominant(self.number_count, self.type_counts.total())

    def add_column(self, column: FlattenedList, batch: RowBatch, is_text: bool) -> None:
        """Counts the values of one batch.

        Args:
            column: This column's values in `batch`.
            batch: Supplies the source locations of the examples.
            is_text: Whether to count every value as text without classifying it.
        """
        self._add_list_shapes(column, len(batch))
        values = column.values
        value_count = len(values) - values.null_count
        if not value_count:
            return
        if is_text:
            self.type_counts[CellType.TEXT] += value_count
        elif values.type == TEXT_TYPE:
            self._add_texts(column, batch, precision.FLOAT64_MAX_DIGITS)
        elif pa.types.is_decimal(values.type):
            texts = column._replace(values=precision.format_decimals(values))
            self._add_texts(texts, batch, precision.FLOAT64_SAFE_DIGITS)
        elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            self._add_numbers(values, value_count)
        elif pa.types.is_timestamp(values.type):
            self.type_counts[CellType.TIME] += value_count
            self.day_first_count += value_count
            self.month_first_count += value_count
            self._add_time_precision(Times.from_timestamps(values))
        elif pa.types.is_boolean(values.type):
            self.type_counts[CellType.BOOLEAN] += value_count
        else:
            self.type_counts[CellType.BYTES] += value_count

    def merge(self, other: "ColumnProfile") -> None:
        """Adds the counts of `other`, which profiles a later part of the input."""
        self.type_counts.update(other.type_counts)
        self.depth_counts.update(other.depth_counts)
        self.length_counts.update(other.length_counts)
        self.examples = other.examples | self.examples
        for name in (attribute.name for attribute in fields(self) if attribute.type is int):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def _add_list_shapes(self, column: FlattenedList, row_count: int) -> None:
        if not column.levels:
            self.depth_counts[0] += len(column.values) - column.values.null_count
            return
        row_offsets = np.arange(row_count + 1)
        for depth, level in enumerate(column.levels):
            row_offsets = level.offsets[row_offsets]
            if depth > 0:
                lengths = np.diff(level.offsets)[~level.null_mask]
                for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
                    self.length_counts[depth, int(length)] += int(count)
        if column.values.null_count:
            valid_offsets = np.append(0, to_numpy_mask(column.values.is_valid()).cumsum())
            row_offsets = valid_offsets[row_offsets]
        self.depth_counts[len(column.levels)] += int(np.count_nonzero(np.diff(row_offsets)))

    def _add_numbers(self, values: pa.Array, value_count: int) -> None:
        cell_type, may_change = CellType.EXPONENT, values.type == pa.float64()
        if pa.types.is_integer(values.type):
            max_magnitude = max(map(abs, get_value_range(values)))
            cell_type = CellType.LONG_INTEGER if max_magnitude > 2**53 else CellType.INTEGER
            may_change = max_magnitude > 2**24
        self.type_counts[cell_type] += value_count
        if may_change:
            floats = values.cast(pa.float64(), safe=False)
            self.float32_change_count += precision.count_float32_changes(floats)

    def _add_texts(self, column: FlattenedList, batch: RowBatch, max_float_digits: int) -> None:
        """Classifies text cells. A number with up to `max_float_digits` digits is a float64."""
        classifier = CellClassifier(column.values)
        counts = np.bincount(classifier.cell_types, minlength=len(CellType))
        for cell_type in CellType:
            if cell_type == CellType.MISSING or not counts[cell_type]:
                continue
            self.type_counts[cell_type] += int(counts[cell_type])
            if cell_type not in self.examples:
                index = (classifier.cell_types == cell_type).argmax()
                row = int(column.find_rows(np.array([index]))[0])
                text = column.values[index].as_py()[:_MAX_EXAMPLE_CHARACTERS]
                self.examples[cell_type] = ExampleCell(batch.get_source_location(row), text)
        self.missing_word_count += int(counts[CellType.MISSING]) - column.values.null_count
        self._add_number_precision(classifier, max_float_digits)
        if counts[CellType.TIME] or counts[CellType.LOOSE_TIME]:
            self._add_dates(classifier)

    def _add_number_precision(self, classifier: CellClassifier, max_float_digits: int) -> None:
        is_long = classifier.find_long_numbers(
            precision.FLOAT32_SAFE_DIGITS, include_exponents=True
        )
        if not is_long.any():
            return
        floats = classifier.parse_floats("", is_long)
        self.float32_change_count += precision.count_float32_changes(floats)
        # A number with an exponent was printed from a float, however many digits it has.
        is_long = classifier.find_long_numbers(max_float_digits, include_exponents=False)
        is_long &= classifier.cell_types != CellType.LONG_INTEGER
        if is_long.any():
            decimals = classifier.normalize_numbers(is_long, "")
            self.float64_change_count += precision.count_float64_changes(decimals, max_float_digits)

    def _add_dates(self, classifier: CellClassifier) -> None:
        day_first = month_first = classifier.parse_exact_times(day_first=True)
        if classifier.has_ambiguous_dates():
            month_first = classifier.parse_exact_times(day_first=False)
        self.day_first_count += int(day_first.is_valid.sum())
        self.month_first_count += int(month_first.is_valid.sum())
        differs = day_first.microseconds != month_first.microseconds
        self.ambiguous_date_count += int(
            (differs & day_first.is_valid & month_first.is_valid).sum()
        )
        self._add_time_precision(
            day_first._replace(is_valid=day_first.is_valid | month_first.is_valid)
        )

    def _add_time_precision(self, times: Times) -> None:
        self.nanosecond_count += int(np.count_nonzero(times.nanoseconds[times.is_valid]))
        self.nanosecond_overflow_count += int(times.find_nanosecond_overflows().sum())
