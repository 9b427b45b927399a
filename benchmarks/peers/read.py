"""Times one shuffled epoch through a peer reader.

python -m benchmarks.peers.read PEER WORKLOAD DIRECTORY

tuned     a tuned tf.data pipeline, over the output of the script peer
tfds      TFDS's as_dataset, over the output of the tfds peer
tfrecord  the tfrecord package in a PyTorch DataLoader, over this project's shards and indexes
"""

import io
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.epoch import (
    BATCH_SIZES,
    DATA_LOADER_OPTIONS,
    IMAGE_SIZE,
    collate_with_padding,
    print_best_rate,
)

SHUFFLE_BUFFER_SIZES = {"idx": 10_000, "images": 1_000, "sequences": 10_000}


def _decode_and_resize(encoded: Any) -> Any:
    import tensorflow as tf

    return tf.cast(tf.image.resize(tf.io.decode_jpeg(encoded, channels=3), IMAGE_SIZE), tf.uint8)


def read_with_tuned(workload: str, directory: Path) -> Any:
    import tensorflow as tf

    int64_feature = tf.io.FixedLenFeature([], tf.int64)
    bytes_feature = tf.io.FixedLenFeature([], tf.string)

    def parse_digits(batch: Any) -> Any:
        row = tf.io.parse_example(batch, {"image": bytes_feature, "label": int64_feature})
        return tf.reshape(tf.io.decode_raw(row["image"], tf.uint8), [-1, 28, 28, 1]), row["label"]

    def parse_image(record: Any) -> Any:
        keys = {"image/encoded": bytes_feature, "image/class/label": int64_feature}
        row = tf.io.parse_single_example(record, keys)
        return _decode_and_resize(row["image/encoded"]), row["image/class/label"]

    def parse_sequences(batch: Any) -> Any:
        steps = dict.fromkeys(("tokens", "labels"), tf.io.FixedLenSequenceFeature([], tf.int64))
        _, lists, _ = tf.io.parse_sequence_example(batch, {"id": int64_feature}, steps)
        return lists["tokens"], lists["labels"]

    # On local disk, num_parallel_reads is several times slower for small records.
    files = tf.data.Dataset.from_tensor_slices(sorted(map(str, directory.glob("train-*"))))
    records = files.interleave(
        lambda path: tf.data.TFRecordDataset(path, buffer_size=1 << 20), 8, block_length=16
    ).shuffle(SHUFFLE_BUFFER_SIZES[workload])
    autotune, batch_size = tf.data.AUTOTUNE, BATCH_SIZES[workload]
    if workload == "images":
        return (
            records.map(parse_image, autotune, deterministic=False)
            .batch(batch_size)
            .prefetch(autotune)
        )
    parse_batch = parse_digits if workload == "idx" else parse_sequences
    return (
        records.batch(batch_size).map(parse_batch, autotune, deterministic=False).prefetch(autotune)
    )


def read_with_tfds(workload: str, directory: Path) -> Any:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    builder, autotune = tfds.builder_from_directory(directory / "peer/1.0.0"), tf.data.AUTOTUNE
    decoders = {"image": tfds.decode.SkipDecoding()} if workload == "images" else None
    rows = builder.as_dataset("train", shuffle_files=True, decoders=decoders)
    rows = rows.shuffle(SHUFFLE_BUFFER_SIZES[workload])
    if workload == "sequences":
        batches = rows.padded_batch(BATCH_SIZES[workload])
        return batches.map(lambda row: (row["tokens"], row["labels"])).prefetch(autotune)
    if workload == "images":
        rows = rows.map(lambda row: {**row, "image": _decode_and_resize(row["image"])}, autotune)
    return (
        rows.batch(BATCH_SIZES[workload])
        .map(lambda row: (row["image"], row["label"]))
        .prefetch(autotune)
    )


def read_with_tfrecord(workload: str, directory: Path) -> Any:
    import numpy as np
    from PIL import Image
    from tfrecord.torch.dataset import TFRecordDataset
    from torch.utils.data import ChainDataset, DataLoader

    def decode_record(row: Any) -> Any:
        if workload == "sequences":
            return tuple(np.concatenate(row[1][key]) for key in ("tokens", "labels"))
        if workload == "idx":
            return np.frombuffer(row["image_raw"], np.uint8).reshape(28, 28, 1), row["label"]
        image = Image.open(io.BytesIO(row["image/encoded"])).convert("RGB")
        return np.array(image.resize(IMAGE_SIZE, Image.BILINEAR)), row["image/class/label"]

    context_types, list_types = {
        "idx": ({"image_raw": "byte", "label": "int"}, None),
        "images": ({"image/encoded": "byte", "image/class/label": "int"}, None),
        "sequences": ({"id": "int"}, {"tokens": "int", "labels": "int"}),
    }[workload]
    shards = ChainDataset(
        [
            TFRecordDataset(
                str(path),
                f"{directory}/index/{path.name}.idx",
                context_types,
                1000,
                decode_record,
                list_types,
            )
            for path in directory.glob("*-train.tfrecord-*")
        ]
    )
    collate = collate_with_padding if workload == "sequences" else None
    return DataLoader(shards, BATCH_SIZES[workload], collate_fn=collate, **DATA_LOADER_OPTIONS)


if __name__ == "__main__":
    peer, workload, directory = sys.argv[1:]
    print_best_rate(peer, partial(globals()[f"read_with_{peer}"], workload, Path(directory)))
