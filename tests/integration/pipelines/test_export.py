"""`tfr export`, read back with pyarrow and Grain."""

import json
import shutil
from datetime import datetime

import grain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines import sequences_to_tfr, tfr
from tests import oracles
from tests.append_fixtures import append_table, list_ids, write_day
from transforms.export import export_dataset
from transforms.sink.parts.drop import drop_part

ROWS = [
    {
        "text": f"é {index}",
        "topic": "abc"[index % 3],
        "ids": list(range(index % 4)),
        "vectors": [[0.5, float(index)]] * (index % 4),
        "exact": index + 0.1234567890123,
        "is_even": index % 2 == 0,
        "time": datetime(2024, 5, 1, index),
        "sparse": index if index % 5 else None,
    }
    for index in range(20)
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    pq.write_table(pa.Table.from_pylist(ROWS), directory / "rows.parquet")
    sequences_to_tfr.run(
        input=directory / "rows.parquet",
        output=directory / "dataset",
        classes="topic",
        num_shards=2,
        no_shuffle=True,
        compression="gzip",
    )
    return directory / "dataset"


def run_export(directory, file_format, output_directory, *flags):
    arguments = [str(directory), f"--format={file_format}", f"--output={output_directory}"]
    return tfr.run(["export", *arguments, *flags])


def test_parquet_has_the_input_values(directory, tmp_path):
    assert run_export(directory, "parquet", tmp_path) == 0
    table = pq.read_table(tmp_path / "train")
    features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    names = features["topic"]["names"]
    assert names == json.loads((tmp_path / "_schema/vocabularies/topic.json").read_text())
    rows = table.select(list(ROWS[0])).to_pylist()
    assert [row | {"topic": names[row["topic"]]} for row in rows] == ROWS


def test_grain_reads_the_serialized_records(directory, tmp_path):
    assert run_export(directory, "array_record", tmp_path) == 0
    source = grain.sources.ArrayRecordDataSource(sorted(map(str, tmp_path.glob("train/*"))))
    expected = list(oracles.open_tfrecord_dataset(directory).as_numpy_iterator())
    assert list(grain.MapDataset.source(source)) == expected


def test_only_an_earlier_export_is_replaced(directory, tmp_path, capsys):
    assert run_export(directory, "parquet", tmp_path) == 0
    assert run_export(directory, "array_record", tmp_path) == 1
    assert "Add --overwrite" in capsys.readouterr().err
    assert run_export(directory, "array_record", tmp_path, "--overwrite") == 0
    assert {path.suffix for path in tmp_path.glob("train/*")} == {".array_record"}
    (tmp_path / "train/notes.txt").write_text("mine")
    assert run_export(directory, "parquet", tmp_path, "--overwrite") == 1
    assert "notes.txt is not part of an export" in capsys.readouterr().err
    assert len(list(tmp_path.glob("train/*"))) == 3


def test_shard_of_another_dataset_fails_the_export(directory, tmp_path, capsys):
    copy = shutil.copytree(directory, tmp_path / "dataset")
    shutil.copy(*sorted(copy.glob("*.tfrecord-*")))
    assert run_export(copy, "parquet", tmp_path / "export") == 1
    assert "manifest" in capsys.readouterr().err
    assert not (tmp_path / "export/_SUCCESS").exists()


def test_file_named_like_an_export_is_kept(directory, tmp_path):
    path = tmp_path / "train/mine-train-00000-of-00001.parquet"
    path.parent.mkdir()
    path.write_text("mine")
    assert run_export(directory, "parquet", tmp_path) == 1
    assert path.read_text() == "mine"


def test_export_outlasts_a_drop(tmp_path, monkeypatch):
    for day in 1, 2:
        append_table(write_day(tmp_path / f"day{day}.jsonl", day), tmp_path / "dataset")
    monkeypatch.setattr(
        export_dataset,
        "_clear_output_directory",  # It runs between reading the manifest and the shards.
        lambda *arguments: drop_part(str(tmp_path / "dataset"), "1"),
    )
    assert run_export(tmp_path / "dataset", "parquet", tmp_path / "export") == 0
    assert sorted(pq.read_table(tmp_path / "export/train")["id"].to_pylist()) == list_ids(1, 2)
