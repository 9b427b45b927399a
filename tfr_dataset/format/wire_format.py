"""The protobuf encoding of Example and SequenceExample, and the kernels that read its fields."""

import numpy as np

from tfr_dataset.format.feature_spec import Dtype
from tfr_dataset.format.jit import Array, kernel

# The field numbers of the three value lists of tf.train.Feature.
BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3
LIST_FIELD_BY_DTYPE: dict[Dtype, int] = {
    "bytes": BYTES_LIST,
    "float32": FLOAT_LIST,
    "int64": INT64_LIST,
}
DTYPE_BY_LIST_FIELD = {field: dtype for dtype, field in LIST_FIELD_BY_DTYPE.items()}
# The field numbers of the two sections of a SequenceExample. An Example has only the first.
CONTEXT, FEATURE_LISTS = 1, 2

# Protobuf wire types, and the tags (field_number << 3 | wire_type) that these messages use.
_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5
FIELD_1_TAG, FIELD_2_TAG, _FIELD_3_TAG = 0x0A, 0x12, 0x1A  # length-delimited
_UNPACKED_INT64_TAG, _UNPACKED_FLOAT_TAG = 0x08, 0x0D

MALFORMED = -1

# A step of one integer starts with three headers: the Feature, its list, and the packed field.
# These are their bytes, little-endian, for an empty varint, and what each byte of it adds.
STEP_HEADER = int.from_bytes([FIELD_1_TAG, 4, _FIELD_3_TAG, 2, FIELD_1_TAG, 0], "little")
STEP_HEADER_INCREMENT = int.from_bytes([0, 1, 0, 1, 0, 1], "little")
STEP_HEADER_BYTES = 6


# In these kernels, a returned position greater than `stop` means that the bytes are malformed.
# Indices are cast to unsigned, which removes numba's check for a negative index.


@kernel
def _read_varint(data: Array, position: int, stop: int) -> tuple[int, int]:
    """Returns the value at `position`, and the position after it."""
    value = shift = 0
    while position < stop and shift < 70:
        byte = int(np.int64(data[np.uint64(position)]))
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    return 0, stop + 1


@kernel
def read_field(data: Array, position: int, stop: int) -> tuple[int, int, int]:
    """Returns the tag of the field at `position`, and the start and stop of its content."""
    tag, start = _read_varint(data, position, stop)
    wire_type = tag & 7
    if tag < 8:  # field numbers start at 1
        return 0, start, stop + 1
    if wire_type == _LENGTH_DELIMITED:
        size, start = _read_varint(data, start, stop)
        return tag, start, start + size if 0 <= size <= stop - start else stop + 1
    if wire_type == _VARINT:
        return tag, start, _read_varint(data, start, stop)[1]
    if wire_type == _FIXED32:
        return tag, start, start + 4
    return tag, start, start + 8 if wire_type == _FIXED64 else stop + 1


@kernel
def starts_with_section(data: Array, position: int, stop: int) -> bool:
    """Returns whether a payload is empty or starts as an Example does. Other messages do not."""
    return position == stop or data[position] in (FIELD_1_TAG, FIELD_2_TAG)


@kernel
def read_map_entry(data: Array, position: int, stop: int) -> tuple[int, int, int, int]:
    """Returns the start and stop of the key and of the value. The first is -1 if malformed."""
    key_start = key_stop = value_start = value_stop = position
    while position < stop:
        tag, start, position = read_field(data, position, stop)
        if tag == FIELD_1_TAG:
            key_start, key_stop = start, position
        elif tag == FIELD_2_TAG:
            value_start, value_stop = start, position
    return key_start if position == stop else -1, key_stop, value_start, value_stop


@kernel
def _append_word(values: Array, word_count: int, word: int) -> int:
    """Returns the new count, which keeps growing past `len(values)` to give the needed capacity."""
    if word_count < len(values):
        values[np.uint64(word_count)] = word
    return word_count + 1


@kernel
def read_little_endian(data: Array, position: int, size: int) -> int:
    """Returns the integer in the `size` bytes of `data` at `position`."""
    word = 0
    for i in range(size):
        word |= int(np.int64(data[np.uint64(position + i)])) << 8 * i
    return word


@kernel
def write_little_endian(data: Array, position: int, size: int, word: int) -> None:
    """Stores the low `size` bytes of `word` in `data` at `position`."""
    for i in range(size):
        data[np.uint64(position + i)] = word >> 8 * i


@kernel
def decode_id_steps(
    data: Array, position: int, stop: int, values: Array, word_count: int
) -> tuple[int, int]:
    """Appends the leading steps of a FeatureList that each hold one integer of up to three bytes.

    It has no branch on their sizes, which are unpredictable for token ids. It may read two bytes
    past `stop`, which a record's footer provides.

    Returns the position of the first other step, and the new word count.
    """
    while position + STEP_HEADER_BYTES < stop:
        header = read_little_endian(data, position, STEP_HEADER_BYTES)
        size = header >> 8 * (STEP_HEADER_BYTES - 1) & 3
        unused_bits = 8 * (3 - size)
        bits = read_little_endian(data, position + STEP_HEADER_BYTES, 3) & 0xFFFFFF >> unused_bits
        step_stop = position + STEP_HEADER_BYTES + size
        has_header = header == STEP_HEADER + size * STEP_HEADER_INCREMENT
        is_one_varint = bits & 0x808080 == 0x8080 >> unused_bits
        if not (size and has_header and is_one_varint and step_stop <= stop):
            break
        value = bits & 0x7F | bits >> 1 & 0x3F80 | bits >> 2 & 0x1FC000
        position, word_count = step_stop, _append_word(values, word_count, value)
    return position, word_count


@kernel
def decode_feature(
    data: Array, position: int, stop: int, expected_field: int, values: Array, word_count: int
) -> tuple[int, int]:
    """Appends the values of one Feature message to `values`.

    Returns the message's list field (0 if it has none, or `MALFORMED`), and the new word count.
    """
    actual_field = 0
    while position < stop:
        tag, list_position, position = read_field(data, position, stop)
        if position > stop:
            return MALFORMED, word_count
        if tag not in (FIELD_1_TAG, FIELD_2_TAG, _FIELD_3_TAG):
            continue
        actual_field = tag >> 3
        if actual_field != expected_field:
            return actual_field, word_count
        while list_position < position:
            tag, start, list_position = read_field(data, list_position, position)
            if list_position > position:
                return MALFORMED, word_count
            # An unpacked number is read as a packed run of length one.
            if expected_field == INT64_LIST and tag in (FIELD_1_TAG, _UNPACKED_INT64_TAG):
                while start < list_position:
                    value, start = _read_varint(data, start, list_position)
                    word_count = _append_word(values, word_count, value)
            elif expected_field == FLOAT_LIST and tag in (FIELD_1_TAG, _UNPACKED_FLOAT_TAG):
                while start + 4 <= list_position:
                    bits = read_little_endian(data, start, 4)
                    word_count = _append_word(values, word_count, bits)
                    start += 4
            elif expected_field == BYTES_LIST and tag == FIELD_1_TAG:
                word_count = _append_word(values, word_count, start)
                word_count = _append_word(values, word_count, list_position)
                start = list_position
            else:
                start = list_position
            if start != list_position:
                return MALFORMED, word_count
    return actual_field, word_count
