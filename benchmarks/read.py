"""Times one shuffled epoch through one of this project's readers.

python -m benchmarks.read READER WORKLOAD DATASET_DIRECTORY
"""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import tfr_dataset
from benchmarks.epoch import (
    BATCH_SIZES,
    DATA_LOADER_OPTIONS,
    IMAGE_SIZE,
    collate_with_padding,
    print_best_rate,
)

READ_OPTIONS = {
    "idx": {"x": "image", "y": "label"},
    "images": {"x": "image", "y": "label", "image_size": IMAGE_SIZE},
    "sequences": {"x": "tokens", "y": "labels"},
}


def create_batches(reader: str, workload: str, dataset_directory: str) -> Iterable[Any]:
    dataset = tfr_dataset.open(dataset_directory)
    batch_size, options = BATCH_SIZES[workload], READ_OPTIONS[workload]
    if reader != "source":
        return getattr(dataset, reader)("train", batch_size=batch_size, shuffle=True, **options)

    from torch.utils.data import DataLoader

    collate = collate_with_padding if workload == "sequences" else None
    source = dataset.source("train", **options)
    return DataLoader(source, batch_size, shuffle=True, collate_fn=collate, **DATA_LOADER_OPTIONS)


if __name__ == "__main__":
    print_best_rate(sys.argv[1], partial(create_batches, *sys.argv[1:]))
