"""The backend for a local or mounted disk."""

import ctypes
import errno
import glob
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tfr_dataset.storage.base import FileStatus

# A file system commits many concurrent syncs in little more time than one.
_SYNC_THREAD_COUNT = 32
_SYNC_FILE_RANGE_WRITE = 2
# Matches the names of the temporary files that a killed process may leave.
TEMPORARY_FILE_PATTERN = f".{'[0-9a-f]' * 16}.partial"


class LocalStore:
    """Implements `Store` for local paths."""

    def absolute(self, path: str) -> str:
        return os.path.abspath(os.path.expanduser(path))

    def stat(self, path: str) -> FileStatus | None:
        try:
            return _stat_regular_file(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stat_files(self, paths: Sequence[str]) -> list[FileStatus | None]:
        return list(map(self.stat, paths))

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path)

    def walk(self, directory: str, should_skip: Callable[[str], bool]) -> Iterator[FileStatus]:
        return _walk_directory(directory, should_skip, ancestors=())

    def glob(self, pattern: str) -> list[str]:
        # The longest prefix that exists is taken literally, even if it contains brackets.
        root = pattern
        while not os.path.isdir(root):
            root = os.path.dirname(root) or "."
        matches = glob.iglob(os.path.relpath(pattern, root), root_dir=root, recursive=True)
        return sorted(root if match == "." else os.path.join(root, match) for match in matches)

    def stat_matches(
        self, pattern: str, should_skip: Callable[[str], bool]
    ) -> dict[str, FileStatus | None]:
        return {path: self.stat(path) for path in self.glob(pattern) if not should_skip(path)}

    def read(self, path: str, start: int, size: int | None) -> bytes:
        with open(path, "rb", buffering=0) as stream:
            if start:
                stream.seek(start)
            data = stream.read(-1 if size is None else size)
            # An unbuffered read may return fewer bytes than the file has.
            while size and len(data) < size and (remainder := stream.read(size - len(data))):
                data += remainder
            return data

    def read_into(self, path: str, start: int, buffer: memoryview) -> None:
        with open(path, "rb", buffering=0) as stream:
            stream.seek(start)
            while len(buffer):
                byte_count = stream.readinto(buffer)
                if not byte_count:
                    raise OSError(errno.EIO, "The file is shorter than expected", path)
                buffer = buffer[byte_count:]

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        temporary_path = _get_temporary_path(path)
        try:
            with open(temporary_path, "wb") as stream:
                yield stream
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            os.replace(temporary_path, path)
        except BaseException as error:
            self.remove(temporary_path)
            if (
                isinstance(error, OSError)
                and error.errno
                and error.filename in (None, temporary_path)
            ):
                error.filename = path
            raise

    def start_flush(self, path: str) -> None:
        if sys.platform == "linux":  # A failure to write is still reported by the later sync.
            with open(path, "rb", buffering=0) as stream:
                libc, whole_file = ctypes.CDLL(None), (ctypes.c_int64(0), ctypes.c_int64(0))
                libc.sync_file_range(stream.fileno(), *whole_file, _SYNC_FILE_RANGE_WRITE)

    @contextmanager
    def flush_in_background(self, paths: Iterable[str]) -> Iterator[None]:
        with ThreadPoolExecutor(_SYNC_THREAD_COUNT) as pool:
            futures = [pool.submit(_sync_file, path) for path in paths]
            yield
            for future in futures:
                future.result()

    def copy(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        temporary_path = _get_temporary_path(source)
        try:
            os.link(source, temporary_path)
            os.replace(temporary_path, target)
        except OSError:  # FAT and many mounted file systems have no hard links.
            with open(source, "rb") as input_stream, self.create(target, True) as output_stream:
                shutil.copyfileobj(input_stream, output_stream)
        finally:
            self.remove(temporary_path)  # It remains if `target` was a link to the same file.

    def compare_and_swap(self, path: str, expected_version: str | None, data: bytes) -> bool:
        file = self.stat(path)
        if (file.version if file else None) != expected_version:
            return False
        with self.create(path, True) as stream:
            stream.write(data)
        return True

    def find_stored_crc32c(self, path: str) -> int | None:
        return None

    def remove(self, path: str) -> None:
        if os.path.isdir(path):
            with suppress(OSError):
                os.rmdir(path)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.remove(path)

    def remove_tree(self, directory: str) -> None:
        shutil.rmtree(directory, ignore_errors=True)

    def map_concurrently[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return map(function, items)  # local requests have no latency that threads would hide


def _get_temporary_path(sibling_path: str) -> str:
    return os.path.join(os.path.dirname(sibling_path), f".{os.urandom(8).hex()}.partial")


def _walk_directory(
    directory: str, should_skip: Callable[[str], bool], ancestors: tuple[str, ...]
) -> Iterator[FileStatus]:
    """Follows symbolic links. `ancestors` holds the real paths above, to detect cycles."""
    if ancestors and not os.path.islink(directory):
        real_path = os.path.join(ancestors[-1], os.path.basename(directory))
    else:
        real_path = os.path.realpath(directory)
    if real_path in ancestors or not os.path.isdir(directory):
        return
    with os.scandir(directory) as entries:
        # With the trailing slash, the paths sort as an object store lists the same tree.
        paths = [entry.path + "/" if _is_directory(entry) else entry.path for entry in entries]
    for path in sorted(paths):
        if path[-1] == "/":
            subdirectory = path[:-1]
            if not should_skip(subdirectory):
                yield from _walk_directory(subdirectory, should_skip, (*ancestors, real_path))
        elif not should_skip(path) and (file := _stat_listed_file(path)):
            yield file


def _stat_listed_file(path: str) -> FileStatus | None:
    """Reports a broken link as an empty file, so that it is not silently omitted."""
    try:
        return _stat_regular_file(path)
    except OSError:
        return FileStatus(path, 0, "broken link")


def _stat_regular_file(path: str) -> FileStatus | None:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return None
    # The change time detects a file that was replaced by one with the same modification time.
    return FileStatus(path, status.st_size, f"{status.st_mtime_ns}/{status.st_ctime_ns}")


def _is_directory(entry: os.DirEntry[str]) -> bool:
    """Makes a system call only for a symbolic link."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _sync_file(path: str) -> None:
    with open(path, "r+b", buffering=0) as stream:
        os.fsync(stream.fileno())
