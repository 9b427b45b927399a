"""Spills of framed TFRecord records, and of references to such records."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from tfr_dataset.format.framing import Records, split_records
from tfr_dataset.format.jit import Array, compute_offsets
from transforms.execution.shuffle.record_references import resolve_references
from transforms.execution.shuffle.spill_files import (
    Spill,
    SpillWindow,
    create_corrupt_file_error,
    group_by_bucket,
    read_windows,
    write_spill,
)


def write_record_spill(path: str, records: Records, buckets: Array) -> Spill:
    """Writes each of `records` to its entry of `buckets`, in the spill file `path`."""
    order, first_bucket, row_offsets = group_by_bucket(buckets)
    records = records.take(order)
    bucket_offsets = records.offsets[row_offsets]
    return write_spill(path, records.data.data, first_bucket, bucket_offsets, len(records))


def read_record_spills(
    spills: Sequence[Spill], bucket_edges: Sequence[int]
) -> Iterator[tuple[Records, Array]]:
    """Reads `spills` one range of buckets at a time.

    Args:
        spills: Files from `write_record_spill`.
        bucket_edges: Ascending bucket numbers. Each consecutive pair is a half-open range.

    Returns:
        For each range, its records, ordered by spill and then by bucket, and each one's bucket.
        References are resolved.
    """
    return map(_parse_window, read_windows(spills, bucket_edges))


def _parse_window(window: SpillWindow) -> tuple[Records, Array]:
    records, _ = split_records(window.data)
    if len(records.data) != len(window.data):
        spill_offsets = compute_offsets(window.sizes.sum(axis=1)).tolist()
        corrupt_spill = window.spills[bisect_right(spill_offsets, len(records.data)) - 1]
        raise create_corrupt_file_error(corrupt_spill.path)
    spill_count, bucket_count = window.sizes.shape
    record_counts = np.diff(np.searchsorted(records.offsets, compute_offsets(window.sizes.ravel())))
    buckets = np.arange(window.first_bucket, window.first_bucket + bucket_count, dtype=np.uint16)
    return resolve_references(records), np.repeat(np.tile(buckets, spill_count), record_counts)
