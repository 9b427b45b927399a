"""Finds the subdirectories of classes whose files are the frames of one video.

Neighboring frames are almost identical, so `--splits` must keep such a directory together.
"""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from tfr_dataset.format.manifest import Manifest
from transforms.core.errors import UsageError
from transforms.core.split_names import TRAIN, match_split_directory
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.directory_roles import DirectoryLabels
from transforms.sources.media.path_rules import list_significant_directories

_LAST_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)")
_VIDEO_WORD = re.compile(r"frame|video|clip", re.IGNORECASE)


@dataclass
class _NumberedNames:
    """The file names of one directory, as far as they show whether it is a sequence."""

    affixes: tuple[str, str] | None
    minimum: int
    maximum: int
    step: int = 0
    count: int = 1

    def add_name(self, affixes: tuple[str, str] | None, number: int) -> None:
        self.affixes = affixes if affixes == self.affixes else None
        self.step = math.gcd(self.step, number - self.minimum)
        self.minimum, self.maximum = min(self.minimum, number), max(self.maximum, number)
        self.count += 1

    @property
    def is_sequence(self) -> bool:
        """Whether the names differ only in a number, of whose range at most half is missing."""
        if not self.affixes or not self.step:
            return False
        is_dense = (self.maximum - self.minimum) // self.step < 2 * self.count
        return is_dense or "frame" in self.affixes[0].lower()


def find_frame_directories(
    context: FormatContext, directory_labels: Mapping[str, DirectoryLabels]
) -> set[str]:
    """Returns the directories that `--splits` must not divide, and announces them.

    Args:
        context: The input.
        directory_labels: The roles of its directories.

    Raises:
        UsageError: If `--stratify` would divide one.
    """
    options = context.options
    if not context.media_type.may_be_frames or not options.splits or options.split_by:
        return set()
    candidates = {
        directory: labels.label
        for directory, labels in directory_labels.items()
        if labels.label
        and labels.split in (None, TRAIN)
        and _is_below_class(context, directory, labels.label)
    }
    if not candidates or (options.stratify and options.format):
        return set()
    if options.schema_from and Manifest.load(options.schema_from).flags is None:
        return set()  # Format version 1 divided such frames, and its assignment is kept.
    context.files.require_whole_input("the directories below its classes may contain frames")
    sequences = _scan_names(context, candidates)
    # The only subdirectory of each class is more likely a wrapper, unless its names say otherwise.
    has_siblings = max(Counter(candidates.values()).values()) > 1
    directories = {
        directory
        for directory, names in sequences.items()
        if names.is_sequence and (has_siblings or _VIDEO_WORD.search(f"{directory}{names.affixes}"))
    }
    if directories and options.stratify:
        raise UsageError(
            f"--stratify would divide the numbered frames in {min(directories)} between splits. "
            "Omit it; or, if the files are independent, pass --format folders."
        )
    if directories:
        context.add_notice(
            f"Each of {len(directories):,} directories of numbered frames, such as "
            f"{min(directories)}, stays in one split. If the files are independent, pass "
            f"--split_by {context.media_type.keys.filename}."
        )
    return directories


def _is_below_class(context: FormatContext, directory: str, label: str) -> bool:
    names = list_significant_directories(directory, context.media_type)
    class_name = posixpath.basename(label).lower()
    inner_names = names[names.index(class_name) + 1 :] if class_name in names else []
    return not all(map(match_split_directory, inner_names))


def _scan_names(
    context: FormatContext, directories: Mapping[str, str]
) -> dict[str, _NumberedNames]:
    names: dict[str, _NumberedNames] = {}
    for file, directory in context.files.iter_media_files():
        if directory not in directories:
            continue
        match = _LAST_NUMBER.fullmatch(posixpath.splitext(posixpath.basename(file.name))[0])
        affixes, number = ((match[1], match[3]), int(match[2])) if match else (None, 0)
        if directory in names:
            names[directory].add_name(affixes, number)
        else:
            names[directory] = _NumberedNames(affixes, number, number)
    return names
