"""Reads serialized records, and verifies each block against the manifest."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from isal import igzip

from tfr_dataset import storage
from tfr_dataset.errors import DatasetError
from tfr_dataset.format.blocks import FRAMING_BYTES, compute_fingerprint
from tfr_dataset.format.framing import Records
from tfr_dataset.format.index import BlockIndex
from tfr_dataset.format.jit import Array, compute_offsets
from tfr_dataset.loading.block_runs import plan_runs
from tfr_dataset.numpy_backend.array_ops import NUMPY_INDEX_OPS


class RecordWindow(NamedTuple):
    """All records of the blocks that were read together, and those among them that were requested.

    Attributes:
        records: The records of the blocks.
        rows: The index in `records` of each requested record.
        samples: The sample id of each requested record.
    """

    records: Records
    rows: Array
    samples: Array


class SampleBatch(NamedTuple):
    """Serialized records, and the sample id of each."""

    records: Records
    samples: Array

    def take(self, rows: Array) -> "SampleBatch":
        """Returns a copy of the records at `rows`."""
        return SampleBatch(self.records.take(rows), self.samples[rows])


class WindowBuffer:
    """Memory that successive windows overwrite. Clearing new pages costs more than reading."""

    def __init__(self) -> None:
        self._data = np.empty(0, np.uint8)

    def reserve(self, size: int) -> Array:
        """Returns `size` uninitialized bytes, which the next call invalidates."""
        if size > len(self._data):
            self._data = np.empty(size + size // 8, np.uint8)  # Windows differ a little in size.
        return self._data[:size]


def read_window(index: BlockIndex, samples: Array, buffer: WindowBuffer) -> RecordWindow:
    """Reads the blocks that hold some samples. Consecutive blocks are read together.

    Args:
        index: The block index.
        samples: Sample ids as int64. A record's index is its sample id in the first epoch.
        buffer: The memory for the records.

    Raises:
        DatasetError: A shard is missing, or a block does not match its fingerprint.
    """
    bounds = index.block_record_bounds
    runs = plan_runs(NUMPY_INDEX_OPS, bounds, index.run_keys, samples % index.record_count)
    first_records = bounds[runs.start_blocks]
    record_counts = bounds[runs.stop_blocks] - first_records
    row_bounds = compute_offsets(record_counts)
    all_records = np.repeat(first_records - row_bounds[:-1], record_counts)
    all_records += np.arange(len(all_records))
    offsets = compute_offsets(index.record_lengths[all_records] + np.int64(FRAMING_BYTES))
    data = buffer.reserve(offsets[-1])
    requests = zip(
        index.find_shard(runs.start_blocks).tolist(),
        index.get_file_offset(runs.start_blocks).tolist(),
        map(range, runs.start_blocks.tolist(), runs.stop_blocks.tolist()),
        (data.data[start:stop] for start, stop in pairwise(offsets[row_bounds].tolist())),
        strict=True,
    )
    directory = index.shards[0].directory
    list(storage.map_concurrently(directory, lambda request: _read_run(index, *request), requests))
    rows = row_bounds[runs.record_runs] + runs.record_indices
    return RecordWindow(Records(data, offsets), rows, samples)


def read_records(index: BlockIndex, record_indices: Array) -> Records:
    """Returns the records at `record_indices`, in that order. It raises as `read_window` does."""
    window = read_window(index, record_indices, WindowBuffer())
    return window.records.take(window.rows)


def group_samples(windows: Iterable[RecordWindow], group_size: int) -> Iterator[SampleBatch]:
    """Copies the requested records out of `windows`, in groups that may span several.

    Yields:
        Groups of `group_size` records. The last may be smaller.
    """
    parts: list[SampleBatch] = []
    remaining_count = group_size
    for records, rows, samples in windows:
        while len(rows):
            count = min(remaining_count, len(rows))
            parts.append(SampleBatch(records.take(rows[:count]), samples[:count]))
            rows, samples, remaining_count = rows[count:], samples[count:], remaining_count - count
            if not remaining_count:
                yield _concatenate_batches(parts)
                parts, remaining_count = [], group_size
    if parts:
        yield _concatenate_batches(parts)


def _concatenate_batches(parts: list[SampleBatch]) -> SampleBatch:
    records, samples = zip(*parts, strict=True)
    return SampleBatch(Records.concatenate(records), np.concatenate(samples))


def _read_run(
    index: BlockIndex, shard_index: int, offset: int, blocks: range, output: memoryview
) -> None:
    """Reads, verifies and decompresses the consecutive blocks that start at byte `offset`."""
    shard = index.shards[shard_index]
    bounds = index.block_byte_bounds[blocks.start : blocks.stop + 1].tolist()
    origin = bounds[0]
    stored = memoryview(bytearray(bounds[-1] - origin)) if shard.is_gzip else output
    shard.read_into(offset, stored)
    contents = [stored[start - origin : stop - origin] for start, stop in pairwise(bounds)]
    expected = index.block_fingerprints[blocks.start : blocks.stop].tolist()
    if list(map(compute_fingerprint, contents)) != expected:
        raise DatasetError(shard.corruption_message)
    if shard.is_gzip:
        output[:] = b"".join(map(igzip.decompress, contents))
