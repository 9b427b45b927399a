"""Masks, arrays, frames and audio in other programs' records, under a reference's types."""

import io

import numpy as np
import pytest
from PIL import Image

import tfr_dataset
from pipelines.tfrecords_to_tfr import run
from tests.dense_fixtures import encode_npy, encode_png
from tests.image_fixtures import create_noise_image, encode_image
from tests.oracles import read_rejects
from tests.reader_fixtures import create_dataset
from tests.recording_fixtures import create_tone, encode_audio
from tests.tfrecord_fixtures import encode_feature, encode_record, frame_records
from tfr_dataset.features.boxes import BOX_KEYS
from tfr_dataset.schema import Feature, Schema

IDS = np.uint8([[0, 1, 255]] * 2)
BANDS = np.zeros((2, 3, 5), np.float32)
JPEG, WAV = encode_image(create_noise_image()), encode_audio(create_tone(800))
FEATURES = (
    Feature("ids", "bytes", "semantic_mask", image_shape=(2, 3, 1), vocabulary="ids"),
    Feature("objects", "bytes", "instance_masks", (None,), image_shape=(None, None, 1)),
    Feature("bands", "bytes", "array", image_shape=(None, None, 5), image_dtype="float32"),
    Feature("raw", "bytes", "raw_image", image_shape=(None, None, 3)),
    Feature("frames", "bytes", "video", (None,), feature_list=True, image_shape=(None, None, 3)),
    Feature("audio", "bytes", "audio", sample_rate=8000, channel_count=1),
    Feature("x", "float32"),
    Feature("x/float64", "bytes", "float64"),
    *(Feature(key, "float32", "box", (None,)) for key in BOX_KEYS),
)
VALID_VALUES = {
    "ids": encode_png(IDS),
    "objects": encode_png(IDS % 2),
    "bands": encode_npy(BANDS),
    "raw": encode_npy(IDS[..., None]),
    "frames": JPEG,
    "audio": WAV,
    "x": 0.0,
    "x/float64": bytes(8),
    **dict.fromkeys(BOX_KEYS, 0.5),
}


def encode_palette_png():
    image, file = Image.fromarray(IDS), io.BytesIO()
    image.putpalette(bytes(range(256)) * 3)
    image.save(file, "PNG")
    return file.getvalue()


INVALID_VALUES = [
    ("ids", encode_png(IDS)[:-20], "truncated"),
    ("ids", encode_palette_png(), "a color image"),
    ("ids", encode_png(IDS > 0), "not a grayscale PNG file of 8 bits"),
    ("ids", encode_png(IDS * 2), "the id 254, outside its vocabulary of 2"),
    ("ids", JPEG, "not a PNG file"),
    ("objects", encode_png(IDS), "the value 255"),
    ("bands", encode_npy(BANDS)[:-1], "has 247 bytes, and not 248"),
    ("bands", encode_npy(BANDS)[:40], "invalid header"),
    ("bands", encode_npy(BANDS.astype(np.int32)), "the array is int32"),
    ("bands", encode_npy(np.asfortranarray(BANDS)), "in Fortran order"),
    ("raw", encode_npy(np.zeros((2, 2, 4), np.uint8)), "(2, 2, 4)"),
    ("frames", JPEG[:-200], "truncated"),
    ("audio", WAV[:-2], "not a WAV file"),
    ("audio", WAV[:20] + b"\x06" + WAV[21:], "not that of PCM or floats"),
    ("audio", WAV[:40] + (1599).to_bytes(4, "little") + WAV[44:], "inconsistent"),
    ("x/float64", bytes(4), "not 8 bytes"),
    (BOX_KEYS[1], None, "different numbers of values"),
]


def encode_values(values):
    features = {key: encode_feature(value) for key, value in values.items() if value is not None}
    return encode_record(features, {"frames": [features.pop("frames")]})


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    columns = {f.key: [[VALID_VALUES[f.key]] if f.shape else VALID_VALUES[f.key]] for f in FEATURES}
    schema = Schema("sequence_example", FEATURES, {"ids": ["sky", "road"]})
    create_dataset(directory / "reference", schema, columns)
    changes = [{key: value} for key, value, _ in INVALID_VALUES]
    changes += [{}, {"ids": encode_png(IDS.T), "audio": encode_audio(create_tone(900))}]
    payloads = [encode_values(VALID_VALUES | change) for change in changes]
    (directory / "in.tfrecord").write_bytes(frame_records(payloads))
    run(
        input=directory / "in.tfrecord",
        output=directory / "out",
        schema_from=directory / "reference",
        accept_drift=True,
        max_rejected=0.9,
    )
    return directory / "out"


def test_values_that_would_not_load_as_written_are_rejected(output_directory):
    rejects = read_rejects(output_directory)
    for reject, (key, _, expected_problem) in zip(rejects, INVALID_VALUES, strict=True):
        assert repr(key) in reject["detail"]
        assert expected_problem in reject["detail"]


def test_schema_has_the_measured_sizes(output_directory):
    schema = tfr_dataset.open(output_directory).schema
    assert (schema["audio"].max_length, schema["ids"].image_shape) == (900, (None, None, 1))


def test_resharding_keeps_the_length_of_audio(output_directory, tmp_path):
    run(input=output_directory, output=tmp_path)
    assert tfr_dataset.open(tmp_path).schema == tfr_dataset.open(output_directory).schema
