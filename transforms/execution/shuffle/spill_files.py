"""Spill files: the byte offset of each bucket as int64, followed by the buckets' data.

A range of buckets takes two reads from each spill, so no process holds more than one range. The
data is opaque here; `record_spills` and `row_spills` give it a format.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfr_dataset import storage
from tfr_dataset.format.jit import Array, compute_offsets
from transforms.core.errors import ConversionError

BUCKET_BITS = 14
BUCKET_COUNT = 1 << BUCKET_BITS
WINDOW_BYTES = 24 << 20  # The target size of one spill, and of one read from all spills.
MAX_IN_MEMORY_WINDOW_BYTES = 256 << 20  # A window is at least one bucket, so it can be larger.
_OFFSET_BYTES = 8


class Spill(NamedTuple):
    """A spill file, which holds the buckets in `range(first_bucket, stop_bucket)`.

    `row_count` is 0 in a spill that was merged from others.
    """

    path: str
    first_bucket: int
    stop_bucket: int
    row_count: int
    byte_count: int

    @property
    def header_size(self) -> int:
        """The number of bytes before the data."""
        return _OFFSET_BYTES * (self.stop_bucket - self.first_bucket + 1)


@dataclass(frozen=True)
class SpillWindow:
    """A range of buckets from several spills.

    Attributes:
        spills: The spills that were read.
        first_bucket: The first bucket of the range.
        data: The bytes, ordered by spill and then by bucket.
        sizes: The number of bytes for each spill (axis 0) and bucket (axis 1).
    """

    spills: Sequence[Spill]
    first_bucket: int
    data: Array
    sizes: Array


def group_by_bucket(buckets: Array) -> tuple[Array, int, Array]:
    """Sorts rows by their `buckets`. Rows of one bucket keep their order.

    Returns:
        The sorted row indices, the first bucket that has a row, and the offsets of the buckets
        from that one on in the sorted order.
    """
    first_bucket = int(buckets.min()) if len(buckets) else 0
    row_offsets = compute_offsets(np.bincount(buckets)[first_bucket:])
    return np.argsort(buckets, kind="stable"), first_bucket, row_offsets


def divide_buckets(buckets: range, byte_count: float) -> list[int]:
    """Returns the edges of equal windows of `buckets`, which hold `byte_count` bytes in all."""
    part_count = max(1, min(len(buckets), math.ceil(byte_count / WINDOW_BYTES)))
    return [buckets.start + len(buckets) * i // part_count for i in range(part_count + 1)]


def write_spill(
    path: str,
    data: bytes | memoryview | Iterator[memoryview],
    first_bucket: int,
    bucket_offsets: Array,
    row_count: int,
) -> Spill:
    """Writes a spill file.

    Args:
        path: The file to write.
        data: The bytes of consecutive buckets, whole or in parts.
        first_bucket: The bucket that `data` starts with.
        bucket_offsets: The offset of each bucket in `data`, followed by `len(data)`, as int64.
        row_count: The number of rows in `data`.
    """
    with storage.create(path) as stream:
        stream.write(bucket_offsets.data)
        for part in data if isinstance(data, Iterator) else [data]:
            stream.write(part)
    stop_bucket = first_bucket + len(bucket_offsets) - 1
    return Spill(path, first_bucket, stop_bucket, row_count, int(bucket_offsets[-1]))


def read_windows(spills: Sequence[Spill], bucket_edges: Sequence[int]) -> Iterator[SpillWindow]:
    """Yields a window of `spills` for each range between two consecutive `bucket_edges`."""
    first_bucket, stop_bucket = bucket_edges[0], bucket_edges[-1]
    spills = _select_spills(spills, first_bucket, stop_bucket)
    if not spills:
        return
    offset_rows = storage.map_concurrently(
        spills[0].path, lambda spill: _read_offsets(spill, first_bucket, stop_bucket), spills
    )
    offsets = np.stack(list(offset_rows))
    for start, stop in pairwise(bucket_edges):
        window_offsets = offsets[:, start - first_bucket : stop - first_bucket + 1]
        data = _read_ranges(spills, window_offsets[:, 0], window_offsets[:, -1])
        yield SpillWindow(spills, start, data, np.diff(window_offsets))


def read_bucket(spills: Sequence[Spill], bucket: int) -> Iterator[bytes]:
    """Streams the data of `bucket` from each of `spills` that has some, in their order."""

    def read_data(spill: Spill) -> bytes:
        start, stop = _read_offsets(spill, bucket, bucket + 1).tolist()
        return storage.read(spill.path, start, stop - start) if start < stop else b""

    if spills := _select_spills(spills, bucket, bucket + 1):
        yield from filter(None, storage.map_concurrently(spills[0].path, read_data, spills))


def create_corrupt_file_error(path: str) -> ConversionError:
    """Returns the error for the work file `path`, whose content is not what was written."""
    return ConversionError(
        f"{path}: this work file is corrupt. Check the disk, and run the same command again."
    )


def _select_spills(spills: Sequence[Spill], first_bucket: int, stop_bucket: int) -> list[Spill]:
    return [
        spill
        for spill in spills
        if spill.first_bucket < stop_bucket and first_bucket < spill.stop_bucket
    ]


def _read_offsets(spill: Spill, first_bucket: int, stop_bucket: int) -> Array:
    """Returns the file offset of each bucket in the range, and the end of the last one."""
    buckets = np.arange(first_bucket, stop_bucket + 1)
    entries = np.clip(buckets, spill.first_bucket, spill.stop_bucket) - spill.first_bucket
    stored = np.empty(entries[-1] - entries[0] + 1, np.int64)
    storage.read_into(spill.path, _OFFSET_BYTES * int(entries[0]), stored.data.cast("B"))
    if stored[0] < 0 or stored[-1] > spill.byte_count or (np.diff(stored) < 0).any():
        raise create_corrupt_file_error(spill.path)
    offsets: Array = stored.take(entries - entries[0]) + spill.header_size
    return offsets


def _read_ranges(spills: Sequence[Spill], starts: Array, stops: Array) -> Array:
    """Reads one byte range from each spill into a single array."""
    bounds, file_offsets = compute_offsets(stops - starts).tolist(), starts.tolist()
    data = allocate_window(bounds[-1])
    view = data.data

    def read_range(index: int) -> None:
        start, stop = bounds[index], bounds[index + 1]
        if start < stop:
            storage.read_into(spills[index].path, file_offsets[index], view[start:stop])

    list(storage.map_concurrently(spills[0].path, read_range, range(len(spills))))
    return data


def allocate_window(byte_count: int) -> Array:
    """Returns `byte_count` uninitialized bytes, which a temporary file backs if they are many."""
    if byte_count <= MAX_IN_MEMORY_WINDOW_BYTES:
        return np.empty(byte_count, np.uint8)
    with tempfile.TemporaryFile() as file:  # The mapping outlives the descriptor.
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=byte_count))
