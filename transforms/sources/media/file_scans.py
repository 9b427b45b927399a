"""Reads the files whose names do not say enough, in tasks, so that the index need not open them.

The layout of an input is not known yet, so each layout that may apply gets to parse its own files.
A file that cannot be read or parsed is passed on as it is. The layout that needs it then reads it
itself, and reports the error.
"""

import pickle
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.io.file_names import strip_compression_suffix
from transforms.io.input_file import FileReference, InputFileReader
from transforms.sources.media import path_rules
from transforms.sources.media.content_detection import detect_media, may_be_media
from transforms.sources.media.file_index import ListedFile
from transforms.sources.media.layout_registry import DIRECTORY_FORMATS
from transforms.sources.media.layouts.base import Layout, load_layout
from transforms.sources.media.options import MediaOptions

_SIDECAR_SUFFIXES = (".cls", ".csv", ".json", ".txt", ".xml")
_MAX_SIDECAR_BYTES = 16 << 20
_MAX_CACHED_BYTES = 64 << 10


@dataclass(frozen=True)
class FileScanner:
    """Scans the files of one root.

    Attributes:
        options: The run's options.
        is_input: Whether the root is an `--input`. No layout reads the metadata of other roots.
        work_directory: A directory for the records of large annotation files.
    """

    options: MediaOptions
    is_input: bool
    work_directory: str

    @property
    def reads_metadata(self) -> bool:
        """Whether a layout may read the root's metadata files."""
        return self.is_input and self.options.format not in DIRECTORY_FORMATS

    def scan_loose_files(self, entries: list[ListedFile]) -> Iterator[ListedFile]:
        """Returns `entries` with what their content shows. They are read concurrently."""

        def scan_entry(entry: ListedFile) -> ListedFile:
            with InputFileReader() as reader:
                return self._scan_entry(entry, reader)

        return storage.map_concurrently(entries[0].file.source, scan_entry, entries)

    def scan_members(self, entries: Iterable[ListedFile]) -> Iterator[ListedFile]:
        """Yields `entries`, the members of one archive, with what their content shows."""
        media_suffixes = tuple(self.options.media_type.suffixes)
        with InputFileReader() as reader:
            for entry in entries:
                is_media = entry.file.name.lower().endswith(media_suffixes)
                yield entry if is_media else self._scan_entry(entry, reader)

    def _scan_entry(self, entry: ListedFile, reader: InputFileReader) -> ListedFile:
        file, media_type = entry.file, self.options.media_type
        if not isinstance(file, FileReference):
            return entry
        suffix = path_rules.get_suffix(strip_compression_suffix(file.name))
        if suffix in _SIDECAR_SUFFIXES:
            return self._scan_sidecar(entry, file, suffix, reader) if self.reads_metadata else entry
        if may_be_media(file, media_type) and (media := detect_media(file, reader, media_type)):
            return entry._replace(file=media, is_media=True)
        return entry

    def _scan_sidecar(
        self, entry: ListedFile, file: FileReference, suffix: str, reader: InputFileReader
    ) -> ListedFile:
        parsers = [
            parser
            for layout in self._layouts
            if (parser := layout.sidecar_parser) and parser.suffix == suffix
        ]
        with suppress(ConversionError, OSError):
            if 0 < file.size <= (_MAX_SIDECAR_BYTES if parsers else _MAX_CACHED_BYTES):
                content = reader.read(file)
                for parser in parsers:
                    if parser.is_match(content):
                        scan = (parser.name, pickle.dumps(parser.parse(file, content)))
                        return entry._replace(scan=scan)
                file = file._replace(content=content)
                if len(content) <= _MAX_CACHED_BYTES:
                    entry = entry._replace(file=file)
            if document_scan := self._scan_document(file, suffix):
                return entry._replace(scan=document_scan)
        return entry

    def _scan_document(self, file: FileReference, suffix: str) -> tuple[str, bytes] | None:
        for layout in self._layouts:
            parser = layout.document_parser
            if parser and parser.suffix == suffix and parser.is_document(file):
                if not parser.is_self_contained(file, self.options):
                    return None
                path = storage.join(self.work_directory, uuid.uuid4().hex)
                return parser.name, pickle.dumps(parser.scan_file(file, self.options, path))
        return None

    @cached_property
    def _layouts(self) -> list[type[Layout]]:
        """Those that may apply, and have a parser."""
        layouts = (
            load_layout(registration)
            for registration in self.options.media_type.layouts
            if self.options.format in (None, registration.name)
        )
        return [layout for layout in layouts if layout.sidecar_parser or layout.document_parser]
