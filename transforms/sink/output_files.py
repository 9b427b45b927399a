"""Which files in the output directory belong to a dataset. No other file is replaced or deleted."""

import json
import re
from collections.abc import Collection, Iterable

from tfr_dataset import storage
from tfr_dataset.format import layout
from tfr_dataset.format.checksum import compute_file_checksum
from tfr_dataset.format.manifest import Manifest
from transforms.core.errors import OutputConflictError
from transforms.core.flag_inheritance import find_manifest


def get_journal_path(output_directory: str) -> str:
    """Returns the file that lists our files in `output_directory` during a commit."""
    return storage.join(output_directory, layout.WORK, "publishing.json")


def read_journal(output_directory: str) -> set[str]:
    """Returns the relative paths in the journal of `output_directory`, if there is one."""
    try:
        return set(json.loads(storage.read(get_journal_path(output_directory))))
    except (FileNotFoundError, NotADirectoryError):
        return set()


def find_complete_manifest(output_directory: str, run_id: str) -> Manifest | None:
    """Returns the manifest in `output_directory` if it has `run_id` and no file lacks bytes."""
    manifest = find_manifest(output_directory)
    if manifest is None or manifest.run_id != run_id:
        return None
    expected_sizes = {
        storage.join(output_directory, name): checksum.bytes
        for name, checksum in manifest.checksums.items()
    }
    files = storage.stat_files(expected_sizes)
    is_complete = all(file and file.size == expected_sizes[file.path] for file in files)
    return manifest if is_complete else None


def has_valid_checksums(output_directory: str, manifest: Manifest) -> bool:
    """Reads the files of `manifest` in `output_directory`, and returns whether all are intact."""
    checksums = manifest.checksums

    def is_intact(name: str) -> bool:
        return compute_file_checksum(storage.join(output_directory, name)) == checksums[name]

    return all(storage.map_concurrently(output_directory, is_intact, checksums))


def list_dataset_files(manifest: Manifest | None) -> set[str]:
    """Returns the relative paths that the dataset of `manifest` may have, in all its versions."""
    if manifest is None:
        return {layout.MANIFEST}
    archived_paths = manifest.list_archived_paths()
    return {layout.MANIFEST, *manifest.checksums, *manifest.locations, *archived_paths}


def list_owned_files(output_directory: str, manifest: Manifest | None = None) -> set[str]:
    """Returns the relative paths in `output_directory` that a run may replace or delete.

    Args:
        output_directory: The directory.
        manifest: Its manifest, if the caller has read it.
    """
    dataset_files = list_dataset_files(manifest or find_manifest(output_directory))
    return dataset_files | read_journal(output_directory)


def check_no_foreign_files(
    output_directory: str, names: Iterable[str], owned_names: set[str] | None = None
) -> None:
    """Raises `OutputConflictError` if one of `names` in `output_directory` is a user's file.

    Args:
        output_directory: The directory.
        names: The relative paths to check.
        owned_names: The result of `list_owned_files`, if the caller has it.
    """
    unowned_names = sorted(set(names) - (owned_names or list_owned_files(output_directory)))
    paths = [storage.join(output_directory, name) for name in unowned_names]
    if foreign_file := next(filter(None, storage.stat_files(paths)), None):
        raise OutputConflictError(
            f"{foreign_file.path} is not part of a dataset, and this run would replace it. "
            "Move it away, or choose another --output."
        )


def delete_files(output_directory: str, names: Collection[str]) -> None:
    """Deletes the files `names` in `output_directory`, and the subdirectories that become empty."""
    paths = (storage.join(output_directory, name) for name in names)
    list(storage.map_concurrently(output_directory, storage.remove, paths))
    delete_empty_directories(output_directory, names)


def delete_empty_directories(output_directory: str, names: Iterable[str]) -> None:
    """Deletes the empty subdirectories of `output_directory` above the relative paths `names`."""
    directories = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
    for directory in sorted(directories, reverse=True):
        storage.remove(storage.join(output_directory, directory))
