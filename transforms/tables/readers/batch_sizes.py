"""Regroups the rows of a typed format into batches of bounded size.

Sizes are those after decoding: a dictionary stores a repeated value once, whatever its length.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, compute_offsets
from transforms.core.arrow_lists import get_list_lengths, is_list_column
from transforms.tables.readers.base import MAX_BATCH_ROWS, PART_BYTES

# Narrow values are widened later, so each counts as at least this many bytes.
MIN_VALUE_BYTES = 4
_MAX_JOINED_BATCHES = 4096
_VARIABLE_SIZE_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEW_TYPES = (pa.string_view(), pa.binary_view())
_WORDS_PER_VIEW = 4  # The first int32 is the length of the value.


def resize_batches(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Joins small `record_batches` and slices large ones, to tables of about PART_BYTES."""
    pending_batches: list[pa.RecordBatch] = []
    pending_bytes = pending_rows = 0
    for record_batch in record_batches:
        for batch, byte_count in _slice_batch(record_batch):
            pending_batches.append(batch)
            pending_bytes += byte_count
            pending_rows += len(batch)
            if (
                pending_bytes >= PART_BYTES // 2
                or pending_rows >= MAX_BATCH_ROWS // 2
                or len(pending_batches) == _MAX_JOINED_BATCHES
            ):
                yield pa.Table.from_batches(pending_batches)
                pending_batches, pending_bytes, pending_rows = [], 0, 0
    if pending_batches:
        yield pa.Table.from_batches(pending_batches)


def measure_decoded_bytes(array: pa.Array) -> Array | int:
    """Returns the approximate size of each element of `array`, or one size that all have."""
    value_type = array.type
    if isinstance(value_type, pa.BaseExtensionType):
        return measure_decoded_bytes(array.storage)
    if isinstance(value_type, pa.MapType):
        entry_type = pa.struct([value_type.key_field, value_type.item_field])
        return measure_decoded_bytes(array.cast(pa.list_(entry_type)))
    if isinstance(value_type, pa.StructType):
        return sum(map(measure_decoded_bytes, array.flatten()))
    if isinstance(value_type, pa.DictionaryType):
        if not len(array.dictionary):
            return MIN_VALUE_BYTES
        sizes = measure_decoded_bytes(array.dictionary)
        return sizes if isinstance(sizes, int) else sizes[np.asarray(array.indices.fill_null(0))]
    if is_list_column(array):
        offsets = compute_offsets(get_list_lengths(array))
        sizes = measure_decoded_bytes(array.flatten())
        byte_offsets = (
            offsets * sizes if isinstance(sizes, int) else compute_offsets(sizes)[offsets]
        )
        return np.diff(byte_offsets) + MIN_VALUE_BYTES
    if value_type in _VARIABLE_SIZE_TYPES:
        return np.asarray(pc.binary_length(array).fill_null(0), np.int64) + MIN_VALUE_BYTES
    if value_type in _VIEW_TYPES and len(array):
        lengths = np.frombuffer(array.buffers()[1], np.int32)[::_WORDS_PER_VIEW][array.offset :]
        view_sizes: Array = lengths[: len(array)].astype(np.int64).clip(0) + MIN_VALUE_BYTES
        return view_sizes
    return max(MIN_VALUE_BYTES, int(array.nbytes) // max(len(array), 1))


def _slice_batch(record_batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Yields slices with their decoded sizes. Those of up to twice PART_BYTES are not divided."""
    for first_row in range(0, len(record_batch), MAX_BATCH_ROWS):
        batch = record_batch[first_row : first_row + MAX_BATCH_ROWS]
        row_bytes = np.zeros(len(batch), np.int64)
        for column in batch.columns:
            row_bytes += measure_decoded_bytes(column)
        offsets = compute_offsets(row_bytes)
        bounds = [0, len(batch)]
        if offsets[-1] > 2 * PART_BYTES:
            bounds[1:1] = (np.flatnonzero(np.diff(offsets[:-1] // PART_BYTES)) + 1).tolist()
        for start, stop in pairwise(bounds):
            yield batch[start:stop], int(offsets[stop] - offsets[start])
