"""A small input for each pipeline, and functions to compare the output of different runners."""

import importlib
import io
import json
import struct
import zlib

import av
import numpy as np
from PIL import Image

from tests.recording_fixtures import encode_audio
from tests.tfrecord_fixtures import frame_records, make_numbered_payloads
from tfr_dataset import storage

PIPELINES = ("mnist_to_tfr", "images_to_tfr", "sequences_to_tfr", "tfrecords_to_tfr")
ALL_PIPELINES = (*PIPELINES, "audio_to_tfr", "video_to_tfr")
_FLAGS_BY_PIPELINE = {
    "mnist_to_tfr": {},
    "images_to_tfr": {"splits": "train=0.7,test=0.3", "max_rejected": 0.2},
    "sequences_to_tfr": {"vocab": "tokens", "classes": "topic", "compression": "gzip"},
    "tfrecords_to_tfr": {"columns": "*,-user", "salvage": True},
    "audio_to_tfr": {"sample_rate": 8000, "max_rejected": 0.2},
    "video_to_tfr": {"clip_seconds": 0.5, "max_rejected": 0.2},
}


def _generate_mnist_files(rng):
    for stem, count in (("train", 300), ("t10k", 100)):
        pixels = rng.bytes(count * 28 * 28)
        labels = bytes(index % 10 for index in range(count))
        yield f"{stem}-images-idx3-ubyte", struct.pack(">4I", 0x803, count, 28, 28) + pixels
        yield f"{stem}-labels-idx1-ubyte", struct.pack(">2I", 0x801, count) + labels


def _generate_image_files(rng):
    for index in range(60):
        image_format = ("jpeg", "png", "bmp")[index % 3]
        class_name = ("cats", "dogs é")[index % 2]
        stream = io.BytesIO()
        pixels = rng.integers(0, 256, (8 + index, 16, 3), np.uint8)
        Image.fromarray(pixels).save(stream, image_format)
        yield f"{class_name}/{index}.{image_format}", stream.getvalue()
    yield "cats/broken.jpg", b"not an image"


def _generate_sequence_files(rng):
    for file_index in range(4):
        lines = []
        for row in range(200):
            tokens = [f"w{token_id}" for token_id in rng.integers(0, 50, row % 9)]
            lines.append(json.dumps({"tokens": tokens, "topic": "abc"[row % 3]}) + "\n")
        yield f"part-{file_index}.jsonl", "".join(lines).encode()


def _generate_tfrecord_files(rng):
    payloads = make_numbered_payloads(600, start=int(rng.integers(1000)))
    yield "train-0.tfrecord", frame_records(payloads[:300])[:-1]
    yield "train-1.tfrecord.zz", zlib.compress(frame_records(payloads[300:500]))
    yield "test.tfrecord", frame_records(payloads[500:])


def _generate_audio_files(rng):
    for index in range(16):
        suffix, sample_rate = (("wav", 8000), ("flac", 8000), ("mp3", 16_000))[index % 3]
        content = encode_audio(rng.uniform(-0.5, 0.5, 9000 + index), sample_rate, suffix)
        yield f"{('yes', 'no é')[index % 2]}/{index}.{suffix}", content
    yield "yes/truncated.wav", content[:-9]


def _generate_video_files(rng):
    for index in range(8):
        file = io.BytesIO()
        with av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("mpeg4", 10, width=32, height=16)
            for pixels in rng.integers(0, 256, (8, 16, 32, 3), np.uint8):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
            container.mux(stream.encode())
        yield f"{('walk', 'run é')[index % 2]}/{index}.mp4", file.getvalue()
    yield "walk/truncated.mp4", file.getvalue()[:-9]


_FILE_GENERATOR_BY_PIPELINE = {
    "mnist_to_tfr": _generate_mnist_files,
    "images_to_tfr": _generate_image_files,
    "sequences_to_tfr": _generate_sequence_files,
    "tfrecords_to_tfr": _generate_tfrecord_files,
    "audio_to_tfr": _generate_audio_files,
    "video_to_tfr": _generate_video_files,
}


def write_input(pipeline, directory, seed=0):
    """Writes the pipeline's input files to a local or remote directory, and returns its path."""
    for name, content in _FILE_GENERATOR_BY_PIPELINE[pipeline](np.random.default_rng(seed)):
        storage.write(f"{directory}/{name}", content)
    return str(directory)


def run_pipeline(pipeline, input_path, output_directory, **flags):
    """Converts the files of `write_input`, and returns the manifest. `flags` override defaults."""
    default_flags = {
        "input": str(input_path),
        "output": str(output_directory),
        "name": "data",
        "num_shards": 3,
        **_FLAGS_BY_PIPELINE[pipeline],
    }
    return importlib.import_module(f"pipelines.{pipeline}").run(**(default_flags | flags))


def read_shards(directory):
    """Returns the content of each shard of a dataset, by file name."""
    return {
        name: storage.read(f"{directory}/{name}")
        for name in list_relative_paths(directory)
        if ".tfrecord-" in name and "/" not in name
    }


def list_relative_paths(directory):
    """Returns the set of all files under `directory`, relative to it."""
    return {file.path.removeprefix(f"{directory}/") for file in storage.walk(str(directory))}
