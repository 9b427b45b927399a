"""Label files without paths, whose lines follow the order of a flat directory's files."""

import json
import re

from tfr_dataset import storage
from transforms.core import split_names
from transforms.core.errors import ConversionError, UsageError
from transforms.core.flag_parsers import InputSpec
from transforms.io.input_file import FileReference
from transforms.sources.media.document_scans import read_lines
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.directory_roles import DirectoryLabels
from transforms.sources.media.layouts.manifest.manifest_file import ManifestFile

_PADDED_NUMBER_WIDTH = 30


def find_target_splits(
    label_file: InputSpec, directory_labels: dict[str, DirectoryLabels]
) -> list[str | None]:
    """Finds the flat splits of an input that a label file applies to.

    Args:
        label_file: The label file's path, and its split if one is stated.
        directory_labels: The labels of the input's directories.

    Returns:
        The matching splits, which is none if the file belongs to another input.

    Raises:
        UsageError: If there are several flat splits and the file does not identify one.
    """
    flat_splits = {
        labels.split
        for labels in directory_labels.values()
        if not labels.label and not labels.is_unassigned
    }
    expected_split = label_file.split
    if not expected_split and len(flat_splits) > 1:
        expected_split = split_names.find_split_mention(label_file.path.rpartition("/")[2])
        if not expected_split:
            raise UsageError(
                f"The input has several flat splits. Specify which one {label_file.path} is for "
                "with --label_file SPLIT=FILE."
            )
    return [
        split
        for split in sorted(flat_splits, key=lambda split: split or "")
        if not expected_split
        or split_names.may_be_same_split(split or split_names.TRAIN, expected_split)
    ]


def convert_if_labels(
    context: FormatContext,
    file: FileReference,
    split: str | None,
    directory_labels: dict[str, DirectoryLabels],
) -> ManifestFile | None:
    """Calls `convert_labels` with the same arguments if `file` has the labels of a flat split.

    Labels repeat, whereas a list of class names or of a split's members has no repeated line.

    Returns:
        The manifest, or None if `file` is another kind of list.
    """
    lines = list(read_lines(file))
    if len(set(lines)) == len(lines):
        return None
    target_splits = find_target_splits(InputSpec(file.source, split), directory_labels)
    if not target_splits:
        return None
    return convert_labels(context, file, target_splits[0], directory_labels)


def convert_labels(
    context: FormatContext,
    file: FileReference,
    split: str | None,
    directory_labels: dict[str, DirectoryLabels],
) -> ManifestFile:
    """Pairs each label with a media file in name order, and writes the pairs as a manifest.

    Args:
        context: The input.
        file: A file with one label on each line.
        split: The flat split whose files it labels.
        directory_labels: The labels of the input's directories.

    Returns:
        The manifest, which is a work file.

    Raises:
        ConversionError: If the counts differ, or lexical and numeric name order differ.
    """
    labels = list(read_lines(file))
    flat_labels = DirectoryLabels(split)
    names = [
        media_file.name
        for media_file, directory in context.files.iter_media_files()
        if directory_labels[directory] == flat_labels
    ]
    if len(labels) != len(names):
        raise ConversionError(
            f"{file.source} has {len(labels):,} lines for {len(names):,} "
            f"{context.media_type.plural_noun}, and contains no file names. Write each file's "
            "name before its label."
        )
    if names != sorted(names, key=_pad_numbers):
        raise ConversionError(
            f"{file.source} contains no file names, and the order of the files is ambiguous: "
            "2 sorts before 10 as a number, but after it as text. Write each file's name before "
            "its label."
        )
    path = context.get_derived_file_path(file, ".jsonl")
    rows = ({"path": name, "label": label} for name, label in zip(names, labels, strict=True))
    storage.write(path, "\n".join(map(json.dumps, rows)).encode())
    return ManifestFile(path, file.source, context.options)


def _pad_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(_PADDED_NUMBER_WIDTH), name)
