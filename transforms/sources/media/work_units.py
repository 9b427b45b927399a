"""Groups stored items into the work units that are converted in parallel."""

import io
import pickle
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tfr_dataset import storage
from tfr_dataset.format.jit import Array
from transforms.core.batch import UNIT_BYTES
from transforms.sources.media.item import Item
from transforms.sources.media.item_store import (
    RANDOM_ACCESS_STREAM_ID,
    StoredItem,
    deserialize_item,
)

MAX_CHUNK_ITEMS = 2048
# A record's bytes besides its files. The size of a serialized item would depend on the input's
# path, and the order of the records would then change when the input is moved.
_RECORD_OVERHEAD_BYTES = 256
_MAX_TABLE_ITEMS = 1 << 16

type _ByteRange = tuple[str, int, int]  # A work file, an offset and a size.


class ItemUnit(NamedTuple):
    """The items that one task converts.

    Attributes:
        chunks: The parts of work files that contain them. Each has at most about UNIT_BYTES of
            records, so the unit of a long sequential stream has many.
    """

    chunks: list[_ByteRange]

    def read_items(self) -> Iterator[Item]:
        """Yields the unit's items in order."""
        for path, offset, size in self.chunks:
            stream = io.BytesIO(storage.read(path, offset, size))
            while stream.tell() < size:
                yield deserialize_item(pickle.load(stream))


@dataclass
class ItemFiles:
    """Items in work files. The units do not depend on how the items are divided among the files.

    Attributes:
        tables: The locations of the tables of random-access items. A table has a row for each item
            of its file and one for the end: the item's offset, and the record bytes before it.
        stream_units: A unit for each sequential stream, such as a .tar.gz, because a stream can
            only be read from its start.
    """

    tables: list[_ByteRange] = field(default_factory=list)
    stream_units: list[ItemUnit] = field(default_factory=list)

    def write_items(self, directory: str, stored_items: Iterable[StoredItem]) -> None:
        """Adds `stored_items`, which are grouped by stream, in a new work file in `directory`."""
        # Two tries of a task need not pickle to the same offsets, so each has its own file.
        path = storage.join(directory, uuid.uuid4().hex)
        with storage.create(path) as output:
            offset = 0

            def write_table_items(items: Iterator[StoredItem]) -> Iterator[tuple[str, Array]]:
                nonlocal offset
                while sizes := [
                    (output.write(serialized_item), record_bytes + _RECORD_OVERHEAD_BYTES)
                    for _, record_bytes, serialized_item in islice(items, _MAX_TABLE_ITEMS)
                ]:
                    table = np.cumsum([(offset, 0), *sizes], axis=0, dtype=np.int64)
                    offset = int(table[-1, 0])
                    yield path, table

            for stream_id, items in groupby(stored_items, key=itemgetter(0)):
                tables = write_table_items(items)
                if stream_id == RANDOM_ACCESS_STREAM_ID:
                    for _, table in tables:
                        self.tables.append((path, offset, table.nbytes))
                        offset += output.write(table.tobytes())
                else:
                    chunks = chain.from_iterable(_group_items(tables))
                    self.stream_units.append(ItemUnit(list(chunks)))

    def merge(self, other: "ItemFiles") -> None:
        """Adds the items of `other`, which follow these."""
        self.tables += other.tables
        self.stream_units += other.stream_units

    def list_units(self) -> list[ItemUnit]:
        """Returns the units of the random-access items, and then those of the streams."""
        storage_path = self.tables[0][0] if self.tables else ""
        tables = storage.map_concurrently(storage_path, _read_table, self.tables)
        return [*map(ItemUnit, _group_items(tables)), *self.stream_units]


def _read_table(location: _ByteRange) -> tuple[str, Array]:
    return location[0], np.frombuffer(storage.read(*location), np.int64).reshape(-1, 2)


def _group_items(tables: Iterable[tuple[str, Array]]) -> Iterator[list[_ByteRange]]:
    """Ends each group at UNIT_BYTES of records or MAX_CHUNK_ITEMS, with no work for each item."""
    chunks: list[_ByteRange] = []
    byte_count = item_count = 0
    for path, table in tables:
        offsets, record_offsets = np.ascontiguousarray(table.T)
        start, end = 0, len(table) - 1
        while start < end:
            full_stop = record_offsets.searchsorted(record_offsets[start] + UNIT_BYTES - byte_count)
            stop = min(int(full_stop), start + MAX_CHUNK_ITEMS - item_count, end)
            chunks.append((path, int(offsets[start]), int(offsets[stop] - offsets[start])))
            byte_count += int(record_offsets[stop] - record_offsets[start])
            item_count += stop - start
            start = stop
            if byte_count >= UNIT_BYTES or item_count == MAX_CHUNK_ITEMS:
                yield chunks
                chunks, byte_count, item_count = [], 0, 0
    if chunks:
        yield chunks
