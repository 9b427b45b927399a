"""An upper bound on the rate of a reader: the calls that it cannot avoid, and nothing else.

python -m benchmarks.read_floor READER WORKLOAD DATASET_DIRECTORY

tf_data  reads the shards from front to back, and calls the ops that parse, decode and resize
numpy    decodes, resizes and stacks images that are already in memory

Neither shuffles, or compares anything with the manifest.
"""

import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfr_dataset
from benchmarks.epoch import BATCH_SIZES, IMAGE_SIZE, print_best_rate
from tfr_dataset.concurrency import map_concurrently
from tfr_dataset.features.arrays import NPY_HEADER_BYTES
from tfr_dataset.format.jit import Array
from tfr_dataset.numpy_backend.image_ops import decode_image, resize_image

type Pair = tuple[tf.Tensor, tf.Tensor]

_INT64 = tf.io.FixedLenFeature([], tf.int64)
_BYTES = tf.io.FixedLenFeature([], tf.string)
_SHAPE_KEYS = ("image/height", "image/width", "image/channels")
_BUFFER_BYTES = 256 << 10
_MAX_IMAGES_IN_MEMORY = 1000


def parse_digits(records: tf.Tensor) -> Pair:
    row = tf.io.parse_example(records, {"image_raw": _BYTES, "label": _INT64})
    return tf.io.decode_raw(row["image_raw"], tf.uint8), row["label"]


def parse_sequences(records: tf.Tensor) -> Pair:
    steps = dict.fromkeys(("tokens", "labels"), tf.io.FixedLenSequenceFeature([], tf.int64))
    _, lists, _ = tf.io.parse_sequence_example(records, {}, steps)
    return lists["tokens"], lists["labels"]


def parse_image(record: tf.Tensor, is_raw: bool) -> Pair:
    specs = dict.fromkeys(("image/class/label", *_SHAPE_KEYS), _INT64) | {"image/encoded": _BYTES}
    row = tf.io.parse_single_example(record, specs)
    if is_raw:
        pixels = tf.io.decode_raw(row["image/encoded"], tf.uint8)[NPY_HEADER_BYTES:]
        image = tf.reshape(pixels, [row[key] for key in _SHAPE_KEYS])
    else:
        image = tf.io.decode_jpeg(row["image/encoded"], 3, dct_method="INTEGER_ACCURATE")
    return tf.cast(tf.image.resize(image, IMAGE_SIZE), tf.uint8), row["image/class/label"]


def read_shards(directory: Path) -> tf.data.Dataset:
    paths = sorted(map(str, directory.glob("*-train.tfrecord-*")))
    return tf.data.TFRecordDataset(paths, buffer_size=_BUFFER_BYTES)


def has_raw_images(directory: Path) -> bool:
    features = tfr_dataset.open(directory).schema.features
    return any(feature.meaning == "raw_image" for feature in features)


def create_tf_data_batches(workload: str, directory: Path) -> tf.data.Dataset:
    records = read_shards(directory)
    batch_size, autotune = BATCH_SIZES[workload], tf.data.AUTOTUNE
    if workload == "images":
        is_raw = has_raw_images(directory)
        images = records.map(partial(parse_image, is_raw=is_raw), autotune, deterministic=False)
        return images.batch(batch_size).prefetch(autotune)
    parse = parse_digits if workload == "idx" else parse_sequences
    return records.batch(batch_size).map(parse, autotune, deterministic=False).prefetch(autotune)


def create_numpy_batches(workload: str, directory: Path) -> Iterator[tuple[Array]]:
    is_raw, images = has_raw_images(directory), []
    for record in read_shards(directory).take(_MAX_IMAGES_IN_MEMORY).as_numpy_iterator():
        features = tf.train.Example.FromString(record).features.feature
        shape = [features[key].int64_list.value[0] for key in _SHAPE_KEYS]
        images.append((features["image/encoded"].bytes_list.value[0], shape))

    def load_image(file: bytes, shape: list[int]) -> Array:
        if is_raw:
            pixels = np.frombuffer(file, np.uint8, offset=NPY_HEADER_BYTES).reshape(shape)
        else:
            pixels = decode_image(file, (None, None, 3))
        return resize_image(pixels, *IMAGE_SIZE, antialias=False)

    epoch = itertools.islice(
        itertools.cycle(images), tfr_dataset.open(directory).splits["train"].records
    )
    return map_concurrently(
        lambda batch: (np.stack([load_image(*image) for image in batch]),),
        itertools.batched(epoch, BATCH_SIZES[workload], strict=False),
    )


if __name__ == "__main__":
    reader, workload, directory = sys.argv[1:]
    create_batches = {"tf_data": create_tf_data_batches, "numpy": create_numpy_batches}[reader]
    print_best_rate(reader, partial(create_batches, workload, Path(directory)))
