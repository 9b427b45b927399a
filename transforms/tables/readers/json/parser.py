"""The JSON parser, which writes the values of many rows to a tape.

Arrow's JSON reader is not used because it fails an entire block for one invalid line, and rounds
large integers.

The output has three parts:

- The tape has one entry for each value, in document order: a tag in `tags`, and a payload in
  `payloads`. The payload is an integer, or the span of a text packed as `start << 32 | stop`.
- `paths` has one entry for each distinct position in the rows' structure. A path is a key of an
  object, or the elements of a list. Path 0 is the row itself.
- `runs` has one entry for each range of consecutive tape entries on the same path.

Strings are unescaped in place. While a row is parsed, the byte after it is set to zero, so that no
loop needs a bounds check. Indices are cast to uint64 to skip numba's check for negative indices.
"""

import numpy as np

from tfr_dataset.format.jit import Array, kernel
from transforms.tables.ascii_codes import (
    BACKSLASH,
    CLOSE_BRACE,
    CLOSE_BRACKET,
    COLON,
    COMMA,
    LOWERCASE_BIT,
    MINUS,
    NINE,
    OPEN_BRACE,
    OPEN_BRACKET,
    PLUS,
    POINT,
    QUOTE,
    SPACE,
    TAB,
    ZERO,
)

MAX_DEPTH = 32
MAX_KEYS = 1 << 14  # The distinct keys of one row.
# A call stops before a row if a quarter of the paths are used, which leaves three for each key.
MAX_PATHS = 4 * MAX_KEYS
# Limits rows times paths in one call, since each path may become a column.
MAX_CELLS = 1 << 23
# `path_table` is a hash table of path indices, followed by one element with the path count.
PATH_TABLE_SIZE = 2 * MAX_PATHS + 1

# The tags. A LITERAL is the unparsed text of true, false, or a number that may not be an int64.
NULL, INTEGER, LITERAL, STRING, LIST, OBJECT = range(6)
# The status of a row.
OK, INVALID_SYNTAX, NOT_OBJECT, TOO_DEEP, TOO_MANY_KEYS, DUPLICATE_KEY = range(6)
# The columns of `paths`. The key span is (-1, -1) for the elements of a list. PATH_LAST_OBJECT is
# the offset of the last object that had the key, which detects duplicate keys.
PATH_PARENT, PATH_KEY_START, PATH_KEY_STOP, PATH_LAST_OBJECT = range(4)
# The columns of `runs`: the path, and the tape indices of the container and of the first value.
RUN_PATH, RUN_CONTAINER, RUN_START = range(3)
# The columns of `statuses`.
STATUS_CODE, STATUS_OFFSET = range(2)
# The columns of `stack`, which has one row for each open container.
_STACK_PATH, _STACK_TAPE_INDEX, _STACK_OFFSET = range(3)

_FAILED = -1  # In place of the stop offset of a token.
_SLOT_MASK = 2 * MAX_PATHS - 1
_MAX_INTEGER_DIGITS = 18  # Any number with this many digits fits in an int64.
_LETTER_E, _LETTER_U = b"eu"
_WHITESPACE_BITS = sum(1 << byte for byte in b" \t\r\n")
# Each keyword is terminated by a space. The first two denote missing values.
_KEYWORDS = np.frombuffer(b"null NaN true false Infinity -Infinity ", np.uint8)
_KEYWORD_COUNT, _NULL_KEYWORD_COUNT = 6, 2
_ESCAPED_BYTES = np.zeros(256, np.uint8)
_ESCAPED_BYTES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
# Any other byte maps to a value that makes the entire code unit negative.
_HEX_DIGIT_VALUES = np.full(256, -(1 << 20))
_HEX_DIGIT_VALUES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_HIGH_SURROGATE, _LOW_SURROGATE, _SURROGATE_STOP = 0xD800, 0xDC00, 0xE000


@kernel
def _get_byte(data: Array, position: int) -> int:
    return np.int64(data[np.uint64(position)])  # type: ignore[return-value]


@kernel
def _skip_whitespace(data: Array, position: int) -> int:
    while _get_byte(data, position) <= SPACE and _WHITESPACE_BITS >> _get_byte(data, position) & 1:
        position += 1
    return position


@kernel
def _skip_digits(data: Array, position: int) -> int:
    """Returns the offset after one or more digits, or _FAILED if there is none."""
    start = position
    while ZERO <= _get_byte(data, position) <= NINE:
        position += 1
    return position if position > start else _FAILED


@kernel
def _parse_number(data: Array, start: int) -> tuple[int, int, int]:
    """Returns the stop offset (or _FAILED), the tag and the payload."""
    digits_start = position = start + (_get_byte(data, start) == MINUS)
    value = 0
    while ZERO <= _get_byte(data, position) <= NINE:
        value = value * 10 + _get_byte(data, position) - ZERO
        position += 1
    next_byte = _get_byte(data, position)
    digit_count = position - digits_start
    if digit_count == 0 or (_get_byte(data, digits_start) == ZERO and digit_count > 1):
        return _FAILED, NULL, 0
    is_negative = digits_start != start
    if (
        next_byte != POINT
        and next_byte | LOWERCASE_BIT != _LETTER_E
        and digit_count <= _MAX_INTEGER_DIGITS
        and (value or not is_negative)  # -0 is a literal, to keep its sign.
    ):
        return position, INTEGER, -value if is_negative else value
    if next_byte == POINT:
        position = _skip_digits(data, position + 1)
    if position >= 0 and _get_byte(data, position) | LOWERCASE_BIT == _LETTER_E:
        has_sign = _get_byte(data, position + 1) == PLUS or _get_byte(data, position + 1) == MINUS
        position = _skip_digits(data, position + 1 + has_sign)
    return position, LITERAL, start << 32 | position


@kernel
def _parse_keyword(data: Array, start: int) -> tuple[int, int, int]:
    """Returns the same as `_parse_number`. Accepts NaN and Infinity, since Python writes them."""
    cursor = 0
    for keyword in range(_KEYWORD_COUNT):
        position = start
        while _KEYWORDS[cursor] != SPACE and _KEYWORDS[cursor] == data[position]:
            cursor += 1
            position += 1
        if _KEYWORDS[cursor] == SPACE:
            tag = NULL if keyword < _NULL_KEYWORD_COUNT else LITERAL
            return position, tag, start << 32 | position
        while _KEYWORDS[cursor] != SPACE:
            cursor += 1
        cursor += 1
    return _FAILED, NULL, 0


@kernel
def _parse_unicode_escape(data: Array, position: int) -> int:
    r"""Returns the UTF-16 code unit of the \uXXXX at `position`, or a negative number."""
    code_unit = 0 if data[position] == BACKSLASH and data[position + 1] == _LETTER_U else -1
    for index in range(position + 2, position + 6):
        if code_unit >= 0:
            code_unit = code_unit * 16 + _HEX_DIGIT_VALUES[data[index]]
    return code_unit


@kernel
def _write_utf8(data: Array, position: int, code_point: int) -> int:
    """Encodes `code_point` at `position`, and returns the offset after it."""
    continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000)
    length_bits = 0xFF80 >> continuation_count if continuation_count else 0
    data[position] = code_point >> 6 * continuation_count | length_bits
    for index in range(1, continuation_count + 1):
        data[position + index] = 0x80 | code_point >> 6 * (continuation_count - index) & 0x3F
    return position + 1 + continuation_count


@kernel
def _parse_string(data: Array, quote_offset: int) -> tuple[int, int, int]:
    """Returns the same as `_parse_number`. The payload is the span of the unescaped text."""
    position = output = quote_offset + 1
    while _get_byte(data, position) != QUOTE:
        byte = _get_byte(data, position)
        if byte < SPACE and byte != TAB:
            return _FAILED, NULL, 0
        if byte != BACKSLASH:
            data[np.uint64(output)] = byte
            position += 1
            output += 1
        elif _ESCAPED_BYTES[data[position + 1]]:
            data[output] = _ESCAPED_BYTES[data[position + 1]]
            position += 2
            output += 1
        else:
            code_point = _parse_unicode_escape(data, position)
            position += 6
            if _HIGH_SURROGATE <= code_point < _LOW_SURROGATE:
                low = _parse_unicode_escape(data, position)
                if _LOW_SURROGATE <= low < _SURROGATE_STOP:
                    high_bits = (code_point - _HIGH_SURROGATE) << 10
                    code_point = 0x10000 + high_bits + low - _LOW_SURROGATE
                    position += 6
            if code_point < 0 or _HIGH_SURROGATE <= code_point < _SURROGATE_STOP:
                return _FAILED, NULL, 0
            output = _write_utf8(data, output, code_point)
    return position + 1, STRING, (quote_offset + 1) << 32 | output


@kernel
def _get_or_add_path(
    data: Array, paths: Array, path_table: Array, parent: int, key_start: int, key_stop: int
) -> int:
    """Returns the index of the path with this parent and key, adding it if it is new."""
    slot = parent
    for index in range(key_start, key_stop):
        slot = slot * 1000003 + _get_byte(data, index)
    key_size = key_stop - key_start
    while path_table[slot & _SLOT_MASK]:  # Linear probing. Zero marks an empty slot.
        path = path_table[slot & _SLOT_MASK]
        stored_start = paths[path, PATH_KEY_START]
        is_match = (
            paths[path, PATH_PARENT] == parent
            and paths[path, PATH_KEY_STOP] - stored_start == key_size
        )
        for index in range(key_size if is_match else 0):
            is_match &= _get_byte(data, stored_start + index) == _get_byte(data, key_start + index)
        # The second test distinguishes list elements from the key "".
        if is_match and (stored_start < 0) == (key_start < 0):
            return int(path)
        slot += 1
    path = path_table[slot & _SLOT_MASK] = path_table[-1]
    path_table[-1] += 1
    paths[path, PATH_PARENT] = parent
    paths[path, PATH_KEY_START] = key_start
    paths[path, PATH_KEY_STOP] = key_stop
    paths[path, PATH_LAST_OBJECT] = -1
    return int(path)


@kernel
def _parse_row(
    data: Array,
    position: int,
    row_stop: int,
    tags: Array,
    payloads: Array,
    tape_size: int,
    runs: Array,
    run_count: int,
    paths: Array,
    path_table: Array,
    stack: Array,
) -> tuple[int, int, int, int]:
    """Appends the row in `data[position:row_stop]` to the tape and the runs.

    Returns the status, the offset at which parsing stopped, and the new tape size and run count,
    which are valid only if the status is OK.
    """
    position = _skip_whitespace(data, position)
    if _get_byte(data, position) != OPEN_BRACE:
        return NOT_OBJECT, position, 0, 0
    row_start = position
    depth = path = key_count = 0
    in_list, container = False, -1
    while True:  # Each iteration parses one run, which starts at `position`.
        runs[run_count, RUN_PATH] = path
        runs[run_count, RUN_CONTAINER] = container
        runs[run_count, RUN_START] = tape_size
        run_count += 1

        # Parse scalars until a container opens or the run ends.
        opens_container = True
        while _get_byte(data, position) | LOWERCASE_BIT != OPEN_BRACE:  # Neither { nor [.
            if _get_byte(data, position) == QUOTE:
                stop, tag, payload = _parse_string(data, position)
            else:
                stop, tag, payload = _parse_number(data, position)
            if stop < 0:
                stop, tag, payload = _parse_keyword(data, position)
                if stop < 0:
                    return INVALID_SYNTAX, position, 0, 0
            tags[np.uint64(tape_size)], payloads[np.uint64(tape_size)] = tag, payload
            tape_size += 1
            position = _skip_whitespace(data, stop)
            if not in_list or _get_byte(data, position) != COMMA:
                opens_container = False
                break
            position = _skip_whitespace(data, position + 1)

        if opens_container:
            if depth == MAX_DEPTH:
                return TOO_DEEP, position, 0, 0
            in_list = _get_byte(data, position) == OPEN_BRACKET
            depth += 1
            stack[depth, _STACK_PATH] = path
            stack[depth, _STACK_TAPE_INDEX] = tape_size
            stack[depth, _STACK_OFFSET] = position
            tags[tape_size], payloads[tape_size] = LIST if in_list else OBJECT, 0
            tape_size += 1
            position = _skip_whitespace(data, position + 1)

        # Close containers. A comma precedes every member except the first.
        expects_comma = not opens_container
        while _get_byte(data, position) == (CLOSE_BRACKET if in_list else CLOSE_BRACE):
            expects_comma = True
            depth -= 1
            position = _skip_whitespace(data, position + 1)
            if not depth:
                return (
                    OK if position == row_stop else INVALID_SYNTAX,
                    position,
                    tape_size,
                    run_count,
                )
            in_list = tags[stack[depth, _STACK_TAPE_INDEX]] == LIST
        if expects_comma:
            if _get_byte(data, position) != COMMA:
                return INVALID_SYNTAX, position, 0, 0
            position = _skip_whitespace(data, position + 1)

        # Find the path of the next member.
        if path_table[-1] == MAX_PATHS:
            return TOO_MANY_KEYS, position, 0, 0
        parent, container = stack[depth, _STACK_PATH], stack[depth, _STACK_TAPE_INDEX]
        if in_list:
            path = _get_or_add_path(data, paths, path_table, parent, -1, -1)
            continue
        if _get_byte(data, position) != QUOTE:
            return INVALID_SYNTAX, position, 0, 0
        stop, _, key_span = _parse_string(data, position)
        if stop < 0:
            return INVALID_SYNTAX, position, 0, 0
        colon_offset = _skip_whitespace(data, stop)
        if _get_byte(data, colon_offset) != COLON:
            return INVALID_SYNTAX, position, 0, 0
        key_start, key_stop = key_span >> 32, key_span & 0xFFFFFFFF
        path = _get_or_add_path(data, paths, path_table, parent, key_start, key_stop)
        if paths[path, PATH_LAST_OBJECT] == stack[depth, _STACK_OFFSET]:
            return DUPLICATE_KEY, position, 0, 0
        key_count += paths[path, PATH_LAST_OBJECT] < row_start
        if key_count > MAX_KEYS:
            return TOO_MANY_KEYS, position, 0, 0
        paths[path, PATH_LAST_OBJECT] = stack[depth, _STACK_OFFSET]
        position = _skip_whitespace(data, colon_offset + 1)


@kernel
def parse_to_tape(
    data: Array,
    starts: Array,
    stops: Array,
    tags: Array,
    payloads: Array,
    runs: Array,
    paths: Array,
    path_table: Array,
    stack: Array,
    statuses: Array,
) -> tuple[int, int]:
    """Parses rows until all are done, or until there are too many cells or paths.

    Args:
        data: The writable bytes. At least one byte follows each row.
        starts: The start offset of each row.
        stops: The stop offset of each row.
        tags: Receives the tag of each value.
        payloads: Receives the payload of each value.
        runs: Receives the runs of the valid rows, and then one whose RUN_START is the tape size.
        paths: Receives the paths. It has MAX_PATHS rows.
        path_table: Scratch space of PATH_TABLE_SIZE zeros.
        stack: Scratch space of shape (MAX_DEPTH + 1, 3).
        statuses: Zeros that receive each invalid row's status and the error's offset in the row.

    Returns:
        The number of rows consumed, and the number of runs.
    """
    tape_size = run_count = row = 0
    path_table[-1] = 1
    while row < len(starts) and row * path_table[-1] < MAX_CELLS and path_table[-1] < MAX_KEYS:
        start, stop = starts[row], stops[row]
        saved_byte, data[stop] = data[stop], 0
        status, position, new_tape_size, new_run_count = _parse_row(
            data, start, stop, tags, payloads, tape_size, runs, run_count, paths, path_table, stack
        )
        data[stop] = saved_byte
        if status == OK:
            tape_size, run_count = new_tape_size, new_run_count
        else:
            statuses[row, STATUS_CODE], statuses[row, STATUS_OFFSET] = status, position - start
        row += 1
    runs[run_count, RUN_START] = tape_size
    return row, run_count
