"""Resolves the paths in manifests and annotation files, and explains those that fail."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from tfr_dataset import storage
from transforms.core import split_names
from transforms.core.errors import ConversionError, InvalidItemError
from transforms.io.exclusion import ExclusionFilter
from transforms.io.input_file import FileReference
from transforms.io.scratch_database import create_scratch_database
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import EXCLUDED_RESERVATION, FileIndex
from transforms.sources.media.item import EXCLUDED_ERROR
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.path_matcher import PathMatcher


class PathReference(NamedTuple):
    """A path that a metadata file contains.

    Attributes:
        path: The path as written. It may lack its suffix or its leading directories, or be an
            absolute path on another machine.
        metadata_file: The file that contains it.
        split: The split that the media file is expected to be in, if known.
        is_stem: Whether `path` is known to have no suffix, as the b.webp of b.webp.txt.
    """

    path: str
    metadata_file: FileReference
    split: str | None = None
    is_stem: bool = False


class PathResolver:
    """Resolves paths to media files, and never to their namesakes. Close it after use."""

    def __init__(self, options: MediaOptions) -> None:
        """Prepares to resolve paths for a run with `options`."""
        self._options = options
        self._media_type = options.media_type
        self._exclusions = ExclusionFilter(options.exclude)
        self._matchers: dict[tuple[FileIndex, int, str | None], PathMatcher] = {}
        self._database = create_scratch_database(
            "CREATE TABLE claims (metadata_file, file, path, PRIMARY KEY (metadata_file, file))"
        )

    def close(self) -> None:
        """Deletes the databases."""
        self._database.close()
        for matcher in self._matchers.values():
            matcher.close()

    def find_file(
        self,
        reference: PathReference,
        indexes: Sequence[FileIndex],
        reservation: str | None = None,
    ) -> FileReference:
        """Finds the only file that a path refers to.

        Args:
            reference: The path.
            indexes: The indexes to search.
            reservation: The reservation under which to match a partial path.

        Returns:
            The file.

        Raises:
            InvalidItemError: If no file matches, or several do. It is EXCLUDED_ERROR if the path
                refers to a file that `--exclude` matches.
        """
        indexes[0].require_whole_input("a metadata file refers to other files")
        path = path_rules.normalize_referenced_path(reference.path)
        matches = [
            file for index in indexes for file in self._find_exact(reference, path, index)
        ] or [
            file
            for index in indexes
            for file in self._find_partial(reference, path, index, reservation)
        ]
        matches = list({file.source: file for file in matches}.values())
        if len(matches) > 1:
            raise InvalidItemError(
                "ambiguous path",
                f"{path} matches both {matches[0].source} and {matches[1].source}. "
                "Write its full path.",
            )
        if not matches and self._is_excluded(reference, path, indexes):
            raise EXCLUDED_ERROR.with_traceback(None)
        if not matches or path.startswith(("/", "../")):
            self._check_stored_file(reference, path, matches[0] if matches else None)
        if not matches:
            raise self._create_missing_error(path, indexes, reservation)
        return matches[0]

    def claim_file(self, reference: PathReference, file: FileReference) -> None:
        """Records that `reference` resolved to `file`.

        Raises:
            ConversionError: If a path with other directories in the same metadata file did too.
                At most one of them can be right, and nothing shows which.
        """
        path = path_rules.normalize_referenced_path(reference.path)
        key = (ascii(reference.metadata_file.source), ascii(file.source))
        if self._database.execute(
            "INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", (*key, path)
        ).rowcount:
            return
        query = "SELECT path FROM claims WHERE metadata_file = ? AND file = ?"
        (first_path,) = self._database.execute(query, key).fetchone()
        first_names, names, file_names = (
            path_rules.list_significant_directories(posixpath.dirname(name), self._media_type)
            for name in (first_path, path, file.name)
        )
        if first_names != names and not {*first_names, *names} <= set(file_names):
            raise ConversionError(
                f"{reference.metadata_file.source} refers to both {first_path} and {path}, but "
                f"only {file.source} has that name. Restore the directories, or correct the paths."
            )

    def is_excluded_stem(self, stem: str) -> bool:
        """Returns whether `--exclude` would match a media file that has the path `stem`."""
        return any(self._exclusions.matches(stem + suffix) for suffix in self._media_type.suffixes)

    def _find_exact(
        self, reference: PathReference, path: str, index: FileIndex
    ) -> list[FileReference]:
        for name in (_join_base_directory(reference, path), path.removeprefix(f"{index.path}/")):
            if reference.is_stem:
                if files := index.find_media_files_by_stem(name):
                    return files
            elif file := index.get_file(name):
                return [file]
        return []

    def _find_partial(
        self, reference: PathReference, path: str, index: FileIndex, reservation: str | None
    ) -> list[FileReference]:
        metadata_name = reference.metadata_file.name
        split = reference.split or split_names.find_split_mention(metadata_name)
        return self._get_matcher(index, reservation).find_matches(
            path, posixpath.dirname(metadata_name), split, is_stem=reference.is_stem
        )

    def _get_matcher(self, index: FileIndex, reservation: str | None) -> PathMatcher:
        """Builds a matcher on first use, since only partial paths need it."""
        key = (index, index.version, reservation)
        if key not in self._matchers:
            files = index.iter_reserved_files(reservation)
            self._matchers[key] = PathMatcher(files, self._media_type)
        return self._matchers[key]

    def _is_excluded(
        self, reference: PathReference, path: str, indexes: Sequence[FileIndex]
    ) -> bool:
        return bool(self._options.exclude) and (
            self._exclusions.matches(name := _join_base_directory(reference, path))
            or (not path_rules.get_suffix(name) and self.is_excluded_stem(name))
            or any(
                self._find_partial(reference, path, index, EXCLUDED_RESERVATION)
                for index in indexes
            )
        )

    def _check_stored_file(
        self, reference: PathReference, path: str, match: FileReference | None
    ) -> None:
        """Raises InvalidItemError if `path` is a stored file that `match` cannot stand for."""
        metadata_file, media_type = reference.metadata_file, self._media_type
        if match and self._options.media_inputs:
            return  # The flag states where the files are.
        status = None
        if not metadata_file.layers and not storage.is_remote(metadata_file.path):
            stored_path = path_rules.resolve_referenced_path(metadata_file.path, path)
            if match and stored_path == match.path:
                return
            status = _stat_local_file(stored_path)
        if status and not (match and match.size == status.size):
            raise InvalidItemError(
                "outside the input",
                f"{status.path} exists, but is hidden or outside the input. Pass its directory as "
                f"--{media_type.directory_flag}.",
            )
        if match and not status and path.startswith("../"):
            names = path_rules.list_significant_directories(posixpath.dirname(path), media_type)
            if names and names[-1] not in match.source.lower().replace(":", "/").split("/"):
                raise self._create_namesake_error(path, match)

    def _create_missing_error(
        self, path: str, indexes: Sequence[FileIndex], reservation: str | None
    ) -> InvalidItemError:
        for index in indexes:
            if namesake := self._get_matcher(index, reservation).find_namesake(path):
                return self._create_namesake_error(path, namesake)
        return InvalidItemError(
            self._media_type.missing_file_reason,
            f"{path} is not in {indexes[0].path}. Add the file, or pass its directory as "
            f"--{self._media_type.directory_flag}.",
        )

    def _create_namesake_error(self, path: str, namesake: FileReference) -> InvalidItemError:
        return InvalidItemError(
            self._media_type.missing_file_reason,
            f"no file matches {path}: {namesake.source} has another directory or suffix. If that "
            f"is the file, write its path, or pass its directory as "
            f"--{self._media_type.directory_flag}.",
        )


def _join_base_directory(reference: PathReference, path: str) -> str:
    base_directory = posixpath.dirname(reference.metadata_file.name)
    return posixpath.normpath(posixpath.join(base_directory, path))


def _stat_local_file(path: str | None) -> storage.FileStatus | None:
    """A path from another machine may be too long here, or lead into a private directory."""
    try:
        return storage.stat(path) if path and not storage.is_remote(path) else None
    except OSError:
        return None
