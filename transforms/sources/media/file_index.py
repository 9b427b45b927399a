"""The files of one input, indexed on disk so that millions of them need no memory."""

import pickle
import posixpath
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.core.flag_parsers import InputSpec
from transforms.io.archives import ArchiveLink
from transforms.io.file_names import strip_compression_suffix
from transforms.io.input_file import MAX_FILE_BYTES, FileReference, InputFileReader
from transforms.io.scratch_database import create_scratch_database
from transforms.sources.media import path_rules
from transforms.sources.media.content_detection import detect_media, may_be_media
from transforms.sources.media.media_type import MediaType

# The reservation of the media files that `--exclude` matches.
EXCLUDED_RESERVATION = "(excluded)"

# `suffix` is NULL for a media file. For any other file, it omits a compression suffix.
_SCHEMA_SQL = """
    CREATE TABLE files (name TEXT, directory TEXT, suffix TEXT, reservation TEXT, file BLOB);
    CREATE INDEX files_by_name ON files (name);
    CREATE TABLE scans (source TEXT, name TEXT, value BLOB, PRIMARY KEY (source, name));
    CREATE TABLE links (link BLOB);
"""
_INSERT_FILE_SQL = """
    INSERT INTO files (name, directory, suffix, reservation, file, rowid) VALUES (?, ?, ?, ?, ?, ?)
"""
_IS_MEDIA_SQL = "suffix IS NULL AND reservation IS NULL"
_HAS_KEY_SQL = "suffix IS NULL AND reservation IS ? AND name > ? AND name < ?"
_SAMPLE_RUN_COUNT = 64
_SAMPLE_RUN_LENGTH = 8

type _FileRow = tuple[str, str, str | None, str | None, bytes, int | None]


class ListedFile(NamedTuple):
    """An entry of an input's listing.

    Attributes:
        file: The file, or a link to another member of the same archive.
        directory: The directory that determines the file's split and class. It is the directory
            of `file.name`, except that it omits the name of an archive that is only a shard.
        reservation: EXCLUDED_RESERVATION for a media file that `--exclude` matches.
        is_media: Whether its content has shown a file with another suffix to be a media file.
        scan: The name and the pickled result of a parser that has read the file.
        position: Its index in the listing, counted from 0, if it was read from a work file.
    """

    file: FileReference | ArchiveLink
    directory: str
    reservation: str | None = None
    is_media: bool = False
    scan: tuple[str, bytes] | None = None
    position: int | None = None

    def is_media_file(self, media_type: MediaType) -> bool:
        """Returns whether its content or its suffix shows it to be a file of `media_type`."""
        return self.is_media or path_rules.get_suffix(self.file.name) in media_type.suffixes


class SidecarParser[T](NamedTuple):
    """Parses the annotation files of a format that has one for each media file.

    Attributes:
        name: Identifies its results.
        suffix: The suffix of the files.
        is_match: Returns whether a file with this content is worth parsing before the layout is
            known. It must be quick.
        parse: Returns a picklable value, from nothing but a file and its content.
    """

    name: str
    suffix: str
    is_match: Callable[[bytes], object]
    parse: Callable[[FileReference, bytes], T]


class FileIndex:
    """Looks up the media files and metadata files of one input. Close it after use.

    A media file that is no item, such as a companion, is reserved under a name. Only `get_file`
    and the methods that take a `reservation` then return it.

    Attributes:
        path: The input's path.
        split: The split that `SPLIT=PATH` gave the input, if any.
        media_counts: The number of unreserved media files in each directory that has any.
        version: A number that changes whenever files are reserved.
    """

    def __init__(
        self, input_spec: InputSpec, listed_files: Iterable[ListedFile], media_type: MediaType
    ) -> None:
        """Indexes `listed_files`, the listing of `input_spec`, as a collection of `media_type`."""
        self.path = input_spec.path
        self.split = input_spec.split
        self.version = 0
        self._media_type = media_type
        self._database = create_scratch_database(_SCHEMA_SQL)
        self._database.executemany(_INSERT_FILE_SQL, self._build_rows(listed_files))
        self._resolve_links()
        self.media_counts = self._count_media_files()

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def iter_media_files(self) -> Iterator[tuple[FileReference, str]]:
        """Returns each media file with its `ListedFile.directory`, sorted by name."""
        rows = self._database.execute(
            f"SELECT file, directory FROM files WHERE {_IS_MEDIA_SQL} ORDER BY name, rowid"
        )
        return ((_load_file(file), directory) for file, directory in rows)

    def iter_media_names(self) -> Iterator[str]:
        """Returns the names of `iter_media_files`."""
        query = f"SELECT name FROM files WHERE {_IS_MEDIA_SQL} ORDER BY name"
        return (name for (name,) in self._database.execute(query))

    def sample_media_files(self) -> list[FileReference]:
        """Returns a bounded number of media files, in short runs from all over the listing."""
        row_count = self._count_files()
        stride = max(_SAMPLE_RUN_LENGTH, row_count // _SAMPLE_RUN_COUNT)
        condition = f"rowid > ? AND rowid <= ? AND {_IS_MEDIA_SQL}"
        return [
            file
            for start in range(0, row_count, stride)
            for file in self._select_files(condition, start, start + _SAMPLE_RUN_LENGTH)
        ]

    def iter_metadata_files(self, *suffixes: str) -> Iterator[FileReference]:
        """Returns the files that are not media, sorted by name: all, or those with `suffixes`."""
        placeholders = ",".join("?" * len(suffixes))
        condition = f"suffix IN ({placeholders})" if suffixes else "suffix NOT NULL"
        return self._select_files(f"{condition} ORDER BY name, rowid", *suffixes)

    def list_directory(self, directory: str, *suffixes: str) -> list[FileReference]:
        """Returns the files with `suffixes` that are not media, and lie directly in `directory`."""
        prefix = posixpath.join(directory, "")
        condition = f"name > ? AND name < ? AND suffix IN ({','.join('?' * len(suffixes))})"
        files = self._select_files(condition, prefix, f"{prefix}\U0010ffff", *suffixes)
        return [file for file in files if posixpath.dirname(file.name) == directory]

    def read_metadata_files(
        self, files: Iterable[FileReference]
    ) -> Iterator[tuple[FileReference, bytes]]:
        """Reads `files`, concurrently where the storage is remote.

        Returns:
            Each file with its content, in order.

        Raises:
            ConversionError: If a file is larger than MAX_FILE_BYTES.
        """
        # `map_concurrently` iterates `files` in this thread, so `files` may query the database.
        return storage.map_concurrently(self.path, _read_metadata_file, files)

    def parse_sidecars[T](self, parser: SidecarParser[T]) -> Iterator[tuple[FileReference, T]]:
        """Yields each file that has the suffix of `parser` with its value, sorted by name."""
        files = self.iter_metadata_files(parser.suffix)
        scans = ((file, self.find_scan(file, parser.name)) for file in files)
        for is_scanned, group in groupby(scans, lambda scan: scan[1] is not None):
            if is_scanned:
                yield from group
            else:
                for file, content in self.read_metadata_files(file for file, _ in group):
                    yield file, parser.parse(file, content)

    def find_scan(self, file: FileReference, name: str) -> Any:
        """Returns the result of the parser `name` for `file`, or None if no task has parsed it."""
        query = "SELECT value FROM scans WHERE source = ? AND name = ?"
        row = self._database.execute(query, (_get_scan_key(file), name)).fetchone()
        return pickle.loads(row[0]) if row else None

    def get_file(self, name: str) -> FileReference | None:
        """Returns the file of any kind that has exactly this `name`, unless it is excluded."""
        files = self._select_files("name = ? AND reservation IS NOT ?", name, EXCLUDED_RESERVATION)
        return next(files, None)

    def get_media_directory(self, file: FileReference) -> str | None:
        """Returns the `ListedFile.directory` of a media `file`, or None if it is not indexed."""
        query = f"SELECT directory FROM files WHERE name = ? AND {_IS_MEDIA_SQL}"
        row = self._database.execute(query, [file.name]).fetchone()
        return row[0] if row else None

    def find_metadata_files(self, stem: str) -> list[FileReference]:
        """Returns the metadata files whose name is `stem` followed by one suffix."""
        files = self._select_files(
            "suffix NOT NULL AND name > ? AND name < ?", *self._get_range(stem)
        )
        return [file for file in files if path_rules.split_suffix(file.name)[0] == stem]

    def find_media_files_by_stem(self, stem: str) -> list[FileReference]:
        """Returns the media files whose name is `stem` followed by one suffix."""
        return [
            file
            for file in self.iter_media_files_with_key(stem)
            if path_rules.strip_media_suffix(file.name, self._media_type) == stem
        ]

    def has_media_file_with_stem(self, stem: str) -> bool:
        """Returns whether `find_media_files_by_stem` has any file, without loading one."""
        query = f"SELECT name FROM files WHERE {_HAS_KEY_SQL}"
        rows = self._database.execute(query, (None, *self._get_range(stem))).fetchall()
        return any(
            path_rules.strip_media_suffix(name, self._media_type) == stem for (name,) in rows
        )

    def iter_media_files_with_key(
        self, key: str, reservation: str | None = None
    ) -> Iterator[FileReference]:
        """Returns the media files under `reservation` whose names start with `key` and a dot."""
        return self._select_files(_HAS_KEY_SQL, reservation, *self._get_range(key))

    def has_media_file_with_key(self, key: str, reservation: str | None = None) -> bool:
        """Returns whether `iter_media_files_with_key` has any file, without loading one."""
        query = f"SELECT 1 FROM files WHERE {_HAS_KEY_SQL}"
        return bool(self._database.execute(query, (reservation, *self._get_range(key))).fetchone())

    def reserve_files(self, get_reservation: Callable[[FileReference], str | None]) -> None:
        """Reserves each media file for which `get_reservation` returns a name."""
        self._database.create_function(
            "get_reservation", 1, lambda file: get_reservation(_load_file(file))
        )
        self._database.execute(
            f"UPDATE files SET reservation = get_reservation(file) WHERE {_IS_MEDIA_SQL}"
        )
        self.media_counts = self._count_media_files()
        self.version += 1

    def reserve_directories(self, predicate: Callable[[str], bool], name: str) -> None:
        """Reserves under `name` the media files of each directory whose path fits `predicate`."""
        self.reserve_files(lambda file: name if predicate(posixpath.dirname(file.name)) else None)

    def iter_reserved_files(self, reservation: str | None) -> Iterator[FileReference]:
        """Returns the media files under `reservation`. None selects the unreserved ones."""
        return self._select_files("suffix IS NULL AND reservation IS ?", reservation)

    def iter_all_media_files(self) -> Iterator[FileReference]:
        """Returns the reserved and unreserved media files, without the excluded ones."""
        return self._select_files("suffix IS NULL AND reservation IS NOT ?", EXCLUDED_RESERVATION)

    def require_whole_input(self, reason: str) -> None:
        """Ends the indexing of a partition for `reason`. This index has its whole input."""

    def record_decision(self, subject: str, value: object) -> None:
        """Declares a `value` that all partitions must infer alike. `subject` names it in logs."""

    def list_other_manifests(self, names: list[str]) -> list[str]:
        """Returns the manifests of the input's other partitions, given this one's `names`."""
        return []

    def _get_range(self, stem: str) -> tuple[str, str]:
        """Returns the bounds of the names that start with `stem` and a dot, which "/" follows."""
        return stem + ".", stem + "/"

    def _count_files(self) -> int:
        (count,) = self._database.execute("SELECT ifnull(max(rowid), 0) FROM files").fetchone()
        return int(count)

    def _select_files(self, condition: str, *parameters: object) -> Iterator[FileReference]:
        rows = self._database.execute(f"SELECT file FROM files WHERE {condition}", parameters)
        return (_load_file(file) for (file,) in rows)

    def _count_media_files(self) -> dict[str, int]:
        query = f"SELECT directory, count(*) FROM files WHERE {_IS_MEDIA_SQL} GROUP BY directory"
        return dict(self._database.execute(query))

    def _build_rows(self, listed_files: Iterable[ListedFile]) -> Iterator[_FileRow]:
        """Yields a row for each file, and stores the links until their targets are indexed."""
        for entry in listed_files:
            file = entry.file
            if isinstance(file, ArchiveLink):
                self.require_whole_input("an archive has links")
                link = pickle.dumps((file, entry.directory))
                self._database.execute("INSERT INTO links VALUES (?)", [link])
                continue
            if entry.scan:
                row = (_get_scan_key(file), *entry.scan)
                self._database.execute("INSERT INTO scans VALUES (?, ?, ?)", row)
            yield self._build_row(file, entry)

    def _resolve_links(self) -> None:
        """Indexes each link as its target. A link without a target becomes an empty file."""
        with InputFileReader() as reader:
            for (pickled_link,) in self._database.execute("SELECT link FROM links"):
                link, directory = pickle.loads(pickled_link)
                target = self.get_file(link.target) or FileReference("", "")
                file = target._replace(name=link.name, source=link.source)
                is_media = may_be_media(file, self._media_type)
                media_file = detect_media(file, reader, self._media_type) if is_media else None
                entry = ListedFile(file, directory, is_media=bool(media_file))
                self._database.execute(_INSERT_FILE_SQL, self._build_row(media_file or file, entry))

    def _build_row(self, file: FileReference, entry: ListedFile) -> _FileRow:
        suffix = None
        if not entry.is_media_file(self._media_type):
            suffix = path_rules.get_suffix(strip_compression_suffix(file.name))
        rowid = None if entry.position is None else entry.position + 1
        content = pickle.dumps(tuple(file))
        return file.name, entry.directory, suffix, entry.reservation, content, rowid


def _get_scan_key(file: FileReference) -> str:
    """An archive may have two members of one name."""
    return f"{file.source!a}:{file.order}"


def _load_file(pickled_file: bytes) -> FileReference:
    return FileReference(*pickle.loads(pickled_file))


def _read_metadata_file(file: FileReference) -> tuple[FileReference, bytes]:
    if file.size > MAX_FILE_BYTES:
        raise ConversionError(
            f"{file.source} has {file.size:,} bytes, and an annotation file may have at most "
            f"{MAX_FILE_BYTES:,}. Leave it out with --exclude."
        )
    with InputFileReader() as reader:
        return file, reader.read(file) if file.size else b""
