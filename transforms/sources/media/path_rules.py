"""Classifies files and directories by their names."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from transforms.core.split_names import find_split_mention
from transforms.io.file_names import (
    is_non_data_file,
    normalize_name,
    strip_archive_suffix,
    strip_compression_suffix,
)
from transforms.sources.media.media_type import MediaType

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".arrow"})
SAMPLE_SIDECAR_SUFFIXES = (".cls", ".txt", ".json")
_ANNOTATION_SUFFIXES = {".txt", ".json", ".xml", ".yaml", ".yml", ".cls", ".names", ".labels"}
_DOCUMENT_SUFFIXES = {".md", ".html", ".pdf", ".rtf", ".doc", ".docx", ".xls", ".xlsx"}
_SCRIPT_SUFFIXES = {".py", ".ipynb", ".sh", ".ini", ".pbtxt", ".data"}
_TOOL_OUTPUT_SUFFIXES = {".mat", ".npy", ".npz", ".cache", ".log", ".xmp", ".aae", ".md5"}
METADATA_SUFFIXES = TABLE_SUFFIXES.union(
    _ANNOTATION_SUFFIXES, _DOCUMENT_SUFFIXES, _SCRIPT_SUFFIXES, _TOOL_OUTPUT_SUFFIXES
)

_MAX_PATH_LENGTH = 4000
_NAMED_SHARD = re.compile(r"(.*?)[-_ ]?(?:part|shard|batch|chunk)[-_ ]?\d+", re.IGNORECASE)
_NUMBERED_SHARD = re.compile(r"(.*)-\d{3,}")


def split_suffix(name: str) -> tuple[str, str]:
    """Returns `posixpath.splitext(name)`, which costs three times as much for each listed file."""
    stem, _, suffix = name.rpartition(".")
    if stem and stem[-1] not in "./" and "/" not in suffix:
        return stem, f".{suffix}"
    return posixpath.splitext(name)


def get_suffix(name: str) -> str:
    """Returns the lowercase suffix of `name` with its dot, or "" if it has none."""
    return split_suffix(name)[1].lower()


def get_sample_key(name: str) -> str:
    """Returns WebDataset's sample key: the path `name` up to the first dot of its file name."""
    dot_index = name.find(".", name.rfind("/") + 1)
    return name if dot_index < 0 else name[:dot_index]


def strip_known_suffix(name: str, media_type: MediaType) -> str:
    """Returns `name` without the suffix of a `media_type` file, a metadata file or an archive."""
    stem, suffix = split_suffix(name)
    if suffix.lower() in media_type.suffixes or suffix.lower() in METADATA_SUFFIXES:
        return stem
    return strip_archive_suffix(name)


def strip_media_suffix(name: str, media_type: MediaType) -> str:
    """Returns `name` without the suffix of a `media_type` file, which may be compressed."""
    stem, suffix = split_suffix(strip_compression_suffix(name))
    return stem if suffix.lower() in media_type.suffixes else name


def is_submission_template(name: str) -> bool:
    """Returns whether `name` is a competition's example of predictions, which has no labels."""
    return "submission" in name.rpartition("/")[2].lower()


def is_metadata_file(name: str, media_type: MediaType) -> bool:
    """Returns whether `name` is an annotation, table, document or other known non-media file."""
    suffix = get_suffix(strip_compression_suffix(name))
    if suffix in media_type.suffixes:
        return False
    return suffix in METADATA_SUFFIXES or is_non_data_file(name)


def is_container_directory(name: str, media_type: MediaType) -> bool:
    """Returns whether the directory `name` says only that `media_type` files are inside."""
    name = name.lower()
    return name == "data" or name in media_type.container_directories


def list_significant_directories(directory: str, media_type: MediaType) -> list[str]:
    """Returns the lowercase components of `directory` that are not containers of `media_type`."""
    return [
        name
        for name in directory.lower().split("/")
        if name not in ("", ".", "..") and not is_container_directory(name, media_type)
    ]


def find_wrapper(paths: Iterable[Sequence[str]]) -> list[str]:
    """Returns the leading components that all `paths` have in common."""
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return [names[0] for names in levels]


def normalize_referenced_path(referenced_path: str) -> str:
    """Returns a path from a manifest or annotation file in the form of the names in an input."""
    return posixpath.normpath(normalize_name(referenced_path.strip().replace("\\", "/")))


def resolve_referenced_path(manifest_path: str, referenced_path: str) -> str | None:
    """Resolves a path that a manifest contains.

    Args:
        manifest_path: The storage path of the manifest.
        referenced_path: An absolute path, or one relative to the manifest's directory.

    Returns:
        The storage path, or None for an invalid path or a web URL, which is never fetched.
    """
    path = referenced_path.strip().replace("\\", "/").removeprefix("file://")
    if "://" in path or "\0" in path or len(path) > _MAX_PATH_LENGTH:
        return path if path.startswith("gs://") else None
    scheme, separator, directory = posixpath.dirname(manifest_path).rpartition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(directory, path))


def find_shard_split(archive_stem: str, media_type: MediaType) -> str | None:
    """Recognizes the name of one shard of a multi-part archive, such as train-00012.

    Args:
        archive_stem: The archive's file name without its suffix.
        media_type: Supplies further words that name shards.

    Returns:
        The split that the shard belongs to, "" for a shard of the entire input, or None if the
        archive is not a shard.
    """
    if re.search(r"[-_]\d+$", archive_stem) and (split := find_split_mention(archive_stem)):
        return split
    if match := _NAMED_SHARD.fullmatch(archive_stem) or _NUMBERED_SHARD.fullmatch(archive_stem):
        return find_split_mention(match[1]) or ""
    prefixes = "|".join(map(re.escape, ("data", *media_type.shard_prefixes)))
    return "" if re.fullmatch(rf"(?:{prefixes})[-_]?\d+", archive_stem, re.IGNORECASE) else None
