"""Encodes Arrow tables as framed Example or SequenceExample records, a column at a time.

The first pass measures every column. The second writes each record backwards from its end, so that
the length of a nested message is known when its header is written. Keys are in sorted order.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array, as_readonly, compute_offsets, kernel
from tfr_dataset.format.wire_format import (
    BYTES_LIST,
    FLOAT_LIST,
    INT64_LIST,
    LIST_FIELD_BY_DTYPE,
    STEP_HEADER,
    STEP_HEADER_BYTES,
    STEP_HEADER_INCREMENT,
    write_little_endian,
)
from tfr_dataset.schema import Feature, Schema
from transforms.core.arrow_lists import (
    combine_chunks,
    get_list_lengths,
    get_text_buffers,
    is_list_column,
    to_numpy_mask,
)
from transforms.core.wire_encoding import (
    get_field_size,
    get_varint_size,
    prepend_bytes_field,
    prepend_header,
    prepend_varint,
)

# A source of serialized records passes them, with their framing, in this binary column, so that
# they are written byte for byte. The other columns then serve only the checks and the selection.
FRAMED_RECORDS_COLUMN = "\0records"

_EMPTY_INT64 = as_readonly(np.empty(0, np.int64))
_EMPTY_BYTES = as_readonly(np.empty(0, np.uint8))


class _FlatColumn(NamedTuple):
    """A column as the leading arguments of `_measure_column` and `_write_column`."""

    list_field: int  # the field number of the value list in tf.train.Feature
    feature_list: bool
    key: Array
    rows: Array  # the rows that have the key
    step_offsets: Array  # for each of `rows`, its range of Feature messages
    value_offsets: Array  # each message's range of values; empty if every message has one value
    integers: Array  # the int64 values or, for bytes, the offsets of the values in `data`
    data: Array  # the bytes of float32 or bytes values


def encode_examples(table: pa.Table, schema: Schema) -> Records:
    """Encodes each row of a table as one record.

    Args:
        table: Columns named by feature key. A null, or a missing column, omits that key from the
            record. Columns that are not in `schema` are ignored, but for `FRAMED_RECORDS_COLUMN`.
        schema: The record type, and the dtype and layout of each feature.

    Returns:
        The framed records, in row order.
    """
    column_names = set(table.column_names)
    if FRAMED_RECORDS_COLUMN in column_names:
        return Records(*get_text_buffers(combine_chunks(table[FRAMED_RECORDS_COLUMN])))
    features = [feature for feature in schema.features if feature.key in column_names]
    features.sort(key=lambda feature: feature.key.encode())
    # The sections are the top-level fields of a record: its features, then its feature lists.
    sections = [_flatten_section(table, features, feature_list=False)]
    if schema.record_type == "sequence_example":
        sections.append(_flatten_section(table, features, feature_list=True))

    section_sizes = np.zeros((len(sections), len(table)), np.int64)
    for sizes, columns in zip(section_sizes, sections, strict=True):
        for column in columns:
            _measure_column(*column, sizes)
    payload_lengths = np.zeros(len(table), np.int64)
    _measure_payloads(section_sizes, payload_lengths)

    records = Records.allocate(payload_lengths)
    cursors = records.payload_stops
    for index in reversed(range(len(sections))):
        for column in reversed(sections[index]):
            _write_column(*column, records.data, cursors)
        _write_section_headers(index + 1, section_sizes[index], records.data, cursors)
    return records.write_framing()


def _flatten_section(
    table: pa.Table, features: list[Feature], *, feature_list: bool
) -> list[_FlatColumn]:
    indices = as_readonly(np.arange(len(table) + 1))
    return [
        _flatten_column(combine_chunks(table[feature.key]), feature, indices)
        for feature in features
        if feature.feature_list == feature_list
    ]


def _flatten_column(array: pa.Array, feature: Feature, indices: Array) -> _FlatColumn:
    """`indices` counts from 0 to `len(array)`. All columns share it."""
    rows = indices[:-1]
    if array.null_count:  # Dropping the nulls keeps a sparse column small.
        rows, array = np.flatnonzero(to_numpy_mask(array.is_valid())), array.drop_null()
    if not feature.feature_list:
        step_offsets = indices
    elif is_list_column(array):
        step_offsets, array = _flatten_one_level(array)
    else:  # a column of nulls has no list type
        step_offsets, array = np.zeros(len(array) + 1, np.int64), array[:0]

    value_offsets = None
    while is_list_column(array):
        inner_offsets, array = _flatten_one_level(array)
        value_offsets = inner_offsets if value_offsets is None else inner_offsets[value_offsets]
    if array.null_count:
        valid_offsets = compute_offsets(to_numpy_mask(array.is_valid()))
        value_offsets = valid_offsets if value_offsets is None else valid_offsets[value_offsets]
        array = array.drop_null()
    if value_offsets is None:
        value_offsets = _EMPTY_INT64

    list_field = LIST_FIELD_BY_DTYPE[feature.dtype]
    integers, data = _get_value_buffers(array, list_field)
    key = np.frombuffer(feature.key.encode(), np.uint8)
    arrays = (key, rows, step_offsets, value_offsets, integers, data)
    return _FlatColumn(list_field, feature.feature_list, *map(as_readonly, arrays))


def _flatten_one_level(lists: pa.Array) -> tuple[Array, pa.Array]:
    return compute_offsets(get_list_lengths(lists)), lists.flatten()


def _get_value_buffers(values: pa.Array, list_field: int) -> tuple[Array, Array]:
    """Returns `_FlatColumn.integers` and `_FlatColumn.data` for values without nulls."""
    if list_field == INT64_LIST:
        return values.cast(pa.int64()).to_numpy(), _EMPTY_BYTES
    if list_field == FLOAT_LIST:
        return _EMPTY_INT64, values.cast(pa.float32(), safe=False).to_numpy().view(np.uint8)
    if not len(values):
        return _EMPTY_INT64, _EMPTY_BYTES
    data, offsets = get_text_buffers(values)
    return offsets, data


@kernel
def _get_value_range(value_offsets: Array, step: int) -> tuple[int, int]:
    if len(value_offsets):
        return value_offsets[step], value_offsets[step + 1]
    return step, step + 1


@kernel
def _measure_integers(integers: Array, start: int, stop: int) -> int:
    size = 0
    for i in range(start, stop):
        size += get_varint_size(integers[np.uint64(i)])
    return size


@kernel
def _measure_feature(list_field: int, integers: Array, start: int, stop: int) -> int:
    """Returns the size of the Feature message with the values from `start` to `stop`."""
    list_size = 0
    if list_field == BYTES_LIST:
        for i in range(start, stop):
            list_size += get_field_size(integers[i + 1] - integers[i])
    elif start < stop:  # numbers are packed into one field
        is_float = list_field == FLOAT_LIST
        list_size = get_field_size(
            4 * (stop - start) if is_float else _measure_integers(integers, start, stop)
        )
    return get_field_size(list_size)


@kernel
def _measure_column(
    list_field: int,
    feature_list: bool,
    key: Array,
    rows: Array,
    step_offsets: Array,
    value_offsets: Array,
    integers: Array,
    data: Array,
    sizes: Array,
) -> None:
    """Adds the size of each row's map entry to `sizes`."""
    is_integer_sequence = feature_list and list_field == INT64_LIST and not len(value_offsets)
    for index, row in enumerate(rows):
        first_step, stop_step = step_offsets[index], step_offsets[index + 1]
        if is_integer_sequence:
            entry_value_size = _measure_integers(integers, first_step, stop_step)
            entry_value_size += STEP_HEADER_BYTES * (stop_step - first_step)
        else:
            entry_value_size = 0
            for step in range(first_step, stop_step):
                start, stop = _get_value_range(value_offsets, step)
                feature_size = _measure_feature(list_field, integers, start, stop)
                entry_value_size += get_field_size(feature_size) if feature_list else feature_size
        sizes[row] += get_field_size(get_field_size(len(key)) + get_field_size(entry_value_size))


@kernel
def _measure_payloads(section_sizes: Array, payload_lengths: Array) -> None:
    for section in range(len(section_sizes)):
        for row in range(len(payload_lengths)):
            payload_lengths[row] += get_field_size(section_sizes[section, row])


@kernel
def _prepend_integer(output: Array, position: int, value: int) -> int:
    """Like `prepend_varint`, but may overwrite the two bytes in front, which a header then fills.

    It has no branch on the size of a token id, which is unpredictable.
    """
    if not 0 <= value < 1 << 21:
        return prepend_varint(output, position, value)
    unused_bits = 8 * (3 - get_varint_size(value))
    word = value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000 | 0x8080 >> unused_bits
    write_little_endian(output, position - 3, 3, word << unused_bits)
    return position - 3 + (unused_bits >> 3)


@kernel
def _prepend_integer_steps(
    output: Array, position: int, integers: Array, start: int, stop: int
) -> int:
    """Writes a Feature message for each of the integers from `start` to `stop`."""
    for i in range(stop - 1, start - 1, -1):
        start_offset = _prepend_integer(output, position, integers[np.uint64(i)])
        header = STEP_HEADER + (position - start_offset) * STEP_HEADER_INCREMENT
        position = start_offset - STEP_HEADER_BYTES
        write_little_endian(output, position, STEP_HEADER_BYTES, header)
    return position


@kernel
def _write_column(
    list_field: int,
    feature_list: bool,
    key: Array,
    rows: Array,
    step_offsets: Array,
    value_offsets: Array,
    integers: Array,
    data: Array,
    output: Array,
    cursors: Array,
) -> None:
    """Writes each row's map entry before its cursor, and moves the cursor to the entry's start."""
    is_integer_sequence = feature_list and list_field == INT64_LIST and not len(value_offsets)
    for index, row in enumerate(rows):
        position = entry_end = cursors[row]
        first_step, stop_step = step_offsets[index], step_offsets[index + 1]
        if is_integer_sequence:
            position = _prepend_integer_steps(output, position, integers, first_step, stop_step)
            stop_step = first_step
        for step in range(stop_step - 1, first_step - 1, -1):
            start, stop = _get_value_range(value_offsets, step)
            step_end = position
            if list_field == BYTES_LIST:
                for i in range(stop - 1, start - 1, -1):
                    value = data[integers[i] : integers[i + 1]]
                    position = prepend_bytes_field(output, position, value)
            elif list_field == FLOAT_LIST and start < stop:
                position = prepend_bytes_field(output, position, data[4 * start : 4 * stop])
            elif start < stop:
                for i in range(stop - 1, start - 1, -1):
                    position = _prepend_integer(output, position, integers[np.uint64(i)])
                position = prepend_header(output, position, 1, step_end - position)
            position = prepend_header(output, position, list_field, step_end - position)
            if feature_list:
                position = prepend_header(output, position, 1, step_end - position)
        position = prepend_header(output, position, 2, entry_end - position)
        position = prepend_bytes_field(output, position, key)
        cursors[row] = prepend_header(output, position, 1, entry_end - position)


@kernel
def _write_section_headers(field_number: int, sizes: Array, output: Array, cursors: Array) -> None:
    for row in range(len(sizes)):
        cursors[row] = prepend_header(output, cursors[row], field_number, sizes[row])
