"""A WAV file is stored unchanged only if decoding it would give the same record."""

from collections import Counter

import numpy as np
import pytest

from tests.recording_fixtures import create_tone, decode_audio, encode_audio
from transforms.io.input_file import FileReference
from transforms.sources.audio.audio_feature import AudioFeature, AudioFormat
from transforms.sources.audio.codec import AudioCodec
from transforms.sources.audio.format_stage import AudioPlan
from transforms.sources.media.item import Item, Segment

PLAN = AudioPlan(AudioFeature("audio", AudioFormat(8000, 2)))
TONE = create_tone(801, 2)
WAV = encode_audio(TONE)


def write_item(directory, data, **fields):
    path = directory / "a.wav"
    path.write_bytes(data)
    return Item(FileReference(path.name, str(path), str(path), len(data)), **fields), str(path)


def test_stored_clip_equals_the_decoded_one(tmp_path):
    codec, (item, path) = AudioCodec(PLAN, None), write_item(tmp_path, WAV)
    key, values = codec.read_stored_clip(item, path)
    (decoded_values,) = codec.decode_clips(item, path, Counter())
    assert values[key] == WAV
    assert values | {"audio/start/timestamp": 0} == decoded_values


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(WAV[:-4], id="truncated"),
        pytest.param(WAV + b"LIST\4\0\0\0INFO", id="trailing chunk"),
        pytest.param(encode_audio(TONE[:0]), id="no samples"),
        pytest.param(encode_audio(TONE, 16_000), id="other rate"),
        pytest.param(encode_audio(TONE[:800, 0]), id="other channels"),
        pytest.param(encode_audio(TONE, subtype="PCM_32"), id="other type"),
    ],
)
def test_other_file_is_left_to_the_decoder(tmp_path, data):
    assert AudioCodec(PLAN, None).read_stored_clip(*write_item(tmp_path, data)) is None


def test_part_of_a_file_is_left_to_the_decoder(tmp_path):
    assert not AudioCodec(PLAN, 0.01).read_stored_clip(*write_item(tmp_path, WAV))
    item, path = write_item(tmp_path, WAV, segment=Segment(0.01))
    assert not AudioCodec(PLAN, None).read_stored_clip(item, path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("sample_count", [162, 200])
def test_clips_that_span_blocks_equal_the_file(tmp_path, monkeypatch, subtype, sample_count):
    monkeypatch.setattr("transforms.sources.audio.decoding.BLOCK_VALUES", 50)
    data = encode_audio(create_tone(sample_count), subtype=subtype)
    codec = AudioCodec(AudioPlan(AudioFeature("audio")), 81 / 8000)
    clips = codec.decode_clips(*write_item(tmp_path, data), Counter())
    actual = [decode_audio(clip["audio/encoded"]).tolist() for clip in clips]
    expected = np.split(decode_audio(data), range(81, sample_count, 81))
    assert actual == [samples.tolist() for samples in expected]
