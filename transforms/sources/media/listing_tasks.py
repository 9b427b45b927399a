"""The tasks of `ScanInputs`. Each writes entries of the listing of one root."""

import pickle
import posixpath
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tfr_dataset import storage
from transforms.io.archive_parts import TarPart, ZipPart
from transforms.io.archives import list_members
from transforms.io.exclusion import ExclusionFilter
from transforms.io.input_file import FileReference
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import ListedFile
from transforms.sources.media.file_scans import FileScanner
from transforms.sources.media.layouts.manifest.saved_rows import TABLE_SCAN_NAME
from transforms.sources.media.layouts.manifest.table_scans import TableRange
from transforms.sources.media.listing_segments import Segment, write_segments


class LooseFileTask(NamedTuple):
    """Small files to scan.

    Attributes:
        root_index: The index of their root in the result of `resolve_input_roots`.
        entries: The files.
    """

    root_index: int
    entries: list[ListedFile]

    def write_listing(self, path: str, scanner: FileScanner, _: ExclusionFilter) -> list[Segment]:
        """Writes the entries to `path`, as `scanner` completes them."""
        entries = scanner.scan_loose_files(self.entries)
        return write_segments(path, entries, scanner.options.media_type)


class TableTask(NamedTuple):
    """One range of a table to scan.

    Attributes:
        root_index: The index of its root.
        entry: The table.
        table_range: The range.
    """

    root_index: int
    entry: ListedFile
    table_range: TableRange

    def write_listing(self, path: str, scanner: FileScanner, _: ExclusionFilter) -> list[Segment]:
        """Scans as `scanner` says, and writes the entry to `path` if the range is the first."""
        scan = self.table_range.scan_rows(scanner.options)
        if self.table_range.range_index:
            return []
        entry = self.entry._replace(scan=(TABLE_SCAN_NAME, pickle.dumps(scan)) if scan else None)
        (segment,) = write_segments(path, [entry], scanner.options.media_type)
        segment.row_count = scan.embedded_file_count if scan else 0
        return [segment]


class ArchiveTask(NamedTuple):
    """An archive whose members are to be listed.

    Attributes:
        root_index: The index of its root.
        file: The archive.
        name_prefix: The directory of its members' names, with a trailing slash unless empty.
        directory_prefix: Likewise for their `ListedFile.directory`.
        part: The members to list, or None for all.
    """

    root_index: int
    file: FileReference
    name_prefix: str
    directory_prefix: str
    part: TarPart | ZipPart | None = None

    def write_listing(
        self, path: str, scanner: FileScanner, exclusions: ExclusionFilter
    ) -> list[Segment]:
        """Writes the members that `exclusions` leaves to `path`, as `scanner` completes them."""
        entries = scanner.scan_members(self._list_members(scanner, exclusions))
        segments = write_segments(path, entries, scanner.options.media_type)
        if segments and not self.part:  # This keeps NAME.parquet with the members of NAME.tar.
            segments[0].start_name = self.name_prefix.removesuffix("/")
        return segments

    def _list_members(
        self, scanner: FileScanner, exclusions: ExclusionFilter
    ) -> Iterator[ListedFile]:
        should_cache = partial(path_rules.is_metadata_file, media_type=scanner.options.media_type)
        prefix = self.name_prefix
        with storage.open(self.file.path) as stream:
            entries = self.part.list_entries(stream) if self.part else None
            for member in list_members(
                self.file, stream, prefix, should_cache, exclusions, entries=entries
            ):
                member_path = self.directory_prefix + member.name[len(prefix) :]
                yield ListedFile(member, posixpath.dirname(member_path))


type ListingTask = LooseFileTask | TableTask | ArchiveTask
