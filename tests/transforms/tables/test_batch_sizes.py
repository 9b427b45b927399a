"""Every reader's batches have a bounded size, however well the file compresses."""

import gzip
import pickle

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transforms.tables.readers import avro, batch_sizes, parquet, text_blocks
from transforms.tables.readers import numpy as numpy_reader
from transforms.tables.readers.base import ReaderOptions
from transforms.tables.readers.dispatch import read_bundle, split_file

PART_BYTES = 20_000
MAX_BATCH_ROWS = 1000
# The long values come last, so that the first rows do not reveal their size.
TEXTS = ["a"] * 300 + [None] * 100 + ["b" * 1000, "c" * 2000] * 200
COLUMNS = {
    "text": pa.array(TEXTS),
    "list": pa.array([[text, text] if text and text != "a" else None for text in TEXTS]),
    "struct": pa.array([{"id": 1, "inner": {"text": text}} for text in TEXTS]),
    "map": pa.array([[("key", text)] for text in TEXTS], pa.map_(pa.string(), pa.string())),
}


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr(batch_sizes, "PART_BYTES", PART_BYTES)
    monkeypatch.setattr(avro, "_BATCH_BYTES", PART_BYTES)
    monkeypatch.setattr(parquet, "_MAX_READ_BYTES", 8 * PART_BYTES)
    for module in (avro, batch_sizes, numpy_reader, parquet, text_blocks):
        monkeypatch.setattr(module, "MAX_BATCH_ROWS", MAX_BATCH_ROWS)


def read_batches(path, **options):
    return [
        batch for part in split_file(str(path), ReaderOptions(**options)) for batch in part.read()
    ]


def list_lines(batches):
    return [line for batch in batches for line in batch.locations["line"].to_pylist()]


def write_arrow(path, table):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def check_batches(batches):
    assert list_lines(batches) == list(range(1, len(TEXTS) + 1))
    assert max(len(pickle.dumps(batch)) for batch in batches) < 3 * PART_BYTES


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}]
)
def test_parquet_batches_of_repeated_text_are_bounded(tmp_path, name, options):
    pq.write_table(pa.table({name: COLUMNS[name]}), tmp_path / "a.parquet", **options)
    check_batches(read_batches(tmp_path / "a.parquet"))


@pytest.mark.parametrize("name", COLUMNS)
def test_parquet_decodes_repeated_text_in_bounded_reads(tmp_path, monkeypatch, name):
    pq.write_table(pa.table({name: COLUMNS[name]}), tmp_path / "a.parquet")
    read_sizes = []

    def record_sizes(record_batches):
        record_batches = list(record_batches)
        read_sizes.extend(batch.nbytes for batch in record_batches)
        return batch_sizes.resize_batches(record_batches)

    monkeypatch.setattr(parquet, "resize_batches", record_sizes)
    read_batches(tmp_path / "a.parquet")
    assert max(read_sizes) <= 10 * PART_BYTES


@pytest.mark.parametrize(
    "column",
    [
        COLUMNS["text"],
        COLUMNS["text"].dictionary_encode(),
        COLUMNS["text"].cast(pa.string_view()),
        pa.ListArray.from_arrays(range(len(TEXTS) + 1), COLUMNS["text"].dictionary_encode()),
    ],
    ids=lambda column: str(column.type),
)
def test_arrow_batches_are_sliced_by_decoded_size(tmp_path, column):
    write_arrow(tmp_path / "a.arrow", pa.table({"text": column}))
    batches = read_batches(tmp_path / "a.arrow")
    check_batches(batches)
    assert [row for batch in batches for row in batch.table["text"].to_pylist()] == (
        column.to_pylist()
    )


def test_parquet_of_large_distinct_values_is_read_once(tmp_path, monkeypatch):
    images = [np.random.default_rng(seed).bytes(1000) for seed in range(50)]
    pq.write_table(pa.table({"image": images}), tmp_path / "a.parquet")
    monkeypatch.delattr(parquet, "_measure_dictionary")
    batches = read_batches(tmp_path / "a.parquet")
    assert [image for batch in batches for image in batch.table["image"].to_pylist()] == images


def test_rows_without_selected_columns_are_counted(tmp_path):
    pq.write_table(pa.table({"value": range(2500)}), tmp_path / "a.parquet")
    (part,) = split_file(str(tmp_path / "a.parquet"))
    assert list(map(len, part.read(lambda name: False))) == [1000, 1000, 500]


def test_one_large_avro_block_is_divided(tmp_path):
    fields = [{"name": "text", "type": ["null", "string"]}]
    schema = {"type": "record", "name": "Row", "fields": fields}
    with open(tmp_path / "a.avro", "wb") as file:
        rows = [{"text": text} for text in TEXTS]
        fastavro.writer(file, schema, rows, codec="deflate", sync_interval=1 << 30)
    check_batches(read_batches(tmp_path / "a.avro"))


@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl", "parquet", "arrow", "npz"])
def test_short_rows_are_limited_by_count(tmp_path, suffix):
    path, values = tmp_path / f"a.{suffix}", np.ones(3500, np.int8)
    writers = {
        "csv.gz": lambda: path.write_bytes(gzip.compress(b"value\n" + b"1\n" * len(values))),
        "jsonl": lambda: path.write_text('{"value":1}\n' * len(values)),
        "parquet": lambda: pq.write_table(pa.table({"value": values}), path),
        "arrow": lambda: write_arrow(path, pa.table({"value": values})),
        "npz": lambda: np.savez_compressed(path, value=values),
    }
    writers[suffix]()
    batches = read_batches(path)
    first_line = 2 if suffix == "csv.gz" else 1
    assert list(map(len, batches)) == [1000, 1000, 1000, 500]
    assert list_lines(batches) == list(range(first_line, first_line + len(values)))


def test_rejects_count_as_rows(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"value":1}\n' + "{broken\n" * 2500)
    batches = read_batches(tmp_path / "a.jsonl")
    assert [len(batch.rejects) for batch in batches] == [999, 1000, 501]
    assert batches[-1].rejects[-1].source.endswith("a.jsonl:2501")


def test_paragraph_batches_state_whether_their_last_file_continues(tmp_path):
    parts = []
    for name, paragraph_count in {"a.txt": 1500, "b.txt": 500, "c.txt": 10}.items():
        (tmp_path / name).write_text("\n\n".join(["word"] * paragraph_count))
        parts += split_file(str(tmp_path / name), ReaderOptions(is_continuous_text=True))
    batches = list(read_bundle(parts, lambda name: True))
    assert [(len(batch), batch.is_file_continued) for batch in batches] == [
        (1000, True),
        (1000, False),
        (10, False),
    ]
