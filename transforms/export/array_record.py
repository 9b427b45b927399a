"""Writes serialized records as an ArrayRecord file."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

from tfr_dataset.schema import Schema
from transforms.io.tfrecord_scanner import RecordChunk

# Grain reads single records, so each is its own group. Compressing those gains little.
_WRITER_OPTIONS = "group_size:1,uncompressed"


def write_array_record(chunks: Iterable[RecordChunk], schema: Schema, stream: BinaryIO) -> None:
    """Writes the records of `chunks` to `stream` unchanged, whatever their `schema`."""
    from array_record.python.array_record_module import ArrayRecordWriter

    with tempfile.NamedTemporaryFile() as file:  # The writer accepts only a path.
        with closing(ArrayRecordWriter(file.name, _WRITER_OPTIONS)) as writer:
            for chunk in chunks:
                for payload in chunk.records.iter_payloads():
                    writer.write(bytes(payload))
        shutil.copyfileobj(file, stream)
