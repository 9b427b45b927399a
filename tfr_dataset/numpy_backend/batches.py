"""Batches of NumPy arrays, prefetched by threads."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfr_dataset.concurrency import get_default_thread_count, map_concurrently
from tfr_dataset.loading.bucketing import LengthBucketer
from tfr_dataset.loading.options import ReadOptions
from tfr_dataset.loading.read_plan import ReadPlan
from tfr_dataset.loading.schedule import ReadSchedule
from tfr_dataset.loading.split_index import WeightedSplit, index_splits
from tfr_dataset.numpy_backend.array_ops import NUMPY_INDEX_OPS
from tfr_dataset.numpy_backend.collation import map_structure
from tfr_dataset.numpy_backend.decoding import FieldParser, RecordDecoder
from tfr_dataset.numpy_backend.record_reader import (
    RecordWindow,
    SampleBatch,
    WindowBuffer,
    group_samples,
    read_records,
    read_window,
)
from tfr_dataset.schema import Schema

# Passing work to a thread costs as much as parsing a small batch, so one task takes several.
_TASK_BYTES = 2 << 20
_MAX_BATCHES_PER_TASK = 16


class BatchIterable:
    """A split's batches. Without `repeat`, each iteration is the next epoch."""

    def __init__(
        self, splits: Sequence[WeightedSplit], schema: Schema, options: ReadOptions
    ) -> None:
        """Validates the options and reads the block indexes.

        Args:
            splits: The splits to draw from.
            schema: The schema of their records.
            options: The reader's options.
        """
        self._options = options
        self._plan = ReadPlan(schema, options)
        self._index, components = index_splits(splits)
        self._schedule = ReadSchedule(components, options)
        self._decoder = RecordDecoder(self._plan)
        self._next_epoch = 0
        self._default_iterator: Iterator[Any] | None = None

    def __len__(self) -> int:
        if self._schedule.batch_count is None:
            raise TypeError(
                f"Batches with repeat={self._options.repeat} repeat indefinitely, so they have no "
                "length."
            )
        return self._schedule.batch_count

    def __iter__(self) -> Iterator[Any]:
        epoch, schedule = self._next_epoch, self._schedule
        if self._options.advances_epochs:
            self._next_epoch += 1
        process_id, batches = os.getpid(), self._generate_batches(epoch, schedule)
        for step in itertools.count(self._options.start_step):
            if process_id != os.getpid():  # A forked process has none of its parent's threads.
                process_id, batches = (
                    os.getpid(),
                    self._generate_batches(epoch, schedule.seek(step)),
                )
            try:
                yield next(batches)
            except StopIteration:
                return

    def __next__(self) -> Any:
        if self._default_iterator is None:
            self._default_iterator = iter(self)
        return next(self._default_iterator)

    def _generate_batches(self, epoch: int, schedule: ReadSchedule) -> Iterator[Any]:
        decode_batch = self._decoder.decode_batch
        start = schedule.skipped_batch_count
        stop = None if schedule.data_batch_count is None else start + schedule.data_batch_count
        serialized = itertools.islice(self._read_batches(epoch, schedule), start, stop)
        for batches in map_concurrently(
            lambda task: list(itertools.starmap(decode_batch, task)),
            itertools.batched(serialized, self._count_batches_per_task(), strict=False),
            max_pending=get_default_thread_count() + 2,
            iterate_in_background=True,
        ):
            yield from batches
        if schedule.padding_batch_count:
            first_record = np.zeros(1, np.int64)
            template = decode_batch(read_records(self._index, first_record), first_record)
            for _ in range(schedule.padding_batch_count):
                yield map_structure(np.zeros_like, template)

    def _count_batches_per_task(self) -> int:
        if self._decoder.formatter.needs_record_steps or not self._index.record_count:
            return 1
        record_bytes = self._index.block_content_bounds[-1] / self._index.record_count
        batch_count = int(_TASK_BYTES / (record_bytes * self._options.batch_size))
        return min(max(batch_count, 1), _MAX_BATCHES_PER_TASK)

    def _read_batches(self, epoch: int, schedule: ReadSchedule) -> Iterator[SampleBatch]:
        """Yields the serialized records of each batch of the iteration that starts in `epoch`."""
        # One is filled while `group_samples` copies the records out of the other.
        buffers = WindowBuffer(), WindowBuffer()

        def read_samples(window: int) -> RecordWindow:
            window += epoch * schedule.windows_per_epoch
            samples = schedule.list_samples(NUMPY_INDEX_OPS, window)
            return read_window(self._index, samples, buffers[window % len(buffers)])

        numbers: Iterable[int] = itertools.count(schedule.first_window)
        if schedule.stop_window is not None:
            numbers = range(schedule.first_window, schedule.stop_window)
        windows = map_concurrently(read_samples, numbers, thread_count=1, max_pending=len(buffers))
        pools = group_samples(windows, schedule.pool_size)
        if not self._options.bucket_by:
            yield from pools
            return
        bucketer = LengthBucketer(self._plan, self._options.bucket_by)
        parser, batch_size = FieldParser([bucketer.field]), self._options.batch_size
        for pool in pools:
            size = len(pool.samples)
            parsed = parser.parse(pool.records)
            rows = bucketer.order_pool(NUMPY_INDEX_OPS, parsed, pool.samples, size)
            yield from map(pool.take, np.split(rows, range(batch_size, size, batch_size)))
