"""The settings and the timing loop that all reader benchmarks use."""

import importlib
import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

type BatchFactory = Callable[[], Iterable[Sequence[Any]]]

BATCH_SIZES = {"idx": 256, "images": 64, "sequences": 256}
IMAGE_SIZE = (224, 224)
# Workers are forked so that their start-up time does not count toward the epoch.
DATA_LOADER_OPTIONS = {"num_workers": 2, "multiprocessing_context": "fork"}
_MAX_RUN_COUNT = 5
# No further run starts after this time, and a longer epoch is cut off.
_MAX_SECONDS = 8
_LIBRARIES = {"numpy": "numpy", "source": "torch", "tfrecord": "torch"}


def print_best_rate(reader: str, create_batches: BatchFactory) -> None:
    """Prints the records per second of the fastest of several first epochs.

    Each runs in a new process, so each pays for starting the reader, but not for the imports.
    """
    importlib.import_module(_LIBRARIES.get(reader, "tensorflow"))
    rates: list[float] = []
    deadline = time.perf_counter() + _MAX_SECONDS
    while len(rates) < _MAX_RUN_COUNT and time.perf_counter() < deadline:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            rates.append(process.submit(_measure_rate, create_batches).result())
    print(max(rates))


def _measure_rate(create_batches: BatchFactory) -> float:
    """Timing starts before the iterator is created, and ends before it is closed."""
    batches = create_batches()
    start_time = time.perf_counter()
    record_count, seconds = 0, 0.0
    for inputs, *_ in batches:
        record_count += len(inputs)
        seconds = time.perf_counter() - start_time
        if seconds > _MAX_SECONDS:
            break
    return record_count / seconds


def collate_with_padding(rows: list[tuple[Any, Any]]) -> list[Any]:
    """A PyTorch `collate_fn` that pads each column to the length of its longest sequence."""
    import torch
    from torch.nn.utils.rnn import pad_sequence

    return [
        pad_sequence([torch.as_tensor(value) for value in column], batch_first=True)
        for column in zip(*rows, strict=True)
    ]
