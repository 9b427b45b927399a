"""Plans the contiguous reads that fetch given records."""

from typing import NamedTuple

from tfr_dataset.features.array_ops import Tensor
from tfr_dataset.loading.index_ops import IndexOps


class BlockRuns(NamedTuple):
    """Runs of consecutive blocks, each within one shard, and the location of records in them.

    Attributes:
        start_blocks: The first block of each run, in ascending order.
        stop_blocks: The block after the last of each run.
        record_runs: The run that holds each record.
        record_indices: The index of each record among all records of that run.
    """

    start_blocks: Tensor
    stop_blocks: Tensor
    record_runs: Tensor
    record_indices: Tensor


def plan_runs(ops: IndexOps, record_bounds: Tensor, run_keys: Tensor, records: Tensor) -> BlockRuns:
    """Groups the blocks that hold some records into runs, and so reads each block once.

    Args:
        ops: The backend's operations.
        record_bounds: `BlockIndex.block_record_bounds`, as a tensor of that backend.
        run_keys: `BlockIndex.run_keys`, likewise.
        records: Record indices in any order, which may repeat.

    Returns:
        The runs.
    """
    blocks = ops.list_unique(ops.locate(record_bounds, records))
    keys = ops.gather(run_keys, blocks)
    starts_run = keys - ops.concatenate([keys[:1] - 2, keys[:-1]]) > 1
    start_blocks = ops.select(blocks, starts_run)
    stop_blocks = ops.select(blocks, ops.concatenate([starts_run[1:], starts_run[:1]])) + 1
    first_records = ops.gather(record_bounds, start_blocks)
    runs = ops.locate(first_records, records)
    return BlockRuns(start_blocks, stop_blocks, runs, records - ops.gather(first_records, runs))
