"""Writes records as a Parquet file, with a typed column for each feature."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO

import pyarrow.parquet as pq

from tfr_dataset.features.categorical import ClassType
from tfr_dataset.format.example_parser import ExampleParser
from tfr_dataset.schema import Schema
from transforms.io.tfrecord_arrow import build_table
from transforms.io.tfrecord_scanner import RecordChunk
from transforms.tables.restore import restore_values


def write_parquet(chunks: Iterable[RecordChunk], schema: Schema, stream: BinaryIO) -> None:
    """Writes `chunks`, whose records have `schema`, to `stream`, with a row group for each."""
    parser = ExampleParser(schema.features)
    with ExitStack() as stack:
        writer = None
        for chunk in chain.from_iterable(large.divide(parser.max_batch_size) for large in chunks):
            with chunk.locate_errors():
                stored_table = build_table(parser.parse(chunk.records), schema.features)
            table = restore_values(stored_table, schema)
            if writer is None:
                file_schema = table.schema.with_metadata(_build_class_metadata(schema))
                writer = stack.enter_context(pq.ParquetWriter(stream, file_schema))
            writer.write_table(table)


def _build_class_metadata(schema: Schema) -> dict[str, str]:
    """Names the class ids as Hugging Face's `datasets` does, which our pipelines read too."""
    descriptions = {}
    for feature in schema.features:
        if feature.meaning == ClassType.meaning and feature.vocabulary:
            description: dict[str, object] = {
                "_type": "ClassLabel",
                "names": schema.vocabularies[feature.vocabulary],
            }
            for _ in feature.shape:
                description = {"_type": "LargeList", "feature": description}
            descriptions[feature.key] = description
    return {"huggingface": json.dumps({"info": {"features": descriptions}})}
