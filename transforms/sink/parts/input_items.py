"""The hashes by which an input item is recognized in a later append, and the files that list them.

The hashes are stored in datasets. A change to them makes every appended item look changed.
"""

import dataclasses
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tfr_dataset import storage
from tfr_dataset.format import layout
from tfr_dataset.format.manifest import Manifest, Part
from transforms.io.input_file import FileReference

ABSENT = 0  # the `content` of an item that is rejected unread, such as for a missing file

_FILE_PREFIX = "items-"
_ITEMS_PER_FILE = 50_000


class InputItem(NamedTuple):
    """One file of an input, or one member or row of a container. Paths are `os.fsencode`d.

    Attributes:
        location: Its full path, with the symbolic links among its directories resolved.
        path: The stored file that contains it. It is empty if the source reads no files.
        directory: Its directory within the input, which may state a class or a column.
        version: A hash of the path, size and version of each stored file that it needs.
        content: A hash of the size and CRC32C of those files, or `ABSENT`.
        details: A hash of what else the input states about it, such as its split and labels.
        sample_size: The `--limit` of its run, which may have left it out, or 0.
    """

    location: bytes
    path: bytes
    directory: bytes
    version: int
    content: int
    details: int
    sample_size: int


def hash_value(value: object, files: list[FileReference] | None = None) -> int:
    """Returns an int64 that depends on the data in `value`, and not on the names of its classes.

    Args:
        value: Scalars and arrays, nested in sequences, mappings and dataclasses. A field that is
            None counts as absent, so that a class can gain fields.
        files: Receives the files that `value` refers to, which the hash does not cover.
    """
    text = json.dumps(_convert_to_json(value, [] if files is None else files), sort_keys=True)
    return int.from_bytes(xxhash.xxh3_64_digest(text.encode()), signed=True)


def serialize_items(items: Iterable[InputItem]) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of each file that lists some of `items`."""
    import pyarrow.parquet as pq  # Only an append needs it.

    for index, batch in enumerate(batched(items, _ITEMS_PER_FILE, strict=False)):
        columns = dict(zip(InputItem._fields, zip(*batch, strict=True), strict=True))
        stream = io.BytesIO()
        pq.write_table(pa.table(columns), stream, compression="zstd")
        yield f"{_FILE_PREFIX}{index:05d}.parquet", stream.getvalue()


def list_item_files(manifest: Manifest, part: Part) -> list[str]:
    """Returns the files that list the items of `part`. One written without `--append` has none."""
    prefix = layout.get_part_prefix(part.number) + _FILE_PREFIX
    return [name for name in manifest.files if name.startswith(prefix)]


def read_items(directory: str, manifest: Manifest) -> Iterator[tuple[object, ...]]:
    """Yields the part number and the fields of each `InputItem` of the dataset in `directory`.

    Raises:
        DatasetError: A file is missing or corrupt.
    """
    import pyarrow.parquet as pq

    files = [
        (part.number, name)
        for part in manifest.live_parts
        for name in list_item_files(manifest, part)
    ]
    contents = storage.map_concurrently(
        directory, lambda file: manifest.read_file(directory, file[1]), files
    )
    for (part_number, _), content in zip(files, contents, strict=True):
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        columns = [table[name].to_pylist() for name in InputItem._fields]
        yield from zip([part_number] * len(table), *columns, strict=True)


def _convert_to_json(value: object, files: list[FileReference]) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, FileReference):
        files.append(value)
        return "file"
    if isinstance(value, np.ndarray | np.generic):
        return _convert_to_json(value.tolist(), files)
    if isinstance(value, bytes | bytearray | memoryview):
        return xxhash.xxh3_64_hexdigest(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        entries = ((str(key), entry) for key, entry in value.items() if entry is not None)
        return {key: _convert_to_json(entry, files) for key, entry in sorted(entries)}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, tuple | list):
        return [_convert_to_json(entry, files) for entry in value]
    return str(value)
