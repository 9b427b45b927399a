"""An ordered parallel map with bounded read-ahead, for work within one process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from tfr_dataset.resources import get_core_count

# Bounds memory: each thread holds a chunk of a file, an image or a batch.
MAX_DEFAULT_THREADS = 16


def get_default_thread_count() -> int:
    """Returns the number of usable CPU cores, up to `MAX_DEFAULT_THREADS`."""
    return min(get_core_count(), MAX_DEFAULT_THREADS)


def map_concurrently[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    thread_count: int | None = None,
    max_pending: int | None = None,
    iterate_in_background: bool = False,
) -> Iterator[R]:
    """Applies `function` to `items` in a thread pool, and yields the results in input order.

    Closing the iterator cancels the calls that have not started.

    Args:
        function: Called once for each item. Its exception is raised in place of its result.
        items: The inputs. They are consumed lazily, so they may be infinite.
        thread_count: The size of the pool. The default is `get_default_thread_count()`.
        max_pending: The maximum number of items that are submitted but not yet yielded. Unless
            `iterate_in_background` is set, that includes the result in use. The default is
            `2 * thread_count + 1`.
        iterate_in_background: Whether a separate thread advances `items`, for an iterator that
            does I/O itself. Closing then does not wait for the calls that are running.

    Yields:
        `function(item)` for each item.
    """
    thread_count = thread_count or get_default_thread_count()
    max_pending = max_pending or 2 * thread_count + 1
    pool, process_id = ThreadPoolExecutor(thread_count), os.getpid()
    futures = (pool.submit(function, item) for item in items)
    read_ahead = _read_ahead_in_background if iterate_in_background else _read_ahead
    try:
        for future in read_ahead(futures, max_pending):
            yield future.result()
    finally:
        _shut_down(pool, process_id, wait=not iterate_in_background)


def _shut_down(pool: ThreadPoolExecutor, process_id: int, *, wait: bool) -> None:
    """Does nothing in a forked process, where the pool has no threads and may have held locks."""
    if os.getpid() == process_id:
        pool.shutdown(wait=wait, cancel_futures=True)


def _read_ahead[R](futures: Iterator[Future[R]], count: int) -> Iterator[Future[R]]:
    """Yields `futures`, advancing the iterator up to `count` elements ahead of the consumer."""
    pending = deque(islice(futures, count))
    while pending:
        yield pending.popleft()
        pending.extend(islice(futures, 1))


def _read_ahead_in_background[R](futures: Iterator[Future[R]], count: int) -> Iterator[Future[R]]:
    """Like `_read_ahead`, but advances the iterator in a thread of its own."""
    producer, process_id = ThreadPoolExecutor(1), os.getpid()

    def get_next_future() -> Future[R] | None:
        return next(futures, None)

    try:
        pending = deque(producer.submit(get_next_future) for _ in range(count))
        while future := pending.popleft().result():
            pending.append(producer.submit(get_next_future))
            yield future
    finally:
        _shut_down(producer, process_id, wait=False)
