"""Parses rows of integers in any decimal notation, such as 7, 7.0 or 7.000e+00.

Arrow's CSV reader is slower on this many very short cells.
"""

from collections.abc import Iterable

import numpy as np

from tfr_dataset.format.jit import Array, compute_offsets, kernel
from transforms.tables.ascii_codes import LF, LOWERCASE_BIT, MINUS, NINE, PLUS, POINT, ZERO

# The syntax of a cell that the parser accepts.
NUMBER_PATTERN = r"[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?"
_MAX_MAGNITUDE = 1 << 24  # float32 represents every integer up to this.
_LETTER_E = ord("e")


def parse_integer_rows(
    rows: Iterable[str], delimiter: str, column_count: int
) -> tuple[Array, Array]:
    """Parses rows of delimiter-separated integers.

    Args:
        rows: The text of each row, without quotes, padding or a line terminator.
        delimiter: The ASCII character between cells.
        column_count: The expected number of cells in each row.

    Returns:
        An int32 array of shape (row count, `column_count`), and a mask of the valid rows: those
        with `column_count` cells that each match NUMBER_PATTERN and have an integer value.
    """
    lines = [row.encode() + b"\n" for row in rows]
    data = np.frombuffer(b"".join(lines), np.uint8)
    offsets = compute_offsets(np.array([len(line) for line in lines]))
    values = np.zeros((len(lines), column_count), np.int32)
    is_valid = np.zeros(len(lines), bool)
    _parse_rows(data, offsets, ord(delimiter), values, is_valid)
    return values, is_valid


@kernel
def _append_digits(data: Array, position: int, value: float) -> tuple[int, float]:
    """Appends the digits at `position` to `value`. Returns the stop offset and the new value."""
    while ZERO <= data[np.uint64(position)] <= NINE:
        value = value * 10 + (data[np.uint64(position)] - ZERO)
        position += 1
    return position, value


@kernel
def _parse_signed_digits(data: Array, position: int) -> tuple[int, float, int]:
    """Returns the stop offset, the magnitude (NaN if there is no digit) and the sign."""
    first_byte = data[np.uint64(position)]
    start = position + 1 if first_byte < ZERO and first_byte in (PLUS, MINUS) else position
    stop, magnitude = _append_digits(data, start, 0.0)
    return stop, magnitude if stop > start else np.nan, -1 if first_byte == MINUS else 1


@kernel
def _parse_rows(
    data: Array, offsets: Array, delimiter: int, values: Array, is_valid: Array
) -> None:
    last_column = values.shape[1] - 1
    for row in range(len(values)):
        position = offsets[row]
        for column in range(last_column + 1):
            position, magnitude, sign = _parse_signed_digits(data, position)
            if data[np.uint64(position)] == POINT:
                stop, magnitude = _append_digits(data, position + 1, magnitude)
                magnitude /= 10.0 ** (stop - position - 1)
                position = stop
            if data[np.uint64(position)] | LOWERCASE_BIT == _LETTER_E:
                position, exponent, exponent_sign = _parse_signed_digits(data, position + 1)
                magnitude *= 10.0 ** (exponent_sign * exponent)
            rounded = np.float32(magnitude)  # Discards the rounding errors of the steps above.
            is_integer = rounded <= _MAX_MAGNITUDE and rounded == int(rounded)
            terminator = LF if column == last_column else delimiter
            if not is_integer or data[np.uint64(position)] != terminator:
                break
            values[row, column] = sign * int(rounded)
            position += 1
        else:
            is_valid[row] = True
