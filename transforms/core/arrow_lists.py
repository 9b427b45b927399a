"""Converts Arrow list and string columns to flat NumPy arrays with offsets, and back."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, as_readonly, compute_offsets

TEXT_TYPE = pa.large_string()
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class ListLevel(NamedTuple):
    """One nesting level of a list column.

    Attributes:
        offsets: The bounds of each list in the next level.
        null_mask: Whether each list is null.
    """

    offsets: Array
    null_mask: Array


class FlattenedList(NamedTuple):
    """A column of any list depth, separated into its structure and its values.

    Attributes:
        levels: The nesting levels, outermost first. A scalar column has none.
        values: The innermost values of all rows.
    """

    levels: list[ListLevel]
    values: pa.Array

    @classmethod
    def from_column(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        """Flattens all list levels of `column`."""
        array = combine_chunks(column)
        levels = []
        while is_list_column(array):
            offsets = compute_offsets(get_list_lengths(array))
            levels.append(ListLevel(offsets, to_numpy_mask(array.is_null())))
            array = array.flatten()
        return cls(levels, array)

    def with_values(self, values: pa.Array) -> pa.Array:
        """Returns a column with the same list structure, and `values` in place of the old ones."""
        array = values
        for offsets, null_mask in reversed(self.levels):
            array = build_list_array(offsets, array, null_mask)
        return array

    def find_rows(self, indices: Array, depth: int | None = None) -> Array:
        """Finds the rows that contain some values or inner lists.

        Args:
            indices: Indices into `values` or, with `depth`, into the lists of that level.
            depth: The level that `indices` refer to, where 0 means the rows themselves.

        Returns:
            The row index for each of `indices`.
        """
        for level in reversed(self.levels[:depth]):
            indices = np.searchsorted(level.offsets, indices, side="right") - 1
        return indices


def is_list_column(column: pa.Array | pa.ChunkedArray) -> bool:
    """Returns whether `column` has a list, large list or fixed-size list type."""
    return isinstance(column.type, _LIST_TYPES)


def get_list_depth(arrow_type: pa.DataType) -> int:
    """Returns the number of list levels in `arrow_type`, which is 0 for a scalar type."""
    if isinstance(arrow_type, _LIST_TYPES):
        return 1 + get_list_depth(arrow_type.value_type)
    return 0


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns `column` as one array. It copies only if there are several chunks."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy_mask(booleans: pa.Array | pa.ChunkedArray) -> Array:
    """Returns `booleans` as a NumPy array, with False for each null."""
    return np.asarray(booleans.fill_null(False) if booleans.null_count else booleans)


def get_list_lengths(lists: pa.Array | pa.ChunkedArray) -> Array:
    """Returns the length of each of `lists`, with 0 for each null."""
    lengths = pc.list_value_length(lists)
    return np.asarray(lengths.fill_null(0) if lengths.null_count else lengths)


def get_value_range(integers: pa.Array) -> tuple[int, int]:
    """Returns the minimum and the maximum of `integers`, of which at least one is not null."""
    values = np.asarray(integers.drop_null() if integers.null_count else integers)
    return int(values.min()), int(values.max())


def build_list_array(offsets: Array, values: pa.Array, null_mask: Array | None = None) -> pa.Array:
    """Groups values into lists.

    Args:
        offsets: The bounds of each list in `values`.
        values: The elements of all lists.
        null_mask: Whether each list is null. By default none is.

    Returns:
        A large list array.
    """
    mask = pa.array(null_mask) if null_mask is not None and null_mask.any() else None
    return pa.LargeListArray.from_arrays(offsets, values, mask=mask)


def null_where_false(values: pa.Array, mask: Array) -> pa.Array:
    """Returns `values` with a null wherever `mask` is False."""
    return values if mask.all() else pc.if_else(mask, values, None)


def build_text_array(data: Array, offsets: Array, valid_mask: Array | None = None) -> pa.Array:
    """Wraps bytes as strings, without copying or validating them.

    Args:
        data: The concatenated UTF-8 bytes.
        offsets: The int64 bounds of each string in `data`.
        valid_mask: False for each string that is null. By default none is.

    Returns:
        An array of `TEXT_TYPE`.
    """
    validity_bitmap = None
    if valid_mask is not None and not valid_mask.all():
        validity_bitmap = pa.array(valid_mask).buffers()[1]
    buffers = [validity_bitmap, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT_TYPE, len(offsets) - 1, buffers)


def get_text_buffers(texts: pa.Array) -> tuple[Array, Array]:
    """Returns the read-only `data` and `offsets` of `texts`: the inverse of `build_text_array`."""
    binary = texts if texts.type == TEXT_TYPE else texts.cast(pa.large_binary())
    _, offset_buffer, data_buffer = binary.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[binary.offset :][: len(texts) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return as_readonly(data), as_readonly(offsets - offsets[0])


def expand_ranges(starts: Array, sizes: Array) -> Array:
    """Returns the concatenation of `range(start, start + size)` for each start and size."""
    offsets = compute_offsets(sizes)
    indices: Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    return indices
