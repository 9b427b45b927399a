"""Writes one file of another format for each shard of a dataset."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from tfr_dataset import storage
from tfr_dataset.concurrency import map_concurrently
from tfr_dataset.errors import DatasetError
from tfr_dataset.format import layout
from tfr_dataset.format.checksum import Checksum, ChecksumStream
from tfr_dataset.format.index import StoredShard
from tfr_dataset.format.manifest import Manifest, Shard
from tfr_dataset.loading.versions import load_version
from tfr_dataset.schema import Schema
from tfr_dataset.storage.ranges import RangeReader
from transforms.core.errors import OutputConflictError
from transforms.core.extras import require_extra
from transforms.export.array_record import write_array_record
from transforms.export.parquet import write_parquet
from transforms.io.tfrecord_scanner import RecordChunk, scan_records

type FileWriter = Callable[[Iterable[RecordChunk], Schema, BinaryIO], None]

_WRITER_BY_FORMAT: dict[str, FileWriter] = {
    "parquet": write_parquet,
    "array_record": write_array_record,
}
# Readers of Parquet directories skip names that start with an underscore.
_SCHEMA_DIRECTORY = "_schema"
_SUCCESS_FILE = "_SUCCESS"
_SCHEMA_FILE_PATTERN = re.compile(rf"{re.escape(layout.SCHEMA)}|(vocabularies|tokenizers)/.+")
_EXPORTED_FILE_PATTERN = re.compile(
    rf"(\w+)/\w+-\1-\d+-of-\d+\.({'|'.join(_WRITER_BY_FORMAT)})"
    rf"|{_SCHEMA_DIRECTORY}/({_SCHEMA_FILE_PATTERN.pattern})|{_SUCCESS_FILE}"
)


def export_dataset(
    directory: str, file_format: str, output_directory: str, *, overwrite: bool = False
) -> Manifest:
    """Exports every split, in the order of its records.

    Args:
        directory: The absolute path of the dataset.
        file_format: "parquet" or "array_record".
        output_directory: The absolute path under which each split gets a directory.
        overwrite: Whether to replace an earlier export there, complete or not.

    Returns:
        The manifest of the dataset that was exported.

    Raises:
        DatasetError: The dataset is missing or corrupt.
        OutputConflictError: `output_directory` holds other files, or an export to keep.
        UsageError: `file_format` needs an extra that is not installed.
    """
    if file_format == "array_record":
        require_extra("export", "--format array_record")
    manifest, schema = load_version(directory)
    # These are read first, since a commit during the export may replace them.
    schema_names = filter(_SCHEMA_FILE_PATTERN.fullmatch, manifest.files)
    schema_files = {name: manifest.read_file(directory, name) for name in schema_names}
    _clear_output_directory(output_directory, overwrite)

    def export_shard(task: tuple[Shard, str]) -> None:
        shard, name = task
        with storage.create(storage.join(output_directory, name), durable=True) as stream:
            _WRITER_BY_FORMAT[file_format](_read_shard(directory, manifest, shard), schema, stream)

    tasks = [
        (shard, f"{name}/{manifest.name}-{name}-{index:05}-of-{len(split.shards):05}.{file_format}")
        for name, split in manifest.splits.items()
        for index, shard in enumerate(split.shards)
    ]
    list(map_concurrently(export_shard, tasks))
    for name, content in schema_files.items():
        storage.write(storage.join(output_directory, _SCHEMA_DIRECTORY, name), content)
    storage.write(storage.join(output_directory, _SUCCESS_FILE), b"")
    return manifest


def _clear_output_directory(output_directory: str, overwrite: bool) -> None:
    """Deletes an earlier export, whose files a glob would mix with the new ones."""
    paths = []
    for file in storage.walk(output_directory, lambda path: path.rpartition("/")[2][:1] == "."):
        if not _EXPORTED_FILE_PATTERN.fullmatch(file.path.removeprefix(f"{output_directory}/")):
            raise OutputConflictError(
                f"{file.path} is not part of an export. Choose an empty directory as --output."
            )
        paths.append(file.path)
    if paths and not overwrite:
        raise OutputConflictError(
            f"{output_directory} holds an export. Add --overwrite to replace it, or choose another "
            "--output."
        )
    for path in (storage.join(output_directory, _SUCCESS_FILE), *paths):
        storage.remove(path)


def _read_shard(directory: str, manifest: Manifest, entry: Shard) -> Iterator[RecordChunk]:
    shard = StoredShard(directory, entry, manifest.compression == "gzip")
    shard.check_size()

    def fetch_range(start: int, max_size: int) -> bytes:
        buffer = bytearray(min(max_size, entry.bytes - start))
        shard.read_into(start, memoryview(buffer))  # This follows a shard that a commit moves.
        return bytes(buffer)

    stream = ChecksumStream(io.BufferedReader(RangeReader(fetch_range, entry.bytes)))
    yield from scan_records(shard.path, stream, manifest.compression)
    if stream.checksum != Checksum(entry.bytes, entry.crc32c):
        raise DatasetError(shard.corruption_message)
