"""File operations on the local disk and on Google Cloud Storage.

Paths are strings, and every failure is an `OSError` whose `filename` is the path.
"""

import errno
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from typing import BinaryIO

from tfr_dataset.storage.base import FileStatus, Store
from tfr_dataset.storage.gcs_path import GcsPath
from tfr_dataset.storage.local import LocalStore

__all__ = ["FileStatus"]

# pathlib turns gs://bucket into gs:/bucket, which must not become a local directory.
_URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://|gs:/")
_LOCAL_STORE = LocalStore()


def is_remote(path: str) -> bool:
    """Returns whether `path` starts with a URL scheme."""
    return bool(_URL_SCHEME.match(path))


def get_billing_project(path: str) -> str:
    """Returns the project in a path of the form gs://PROJECT@BUCKET/NAME, if there is one."""
    return GcsPath.parse(path).billing_project if path.startswith("gs://") else ""


def get_store(path: str) -> Store:
    """Returns the backend that serves `path`.

    Raises:
        OSError: The scheme is not gs://, or the Cloud Storage client is not installed.
    """
    if not is_remote(path):
        return _LOCAL_STORE
    if not path.startswith("gs://"):
        raise OSError(errno.EINVAL, "Expected a local path or gs://BUCKET/PATH", path)
    try:
        from tfr_dataset.storage.gcs import GcsStore
    except ImportError:
        message = "Cloud Storage requires the extra `gcp`: pip install 'tfrecord-etl[gcp]'"
        raise OSError(errno.ENOTSUP, message, path) from None
    return GcsStore()


def join(directory: str, *names: str) -> str:
    """Returns `directory` and `names` joined with slashes."""
    return "/".join([directory.rstrip("/"), *names])


def absolute(path: str) -> str:
    """Returns the normalized absolute form of `path`, which means the same on every worker."""
    return get_store(path).absolute(path)


def stat(path: str) -> FileStatus | None:
    """Returns the status of the file at `path`, or None if it is missing or a directory."""
    return get_store(path).stat(path)


def stat_files(paths: Iterable[str]) -> list[FileStatus | None]:
    """Returns the `stat` of each of `paths`. Neighbors in a bucket share one request."""
    groups = (list(group) for _, group in groupby(paths, is_remote))
    return [status for group in groups for status in get_store(group[0]).stat_files(group)]


def is_directory(path: str) -> bool:
    """Returns whether `path` is a directory or, in a bucket, the prefix of some object."""
    return get_store(path).is_directory(path)


def walk(
    directory: str, should_skip: Callable[[str], bool] = lambda path: False
) -> Iterator[FileStatus]:
    """Lists a directory recursively.

    Args:
        directory: The directory to list. If it does not exist, the result is empty.
        should_skip: Called with the path of each file and subdirectory. True leaves out the
            file, or the subdirectory with all its content.

    Returns:
        The files, sorted by path.
    """
    return get_store(directory).walk(directory, should_skip)


def glob(pattern: str) -> list[str]:
    """Returns the files and directories that match `pattern`, sorted. `**` is recursive."""
    return get_store(pattern).glob(pattern)


def stat_matches(
    pattern: str, should_skip: Callable[[str], bool] = lambda path: False
) -> dict[str, FileStatus | None]:
    """Combines `glob` and `stat`, without a request for each match.

    Args:
        pattern: As for `glob`.
        should_skip: Called with the path of each match. True leaves it out.

    Returns:
        The status of each match by its path, in sorted order. That of a directory is None.
    """
    return get_store(pattern).stat_matches(pattern, should_skip)


def read(path: str, start: int = 0, size: int | None = None) -> bytes:
    """Reads a file or a byte range of it.

    Args:
        path: The file to read.
        start: The offset of the first byte.
        size: The maximum number of bytes, or None to read to the end of the file.

    Returns:
        The bytes, which are fewer than `size` if the file ends first.
    """
    return get_store(path).read(path, start, size)


def read_into(path: str, start: int, buffer: memoryview) -> None:
    """Fills `buffer` with the bytes of `path` from the offset `start`.

    Raises:
        OSError: The file ends before `buffer` is full.
    """
    get_store(path).read_into(path, start, buffer)


def open(path: str) -> BinaryIO:
    """Opens `path` as a seekable binary stream for reading."""
    return get_store(path).open(path)


def create(path: str, *, durable: bool = False) -> AbstractContextManager[BinaryIO]:
    """Creates or replaces a file atomically, along with any missing parent directories.

    Args:
        path: The file to write.
        durable: Whether to sync the content to disk, so that it survives a power failure.

    Returns:
        A context manager for a binary stream. The file appears when the block exits normally,
        and does not appear if the block raises.
    """
    return get_store(path).create(path, durable)


def write(path: str, data: bytes, *, durable: bool = False) -> None:
    """Writes `data` to `path` atomically. `durable` is as for `create`."""
    with create(path, durable=durable) as stream:
        stream.write(data)


def start_flush(path: str) -> None:
    """Lets the disk start to store the file `path`, so that a later sync has less to wait for."""
    get_store(path).start_flush(path)


def flush_in_background(paths: Sequence[str]) -> AbstractContextManager[None]:
    """Returns a context manager that syncs `paths` to disk during its block, then waits for it."""
    return get_store(paths[0]).flush_in_background(paths)


def copy(source: str, target: str) -> None:
    """Replaces `target` atomically with a copy of `source`: on disk, a hard link if possible."""
    get_store(source).copy(source, target)


def replace_if_unchanged(path: str, expected_version: str | None, data: bytes) -> bool:
    """Writes `data` durably to `path`, unless the file has changed.

    Cloud Storage checks and writes in one step. On disk, the caller must hold a lock.

    Args:
        path: The file to write.
        expected_version: Its `FileStatus.version`, or None if it must not exist.
        data: The new content.

    Returns:
        Whether the file now has this content.
    """
    if get_store(path).compare_and_swap(path, expected_version, data):
        return True
    return stat(path) is not None and read(path) == data


def find_stored_crc32c(path: str) -> int | None:
    """Returns the CRC32C that the backend keeps for the file at `path`, if it keeps one."""
    return get_store(path).find_stored_crc32c(path)


def remove(path: str) -> None:
    """Removes the file or empty directory at `path`, if there is one."""
    get_store(path).remove(path)


def remove_tree(directory: str) -> None:
    """Removes `directory` and all its content, if it exists."""
    get_store(directory).remove_tree(directory)


def map_concurrently[T, R](
    path: str, function: Callable[[T], R], items: Iterable[T]
) -> Iterator[R]:
    """Maps a function that makes storage requests, with the concurrency that suits a backend.

    Args:
        path: Any path in the backend that `function` accesses.
        function: Called once for each item, possibly from another thread.
        items: The inputs, which are consumed lazily.

    Returns:
        The results in input order. Nothing runs until they are iterated.
    """
    return get_store(path).map_concurrently(function, items)
