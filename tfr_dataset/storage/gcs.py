"""The Google Cloud Storage backend. A directory is a prefix of at least one object's name."""

import base64
import errno
import io
import mimetypes
import posixpath
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from http import HTTPStatus
from itertools import batched, chain
from typing import IO, BinaryIO, cast

from google.api_core import exceptions
from google.cloud.storage import Blob

from tfr_dataset.concurrency import map_concurrently
from tfr_dataset.storage.base import FileStatus
from tfr_dataset.storage.gcs_client import IDLE_TIMEOUT_SECONDS, RETRY, get_bucket, translate_errors
from tfr_dataset.storage.gcs_download import read_body, start_download
from tfr_dataset.storage.gcs_gzip import is_gzip_encoded, iter_content, read_content
from tfr_dataset.storage.gcs_listing import (
    StoredObject,
    find_object,
    find_objects,
    list_objects,
    match_component,
)
from tfr_dataset.storage.gcs_path import GcsPath
from tfr_dataset.storage.ranges import RangeReader

MAX_CONCURRENT_REQUESTS = 32
# A larger object is buffered in a temporary file, and uploaded in chunks of this size.
_UPLOAD_CHUNK_BYTES = 32 << 20
_MAX_UPLOAD_ATTEMPTS = 5
_READ_BUFFER_BYTES = 1 << 16
_LISTING_PAGE_SIZE = 1000


class GcsStore:
    """Implements `Store` for gs:// paths, and adds reads and writes with preconditions."""

    def absolute(self, path: str) -> str:
        parsed = GcsPath.parse(path)
        normalized_name = posixpath.normpath("/" + parsed.name.lstrip("/"))
        return f"{parsed.root}{normalized_name}".rstrip("/")

    def stat(self, path: str) -> FileStatus | None:
        stored = find_object(path)
        return stored.get_status() if stored else None

    def stat_files(self, paths: Sequence[str]) -> list[FileStatus | None]:
        statuses = {file.path: file for file in self._get_statuses(find_objects(paths))}
        return list(map(statuses.get, paths))

    def is_directory(self, path: str) -> bool:
        return any(list_objects(_to_prefix(path), max_results=1))

    def walk(self, directory: str, should_skip: Callable[[str], bool]) -> Iterator[FileStatus]:
        prefix = _to_prefix(directory)

        @lru_cache(maxsize=256)
        def is_in_skipped_directory(path: str) -> bool:
            if len(path) < len(prefix):
                return False
            return is_in_skipped_directory(path.rpartition("/")[0]) or should_skip(path)

        def is_listed(stored: StoredObject) -> bool:
            parent, _, name = stored.path.rpartition("/")
            # The Cloud console creates a directory as an empty object whose name ends in a slash.
            return bool(name) and not (is_in_skipped_directory(parent) or should_skip(stored.path))

        return self._get_statuses(filter(is_listed, list_objects(prefix)))

    def glob(self, pattern: str) -> list[str]:
        return sorted({match.path.rstrip("/") for match in self._find_matches(pattern)})

    def stat_matches(
        self, pattern: str, should_skip: Callable[[str], bool]
    ) -> dict[str, FileStatus | None]:
        matches = [
            match
            for match in self._find_matches(pattern)
            if not should_skip(match.path.rstrip("/"))
        ]
        directories = dict.fromkeys(
            match.path.rstrip("/") for match in matches if match.is_directory
        )
        files = self._get_statuses(match for match in matches if not match.is_directory)
        return dict(sorted((directories | {file.path: file for file in files}).items()))

    def read(self, path: str, start: int, size: int | None, version: str | None = None) -> bytes:
        """Reads like `storage.read`. With `version`, raises OSError if the object has another."""
        if size == 0:
            return b""

        def download_range() -> bytes:
            with start_download(path, version, start, size) as response:
                if not is_gzip_encoded(response):
                    return read_body(response)
                if not start and size is None:
                    return b"".join(iter_content(path, response))
            return read_content(path, response.headers["X-Goog-Generation"], start, size)

        with translate_errors(path), suppress(exceptions.RequestRangeNotSatisfiable):
            return cast(bytes, RETRY(download_range)())
        # `start` is past the stored bytes, but may be within the content that they encode.
        stored = find_object(path)
        if stored and stored.is_gzip_encoded:
            return read_content(path, version or stored.version, start, size)
        return b""

    def read_into(self, path: str, start: int, buffer: memoryview) -> None:
        data = self.read(path, start, len(buffer))
        if len(data) < len(buffer):
            raise OSError(errno.EIO, "The file is shorter than expected", path)
        buffer[:] = data

    def open(self, path: str) -> BinaryIO:
        stored = find_object(path)
        if not stored:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path)
        fetch_range = partial(self.read, path, version=stored.version)
        if stored.is_gzip_encoded:
            fetch_range = partial(read_content, path, stored.version)
        reader = RangeReader(fetch_range, stored.get_status().size)
        return io.BufferedReader(reader, _READ_BUFFER_BYTES)

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        with tempfile.SpooledTemporaryFile(_UPLOAD_CHUNK_BYTES) as stream:
            yield cast(BinaryIO, stream)
            with translate_errors(path):
                _upload_object(path, stream)

    def compare_and_swap(self, path: str, expected_version: str | None, data: bytes | None) -> bool:
        """Replaces or deletes an object only if it still has the expected version.

        Args:
            path: The object to change.
            expected_version: Its `FileStatus.version`, or None if it must not exist.
            data: The new content, or None to delete the object.

        Returns:
            Whether the precondition held. False does not prove that nothing changed: if a
            response is lost, the retry fails the precondition because of its own first attempt.
        """
        generation = expected_version or 0
        with translate_errors(path), suppress(exceptions.PreconditionFailed):
            if data is not None:
                _upload_object(path, io.BytesIO(data), if_generation_match=generation)
                return True
            with suppress(exceptions.NotFound):
                _get_blob(path).delete(if_generation_match=generation, retry=RETRY)
                return True
        return False

    def start_flush(self, path: str) -> None:
        pass  # an uploaded object is already durable

    @contextmanager
    def flush_in_background(self, paths: Iterable[str]) -> Iterator[None]:
        yield

    def copy(self, source: str, target: str) -> None:
        with translate_errors(source):
            token = None
            while True:  # a large object takes several requests
                token, _, _ = _get_blob(target).rewrite(_get_blob(source), token, retry=RETRY)
                if not token:
                    break

    def find_stored_crc32c(self, path: str) -> int | None:
        blob = _get_blob(path)
        with translate_errors(path):
            blob.reload(retry=RETRY)
        return int.from_bytes(base64.b64decode(blob.crc32c)) if blob.crc32c else None

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), translate_errors(path):
            _get_blob(path).delete(retry=RETRY)

    def remove_tree(self, directory: str) -> None:
        paths = (file.path for file in list_objects(_to_prefix(directory)))
        for _ in self.map_concurrently(self.remove, paths):
            pass

    def map_concurrently[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return map_concurrently(
            function,
            items,
            thread_count=MAX_CONCURRENT_REQUESTS,
            max_pending=MAX_CONCURRENT_REQUESTS,
        )

    def _find_matches(self, pattern: str) -> list[StoredObject]:
        # The longest prefix that exists is taken literally, even if it contains brackets.
        root = pattern.rstrip("/")
        components = deque[str]()
        while GcsPath.parse(root).name and not self.is_directory(root):
            root, _, component = root.rpartition("/")
            components.appendleft(component)
        root_directory = StoredObject(root + "/")
        matches = [root_directory]
        for component in components:
            directories = [match.path for match in matches if match.is_directory]
            match_in_directory = partial(match_component, component)
            matches = list(
                chain.from_iterable(self.map_concurrently(match_in_directory, directories))
            )
        return [match for match in matches if not components or match != root_directory]

    def _get_statuses(self, objects: Iterable[StoredObject]) -> Iterator[FileStatus]:
        for page in batched(objects, _LISTING_PAGE_SIZE, strict=False):
            if any(stored.is_gzip_encoded for stored in page):
                yield from self.map_concurrently(StoredObject.get_status, page)
            else:
                yield from map(StoredObject.get_status, page)


def _to_prefix(directory: str) -> str:
    return directory.rstrip("/") + "/"


def _get_blob(path: str, chunk_size: int | None = None) -> Blob:
    parsed = GcsPath.parse(path)
    return get_bucket(parsed).blob(parsed.name, chunk_size=chunk_size)


def _upload_object(
    path: str, stream: IO[bytes], if_generation_match: str | int | None = None
) -> None:
    content_type, encoding = mimetypes.guess_type(posixpath.basename(path))
    if encoding or not content_type:
        content_type = "application/octet-stream"
    for attempt_number in range(1, _MAX_UPLOAD_ATTEMPTS + 1):
        try:
            _get_blob(path, chunk_size=_UPLOAD_CHUNK_BYTES).upload_from_file(
                stream,
                rewind=True,
                size=stream.seek(0, io.SEEK_END),
                content_type=content_type,
                checksum="crc32c",
                timeout=IDLE_TIMEOUT_SECONDS,
                retry=RETRY,
                if_generation_match=if_generation_match,
            )
        except exceptions.GoogleAPICallError as error:
            # RETRY repeats one chunk, but after a 410 the session and all its chunks are lost.
            if error.code != HTTPStatus.GONE or attempt_number == _MAX_UPLOAD_ATTEMPTS:
                raise
        else:
            return
