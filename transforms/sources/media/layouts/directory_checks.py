"""Refuses directories that look like classes, but may be something else."""

from collections.abc import Mapping

from transforms.core.errors import ConversionError
from transforms.core.split_inference import parse_name
from transforms.core.split_names import TRAIN, match_split_directory
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.layouts.directory_roles import DirectoryLabels
from transforms.sources.media.media_type import MediaType

_MIN_TWIN_COUNT = 6


def check_evaluation_directories(
    files: FileIndex, directory_labels: Mapping[str, DirectoryLabels]
) -> None:
    """Raises ConversionError if a directory of `files` would put evaluation data into train.

    Args:
        files: An input for which no flag states a split.
        directory_labels: The roles of its directories.
    """
    class_names = {labels.label.lower() for labels in directory_labels.values() if labels.label}
    for directory, labels in directory_labels.items():
        if not labels.label or labels.split not in (None, TRAIN):
            continue
        for name in directory.split("/"):
            split, qualifiers = parse_name(name)
            is_split = bool(split and not qualifiers) or bool(match_split_directory(name))
            # Within split directories, and beside "invalid", the word is evidently a class.
            is_class = name == labels.label and (labels.split or f"in{name.lower()}" in class_names)
            if is_split and split != TRAIN and not is_class:
                raise ConversionError(
                    f"{files.path}: cannot determine whether {directory} is evaluation data, or "
                    f"training data of the class {labels.label!r}. For splits, pass each as "
                    f"--input SPLIT=DIRECTORY; for classes, pass --input train={files.path}."
                )


def check_companion_directories(
    files: FileIndex, directory_labels: Mapping[str, DirectoryLabels], media_type: MediaType
) -> None:
    """Raises ConversionError if some files of an input appear to belong to its other files.

    Args:
        files: An input in which no companions were paired by name.
        directory_labels: The roles of its directories.
        media_type: Supplies the names of the directories that are never classes.
    """
    names = {labels.label for labels in directory_labels.values() if labels.label}
    names |= {directory.rpartition("/")[2] for directory in directory_labels}
    containers = sorted(
        name for name in names if path_rules.is_container_directory(name, media_type)
    )
    annotations = sorted(
        name for name in names if name.lower() in media_type.annotation_directories
    )
    if containers and annotations:
        raise ConversionError(
            f"{files.path} has the directories {containers[0]} and {annotations[0]}, but their "
            "files do not have matching names. Give the files of each sample the same name, list "
            "them in the columns of a manifest, or pass --format folders if these are classes."
        )
    sample = files.sample_media_files()
    suffixes = sorted({path_rules.get_suffix(file.name) for file in sample})
    stems = (path_rules.strip_media_suffix(file.name, media_type) for file in sample)
    if not sample or not all(len(files.find_media_files_by_stem(stem)) > 1 for stem in stems):
        return
    files.require_whole_input("several files have the same stem")
    if len(suffixes) == 2 and len(sample) >= _MIN_TWIN_COUNT and media_type.suffixes >= {*suffixes}:
        raise ConversionError(
            f"{files.path} has a {suffixes[0]} and a {suffixes[1]} file of each name, such as "
            f"{sample[0].name}. If they are copies, pass --exclude '*{suffixes[1]}'. If one "
            f"annotates the other, {media_type.companion_remedy}. To store each as a sample, pass "
            "--format folders."
        )
