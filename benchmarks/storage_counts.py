"""Counts a conversion's storage requests and bytes, in all and on its busiest worker.

    python -m benchmarks.storage_counts --items 1000 10000 [--kinds voc parquet] [--stages]

The files are local, and each operation counts as the requests that it makes on Cloud Storage.
Each task counts as a worker of its own. So does the listing, and the merging, of each step's tasks.
"""

import argparse
import functools
import importlib
import io
import json
import math
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from unittest import mock

from benchmarks.inputs.scaling import INPUT_KINDS
from tfr_dataset import storage
from tfr_dataset.storage.local import LocalStore
from tfr_dataset.storage.ranges import RangeReader
from transforms.execution.shuffle import block_shuffle
from transforms.execution.step_executor import StepExecutor
from transforms.sink import commit

_PAGE_SIZE = 1000
_READ_BUFFER_BYTES = 1 << 16
_OUTSIDE_STEPS = ("outside steps", "", 0)
_REQUEST_KINDS = ("reads", "lists", "writes", "deletes")
_REQUEST_KIND_BY_METHOD = {
    "stat": "reads",
    "find_stored_crc32c": "reads",
    "is_directory": "lists",
    "glob": "lists",
    "stat_matches": "lists",
    "create": "writes",
    "copy": "writes",
    "compare_and_swap": "writes",
    "remove": "deletes",
}
# What `--shrink` divides. The modules are those that define the names.
_TASK_SIZES = {
    "tfr_dataset.storage.ranges": ("_MIN_FETCH_BYTES", "_MAX_FETCH_BYTES"),
    "transforms.core.batch": ("UNIT_BYTES",),
    "transforms.execution.shuffle.spill_files": ("WINDOW_BYTES",),
    "transforms.tables.readers.base": ("PART_BYTES",),
    "transforms.tables.readers.file_head": ("HEAD_BYTES",),
    "transforms.tables.readers.text_ranges": ("RANGE_BYTES",),
    "transforms.sources.media.layouts.manifest.table_scans": ("RANGE_BYTES",),
    "transforms.sources.media.input_listing": ("MAX_TASK_BYTES", "MIN_TEXT_TABLE_BYTES"),
    "transforms.sources.media.listing_segments": ("SEGMENT_FILES",),
    "transforms.sources.media.partitions": ("PARTITION_FILES",),
    "transforms.sink.write_shards": ("SHARD_BYTES",),
    "transforms.sink.commit": ("FILES_PER_TASK",),
    __name__: ("_READ_BUFFER_BYTES",),
}
# The functions outside `StepExecutor` for which each call is a worker, and their stages.
_STAGE_FUNCTIONS = (
    (block_shuffle, "_load_spills", ("LoadSpills", "process_task")),
    (commit, "_list_tasks", ("PublishFiles", "list_tasks")),
    (commit, "_process_task", ("PublishFiles", "process_task")),
    (commit, "_commit", ("PublishFiles", "merge_results")),
    (commit, "_publish", ("PublishFiles", "merge_results")),
    (commit, "_list_deletions", ("DeleteFiles", "list_tasks")),
    (commit, "_delete_files", ("DeleteFiles", "process_task")),
)

type _Worker = tuple[str, str, int]  # A step, a method of it, and the index of a task.


class CountingStore:
    """A local `Store` that counts the operations below one directory.

    Attributes:
        counts: For each worker, its requests of each kind, the bytes read, and the CPU time.
        worker: The worker that is running.
    """

    def __init__(self, directory: Path, input_directory: Path) -> None:
        """Counts below `directory`, and the bytes read below `input_directory` once more."""
        self.counts = defaultdict[_Worker, Counter[str]](Counter)
        self.worker = _OUTSIDE_STEPS
        self._store = LocalStore()
        self._directory, self._input_directory = str(directory), str(input_directory)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._store, name)
        if name not in _REQUEST_KIND_BY_METHOD:
            return method

        def call_method(path: str, *arguments: object) -> Any:
            self._add_count(path, _REQUEST_KIND_BY_METHOD[name])
            return method(path, *arguments)

        return call_method

    def read(self, path: str, start: int, size: int | None) -> bytes:
        data = self._store.read(path, start, size)
        self._add_count(path, "reads")
        self._add_count(path, "bytes", len(data))
        if path.startswith(self._input_directory):
            self._add_count(path, "input_bytes", len(data))
        return data

    def read_into(self, path: str, start: int, buffer: memoryview) -> None:
        buffer[:] = self.read(path, start, len(buffer))

    def open(self, path: str) -> BinaryIO:
        self._add_count(path, "reads")
        reader = RangeReader(functools.partial(self.read, path), Path(path).stat().st_size)
        return io.BufferedReader(reader, _READ_BUFFER_BYTES)

    def stat_files(self, paths: Sequence[str]) -> list[storage.FileStatus | None]:
        self._add_count(paths[0], "lists", math.ceil(len(paths) / _PAGE_SIZE))
        return self._store.stat_files(paths)

    def walk(self, path: str, should_skip: Callable[[str], bool]) -> Iterator[storage.FileStatus]:
        files = list(self._store.walk(path, should_skip))
        self._add_count(path, "lists", math.ceil(len(files) / _PAGE_SIZE) or 1)
        return iter(files)

    def remove_tree(self, path: str) -> None:
        self._add_count(path, "deletes", len(list(self.walk(path, lambda path: False))))
        self._store.remove_tree(path)

    def _add_count(self, path: str, name: str, count: int = 1) -> None:
        if path.startswith(self._directory):
            self.counts[self.worker][name] += count
            self.counts[self.worker]["requests"] += count if name in _REQUEST_KINDS else 0


@contextmanager
def count_storage(store: CountingStore) -> Iterator[None]:
    """Sends all storage operations to `store`, and tells it which worker is running."""

    def track_worker(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call_method(executor: StepExecutor, element: Any, *args: Any, **kwargs: Any) -> Any:
            index = element.index if method.__name__ == "process_task" else 0
            caller, store.worker = store.worker, (executor.name, method.__name__, index)
            start_time = time.process_time()
            try:
                return method(executor, element, *args, **kwargs)
            finally:
                store.counts[store.worker]["cpu_ms"] += round(
                    1000 * (time.process_time() - start_time)
                )
                store.worker = caller

        return call_method

    def track_function(function: Callable[..., Any], stage: tuple[str, str]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call_function(*arguments: Any) -> list[Any]:
            caller, store.worker = store.worker, (*stage, len(store.counts))
            try:
                return list(function(*arguments))
            finally:
                store.worker = caller

        return call_function

    with ExitStack() as stack:
        for module, name, stage in _STAGE_FUNCTIONS:
            tracked_function = track_function(getattr(module, name), stage)
            stack.enter_context(mock.patch.object(module, name, tracked_function))
        stack.enter_context(mock.patch.object(storage, "_LOCAL_STORE", store))
        for name in ("list_tasks", "process_task", "merge_results"):
            tracked_method = track_worker(getattr(StepExecutor, name))
            stack.enter_context(mock.patch.object(StepExecutor, name, tracked_method))
        yield


def shrink_tasks(divisor: int) -> None:
    """Divides the sizes of tasks and of requests by `divisor`, for the rest of this process."""
    for module_name, names in _TASK_SIZES.items():
        for name in names:
            size = getattr(importlib.import_module(module_name), name)
            for module in list(sys.modules.values()):
                is_ours = module.__name__.startswith(("transforms.", "tfr_dataset.", __name__))
                if is_ours and vars(module).get(name) is size:
                    setattr(module, name, size // divisor)


def measure_conversion(kind_name: str, item_count: int, runner: str) -> dict[str, Any]:
    """Converts `item_count` items of the kind `kind_name` on `runner`, and returns the counts."""
    kind = INPUT_KINDS[kind_name]
    with tempfile.TemporaryDirectory() as name:
        input_directory = Path(name, "in")
        input_size = kind.write_input(input_directory, item_count)
        store = CountingStore(Path(name), input_directory)
        with count_storage(store):
            manifest = importlib.import_module(f"pipelines.{kind.pipeline}").run(
                input=str(input_directory / kind.input_name),
                output=f"{name}/out",
                runner=runner,
                **({"direct_num_workers": 1} if runner == "DirectRunner" else {}),
                **dict(kind.flags),
            )
    stages = defaultdict[str, list[Counter[str]]](list)
    for (step, method, _), counts in store.counts.items():
        stages[f"{step} {method}".strip()].append(counts)
    return {
        "kind": kind_name,
        "items": item_count,
        "records": manifest.counts.written,
        "input_size": input_size,
        **_summarize_workers(list(store.counts.values())),
        "stages": {stage: _summarize_workers(workers) for stage, workers in stages.items()},
    }


def _summarize_workers(workers: list[Counter[str]]) -> dict[str, Any]:
    total = sum(workers, Counter[str]())
    names = ("requests", *_REQUEST_KINDS, "bytes", "input_bytes", "cpu_ms")
    return {
        "workers": len(workers),
        "total": {name: total[name] for name in names},
        "busiest": {name: max(counts[name] for counts in workers) for name in names},
    }


def _format_row(label: str, summary: dict[str, Any]) -> str:
    total, busiest = summary["total"], summary["busiest"]
    cells = [summary["workers"], *(total[name] for name in _REQUEST_KINDS), busiest["requests"]]
    cells += [counts[name] for name in ("bytes", "input_bytes") for counts in (total, busiest)]
    cells.append(total["cpu_ms"])
    return f"{label:<40}" + "".join(f"{cell:>13,}" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--items", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--kinds", nargs="+", choices=INPUT_KINDS, default=list(INPUT_KINDS))
    parser.add_argument("--runner", default="tests.runner_fixtures.InProcessDataflowRunner")
    parser.add_argument("--shrink", type=int, default=1, help="divides the size of each task")
    parser.add_argument("--stages", action="store_true", help="adds a row for each stage")
    parser.add_argument("--json", action="store_true", help="prints one object for each run")
    arguments = parser.parse_args()
    shrink_tasks(arguments.shrink)
    if not arguments.json:
        titles = (
            "workers",
            *_REQUEST_KINDS,
            "busiest",
            "bytes read",
            "busiest",
            "of input",
            "busiest",
            "CPU ms",
        )
        print(" " * 40 + "".join(f"{title:>13}" for title in titles))
    for kind_name in arguments.kinds:
        for item_count in arguments.items:
            result = measure_conversion(kind_name, item_count, arguments.runner)
            if arguments.json:
                print(json.dumps(result))
                continue
            print(_format_row(f"{kind_name}, {item_count:,} items", result))
            for stage, summary in result["stages"].items() if arguments.stages else ():
                print(_format_row(f"  {stage}", summary))


if __name__ == "__main__":
    main()
