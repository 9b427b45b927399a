"""Resharding, merging and selecting from our own datasets."""

import json
import os
import shutil

import pytest

import tfr_dataset
from pipelines.tfrecords_to_tfr import run
from tests.oracles import read_manifest, read_records, read_rejects
from tests.table_source import make_detections, make_trips, publish_dataset
from tests.tfrecord_fixtures import frame_records, make_numbered_payloads
from transforms import ConversionError


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    splits = {"train": make_trips(400), "test": make_trips(100, seed=1)}
    return publish_dataset(tmp_path_factory.mktemp("trips"), splits, num_shards=2)


def read_sorted(directory, split):
    return sorted(read_records(directory, split), key=lambda record: repr(sorted(record.items())))


def test_resharding_keeps_records_schema_and_splits(trips, tmp_path):
    manifest = run(input=trips, output=tmp_path / "gzip", num_shards=3, compression="gzip")
    assert [len(split.shards) for split in manifest.splits.values()] == [3, 3]
    run(input=tmp_path / "gzip", output=tmp_path / "plain", seed=1)
    assert tfr_dataset.open(tmp_path / "plain").schema == tfr_dataset.open(trips).schema
    for split in "train", "test":
        assert read_sorted(tmp_path / "plain", split) == read_sorted(trips, split)


def test_image_dataset_keeps_its_schema(tmp_path):
    source = publish_dataset(tmp_path / "source", *make_detections(6, ["cat", "dog"], 16))
    run(input=source, output=tmp_path / "out")
    assert tfr_dataset.open(tmp_path / "out").schema == tfr_dataset.open(source).schema


def test_merging_with_selected_columns(trips, tmp_path):
    other = publish_dataset(tmp_path / "other", make_trips(50, seed=2))
    manifest = run(input=[trips, f"extra={other}"], output=tmp_path / "out", columns="id,label=y")
    counts = {name: split.records for name, split in manifest.splits.items()}
    assert counts == {"train": 400, "extra": 50, "test": 100}
    schema, original = tfr_dataset.open(tmp_path / "out").schema, tfr_dataset.open(trips).schema
    assert schema.label == "y"
    assert schema.vocabularies == {"label": original.vocabularies["label"]}
    expected = [{"id": row["id"], "y": row["label"]} for row in read_records(other)]
    assert sorted(read_records(tmp_path / "out", "extra"), key=lambda row: row["id"]) == sorted(
        expected, key=lambda row: row["id"]
    )


def test_datasets_with_other_features_are_not_merged(trips, tmp_path):
    other = publish_dataset(tmp_path / "other", *make_detections(2, ["cat"], 8))
    with pytest.raises(ConversionError, match="has a different fingerprint"):
        run(input=[trips, other], output=tmp_path / "out")


def test_parent_of_datasets_suggests_a_pattern(trips, tmp_path):
    shutil.copytree(trips, tmp_path / "days/first")
    with pytest.raises(ConversionError, match=r"To merge them, pass --input '.*/days/\*'"):
        run(input=tmp_path / "days", output=tmp_path / "out")
    manifest = run(input=tmp_path / "days/*", output=tmp_path / "out", exclude="*-test.*")
    assert list(manifest.splits) == ["train"]


def test_shards_are_checked_against_the_manifest(trips, tmp_path):
    source = shutil.copytree(trips, tmp_path / "source")
    shard = min(source.glob("*-train.tfrecord-*"))
    shard.write_bytes(frame_records(make_numbered_payloads(200)))
    with pytest.raises(ConversionError, match="this is another shard"):
        run(input=source, output=tmp_path / "out")
    shard.unlink()
    with pytest.raises(ConversionError, match="is missing or truncated: it has 0 of the manifest"):
        run(input=source, output=tmp_path / "out")
    assert run(input=source, output=tmp_path / "out", salvage=True).counts.written == 300
    (reject,) = read_rejects(tmp_path / "out")
    assert shard.name in reject["source"]


def test_shards_of_an_unfinished_commit_are_read(trips, tmp_path):
    source = shutil.copytree(trips, tmp_path / "source")
    manifest = read_manifest(source)
    shard = manifest["splits"]["train"]["shards"][0]
    staged_path = f"_work/run/{shard['path']}"
    os.renames(source / shard["path"], source / staged_path)
    shard["path"] = staged_path
    (source / "manifest.json").write_text(json.dumps(manifest))
    assert run(input=source, output=tmp_path / "out").counts.written == 500


def test_copy_keeps_the_flags_that_divided_the_original(tmp_path):
    splits = {"train": 0.7, "test": 0.3}
    source = publish_dataset(tmp_path / "source", make_trips(50), splits=splits, seed=3)
    assert run(input=source, output=tmp_path / "out").flags == {"splits": splits}


def test_files_that_a_dataset_does_not_own_are_unused(trips, tmp_path):
    copy = shutil.copytree(trips, tmp_path / "copy")
    for name in "README.md", "index/notes.txt", "more.tfrecord":
        (copy / name).write_bytes(frame_records(make_numbered_payloads(1)))
    unused_files = run(input=copy, output=tmp_path / "out").input_usage.unused_files
    assert list(unused_files.examples) == [f"{copy}/index/notes.txt", f"{copy}/more.tfrecord"]
