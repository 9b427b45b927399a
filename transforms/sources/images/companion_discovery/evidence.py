"""Decides which files that are named like companions are companions."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from transforms.core.errors import ConversionError
from transforms.io.input_file import FileReference
from transforms.sources.images.companion_discovery import names
from transforms.sources.images.companion_discovery.names import CompanionRole
from transforms.sources.images.companions import SEMANTIC_MASK
from transforms.sources.media import path_rules
from transforms.sources.media.companions.pairing import list_key_matches
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.path_suffix_index import PathSuffixIndex

_JPEG_SUFFIXES = (".jpg", ".jpeg")
# These directory names are also common as classes: mask beside no_mask.
_CLASS_LIKE_MARKERS = ("mask", "label")


@dataclass
class _MatchCounts:
    """The files of one role, and how many of them have the name of an image.

    Attributes:
        total: All files.
        exact: Those whose directories also match, apart from words such as images and masks.
        loose: Those whose image has further directories, or fewer.
        jpeg: Those that are JPEG files, which masks rarely are.
    """

    total: int = 0
    exact: int = 0
    loose: int = 0
    jpeg: int = 0


class CompanionFinder:
    """Compares the names of one input's images."""

    def __init__(
        self,
        files: FileIndex,
        primary_names: tuple[str, ...],
        get_sample_key: Callable[[str, str | None], list[str]],
    ) -> None:
        """Prepares to search `files`.

        Args:
            files: The input.
            primary_names: The WebDataset fields that are a sample's own image.
            get_sample_key: `CompanionConventions.get_sample_key`.
        """
        self._files = files
        self._primary_names = primary_names
        self._get_sample_key = get_sample_key
        self._directories = [directory.split("/") for directory in files.media_counts if directory]
        has_root_files = "" in files.media_counts
        self._wrapper_depth = (
            0 if has_root_files else len(path_rules.find_wrapper(self._directories))
        )

    def find_role(self, file: FileReference) -> CompanionRole | None:
        """Returns the role that the name of `file` suggests, if any."""
        role = names.find_role(file, self._wrapper_depth, self._primary_names)
        if role and role.position == "member" and not self._is_field_of_sample(file):
            return None
        return role

    def find_companion_roles(self) -> set[CompanionRole]:
        """Returns the roles whose files have the names of images.

        Raises:
            ConversionError: If a directory may hold either masks or a class.
        """
        files = self._files
        if not any(
            names.find_directory_role(path[self._wrapper_depth :]) for path in self._directories
        ) and not any(map(self.find_role, files.sample_media_files())):
            return set()
        image_keys = (
            (self._get_sample_key(file.name, None), True)
            for file in files.iter_reserved_files(None)
            if not self.find_role(file)
        )
        counts = defaultdict[CompanionRole, _MatchCounts](_MatchCounts)
        with closing(PathSuffixIndex[bool](image_keys)) as images:
            for file in files.iter_reserved_files(None):
                if role := self.find_role(file):
                    self._count_file(file, role, images, counts[role])
        companion_count = sum(role_counts.total for role_counts in counts.values())
        image_count = sum(files.media_counts.values()) - companion_count
        return {role for role in counts if self._is_companion(role, counts[role], image_count)}

    def _is_field_of_sample(self, file: FileReference) -> bool:
        """In a tar of class directories, or with its own sidecar, a.flip.jpg is a sample."""
        stem = posixpath.splitext(file.name)[0]
        key = posixpath.splitext(stem)[0]
        has_own_sidecar, has_key_sidecar = (
            any(
                self._files.get_file(name + suffix) for suffix in path_rules.SAMPLE_SIDECAR_SUFFIXES
            )
            for name in (stem, key)
        )
        is_at_top = "/" not in file.source.rpartition(":")[2]
        return not has_own_sidecar and (has_key_sidecar or is_at_top)

    def _count_file(
        self,
        file: FileReference,
        role: CompanionRole,
        images: PathSuffixIndex[bool],
        counts: _MatchCounts,
    ) -> None:
        exact_matches, *loose_matches = list_key_matches(
            images, self._get_sample_key(file.name, role.name)
        )
        counts.total += 1
        counts.jpeg += path_rules.get_suffix(file.name) in _JPEG_SUFFIXES
        if any(exact_matches):
            counts.exact += 1
        elif any(map(any, loose_matches)):
            counts.loose += 1

    def _is_companion(self, role: CompanionRole, counts: _MatchCounts, image_count: int) -> bool:
        is_mask_like = role.name == SEMANTIC_MASK and 2 * counts.jpeg < counts.total
        if not is_mask_like:
            return 2 * counts.exact >= max(
                counts.total, image_count * (role.position != "directory")
            )
        required_count = max(1, min(counts.total, image_count) / 2)
        if counts.exact >= required_count:
            return True
        if counts.exact + counts.loose < required_count:
            return False
        if role.position == "directory" and role.marker in _CLASS_LIKE_MARKERS:
            raise ConversionError(
                f"{self._files.path}: the files in the directory {role.marker!r} have the names of "
                "other images, so they may be masks or a class. Pass that directory as --masks, "
                "or pass --format folders."
            )
        return True
