"""Finds the manifests and label files of an input."""

import posixpath
import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.core.split_names import find_split_mention
from transforms.io.file_names import is_non_data_file, strip_compression_suffix
from transforms.io.input_file import FileReference, open_file
from transforms.sources.media import path_rules
from transforms.sources.media.layouts.base import DETECTION_SAMPLE_SIZE
from transforms.sources.media.layouts.class_directories import get_directory_labels
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.directory_roles import DirectoryLabels
from transforms.sources.media.layouts.manifest import positional_labels
from transforms.sources.media.layouts.manifest.line_list import starts_with_media_path
from transforms.sources.media.layouts.manifest.manifest_file import ManifestFile
from transforms.sources.media.layouts.manifest.saved_rows import TABLE_SCAN_NAME
from transforms.sources.media.media_type import MediaType
from transforms.sources.media.path_resolver import PathReference

_MANIFEST_SUFFIXES = (*path_rules.TABLE_SUFFIXES, ".json", ".txt")
_LIKELY_MANIFEST_NAME = re.compile(
    r"label|annot|train|val|test|caption|^gt|truth|token", re.IGNORECASE
)
_HEAD_BYTES = 1 << 16


class DiscoveredManifest(NamedTuple):
    """A manifest of an input.

    Attributes:
        file: The file in the input, which its paths are relative to.
        table: Reads its rows.
        split: The split of the rows that state none.
    """

    file: FileReference
    table: ManifestFile
    split: str | None


def find_manifests(context: FormatContext) -> Iterator[DiscoveredManifest]:
    """Returns the `--label_file`s that apply to the input of `context`, or else its manifests.

    Raises:
        ConversionError: If a file that appears to be a manifest cannot be read.
    """
    directory_labels = get_directory_labels(context) if context.files.media_counts else {}
    if context.options.label_file:
        return _open_label_files(context, directory_labels)
    return _search_metadata_files(context, directory_labels)


def _open_label_files(
    context: FormatContext, directory_labels: dict[str, DirectoryLabels]
) -> Iterator[DiscoveredManifest]:
    for label_file in context.options.label_file:
        file = FileReference(posixpath.basename(label_file.path), label_file.path, label_file.path)
        for split in positional_labels.find_target_splits(label_file, directory_labels):
            table = open_manifest(context, file, split)
            if not table.has_media_column:
                table = positional_labels.convert_labels(context, file, split, directory_labels)
            yield DiscoveredManifest(file, table, split)


def _search_metadata_files(
    context: FormatContext, directory_labels: dict[str, DirectoryLabels]
) -> Iterator[DiscoveredManifest]:
    files = context.files
    class_directories = _list_class_directories(context, directory_labels)
    sidecar_count = 0
    for file in files.iter_metadata_files(*_MANIFEST_SUFFIXES):
        if file.source == files.path:
            yield DiscoveredManifest(file, open_manifest(context, file, files.split), files.split)
            continue
        directory = file.name.rpartition("/")[0]
        if directory in class_directories or path_rules.is_submission_template(file.name):
            continue
        # There may be millions of sidecars. The check of unused files covers those not opened.
        is_sidecar = files.has_media_file_with_stem(path_rules.split_suffix(file.name)[0])
        if is_sidecar and sidecar_count >= DETECTION_SAMPLE_SIZE:
            continue
        split = context.find_split_in_name(file)
        if table := _open_if_manifest(context, file, split, directory_labels):
            yield DiscoveredManifest(file, table, split)
        elif is_sidecar:
            sidecar_count += 1


def _list_class_directories(
    context: FormatContext, directory_labels: dict[str, DirectoryLabels]
) -> set[str]:
    """Returns the directories that belong to one class, whose files are no manifests."""
    # The only directory may be a wrapper, with its manifest inside.
    if context.options.format or len({labels.label for labels in directory_labels.values()}) < 2:
        return set()
    class_directories = set()
    for directory, labels in directory_labels.items():
        if labels.label:
            class_directories.add(directory)
            parent_directory, name = posixpath.split(directory)
            if path_rules.is_container_directory(name, context.media_type):
                class_directories.add(parent_directory)
    return class_directories


def _open_if_manifest(
    context: FormatContext,
    file: FileReference,
    split: str | None,
    directory_labels: dict[str, DirectoryLabels],
) -> ManifestFile | None:
    media_type = context.media_type
    file_name = posixpath.basename(file.name)
    suffix = path_rules.get_suffix(file_name)
    if suffix == ".txt":
        lines = _read_head(file).splitlines()[:DETECTION_SAMPLE_SIZE]
        if not _may_be_text_manifest(file_name, lines, media_type):
            return None
        if directory_labels and all(_is_bare_label(line, media_type) for line in lines):
            labels = positional_labels.convert_if_labels(context, file, split, directory_labels)
            # Distinct words are the stems of a split's members, or else class names.
            if labels or not find_split_mention(file_name):
                return labels
    try:
        table = open_manifest(context, file, split)
        return table if table.has_media_column else None
    except ConversionError:
        # A malformed file is an error only if it appears to be a manifest.
        head = _read_head(file)
        mentions_media = any(media_suffix in head.lower() for media_suffix in media_type.suffixes)
        if mentions_media or suffix == ".parquet":
            raise
        return None


def _read_head(file: FileReference) -> str:
    with open_file(file) as stream:
        return stream.read(_HEAD_BYTES).decode(errors="replace")


def _may_be_text_manifest(file_name: str, lines: list[str], media_type: MediaType) -> bool:
    if is_non_data_file(file_name):
        return False
    return (
        bool(_LIKELY_MANIFEST_NAME.search(file_name) or find_split_mention(file_name))
        or file_name.lower().startswith(media_type.manifest_name_prefixes)
        or any(starts_with_media_path(line, media_type) for line in lines[:2])
    )


def _is_bare_label(line: str, media_type: MediaType) -> bool:
    return len(line.split()) < 2 and not starts_with_media_path(line, media_type)


def open_manifest(context: FormatContext, file: FileReference, split: str | None) -> ManifestFile:
    """Returns the table in `file` of the input of `context`, whose rows belong to `split`."""
    path = file.path
    if file.layers:  # The table readers take storage paths, so an archive member is copied out.
        suffix = path_rules.get_suffix(strip_compression_suffix(file.name))
        path = context.get_derived_file_path(file, suffix)
        if not storage.stat(path):
            with open_file(file) as stream, storage.create(path) as output:
                shutil.copyfileobj(stream, output)

    def media_file_exists(referenced_path: str) -> bool:
        return context.has_media_file(PathReference(referenced_path, file, split))

    scan = context.files.find_scan(file, TABLE_SCAN_NAME)
    return ManifestFile(path, file.source, context.options, media_file_exists, scan)
