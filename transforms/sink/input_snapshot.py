"""The versions of the input files that the run id covers, to detect a change during the run."""

import hashlib
import pickle
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from tfr_dataset import storage
from transforms.core.errors import InputChangedError
from transforms.execution.run_context import RunContext
from transforms.io.listing import InputFile

type FileBatch = Sequence[tuple[str, int, str]]  # the fields of each file's `FileStatus`

_FILES_PER_BATCH = 4096


@dataclass(frozen=True)
class SourceIdentity:
    """What identifies an input to `--append`, apart from its files.

    Attributes:
        selects_new_items: The attribute of that name of the source.
        arguments: The hash of the attributes of a user's source.
        code: The hash of its code and attributes.
        values_digest: The hash of the other values of `Source.identity`.
    """

    selects_new_items: bool = False
    arguments: str = ""
    code: str = ""
    values_digest: str = ""


class InputSnapshotWriter:
    """Collects the files in a source's identity, while the run has no work directory yet."""

    def __init__(self, spool: IO[bytes]) -> None:
        """Buffers the files in the empty temporary file `spool`."""
        self._spool = spool
        self._batch: list[tuple[str, int, str]] = []
        self._source_identity, self._values_digest = SourceIdentity(), hashlib.sha256()

    @property
    def source_identity(self) -> SourceIdentity:
        """The recorded `SourceIdentity`, with the digest of the values that are not files."""
        return replace(self._source_identity, values_digest=self._values_digest.hexdigest())

    def add_value(self, value: object) -> None:
        """Records `value`, an element of `Source.identity` or a `SourceIdentity`."""
        if isinstance(value, InputFile | storage.FileStatus):
            self._batch.append((value.path, value.size, value.version))
            if len(self._batch) == _FILES_PER_BATCH:
                self._flush_batch()
        elif isinstance(value, SourceIdentity):
            self._source_identity = value
        elif value is not None:
            self._values_digest.update(ascii(value).encode())

    def save_snapshot(self, run: RunContext[Any]) -> None:
        """Writes the recorded files to the work directory of `run`."""
        self._flush_batch()
        self._spool.seek(0)
        with storage.create(_get_snapshot_path(run)) as stream:
            shutil.copyfileobj(self._spool, stream)

    def _flush_batch(self) -> None:
        if self._batch:
            pickle.dump(self._batch, self._spool)
            self._batch = []


def read_input_snapshot(run: RunContext[Any]) -> Iterator[FileBatch]:
    """Yields the input files as they were when `run` started, in batches."""
    with storage.open(_get_snapshot_path(run)) as stream:
        while True:
            try:
                yield pickle.load(stream)
            except EOFError:
                return


def check_files_unchanged(files: FileBatch) -> None:
    """Raises `InputChangedError` if one of `files` has changed or is gone."""
    statuses = list(map(storage.FileStatus._make, files))
    with suppress(OSError):  # One file's error is judged below.
        actual_statuses = set(storage.stat_files(file.path for file in statuses))
        statuses = [file for file in statuses if file not in actual_statuses]
    if path := next(filter(None, map(_get_path_if_changed, statuses)), None):
        raise InputChangedError.from_path(path)


def _get_path_if_changed(expected: storage.FileStatus) -> str | None:
    # A broken symbolic link is listed as an empty file, and has no status.
    try:
        actual = storage.stat(expected.path)
    except OSError:
        if expected.size:
            raise
        actual = None
    is_unchanged = actual == expected if actual else not expected.size
    return None if is_unchanged else expected.path


def _get_snapshot_path(run: RunContext[Any]) -> str:
    return run.get_work_path("input_files")
