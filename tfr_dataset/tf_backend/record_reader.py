"""Builds the tf.data stages that read a host's serialized records in the order of its schedule.

The graph holds no Python callback, so that another process can run it, such as a TPU pod's host.
Every new iterator first optimizes each function and op here, so their number is kept small.
"""

import uuid

import numpy as np
import tensorflow as tf

from tfr_dataset.features.array_ops import Tensor
from tfr_dataset.format.index import BlockIndex
from tfr_dataset.loading.block_runs import plan_runs
from tfr_dataset.loading.schedule import ReadSchedule
from tfr_dataset.tf_backend.array_ops import TENSORFLOW_INDEX_OPS
from tfr_dataset.tf_backend.autograph import disable_autograph
from tfr_dataset.tf_backend.block_reader import ROW_SIZE, BlockReader, count_rows
from tfr_dataset.tf_backend.record_steps import PARALLEL_CALL_COUNT

# Concurrent requests hide the latency of a bucket, but each holds a read-ahead buffer.
_MAX_REMOTE_READ_COUNT = 32
_MAX_READ_AHEAD_BYTES = 256 << 20


def read_pools(
    index: BlockIndex, schedule: ReadSchedule, advances_epochs: bool, read_ahead_bytes: int
) -> tf.data.Dataset:
    """Reads the records of one iteration, in groups of `schedule.pool_size`.

    Args:
        index: The index of the shards.
        schedule: The host's schedule.
        advances_epochs: Whether each new iterator reads the next epoch.
        read_ahead_bytes: The result of `get_read_ahead_bytes`.

    Returns:
        For each pool, a vector of serialized records and one of their sample ids. Iterating
        raises `tf.errors.OpError` if a shard is missing or does not match the manifest.
    """
    ops, reader = TENSORFLOW_INDEX_OPS, BlockReader(index)
    run_keys, read_blocks = tf.constant(index.run_keys), disable_autograph(reader.read_blocks)
    read_count = PARALLEL_CALL_COUNT
    if reader.is_remote:
        read_count = _MAX_READ_AHEAD_BYTES // max(read_ahead_bytes, 1)
        read_count = min(max(read_count, 1), _MAX_REMOTE_READ_COUNT)

    @disable_autograph
    def read_window(window: Tensor) -> tf.data.Dataset:
        samples = schedule.list_samples(ops, window)
        runs = plan_runs(ops, reader.record_bounds, run_keys, samples % index.record_count)
        block_ranges = runs.start_blocks, runs.stop_blocks
        starts, stops = (tf.gather(reader.record_bounds, blocks) for blocks in block_ranges)
        row_counts = count_rows(stops - starts)
        first_rows = tf.gather(tf.cumsum(row_counts, exclusive=True), runs.record_runs)
        indices = first_rows * ROW_SIZE + runs.record_indices
        rows = (
            tf.data.Dataset.from_tensor_slices(block_ranges).map(read_blocks, read_count).unbatch()
        )
        payloads = rows.batch(tf.maximum(tf.reduce_sum(row_counts), 1))
        return tf.data.Dataset.zip(payloads, tf.data.Dataset.from_tensors((indices, samples)))

    @disable_autograph
    def divide_window(payloads: Tensor, selection: tuple[Tensor, Tensor]) -> tf.data.Dataset:
        """Copies one pool at a time, so that the records are parsed while they are in the cache."""

        @disable_autograph
        def select_records(indices: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
            return tf.gather(tf.reshape(payloads, [-1]), indices), samples

        pools = tf.data.Dataset.from_tensors(selection).rebatch(schedule.pool_size)
        return pools.map(select_records)

    windows = _list_windows(schedule, advances_epochs).flat_map(read_window)
    return windows.prefetch(1).flat_map(divide_window).rebatch(schedule.pool_size)


def _list_windows(schedule: ReadSchedule, advances_epochs: bool) -> tf.data.Dataset:
    if not advances_epochs:
        stop = np.iinfo(np.int64).max if schedule.stop_window is None else schedule.stop_window
        return tf.data.Dataset.range(schedule.first_window, stop)
    counter_name = f"tfr_dataset_epoch_{uuid.uuid4().hex}"

    @disable_autograph
    def list_next_epoch(_: Tensor) -> tf.data.Dataset:
        start = _increment_counter(counter_name) * schedule.windows_per_epoch
        return tf.data.Dataset.range(start, start + schedule.windows_per_epoch)

    return tf.data.Dataset.from_tensors(0).flat_map(list_next_epoch)


def _increment_counter(name: str) -> Tensor:
    """Adds 1 to a counter of the process that runs the graph, and returns its previous value.

    A tf.Variable could be neither serialized with the graph nor created inside a tf.function.
    """
    table = tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.int64, value_dtype=tf.int64, shared_name=name
    )
    zero = tf.constant(0, tf.int64)
    count = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=zero, default_value=zero)
    insertion = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=zero, values=count + 1)
    with tf.control_dependencies([insertion]):
        return tf.ensure_shape(count, [])
