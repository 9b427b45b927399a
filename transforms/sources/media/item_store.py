"""Stores items in a temporary database, and returns them in the order of reading."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from xxhash import xxh3_64_intdigest

from transforms.io.input_file import FileReference
from transforms.io.scratch_database import create_scratch_database
from transforms.sources.media.item import Item, unpack_annotation
from transforms.sources.media.media_type import MediaType

# The stream id of files that can be read in any order. Files that can only be read one after
# another, such as the members of one .tar.gz, share another id.
RANDOM_ACCESS_STREAM_ID = 0

# The stream id, the estimated bytes of the item's records, and the serialized item.
type StoredItem = tuple[int, int, bytes]
type _ItemRow = tuple[int, int, int, bytes, str | None, str]


def deserialize_item(fields: tuple[Any, ...]) -> Item:
    """Returns the item, with its final split, whose `fields` a `StoredItem` has as a pickle."""
    file, split, labels, annotation, *other_fields = fields
    return Item(FileReference(*file), split, labels, unpack_annotation(annotation), *other_fields)


class ItemStore:
    """The items of a run. Close it after use."""

    def __init__(self, media_type: MediaType) -> None:
        """Starts an empty store for items of `media_type`."""
        self._estimate_record_bytes = media_type.estimate_record_bytes
        self._stream_ids: dict[object, int] = {None: RANDOM_ACCESS_STREAM_ID}
        self._database = create_scratch_database(
            "CREATE TABLE items (stream_id, position, record_bytes, item, captioned_source, split)"
        )

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def add_items(self, items: Iterable[tuple[Item, str]]) -> int:
        """Stores `items`, pairs of an item and its final split, and returns their count."""
        rows = (self._build_row(item, split) for item, split in items)
        cursor = self._database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", rows)
        return cursor.rowcount

    def hash_streams(self) -> set[int]:
        """Returns a hash of each sequential stream that has items."""
        return {xxh3_64_intdigest(ascii(key).encode()) for key in self._stream_ids if key}

    def find_caption_split_conflict(self) -> tuple[str, str, str] | None:
        """Returns the source of a file with captions in two splits and those splits, or None."""
        conflict: tuple[str, str, str] | None = self._database.execute(
            "SELECT captioned_source, min(split), max(split) FROM items "
            "WHERE captioned_source NOT NULL GROUP BY captioned_source "
            "HAVING min(split) < max(split)"
        ).fetchone()
        return conflict

    def iter_stored_items(self) -> Iterator[StoredItem]:
        """Returns the random-access items as they were added, then each stream in stored order."""
        return self._database.execute(
            "SELECT stream_id, record_bytes, item FROM items ORDER BY stream_id, position, rowid"
        )

    def _build_row(self, item: Item, split: str) -> _ItemRow:
        file = item.file
        stream_id = self._stream_ids.setdefault(file.stream_key, len(self._stream_ids))
        position = 0 if stream_id == RANDOM_ACCESS_STREAM_ID else file.order
        record_count = len(item.captions) if item.captions else 1
        # Plain tuples pickle faster than named tuples.
        serialized_item = pickle.dumps((tuple(file), split, *item[2:]))
        # SQLite rejects the surrogates of a file name that is not UTF-8, and ascii() escapes them.
        captioned_source = ascii(file.source) if item.captions and not item.error else None
        record_bytes = self._estimate_record_bytes(item) * record_count
        return stream_id, position, record_bytes, serialized_item, captioned_source, split
