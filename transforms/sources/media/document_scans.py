"""Parses, in tasks, the annotation files that each describe many media files."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from transforms.execution.checkpoint import read_values, write_values
from transforms.io.input_file import FileReference, open_file
from transforms.io.text import open_text_stream
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.options import MediaOptions

_HEAD_BYTES = 1 << 16


def read_lines(file: FileReference) -> Iterator[str]:
    """Yields the non-blank lines of a text `file`, stripped.

    Raises:
        ConversionError: If the file is not UTF-8.
    """
    with open_file(file) as stream, open_text_stream(stream, file.source) as text:
        yield from filter(None, map(str.strip, text))


class DocumentParser[T](NamedTuple):
    """Parses the annotation files of one format.

    Attributes:
        name: Identifies its results.
        suffix: The suffix of the files.
        head_pattern: What their first 64 KiB match.
        parse: Yields picklable records, from nothing but a file and the run's options.
        is_self_contained: Returns False for a file that its layout will parse with another one.
    """

    name: str
    suffix: str
    head_pattern: re.Pattern[bytes]
    parse: Callable[[FileReference, MediaOptions], Iterator[T]]
    is_self_contained: Callable[[FileReference, MediaOptions], bool] = lambda file, options: True

    def is_document(self, file: FileReference) -> bool:
        """Returns whether `file` starts like a file of this format."""
        if file.content is not None:
            return bool(self.head_pattern.match(file.content, 0, _HEAD_BYTES))
        with open_file(file) as stream:
            return bool(self.head_pattern.match(stream.read(_HEAD_BYTES)))

    def scan_file(self, file: FileReference, options: MediaOptions, path: str) -> list[T] | str:
        """Returns the records of a small `file`. Those of another go to the work file `path`."""
        records = self.parse(file, options)
        if file.size <= _HEAD_BYTES:
            return list(records)
        write_values(path, records)
        return path

    def read_records(
        self, file: FileReference, files: FileIndex, options: MediaOptions
    ) -> Iterable[T]:
        """Returns the records of `file`, one of `files`, which is parsed unless a task did so."""
        scan: list[T] | str | None = files.find_scan(file, self.name)
        if scan is None:
            return self.parse(file, options)
        return read_values(scan) if isinstance(scan, str) else scan
