"""`tfr compile`: fills the kernel cache, so that no later run waits for the compiler."""

import logging
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, chdir
from typing import Any

import tfr_dataset
from pipelines import audio_to_tfr, images_to_tfr, mnist_to_tfr, sequences_to_tfr, tfrecords_to_tfr
from pipelines.cli.command import Command
from pipelines.inspection import samples
from pipelines.inspection.result import CommandResult
from transforms.core.extras import has_extra
from transforms.core.logging import logger

_SEQUENCES = sequences_to_tfr.command
_SPLITS = {"splits": "train=0.5,test=0.5"}
_APPEND = {"append": True}
_SELECTION = {"limit": 100, "drop_duplicates": True}
# A kernel is compiled for the types of its arguments, so the way to compile it is to use it.
# Each conversion has the name of its output, its command, its input and its other flags.
_CONVERSIONS: tuple[tuple[str, Command[Any], str | None, Mapping[str, object]], ...] = (
    ("digits", mnist_to_tfr.command, None, {}),
    ("pixels", mnist_to_tfr.command, "pixels.csv", {}),
    ("photos", images_to_tfr.command, "photos", _SPLITS),
    ("masks", images_to_tfr.command, "segmentation", {}),
    ("colors", images_to_tfr.command, "color_masks", {}),
    ("objects", images_to_tfr.command, "coco", {}),
    ("tones", audio_to_tfr.command, "tones", {}),
    ("plants", _SEQUENCES, "plants.csv", {"classes": "species", **_SPLITS, **_SELECTION}),
    ("tags", _SEQUENCES, "tagged.conll", {"vocab": "tokens", "classes": "labels"}),
    ("sessions", _SEQUENCES, "sessions.json", {"splits": "train=0.9,test=0.1"}),
    ("questions", _SEQUENCES, "questions.jsonl", {"tokenize": "question=chars", **_SPLITS}),
    ("packed", _SEQUENCES, "prose.txt", {"tokenize": "text=words", "pack": 256}),
    ("windows", _SEQUENCES, "prose.txt", {"tokenize": "text=words", "window": 64, **_SPLITS}),
    ("series", _SEQUENCES, "weather.csv", {"group_by": "location", "order_by": "date"}),
    ("selected", tfrecords_to_tfr.command, "output/plants/*.tfrecord-*", {"columns": "*"}),
    ("parts", tfrecords_to_tfr.command, "output/photos/*-train.tfrecord-*", _APPEND),
    ("parts", tfrecords_to_tfr.command, "train=output/photos/*-test.tfrecord-*", _APPEND),
)


def run_command() -> CommandResult:
    """Converts and reads the samples in a temporary directory."""
    print("Compiling kernels. The first time, this takes about a minute.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as directory, chdir(directory), ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)  # The findings about the samples concern no user.
        samples.run_command(directory)
        for name, command, input_path, flags in _CONVERSIONS:
            if command is audio_to_tfr.command and not has_extra("audio"):
                continue
            command.run(input=input_path, output=f"output/{name}", **flags)
            options = {"image_size": (32, 32)} if command is images_to_tfr.command else {}
            next(tfr_dataset.open(f"output/{name}").numpy("train", 2, shuffle=True, **options))
    return CommandResult(["The kernels are compiled."])
