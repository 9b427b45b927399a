"""The audio pipeline from files to batches."""

import json
import re
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import tfr_dataset
from pipelines import audio_to_tfr
from schemas.snippet import generate_reader_code
from tests import oracles
from tests.image_fixtures import create_archive, read_reject_reasons, tabulate_records, write_files
from tests.reader_fixtures import BATCH_READERS, read_batches
from tests.recording_fixtures import (
    convert_recordings,
    create_tone,
    decode_audio,
    encode_audio,
    read_notices,
)
from tfr_dataset.features import get_feature_type
from tfr_dataset.tf_backend.array_ops import TENSORFLOW_OPS
from transforms.core.errors import ConversionError, UsageError

SQUARE_WAVE = np.tile(np.array([32767, -32768], np.int16), 200)
CLIPS = {
    "loud/a.wav": encode_audio(SQUARE_WAVE),
    "loud/b.flac": encode_audio(create_tone(1600), audio_format="FLAC", subtype="PCM_24"),
    "quiet/c.wav": encode_audio(np.zeros(320)),
    "quiet/d.wav": encode_audio(create_tone(1200, level=0.01)),
}
SAMPLES = [decode_audio(file, "float32") for file in CLIPS.values()]
LONG_CLIP = encode_audio(np.arange(20_000, dtype=np.int16), audio_format="FLAC")


def convert_audio(directory, files, input_name="", **flags):
    return convert_recordings(audio_to_tfr, directory, files, input_name, **flags)


@pytest.fixture(scope="module")
def clips_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clips")
    convert_audio(directory, CLIPS | {"quiet/cut.wav": CLIPS["quiet/d.wav"][:-9]}, max_rejected=0.5)
    return directory / "output"


def assert_batch_has_clips(batch, width):
    assert np.shape(batch["audio"]) == (4, width, 1)
    for row, length, samples in zip(batch["audio"], batch["audio_length"], SAMPLES, strict=True):
        assert length == min(len(samples), width)
        np.testing.assert_array_equal(row[:length], samples[:width])
        assert not np.any(row[length:])


@pytest.mark.parametrize("reader", BATCH_READERS)
def test_readers_pad_truncate_and_bucket(clips_directory, reader):
    dataset = tfr_dataset.open(clips_directory)
    for options, width in (({"max_length": 500}, 500), ({"static_shapes": True}, 1600)):
        assert_batch_has_clips(*read_batches(dataset, reader, batch_size=4, **options), width)
    batches = read_batches(dataset, reader, batch_size=2, bucket_by="audio", x="audio_length")
    assert sorted(map(sorted, batches)) == [[320, 400], [1200, 1600]]


def test_source_snippet_and_tfds_read_clips(clips_directory):
    dataset = tfr_dataset.open(clips_directory)
    np.testing.assert_array_equal(dataset.source("train")[1]["audio"], SAMPLES[1])
    namespace = {"__name__": "snippet"}
    exec(generate_reader_code(str(clips_directory)), namespace)
    assert_batch_has_clips(*namespace["load"]("train").as_numpy_iterator(), 1600)
    records = tfds.builder_from_directory(clips_directory).as_dataset("train").as_numpy_iterator()
    assert next(records)["audio/encoded"] == CLIPS["loud/a.wav"]
    assert b"PyFunc" not in dataset.tf_data("train")._as_serialized_graph().numpy()


def test_serving_input_checks_the_rate(clips_directory):
    feature = tfr_dataset.open(clips_directory).schema["audio/encoded"]
    convert = get_feature_type("audio").create_serving_input(TENSORFLOW_OPS, feature).convert
    file = CLIPS["loud/a.wav"]
    assert convert(tf.constant([file[:36] + b"LIST\4\0\0\0INFO" + file[36:]])).numpy()[0] == file
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"to be \[8000, 1\]"):
        convert(tf.constant([encode_audio(SQUARE_WAVE, 16_000)]))


def test_statistics_rejects_and_report(clips_directory):
    assert read_reject_reasons(clips_directory) == {"cut.wav": "cut short"}
    assert "more than 16 bits, and keep them: 1" in read_notices(clips_directory)
    statistics = json.loads((clips_directory / "stats.json").read_text())
    measurements = statistics["train"]["features"]["audio/encoded"]["measurements"]
    ranges = {
        name: pytest.approx([value["numbers"]["minimum"], value["numbers"]["maximum"]], abs=1e-3)
        for name, value in measurements.items()
    }
    assert ranges == {
        "duration in seconds": [0.04, 0.2],
        "loudness in dBFS": [-120, 0],
        "clipping in %": [0, 100],
        "silence in %": [0, 100],
    }
    report = (clips_directory / "report.html").read_text()
    assert len(re.findall('<audio controls src="data:audio/wav', report)) == 4


@pytest.mark.parametrize(
    ("other_clip", "message"),
    [
        (encode_audio(SQUARE_WAVE, 16_000), r"a\.wav has 8000 Hz, and .*z\.wav has 16000 Hz"),
        (encode_audio(create_tone(9, 2)), "--channels 1"),
    ],
    ids=["rate", "channels"],
)
def test_mixed_formats_need_a_flag_or_a_reference(tmp_path, clips_directory, other_clip, message):
    files = CLIPS | {"quiet/z.wav": other_clip}
    with pytest.raises(ConversionError, match=message):
        convert_audio(tmp_path, files)
    splits = convert_audio(tmp_path, files, schema_from=clips_directory, accept_drift=True)
    formats = tabulate_records(splits, "audio/sample_rate", "audio/num_channels")
    assert formats == [("train", 8000, 1)] * 5


def test_segments_are_exact_and_survive_drop_duplicates(tmp_path):
    times = [{"duration": 2.45}, {"offset": 1, "duration": 0.5}, {"offset": 2}, {"offset": 2.6}]
    rows = [json.dumps({"audio_filepath": "a.flac", "text": "x"} | row) for row in times]
    files = {"a.flac": LONG_CLIP, "rows.jsonl": "\n".join(rows)}
    splits = convert_audio(tmp_path, files, "rows.jsonl", max_rejected=0.5, drop_duplicates=True)
    clips = [decode_audio(record["audio/encoded"][0], "int16") for record in splits["train"]]
    expected = [range(20_000), range(8000, 12_000), range(16_000, 20_000)]
    assert [clip.ravel().tolist() for clip in clips] == list(map(list, expected))
    assert read_reject_reasons(tmp_path / "output") == {"a.flac": "bad segment"}
    with pytest.raises(UsageError, match="cannot divide the transcriptions"):
        convert_audio(tmp_path, files, "rows.jsonl", clip_seconds=1, overwrite=True)


def test_clips_of_a_cut_file_are_all_discarded(tmp_path, monkeypatch):
    monkeypatch.setattr("transforms.sources.audio.decoding.BLOCK_VALUES", 1000)
    monkeypatch.setattr("transforms.sources.media.recordings.source.BATCH_BYTES", 100)
    monkeypatch.setattr("transforms.sources.media.recordings.clip_spool.MAX_MEMORY_BYTES", 20_000)
    files = {"a.flac": LONG_CLIP, "cut.flac": LONG_CLIP[:-9]}
    splits = convert_audio(tmp_path, files, clip_seconds=1, max_rejected=0.9)
    assert tabulate_records(splits, "audio/start/timestamp", "audio/num_samples") == [
        ("train", 0, 8000),
        ("train", 1_000_000, 8000),
        ("train", 2_000_000, 4000),
    ]
    counts = oracles.read_manifest(tmp_path / "output")["counts"]
    assert (counts["read"], counts["written"], counts["rejected"]) == (2, 1, 1)


def test_rejected_segment_leaves_no_clip_for_the_next_one(tmp_path, monkeypatch):
    monkeypatch.setattr("transforms.sources.media.recordings.clip_spool.MAX_MEMORY_BYTES", 10_000)
    times = [{"offset": 0, "label": None}, {"offset": 1.5, "label": "x"}]
    rows = [json.dumps({"audio_filepath": "a.flac"} | row) for row in times]
    files = {"a.flac": LONG_CLIP, "rows.jsonl": "\n".join(rows)}
    splits = convert_audio(tmp_path, files, "rows.jsonl", clip_seconds=0.5, max_rejected=0.9)
    clips = [decode_audio(record["audio/encoded"][0], "int16") for record in splits["train"]]
    assert np.concatenate(clips).ravel().tolist() == list(range(12_000, 20_000))


def test_webdataset_stream_and_parquet_give_the_same_records(tmp_path, monkeypatch):
    monkeypatch.setattr("transforms.sources.media.work_units.MAX_CHUNK_ITEMS", 1)
    clips = {"a.wav": CLIPS["loud/a.wav"], "b.flac": LONG_CLIP}
    shard = create_archive("tar.gz", clips | {"a.txt": "Say a.", "b.txt": "Say b."})
    rows = [
        {"audio": {"bytes": clip, "path": name}, "sentence": f"Say {name[0]}."}
        for name, clip in clips.items()
    ]
    table = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), table)
    tar_splits = convert_audio(tmp_path / "tar", {"x.tar.gz": shard}, "x.tar.gz")
    assert tabulate_records(tar_splits, "audio/text") == [("train", "Say a."), ("train", "Say b.")]
    assert convert_audio(tmp_path, {"x.parquet": table.getvalue().to_pybytes()}) == tar_splits


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "soxr", None)
    with pytest.raises(UsageError, match=r"pip install 'tfrecord-etl\[audio\]'"):
        audio_to_tfr.run(input=write_files(tmp_path / "input", CLIPS), output=tmp_path / "output")


@pytest.mark.parametrize(("name", "count"), [("audio-digits", 400), ("audio-ljspeech", 8)])
def test_real_clips_come_back_sample_for_sample(data_directory, tmp_path, name, count):
    audio_to_tfr.run(input=data_directory / name, output=tmp_path)
    records = oracles.read_records(tmp_path)
    assert len(records) == count
    for record in records:
        original = (data_directory / name / record["audio/filename"][0].decode()).read_bytes()
        actual, expected = map(tf.audio.decode_wav, (record["audio/encoded"][0], original))
        np.testing.assert_array_equal(actual.audio, expected.audio)
        assert actual.sample_rate == expected.sample_rate == record["audio/sample_rate"][0]


def test_real_flac_equals_its_wav(data_directory, tmp_path):
    audio_to_tfr.run(input=data_directory / "audio-formats", output=tmp_path, no_shuffle=True)
    flac, mp3, wav = (record["audio/encoded"][0] for record in oracles.read_records(tmp_path))
    assert flac == wav
    assert np.corrcoef(decode_audio(mp3).T, decode_audio(wav).T)[0, 1] > 0.98
