"""Writes tables in the binary formats and archives."""

import io
import json

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


def add_features(table, features):
    """Returns `table` with `features` in its metadata, as Hugging Face's datasets stores them."""
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return table.replace_schema_metadata(metadata)


def encode_parquet(table, **options):
    stream = io.BytesIO()
    pq.write_table(table, stream, **options)
    return stream.getvalue()


def encode_arrow(table, create_writer=pa.ipc.new_stream):
    stream = io.BytesIO()
    with create_writer(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return stream.getvalue()


def encode_avro(field_types, records, codec="snappy"):
    fields = [{"name": name, "type": field_type} for name, field_type in field_types.items()]
    stream = io.BytesIO()
    schema = {"type": "record", "name": "topLevelRecord", "fields": fields}
    fastavro.writer(stream, schema, records, codec)
    return stream.getvalue()
