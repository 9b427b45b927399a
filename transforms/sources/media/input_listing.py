"""Lists the loose files of an input root, and divides the rest of its listing into tasks."""

import pickle
import posixpath
from collections.abc import Collection, Iterator
from typing import IO

from transforms.core.errors import ConversionError
from transforms.core.split_inference import infer_splits
from transforms.io.archive_parts import divide_archive
from transforms.io.file_names import is_archive, strip_archive_suffix, strip_compression_suffix
from transforms.io.input_file import FileReference
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import EXCLUDED_RESERVATION, ListedFile
from transforms.sources.media.file_scans import FileScanner
from transforms.sources.media.inputs import InputRoot
from transforms.sources.media.layouts.manifest.table_scans import list_table_ranges
from transforms.sources.media.listing_tasks import ArchiveTask, LooseFileTask, TableTask
from transforms.sources.media.options import MediaOptions

MAX_TASK_FILES = 2048
MAX_TASK_BYTES = 256 << 20
MIN_TEXT_TABLE_BYTES = 64 << 10
# Dividing an archive costs requests on this worker, so many archives are listed whole.
_MAX_ARCHIVE_PARTS = 1024


class LooseFileLister:
    """Lists the files of a root that are outside archives, and collects the archives.

    Attributes:
        path_range: The first and the last path of the sorted listing, once `list_files` has ended.
    """

    def __init__(
        self,
        root: InputRoot,
        options: MediaOptions,
        companion_paths: Collection[str],
        spool: IO[bytes],
    ) -> None:
        """Prepares to list `root`.

        Args:
            root: The root.
            options: The run's options.
            companion_paths: The archives to leave out if they lie inside `root`.
            spool: An empty temporary file, for the files without a media suffix.
        """
        self.path_range = ("", "")
        self._spool = spool
        self._root = root
        self._options = options
        self._skipped_paths = set(companion_paths) - {root.input_spec.path}
        self._archives: list[FileReference] = []

    def list_files(self) -> Iterator[ListedFile]:
        """Yields the loose files that no task scans, and the archives that are already extracted.

        Raises:
            ConversionError: If media files lie beside an archive that is not extracted.
        """
        options = self._options
        media_suffixes = options.media_type.suffixes
        media_directories = set()
        for input_file in self._root.list_files(options):
            file = input_file.to_reference()
            self.path_range = (self.path_range[0] or file.path, file.path)
            directory = file.name.rpartition("/")[0]
            suffix = path_rules.get_suffix(file.name)
            if suffix in media_suffixes:
                media_directories.add(directory)
            elif is_archive(file.name):
                if file.path not in self._skipped_paths:
                    self._archives.append(file)
                continue
            elif suffix not in options.media_type.frame_suffixes:
                pickle.dump((tuple(file), directory), self._spool)
                continue
            yield ListedFile(file, directory)
        if media_directories:
            for archive in self._archives:
                self._check_extracted(archive, media_directories)
                yield ListedFile(archive, posixpath.dirname(archive.name))
            self._archives = []
        # Metadata that refers to an excluded file is skipped, and not rejected.
        for input_file in self._root.list_excluded_media_files(options):
            yield ListedFile(input_file.to_reference(), "", EXCLUDED_RESERVATION)

    def list_scan_tasks(
        self, root_index: int, scanner: FileScanner, table_directory: str
    ) -> Iterator[LooseFileTask | TableTask]:
        """Yields the tasks that scan loose files, in their order, after `list_files` is exhausted.

        Args:
            root_index: The index of the root.
            scanner: States whether tables are scanned.
            table_directory: A work directory for the rows of this root's tables.
        """
        entries: list[ListedFile] = []
        byte_count = 0
        for index, (file, directory) in enumerate(self._read_spool()):
            entry = ListedFile(file, directory)
            is_table = scanner.reads_metadata and _is_scanned_table(file)
            is_full = len(entries) == MAX_TASK_FILES or byte_count >= MAX_TASK_BYTES
            if entries and (is_table or is_full):
                yield LooseFileTask(root_index, entries)
                entries, byte_count = [], 0
            if is_table:
                for table_range in list_table_ranges(file, f"{table_directory}/{index}"):
                    yield TableTask(root_index, entry, table_range)
            else:
                entries.append(entry)
                byte_count += file.size
        if entries:
            yield LooseFileTask(root_index, entries)

    def list_archive_tasks(self, root_index: int) -> Iterator[ArchiveTask]:
        """Yields a task for each archive, or each part of one, after `list_files` is exhausted."""
        total_bytes = sum(archive.size for archive in self._archives)
        part_bytes = max(MAX_TASK_BYTES, total_bytes // _MAX_ARCHIVE_PARTS)
        for task in self._list_archives(root_index):
            parts = divide_archive(task.file, part_bytes) if task.file.size > 2 * part_bytes else []
            yield from [task._replace(part=part) for part in parts] or [task]

    def _read_spool(self) -> Iterator[tuple[FileReference, str]]:
        size = self._spool.tell()
        self._spool.seek(0)
        while self._spool.tell() < size:
            file_fields, directory = pickle.load(self._spool)
            yield FileReference(*file_fields), directory

    def _list_archives(self, root_index: int) -> Iterator[ArchiveTask]:
        root_path = self._root.input_spec.path
        if [archive.path for archive in self._archives] == [root_path]:
            yield ArchiveTask(root_index, self._archives[0], "", "")
            return
        stems = [strip_archive_suffix(archive.name) for archive in self._archives]
        shard_splits = self._find_shard_splits({posixpath.basename(stem) for stem in stems})
        for archive, stem in zip(self._archives, stems, strict=True):
            parent_directory, name = posixpath.split(stem)
            directory = posixpath.join(parent_directory, shard_splits.get(name, name), "")
            yield ArchiveTask(root_index, archive, f"{stem}/", directory)

    def _find_shard_splits(self, stems: set[str]) -> dict[str, str]:
        """Returns the split of each of `stems` that is a shard, or "" if it states none."""
        media_type = self._options.media_type
        splits = {
            stem: split
            for stem in stems
            if (split := path_rules.find_shard_split(stem, media_type)) is not None
        }
        if self._root.input_spec.split or not any(splits.values()):
            return splits
        # Beside "train/", the shards of a lone evaluation set keep their split.
        names = splits.keys() | ({"train/"} if all(splits.values()) else set())
        inferred_splits = infer_splits(names, self._root.input_spec.path)
        return {stem: inferred_splits[stem] or "" for stem in splits}

    def _check_extracted(self, archive: FileReference, media_directories: set[str]) -> None:
        prefix = strip_archive_suffix(archive.name) + "/"
        if not any(f"{directory}/".startswith(prefix) for directory in media_directories):
            raise ConversionError(
                f"{self._root.input_spec.path} contains both "
                f"{self._options.media_type.plural_noun} and the archive {archive.name}, "
                "which may be a copy of them. Leave it out with --exclude, extract it, or pass "
                "each as a separate --input."
            )


def _is_scanned_table(file: FileReference) -> bool:
    """A small text table may be one of millions of sidecars, which share their tasks."""
    suffix = path_rules.get_suffix(strip_compression_suffix(file.name))
    return suffix in (".parquet", ".arrow") or (
        suffix in path_rules.TABLE_SUFFIXES and file.size > MIN_TEXT_TABLE_BYTES
    )
