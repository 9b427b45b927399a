"""Partitions, archives, saved datasets and leftover files, through the sequence pipeline."""

import json
from functools import partial

import pyarrow as pa
import pytest

from tests import oracles
from tests.image_fixtures import create_archive
from tests.sequence_fixtures import convert_sequences, to_json_lines
from tests.transforms.tables.binary_tables import (
    encode_arrow,
    encode_parquet,
)
from transforms import ConversionError

PARQUET = encode_parquet(pa.table({"x": [1]}))
ARROW = encode_arrow(pa.table({"x": [1]}))


@pytest.fixture
def convert(tmp_path):
    return partial(convert_sequences, tmp_path)


def test_partitions_are_typed_columns(convert):
    files = {
        "split=test/year=2021/source=test/a.parquet": PARQUET,
        "split=train/year=2020/source=a%2Fb%3D/a.csv": "x\n1\n",
        "split=train/year=__HIVE_DEFAULT_PARTITION__/source=test/a.parquet": PARQUET,
    }
    result = convert(files, columns="*,source=origin")
    assert result.read_records() == [
        {"x": [1], "year": [2020], "origin": [b"a/b="]},
        {"x": [1], "origin": [b"test"]},
    ]
    assert result.read_column("year", "test") == [2021]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_archive_is_read_as_a_directory(convert, name):
    members = {"a/train.csv": b"x\n1\n2,3\n", "a/test.parquet": PARQUET, "a/README.md": b"Hello"}
    result = convert({name: create_archive(name.removeprefix("a."), members)}, max_rejected=0.5)
    assert result.read_column("x") == result.read_column("x", "test") == [1]
    assert result.rejects[0]["source"].endswith(f"{name}:a/train.csv:3")


def test_unused_files_fields_and_columns_are_in_the_manifest(convert):
    document = {"version": 1, "data": [{"x": 1, "user": {"id": 2}, "actors": "a"}]}
    files = {"train.json": json.dumps(document), "plot.png": "", "_temporary/0/a.csv": "x\n1\n"}
    result = convert(files, columns="x,actors")
    usage = oracles.read_manifest(result.directory)["input_usage"]
    assert (result.read_column("x"), usage["unused_files"]["count"]) == ([1], 2)
    assert set(usage["unused_fields"]) == {"version", "user/id"}


def test_column_that_is_declared_as_text_under_a_new_name_is_no_list(convert):
    files = {"a.csv": "id,cast\n1,\"['Ann', 'Bo']\"\n"}
    result = convert(files, columns="id,cast=actors", types="actors=text")
    assert result.read_column("actors") == [b"['Ann', 'Bo']"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "x\n1\n", "notes.txt": "Hello"}, r"a.csv \('x'\) and .*notes.txt.*--exclude"),
        ({"a.csv": "x\n1\n", "settings.json": '{"x": 1}'}, "metadata of the other files"),
        ({"a.zip": create_archive("zip", {"b.csv": "x\n1\n"}), "b.csv": "x\n1\n"}, "read twice"),
        ({"plot.png": ""}, r"no data files.*plot.png"),
        ({"_delta_log/0.json": "{}", "a.parquet": PARQUET}, "Delta Lake"),
        (
            {"a.arrow": ARROW, "state.json": '{"_data_files": [{"filename": "b.arrow"}]}'},
            r"lists b.arrow",
        ),
        (
            {"a.jsonl": to_json_lines({f"{i}-{j}": 1 for j in range(700)} for i in range(30))},
            r"a.jsonl has more than 20,000 columns",
        ),
    ],
    ids=["notes", "settings", "extracted", "no table", "delta", "shard", "columns"],
)
def test_files_that_are_not_one_table_fail(convert, files, message):
    with pytest.raises(ConversionError, match=message):
        convert(files)
