"""Reads the file and the companions of each item."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

from tfr_dataset import storage
from transforms.io.input_file import InputFileReader
from transforms.sources.media.item import Item

# The bytes of an item's file, and those of its companions by name.
type ItemData = tuple[bytes, dict[str, bytes]]


class ItemFileReader:
    """A context manager that reads items in the order of their work unit."""

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        # Each companion has its own reader, since it may lie in another container or column.
        self._readers = defaultdict[str | None, InputFileReader](
            lambda: self._exit_stack.enter_context(InputFileReader())
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._exit_stack.close()

    def read_items(self, items: list[Item]) -> Iterator[ItemData]:
        """Returns the data of each of `items`. It is empty for a file that is rejected unread."""
        files = [item.file for item in items]
        files += [file for item in items if item.companions for file in item.companions.values()]
        if any(file.layers for file in files):
            return map(self._read_item, items)  # Archive members share the readers' open streams.
        # The path selects the storage. A missing file has none, and "gs://" sorts after "/".
        storage_path = max(file.path for file in files)
        return storage.map_concurrently(storage_path, self._read_item, items)

    def _read_item(self, item: Item) -> ItemData:
        if item.error:
            return b"", {}
        data = self._readers[None].read_if_allowed(item.file)
        if not item.companions:
            return data, {}
        return data, {
            name: self._readers[name].read_if_allowed(file)
            for name, file in item.companions.items()
        }
