"""Collects the annotated images of an input on disk, so that each becomes exactly one item."""

import pickle
from collections.abc import Iterator

from transforms.core.errors import InvalidItemError
from transforms.io.scratch_database import create_scratch_database
from transforms.sources.media.item import Item, pack_annotation, unpack_annotation
from transforms.sources.media.layouts.context import FormatContext

AMBIGUOUS_ANNOTATION_REASON = "ambiguous annotation"


class AnnotatedImages:
    """The items whose `labels` are a tuple of tags, or None. Close it after use."""

    def __init__(self, context: FormatContext) -> None:
        self._context = context
        self._has_tags = False
        self._has_objects = False
        self._has_repeats = False
        self._database = create_scratch_database(
            "CREATE TABLE items (key PRIMARY KEY, location, item)"
        )

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def add_item(self, item: Item, location: str) -> None:
        """Adds the `item` that `location` describes.

        If its image already has an equal annotation, `item` is omitted. If it has another, the
        image is rejected.
        """
        self._has_tags |= bool(item.labels)
        if item.annotation is not None:
            self._has_objects |= bool(item.annotation.labels)
            item = item._replace(annotation=pack_annotation(item.annotation))
        key = _get_key(item)
        row = (key, pickle.dumps(location), pickle.dumps(item))
        if self._database.execute("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", row).rowcount:
            return
        query = "SELECT location, item FROM items WHERE key = ?"
        first_location, first = map(pickle.loads, self._database.execute(query, [key]).fetchone())
        if first.error:
            return
        is_equal = unpack_annotation(first.annotation) == unpack_annotation(item.annotation)
        if is_equal and first.labels == item.labels and not item.error:
            if not self._has_repeats:
                self._has_repeats = True
                self._context.add_notice(
                    f"{location} repeats {first_location}. Each repeated image was read once."
                )
            return
        error = InvalidItemError(
            AMBIGUOUS_ANNOTATION_REASON,
            f"{first_location} and {location} annotate it differently. Remove one, or leave out "
            "its file with --exclude.",
        )
        rejected_item = pickle.dumps(first._replace(error=error))
        self._database.execute("UPDATE items SET item = ? WHERE key = ?", [rejected_item, key])

    def find_item(self, item: Item) -> Item | None:
        """Returns the stored item with the file, split and captions of `item`, if any."""
        query = "SELECT item FROM items WHERE key = ?"
        row = self._database.execute(query, [_get_key(item)]).fetchone()
        return pickle.loads(row[0]) if row else None

    def has_item(self, item: Item) -> bool:
        """Returns whether `find_item` would find an item for `item`, without loading it."""
        query = "SELECT 1 FROM items WHERE key = ?"
        return self._database.execute(query, [_get_key(item)]).fetchone() is not None

    def iter_items(self) -> Iterator[Item]:
        """Returns the items in the order of their first annotations, with their final targets."""
        rows = self._database.execute("SELECT item FROM items ORDER BY rowid")
        return (self.resolve_targets(pickle.loads(item)) for (item,) in rows)

    def resolve_targets(self, item: Item) -> Item:
        """Returns `item` as a sample of detection, of classification, or of both.

        Only the entire input tells whether an empty list of objects or tags is a target.
        """
        if not self._has_tags:
            return item._replace(labels=None)
        tags = item.label_tuple
        if self._has_objects:
            return item._replace(labels=tags)
        return item._replace(annotation=None, labels=tags[0] if len(tags) == 1 else tags or None)


def _get_key(item: Item) -> str:
    """Some caption files list an image once for each caption."""
    return ascii((item.file.source, item.split, item.captions))
