"""The commit protocol of every change to a dataset: overwrite, append, replace and drop.

At each instant manifest.json lists files that are complete, so a kill leaves one whole dataset:

1. A journal lists every path that the old or the new dataset has.
2. The staged files are copied to their paths, except those that the old dataset uses.
3. The new manifest is written. It refers to the staged copies of the remaining files.
4. Those files are copied to their paths, and the manifest is written again.
5. The journal's paths that the manifest lacks are archived or deleted, and then the journal.

Step 3 is the commit. Whoever holds the lock next can run steps 4 and 5 from what is stored, which
completes a change that was committed and undoes one that was not.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

from tfr_dataset import storage
from tfr_dataset.format import layout
from tfr_dataset.format.manifest import Manifest
from transforms.core.errors import ConversionError, OutputConflictError
from transforms.core.flag_inheritance import find_manifest
from transforms.execution.output_lock import OutputLock
from transforms.sink import output_files, work_files


@dataclass(frozen=True)
class StagedDataset:
    """A complete dataset that awaits its commit.

    Attributes:
        manifest: Its manifest.
        sources: For each relative path to write, the full path of a file in the output directory
            that has the content. The other files of `manifest` are already in place.
        base_run_id: The run id of the dataset that it extends. None if it replaces any dataset.
    """

    manifest: Manifest
    sources: dict[str, str]
    base_run_id: str | None = None


def begin_commit(staged: StagedDataset, lock: OutputLock) -> dict[str, str]:
    """Runs step 1, and returns the `sources` of step 2, for workers to pass to `copy_staged_files`.

    Raises:
        OutputConflictError: Another run has changed the dataset, or a user's file is in the way.
    """
    directory = lock.output_directory
    current = find_manifest(directory)
    if staged.base_run_id not in (None, current.run_id if current else ""):
        raise _create_conflict_error(directory)
    owned_names = output_files.list_owned_files(directory, current)
    output_files.check_no_foreign_files(directory, staged.sources, owned_names)
    lock.confirm()
    journal = json.dumps(sorted(owned_names | staged.sources.keys())).encode()
    storage.write(output_files.get_journal_path(directory), journal, durable=True)

    # TFDS reads no manifest, so its file must not describe shards that are yet to be replaced.
    used_names = {*current.checksums, layout.TFDS_INFO} if current else set()
    return {name: path for name, path in staged.sources.items() if name not in used_names}


def copy_staged_files(directory: str, sources: Mapping[str, str]) -> None:
    """Runs step 2 in `directory` for some of the `sources` from `begin_commit`.

    Raises:
        ConversionError: A staged file is missing.
    """
    try:
        _copy_files(directory, sources)
    except FileNotFoundError as error:
        raise ConversionError(
            f"{error.filename}: this file is missing. Run the same command again."
        ) from None


def commit_dataset(staged: StagedDataset, lock: OutputLock, *, is_copied: bool = False) -> None:
    """Makes `staged` the dataset in the directory of `lock`. `finish_commit` must follow.

    Args:
        staged: The dataset.
        lock: The lock on the output directory.
        is_copied: Whether the attempt of `lock` has run step 2 for every file but TFDS's.

    Raises:
        OutputConflictError: Another run has changed the dataset, or a user's file is in the way.
        ConversionError: A staged file is missing.
    """
    directory = lock.output_directory
    manifest_version = _get_manifest_version(directory)
    sources = begin_commit(staged, lock)
    pending_sources = _select_uncopied_files(directory, sources) if is_copied else sources
    copy_staged_files(directory, pending_sources)
    locations = {
        name: path.removeprefix(f"{directory}/")
        for name, path in staged.sources.items()
        if name not in sources
    }
    manifest = replace(_relocate_shards(staged.manifest, locations), locations=locations)
    _replace_manifest(manifest, manifest_version, lock)


def begin_replacement(lock: OutputLock) -> dict[str, str]:
    """Returns the `sources` of step 4, if it is due, for workers to pass to `replace_files`."""
    directory = lock.output_directory
    manifest = find_manifest(directory)
    if manifest is None or not manifest.locations:
        return {}
    lock.confirm()
    if _restore_paths(manifest).splits != manifest.splits:  # TFDS would mix old and new shards.
        storage.remove(storage.join(directory, layout.TFDS_INFO))
    return {name: storage.join(directory, path) for name, path in manifest.locations.items()}


def replace_files(directory: str, sources: Mapping[str, str]) -> None:
    """Makes the copies of step 4 in `directory` for some of the `sources`."""
    # Another try of this bundle may have published and deleted a staged file. If it was lost
    # instead, the checksums show that, and --overwrite can rebuild the dataset.
    _copy_files(directory, sources, missing_ok=True)


def publish_staged_files(lock: OutputLock, *, is_copied: bool = False) -> None:
    """Runs step 4, if it is due, after which the dataset needs no work file.

    Args:
        lock: The lock on the output directory.
        is_copied: Whether the attempt of `lock` has run `replace_files` for every file but TFDS's.
    """
    directory = lock.output_directory
    manifest_version, manifest = _get_manifest_version(directory), find_manifest(directory)
    if manifest is None or not manifest.locations:
        return
    sources = begin_replacement(lock)
    if is_copied:
        sources = {name: path for name, path in sources.items() if name == layout.TFDS_INFO}
    replace_files(directory, sources)
    _replace_manifest(_restore_paths(manifest), manifest_version, lock)


def list_obsolete_files(lock: OutputLock) -> dict[str, str]:
    """Returns the remaining files of step 5 after step 4, for workers to pass to `retire_files`.

    Returns:
        For each relative path, the path at which to archive the file, or "" to only delete it.
    """
    directory = lock.output_directory
    kept_names = output_files.list_dataset_files(find_manifest(directory))
    names = sorted(output_files.read_journal(directory) - kept_names)
    files = storage.stat_files(storage.join(directory, name) for name in names)
    lock.confirm()
    return {
        name: path if (path := layout.get_archived_shard_path(name)) in kept_names else ""
        for name in compress(names, files)
    }


def retire_files(directory: str, archive_paths: Mapping[str, str]) -> None:
    """Archives and deletes some files of `directory`, which `archive_paths` has as its keys."""
    sources = {path: storage.join(directory, name) for name, path in archive_paths.items() if path}
    _copy_files(directory, sources, missing_ok=True)
    output_files.delete_files(directory, archive_paths)


def finish_commit(lock: OutputLock) -> None:
    """Completes or undoes the last commit in the directory of `lock`, if it is unfinished."""
    directory = lock.output_directory
    journal_names = output_files.read_journal(directory)
    if not journal_names:
        return
    publish_staged_files(lock)
    retire_files(directory, list_obsolete_files(lock))
    kept_names = output_files.list_dataset_files(find_manifest(directory))
    output_files.delete_empty_directories(directory, journal_names - kept_names)
    for subdirectory in (directory, storage.join(directory, layout.INDEX)):
        work_files.delete_temporary_files(subdirectory)
    storage.remove(output_files.get_journal_path(directory))


def _restore_paths(manifest: Manifest) -> Manifest:
    """Returns `manifest` as it is after step 4."""
    names = {location: name for name, location in manifest.locations.items()}
    return replace(_relocate_shards(manifest, names), locations={})


def _select_uncopied_files(directory: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Another try of this bundle may have failed and undone step 2, so the copies are looked up."""
    copies = storage.stat_files(storage.join(directory, name) for name in sources)
    return {
        name: path
        for (name, path), copy in zip(sources.items(), copies, strict=True)
        if copy is None or name == layout.TFDS_INFO
    }


def _copy_files(directory: str, sources: Mapping[str, str], *, missing_ok: bool = False) -> None:
    """Copies `sources` into `directory`. The file by which TFDS finds a dataset comes last."""

    def copy_file(name: str) -> None:
        with suppress(*([FileNotFoundError] if missing_ok else [])):
            storage.copy(sources[name], storage.join(directory, name))

    names = [name for name in sources if name != layout.TFDS_INFO]
    list(storage.map_concurrently(directory, copy_file, names))
    if layout.TFDS_INFO in sources:
        copy_file(layout.TFDS_INFO)


def _relocate_shards(manifest: Manifest, new_paths: Mapping[str, str]) -> Manifest:
    splits = {name: split.move_shards(new_paths) for name, split in manifest.splits.items()}
    return replace(manifest, splits=splits)


def _get_manifest_version(directory: str) -> str | None:
    file = storage.stat(storage.join(directory, layout.MANIFEST))
    return file.version if file else None


def _replace_manifest(manifest: Manifest, expected_version: str | None, lock: OutputLock) -> None:
    """The precondition stops a worker that stalled and lost the lock after it confirmed it."""
    lock.confirm()
    path = storage.join(lock.output_directory, layout.MANIFEST)
    if not storage.replace_if_unchanged(path, expected_version, manifest.to_json()):
        raise _create_conflict_error(lock.output_directory)


def _create_conflict_error(directory: str) -> OutputConflictError:
    return OutputConflictError(
        f"Another run changed {directory} meanwhile, so this one has changed nothing. Run the same "
        "command again."
    )
