"""`tfr benchmark`: measures how many records per second each reader delivers."""

import importlib.util
import math
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tfr_dataset
from pipelines.inspection.result import CommandResult
from tfr_dataset.features import get_feature_type
from tfr_dataset.loading.fields import FieldCatalog
from transforms.core.errors import UsageError
from transforms.core.extras import create_extra_error
from transforms.core.formatting import format_size

READER_NAMES = ("numpy", "source", "tf_data")
_DEFAULT_IMAGE_SIZE = (224, 224)
_READER_NOTES = {"source": "in one DataLoader worker"}


class ReaderSpeed(NamedTuple):
    """One reader's rate after its first batch, and the time until that batch."""

    records_per_second: float
    first_batch_seconds: float


def run_command(
    directory: str,
    split: str | None = None,
    batch_size: int = 64,
    image_size: Sequence[int] | None = None,
    seconds: float = 5,
    readers: Sequence[str] | None = None,
) -> CommandResult:
    """Reads shuffled batches of all fields with each reader in turn.

    Args:
        directory: The dataset directory.
        split: The split to read. The default is `train`, or else the first one.
        batch_size: The number of records in a batch.
        image_size: The height and width to which images are resized. The default is 224 by 224 if
            their sizes differ.
        seconds: How long each reader runs after its first batch.
        readers: Names from `READER_NAMES`. The default is all that are installed.

    Raises:
        UsageError: An argument is invalid for this dataset.
    """
    if not 0 < seconds < math.inf:
        raise UsageError(f"--seconds must be a number > 0, got {seconds}.")
    has_tensorflow = importlib.util.find_spec("tensorflow") is not None
    if readers is None:
        readers = [name for name in READER_NAMES if name != "tf_data" or has_tensorflow]
    elif "tf_data" in readers and not has_tensorflow:
        raise create_extra_error("tensorflow", "--readers tf_data")
    dataset = tfr_dataset.open(directory)
    split = split or ("train" if "train" in dataset.splits else next(iter(dataset.splits)))
    shards = dataset.list_shards(split)
    if not shards:
        raise UsageError(f"The split {split!r} has no records. Choose another with --split.")
    if image_size is None and _has_images_of_varying_size(dataset):
        image_size = _DEFAULT_IMAGE_SIZE
    try:
        speeds = {
            name: _measure_speed(
                _generate_batches(dataset, name, split, batch_size, image_size), batch_size, seconds
            )
            for name in readers
        }
    except ValueError as error:
        raise UsageError(str(error)) from None

    record_bytes = sum(shard.entry.bytes for shard in shards) / dataset.splits[split].records
    resizing = f", images resized to {image_size[0]}x{image_size[1]}" if image_size else ""
    lines = [f"{directory}: split {split}, shuffled batches of {batch_size}{resizing}"]
    for name, (rate, latency) in speeds.items():
        lines.append(
            f"  {name:<8}{rate:>12,.0f} records/s {format_size(rate * record_bytes):>10}/s"
            f"   first batch after {latency:.2f} s   {_READER_NOTES.get(name, '')}".rstrip()
        )
    lines.append(
        "Input is the bottleneck if training consumes records at nearly its reader's rate."
    )
    settings = {"split": split, "batch_size": batch_size, "image_size": image_size}
    return CommandResult(
        lines, {**settings, "readers": {name: speed._asdict() for name, speed in speeds.items()}}
    )


def _has_images_of_varying_size(dataset: tfr_dataset.Dataset) -> bool:
    return any(
        None in field.output_shape[axes[0] :]
        for field in FieldCatalog(dataset.schema).values()
        if (axes := get_feature_type(field.meaning).raster_axes)
    )


def _generate_batches(
    dataset: tfr_dataset.Dataset,
    reader: str,
    split: str,
    batch_size: int,
    image_size: Sequence[int] | None,
) -> Iterator[Any]:
    """Yields batches indefinitely. The reader is created when the first one is requested."""
    if reader == "source":
        source = dataset.source(split, image_size=image_size)
        while True:
            indices = random.choices(range(len(source)), k=batch_size)
            yield source.collate(source.__getitems__(indices))
    options = {"shuffle": True, "repeat": True, "image_size": image_size}
    if reader == "numpy":
        yield from dataset.numpy(split, batch_size, **options)
        return
    import tensorflow as tf

    try:
        yield from dataset.tf_data(split, batch_size, **options)
    except tf.errors.OpError as error:
        raise tfr_dataset.DatasetError(error.message) from None


def _measure_speed(batches: Iterable[Any], batch_size: int, seconds: float) -> ReaderSpeed:
    iterator, creation_time = iter(batches), time.perf_counter()
    next(iterator)
    start_time = time.perf_counter()
    batch_count, elapsed = 0, 0.0
    while elapsed < seconds:
        next(iterator)
        batch_count, elapsed = batch_count + 1, time.perf_counter() - start_time
    return ReaderSpeed(batch_count * batch_size / elapsed, start_time - creation_time)
