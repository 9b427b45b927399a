"""Small files as pandas, Spark and Hugging Face's datasets export them, and their right values."""

import json
from typing import NamedTuple

import pyarrow as pa

from tests.image_fixtures import create_archive
from tests.transforms.tables.binary_tables import (
    add_features,
    encode_arrow,
    encode_avro,
    encode_parquet,
)

SPARK_PART = "part-{:05}-3f2a9c1e-77b0-4d2e-9a41-0c5e8f6b1d27-c000"
LABEL_FEATURES = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}


class Export(NamedTuple):
    """The files of an input, and either the columns of `train` or a pattern of the error."""

    files: dict
    expected: dict | str
    flags: dict | None = None


def save_dataset(directory, labels):
    """Returns the files that `save_to_disk` writes, and a cache file that a later `map` adds."""
    content = encode_arrow(add_features(pa.table({"label": labels}), LABEL_FEATURES))
    state = {"_data_files": [{"filename": "data-00000-of-00001.arrow"}], "_split": None}
    return {
        f"{directory}/data-00000-of-00001.arrow": content,
        f"{directory}/cache-0123456789abcdef.arrow": content,
        f"{directory}/state.json": json.dumps(state, indent=2),
        f"{directory}/dataset_info.json": json.dumps({"features": LABEL_FEATURES}, indent=2),
    }


EXPORTS = {
    "pandas to_json with a date index": Export(
        {"prices.json": '{"open":{"1577836800000":1.5,"1577923200000":null}}'},
        {"index": [1577836800000, 1577923200000], "open": [1.5, None]},
    ),
    "pandas to_json of a Series in split orient": Export(
        {"scores.json": '{"name":"score","index":[0,1,2],"data":[7,8,9]}'}, "scores.json"
    ),
    "pandas to_csv with a MultiIndex of columns": Export(
        {"totals.csv": ",price,size\n,mean,max\ncity,,\nOslo,1.5,3\nLima,2.5,4\n"}, "--header"
    ),
    "pandas to_csv of a Series without a name": Export(
        {"scores.csv": ",0\n0,1.5\n1,2.5\n"}, {"0": [1.5, 2.5]}
    ),
    "pandas to_csv in a zip with escapechar": Export(
        {
            "notes.csv.zip": create_archive(
                "zip", {"notes.csv": 'id,text\n1,a \\"big\\" dog\n2,plain\n'}
            )
        },
        {"text": [b'a "big" dog', b"plain"]},
    ),
    "Spark CSV in partitions, without a header": Export(
        {
            "_SUCCESS": "",
            f"hour=09%3A00/{SPARK_PART.format(0)}.csv": '1,"{\\"k\\": 1}"\n',
            f"hour=10%3A00/{SPARK_PART.format(1)}.csv": '2,""\n',
            f"hour=10%3A00/{SPARK_PART.format(2)}.csv": "",
        },
        {"id": [1, 2], "payload": [b'{"k": 1}', None], "hour": [b"09:00", b"10:00"]},
        {"header": "id,payload"},
    ),
    "Spark JSON with one row in a part, and omitted nulls": Export(
        {
            f"{SPARK_PART.format(0)}.json": '{"id":1,"data":[{"x":1},{"x":2}]}\n',
            f"{SPARK_PART.format(1)}.json": '{"id":2}\n{"id":3,"data":[{"x":3}]}\n',
        },
        {"id": [1, 2, 3]},
    ),
    "Spark Avro in partitions": Export(
        {
            f"day={day}/{SPARK_PART.format(day)}.avro": encode_avro(
                {"score": ["float", "null"]}, [{"score": score}]
            )
            for day, score in enumerate([0.5, None])
        },
        {"score": [0.5, None], "day": [0, 1]},
    ),
    "datasets save_to_disk of a DatasetDict": Export(
        {
            "dataset_dict.json": '{"splits": ["train", "unsupervised"]}',
            **save_dataset("train", [1, 0, 1]),
            **save_dataset("unsupervised", [-1]),
        },
        {"label": [1, 0, 1]},
    ),
    "datasets to_csv of a list of structs": Export(
        {"chat.csv": "id,turns\n1,\"[{'role': 'user', 'n': 1}\n {'role': 'bot', 'n': 2}]\"\n"},
        {"turns/role": [[b"user", b"bot"]], "turns/n": [[1, 2]]},
    ),
    "datasets to_csv of a struct of arrays": Export(
        {
            "squad.csv": "id,answers\n1,\"{'text': array(['Oslo'], dtype=object), "
            "'answer_start': array([4], dtype=int32)}\"\n"
        },
        {"answers/text": [[b"Oslo"]], "answers/answer_start": [[4]]},
    ),
    "Hub repository with Parquet shards": Export(
        {
            "README.md": "---\nlicense: mit\n---\n",
            "dataset_infos.json": '{"default": {"features": {}}}',
            "reviews.py": "import datasets\n",
            "data/train-00000-of-00001.parquet": encode_parquet(pa.table({"n": [1, 2]})),
            "data/test-00000-of-00001.parquet": encode_parquet(pa.table({"n": [3]})),
        },
        {"n": [1, 2]},
    ),
}
