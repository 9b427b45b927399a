"""Generates one input: python -m benchmarks.inputs INPUT_NAME ITEM_COUNT DIRECTORY"""

import sys
from collections import ChainMap
from pathlib import Path

import numpy as np

from benchmarks.inputs import (
    images,
    language,
    mnist,
    recordings,
    rows,
    sequences,
    shapes,
    tfrecords,
)


def main(input_name: str, item_count: int, directory: Path) -> None:
    modules = (images, language, mnist, recordings, rows, sequences, shapes, tfrecords)
    functions = ChainMap(*map(vars, modules))
    write_input = functions[f"write_{input_name}"]
    directory.mkdir(parents=True)
    write_input(directory, item_count, np.random.default_rng(0))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
