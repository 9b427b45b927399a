"""Classifies and parses text cells as numbers, dates, booleans, missing values or plain text.

A column has few distinct `templates`, so the regular expressions run once for each template
and not once for each cell.
"""

import functools
import re
from collections.abc import Iterable
from enum import IntEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array
from transforms.core.arrow_lists import (
    get_text_buffers,
    null_where_false,
    to_numpy_mask,
)
from transforms.tables.inference.datetimes import (
    DATETIME_PATTERN,
    LOOSE_DATETIME_PATTERN,
    Times,
    parse_datetimes,
)
from transforms.tables.inference.templates import compute_templates
from transforms.tables.missing_values import MISSING_VALUE_PATTERN

# Arrow filters many templates faster than Python, but compiles the pattern on every call.
_ARROW_FILTER_THRESHOLD = 100


class CellType(IntEnum):
    """The syntax of a cell. The members from INTEGER to EXPONENT consist of digits."""

    TEXT = 0
    MISSING = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    LONG_INTEGER = auto()  # An integer that float64 may not represent exactly.
    IDENTIFIER = auto()  # 00123, or an integer outside the int64 range.
    PADDED_DECIMAL = auto()  # 007.1: a code, unless the column is declared as a number.
    GROUPED_INTEGER = auto()  # 1,234,567
    AMBIGUOUS_POINT = auto()  # 1.234: a decimal point or a thousands separator.
    AMBIGUOUS_COMMA = auto()  # 1,234: a decimal comma or a thousands separator.
    DECIMAL_POINT = auto()  # 12.5
    DECIMAL_COMMA = auto()  # 12,5
    EXPONENT = auto()  # 1e5, inf
    TIME = auto()
    LOOSE_TIME = auto()  # 2020-01 or 1/2/20: a time only if the column is declared as one.
    BYTES = auto()


INTEGER_TYPES = (CellType.INTEGER, CellType.LONG_INTEGER, CellType.GROUPED_INTEGER)
NUMBER_TYPES = (
    *INTEGER_TYPES,
    CellType.PADDED_DECIMAL,
    CellType.AMBIGUOUS_POINT,
    CellType.AMBIGUOUS_COMMA,
    CellType.DECIMAL_POINT,
    CellType.DECIMAL_COMMA,
    CellType.EXPONENT,
)

# The thousands separators other than point and comma: narrow spaces and apostrophes.
_GROUP_MARKS = "\u00a0\u202f\u2009'’"
_FIRST_GROUP = r"[1-9]\d{0,2}"
_EXPONENT = r"(e[-+]?\d+)"
_UNSIGNED_PATTERNS = {
    CellType.IDENTIFIER: r"0\d+|\d{20,}",
    CellType.PADDED_DECIMAL: r"0\d+\.\d+",
    CellType.INTEGER: r"\d{1,15}",
    CellType.LONG_INTEGER: r"\d+",
    CellType.AMBIGUOUS_POINT: rf"{_FIRST_GROUP}\.\d{{3}}",
    CellType.AMBIGUOUS_COMMA: rf"{_FIRST_GROUP},\d{{3}}",
    CellType.GROUPED_INTEGER: (
        rf"{_FIRST_GROUP}((,\d{{3}}){{1,4}}|(\.\d{{3}}){{1,2}}|([{_GROUP_MARKS}]\d{{3}}){{1,4}})"
    ),
    CellType.DECIMAL_POINT: (
        rf"(\d+\.\d*|\.\d+){_EXPONENT}?|{_FIRST_GROUP}([,{_GROUP_MARKS}]\d{{3}})+\.\d+"
    ),
    CellType.DECIMAL_COMMA: rf"\d+,\d+{_EXPONENT}?|{_FIRST_GROUP}([. {_GROUP_MARKS}]\d{{3}})+,\d+",
    CellType.EXPONENT: rf"\d+{_EXPONENT}|inf(inity)?",
}
# The first pattern that matches determines the type.
_PATTERNS = {
    CellType.MISSING: MISSING_VALUE_PATTERN,
    CellType.BOOLEAN: r"true|false",
    # Accounting exports write a negative number in parentheses, or with a trailing minus sign.
    **{
        cell_type: rf"[-+−]?({pattern})|\(({pattern})\)|({pattern})-"
        for cell_type, pattern in _UNSIGNED_PATTERNS.items()
    },
    CellType.TIME: DATETIME_PATTERN,
    CellType.LOOSE_TIME: LOOSE_DATETIME_PATTERN,
}
_NON_TEXT_PATTERN = r"(?i)^[ \t]*(" + "|".join(_PATTERNS.values()) + r")[ \t]*$"
_ARROW_NUMBER_PATTERN = re.compile(r"-?(\d*\.?\d*(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
# False is at the even indices and true at the odd ones.
_BOOLEAN_WORDS = ["false", "true", "0", "1", "no", "yes"]


class CellClassifier:
    """Classifies the cells of a text array, and parses them to typed values.

    Args:
        texts: The cells. A null cell has the type MISSING.

    Attributes:
        cell_types: The CellType of each cell, as uint8.
    """

    def __init__(self, texts: pa.Array) -> None:
        self._texts = texts
        templates, self._template_indices = compute_templates(texts)
        self._templates = _select_non_text_templates(templates)
        template_types = np.zeros(len(templates), np.uint8)
        for index, template in self._templates.items():
            template_types[index] = _classify_template(template)
        self.cell_types: Array = template_types.take(self._template_indices)
        self._reclassify_int64_overflows()

    def find_long_numbers(self, max_digits: int, *, include_exponents: bool) -> Array:
        """Returns a mask of the numbers with more than `max_digits` digits.

        Args:
            max_digits: Leading and trailing zeros count too.
            include_exponents: Whether all numbers with an exponent are in the mask, or none.
        """
        long_templates = [
            index
            for index, template in self._templates.items()
            if _classify_template(template) in NUMBER_TYPES
            and (
                include_exponents
                if "e" in template.lower()
                else template.count("9") + template.count("0") > max_digits
            )
        ]
        if not long_templates:
            return np.zeros(len(self.cell_types), bool)
        return np.isin(self._template_indices, long_templates)

    def normalize_numbers(self, mask: Array, thousands_separator: str) -> pa.Array:
        """Rewrites the numbers in `mask` to the syntax that Arrow parses, and nulls other cells.

        Args:
            mask: The cells to rewrite, which must be numbers.
            thousands_separator: Resolves 1.234 and 1,234, as in ColumnType.
        """
        texts = null_where_false(self._texts, mask)
        templates = [
            template
            for template in self._templates.values()
            if CellType.INTEGER <= _classify_template(template) <= CellType.EXPONENT
        ]
        if thousands_separator != "." and all(map(_ARROW_NUMBER_PATTERN.fullmatch, templates)):
            return texts
        decimal_comma_types = [CellType.DECIMAL_COMMA]
        if thousands_separator != ",":
            decimal_comma_types.append(CellType.AMBIGUOUS_COMMA)
        grouping_point_types = [CellType.DECIMAL_COMMA, CellType.GROUPED_INTEGER]
        if thousands_separator == ".":
            grouping_point_types.append(CellType.AMBIGUOUS_POINT)
        has_grouping_points = self._match_types(*grouping_point_types)
        has_decimal_comma = self._match_types(*decimal_comma_types)
        texts = pc.if_else(has_grouping_points, pc.replace_substring(texts, ".", ""), texts)
        texts = pc.if_else(has_decimal_comma, pc.replace_substring(texts, ",", "."), texts)
        if all(re.fullmatch(r"-?[\d,.]+", template) for template in templates):
            return pc.replace_substring(texts, ",", "")
        texts = pc.replace_substring_regex(texts, rf"[,+)\s{_GROUP_MARKS}]", "")
        return pc.replace_substring_regex(texts, r"^[(−](.*)|^(.*)-$", r"-\1\2")

    def has_ambiguous_dates(self) -> bool:
        """Returns whether a cell starts with two numbers of which either may be the day."""
        templates = self._templates.values()
        return any(re.match(r"\s*\d\d?[-/.]\d", template) for template in templates)

    def parse_floats(self, thousands_separator: str, mask: Array | None = None) -> pa.Array:
        """Returns the cells as float64, with a null for each cell that is not a number.

        Args:
            thousands_separator: Resolves 1.234 and 1,234, as in ColumnType.
            mask: The cells to parse, by default all. The others are null.
        """
        is_number = self._match_types(*NUMBER_TYPES, CellType.IDENTIFIER)
        if mask is not None:
            is_number &= mask
        return self.normalize_numbers(is_number, thousands_separator).cast(pa.float64())

    def parse_integers(self, thousands_separator: str) -> pa.Array:
        """Returns the cells as int64, with a null for each cell that is not an integer.

        Args:
            thousands_separator: Resolves 1.234 and 1,234, as in ColumnType.
        """
        is_integer = self._match_types(*INTEGER_TYPES)
        integers = self.normalize_numbers(is_integer, thousands_separator).cast(pa.int64())
        if integers.null_count == np.count_nonzero(self.cell_types == CellType.MISSING):
            return integers
        floats = self.parse_floats(thousands_separator, ~is_integer)
        return pc.coalesce(integers, cast_exact_integers(floats))

    def parse_booleans(self) -> pa.Array:
        """Returns the cells as int64 0 or 1, with a null for each cell that is not a boolean."""
        words = pc.ascii_lower(pc.ascii_trim_whitespace(self._texts))
        word_indices = pc.index_in(words, pa.array(_BOOLEAN_WORDS))
        return pc.bit_wise_and(word_indices, 1).cast(pa.int64())

    def parse_times(self, day_first: bool, unit: str = "us") -> pa.Array:
        """Returns the cells as int64 times since 1970, with a null for each invalid date.

        Args:
            day_first: Whether 01/02/2020 is the first of February.
            unit: "us" or "ns".
        """
        return self.parse_exact_times(day_first).to_array(unit)

    def parse_exact_times(self, day_first: bool) -> Times:
        """Returns the cells as times. `day_first` is as in `parse_times`."""
        cell_count = len(self.cell_types)
        times = Times(*(np.zeros(cell_count, dtype) for dtype in (np.int64, np.int64, bool)))
        data, offsets = get_text_buffers(self._texts)
        for index, template in self._templates.items():
            if _classify_template(template) in (CellType.TIME, CellType.LOOSE_TIME):
                cells = np.flatnonzero(self._template_indices == index)
                parsed_times = parse_datetimes(template, data, offsets[cells], day_first)
                for destination, values in zip(times, parsed_times, strict=True):
                    destination[cells] = values
        return times

    def _match_types(self, *cell_types: CellType) -> Array:
        """Returns a mask of the cells that have one of `cell_types`."""
        is_selected = np.zeros(len(CellType), bool)
        is_selected[list(cell_types)] = True
        return is_selected.take(self.cell_types)

    def _reclassify_int64_overflows(self) -> None:
        """Changes the type of each integer outside the int64 range to IDENTIFIER."""
        is_long = self.cell_types == CellType.LONG_INTEGER
        long_indices = np.flatnonzero(is_long)
        if not len(long_indices):
            return
        decimal_type = pa.decimal128(20)
        values = self.normalize_numbers(is_long, "").take(long_indices).cast(decimal_type)
        minimum, maximum = pa.array([-(1 << 63), (1 << 63) - 1]).cast(decimal_type)
        overflows = pc.or_(pc.less(values, minimum), pc.greater(values, maximum))
        self.cell_types[long_indices[to_numpy_mask(overflows)]] = CellType.IDENTIFIER


def cast_exact_integers(floats: pa.Array) -> pa.Array:
    """Casts `floats` to int64, with a null for each fraction and each magnitude >= 2**53."""
    is_exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 2.0**53))
    return null_where_false(floats, to_numpy_mask(is_exact)).cast(pa.int64(), safe=False)


def _select_non_text_templates(templates: pa.Array) -> dict[int, str]:
    """Returns the templates whose type is not TEXT, by their index in `templates`."""
    indices: Iterable[int] = range(len(templates))
    if len(templates) > _ARROW_FILTER_THRESHOLD:
        is_candidate = to_numpy_mask(pc.match_substring_regex(templates, _NON_TEXT_PATTERN))
        indices, templates = np.flatnonzero(is_candidate).tolist(), templates.filter(is_candidate)
    candidates = zip(indices, templates.to_pylist(), strict=True)
    return {
        index: template
        for index, template in candidates
        if _classify_template(template) != CellType.TEXT
    }


@functools.lru_cache(maxsize=4096)
def _classify_template(template: str) -> CellType:
    stripped = template.strip(" \t")
    for cell_type, pattern in _PATTERNS.items():
        if re.fullmatch(pattern, stripped, re.IGNORECASE | re.ASCII):
            return cell_type
    return CellType.TEXT
