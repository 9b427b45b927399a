"""Tables whose size in memory is far from their size on disk, or from that of an average row."""

import gzip
import json
from itertools import repeat
from pathlib import Path

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator

_REPEATED_TEXTS = [f"{index} " + "repeated text " * 700 for index in range(10)]  # 10 kB each


def _save_lines(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(lines) + "\n")


def write_long_row(directory: Path, count: int, rng: Generator) -> None:
    """Writes `count` short lists of ids, and among them one with 150 bytes for each of those."""
    lists = rng.integers(0, 10, (count, 8)).tolist()
    lists[count // 2] = rng.integers(0, 10, 75 * count).tolist()
    lines = [json.dumps({"tokens": tokens}, separators=(",", ":")) for tokens in lists]
    _save_lines(directory / "all.jsonl", lines)


def write_long_text_row(directory: Path, count: int, rng: Generator) -> None:
    """Like `write_long_row`, with text."""
    texts = [f"row {index} of few words" for index in range(count)]
    texts[count // 2] = " ".join(f"w{index}" for index in rng.integers(100, 999, 30 * count))
    _save_lines(directory / "all.jsonl", [json.dumps({"text": text}) for text in texts])


def _build_repeated_table(count: int, rng: Generator) -> pa.Table:
    indices = rng.integers(0, len(_REPEATED_TEXTS), count, np.int32)
    texts = pa.DictionaryArray.from_arrays(indices, _REPEATED_TEXTS)
    return pa.table({"id": np.arange(count), "text": texts})


def write_repeated_parquet(directory: Path, count: int, rng: Generator) -> None:
    """Without the stored Arrow schema, the column is plain text that Parquet encoded itself."""
    pq.write_table(_build_repeated_table(count, rng), directory / "all.parquet", store_schema=False)


def write_repeated_arrow(directory: Path, count: int, rng: Generator) -> None:
    table = _build_repeated_table(count, rng)
    with pa.ipc.new_file(directory / "all.arrow", table.schema) as writer:
        writer.write_table(table)


def write_repeated_avro(directory: Path, count: int, rng: Generator) -> None:
    schema = {"type": "record", "name": "Row", "fields": [{"name": "text", "type": "string"}]}
    rows = ({"text": text} for text in repeat(_REPEATED_TEXTS[0], count))
    with open(directory / "all.avro", "wb") as file:
        fastavro.writer(file, schema, rows, codec="deflate")


def write_zeros_npz(directory: Path, count: int, rng: Generator) -> None:
    np.savez_compressed(directory / "all.npz", values=np.broadcast_to(np.uint8(0), (count, 1000)))


def write_repeated_gzip(directory: Path, count: int, rng: Generator) -> None:
    """Writes one-digit rows: as many as fit in a given size."""
    (directory / "all.csv.gz").write_bytes(gzip.compress(b"value\n" + b"1\n" * count))


def write_rejects(directory: Path, count: int, rng: Generator) -> None:
    """Writes `count` rows with too many cells, after a tenth as many valid ones."""
    valid_lines = [f"{index},1" for index in range(count // 10)]
    _save_lines(directory / "all.csv", ["id,value", *valid_lines, *["1,2,3"] * count])


def write_classes(directory: Path, count: int, rng: Generator) -> None:
    """Writes five rows for each of `count` classes."""
    lines = [f"{index},class {index % count}" for index in range(5 * count)]
    _save_lines(directory / "all.csv", ["id,label", *lines])


def write_sparse_json(directory: Path, count: int, rng: Generator) -> None:
    """Writes rows that each have 3 of 3,000 keys."""
    rows = (
        {f"key{key}": int(rng.integers(100)) for key in keys}
        for keys in rng.integers(0, 3000, (count, 3)).tolist()
    )
    _save_lines(directory / "all.jsonl", [json.dumps(row) for row in rows])
