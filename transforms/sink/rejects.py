"""The lists of rejected and of dropped items, written in one part for each task."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from tfr_dataset import storage
from transforms.core.batch import Reject
from transforms.core.split_counters import DUPLICATE_REASON
from transforms.execution.run_context import RunContext

_REJECTS_DIRECTORY = "rejects"
_DROPPED_DIRECTORY = "dropped"
_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False)
_PREFETCH_BYTES = 1 << 20  # Most parts are smaller, and are read concurrently.


@contextmanager
def open_reject_writer(run: RunContext[Any], task_index: int) -> Iterator[Callable[[Reject], None]]:
    """Yields a function that appends a reject to a part of `run` numbered `task_index`.

    Dropped duplicates have parts of their own. A task without rejects creates no file.
    """
    with ExitStack() as stack:
        streams: dict[str, BinaryIO] = {}

        def write_reject(reject: Reject) -> None:
            is_dropped = reject.reason == DUPLICATE_REASON
            directory = _DROPPED_DIRECTORY if is_dropped else _REJECTS_DIRECTORY
            if directory not in streams:
                path = run.get_work_path(directory, f"{task_index:09d}")
                streams[directory] = stack.enter_context(storage.create(path))
            entry = {"source": reject.source, "reason": reject.reason, "detail": reject.detail}
            line = _JSON_ENCODER.encode(entry) + "\n"
            streams[directory].write(line.encode(errors="backslashreplace"))

        yield write_reject


def concatenate_rejects(run: RunContext[Any] | None, output_path: str) -> None:
    """Writes the rejects of the finished tasks of `run` to `output_path`, in input order.

    The file is empty if `run` is None.
    """
    _concatenate_parts(run.get_work_path(_REJECTS_DIRECTORY) if run else None, output_path)


def concatenate_dropped(run: RunContext[Any], output_path: str) -> None:
    """Writes the items that `--drop_duplicates` dropped in `run` to `output_path`."""
    _concatenate_parts(run.get_work_path(_DROPPED_DIRECTORY), output_path)


def _concatenate_parts(directory: str | None, output_path: str) -> None:
    with storage.create(output_path, durable=True) as output_stream:
        if directory is None:
            return
        parts = storage.walk(directory, lambda path: path.endswith(".partial"))
        for part, head in storage.map_concurrently(directory, _read_head, parts):
            output_stream.write(head)
            if len(head) < part.size:
                with storage.open(part.path) as stream:
                    stream.seek(len(head))
                    shutil.copyfileobj(stream, output_stream)


def _read_head(part: storage.FileStatus) -> tuple[storage.FileStatus, bytes]:
    return part, storage.read(part.path, 0, _PREFETCH_BYTES)
