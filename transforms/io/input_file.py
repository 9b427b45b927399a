"""References to input files, which may be nested in archives, and the reader that opens them."""

import io
import struct
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, Protocol, Self, cast

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.io.compression import (
    ArchiveCodec,
    explain_read_error,
    is_decompression_error,
    wrap_decompressor,
)

MAX_FILE_BYTES = 256 << 20
_ARCHIVE_ERRORS = (struct.error, tarfile.TarError, zipfile.BadZipFile)
# A zip member's local header ends with the lengths of the name and the extra field that follow it.
_ZIP_LOCAL_HEADER = struct.Struct("<26xHH")


class ContainerLayer(Protocol):
    """One step from the stream of a container to a stream inside it.

    Implement it to read files from a new kind of container. Layers are pickled, hashed and
    compared by value, so a NamedTuple is suitable.
    """

    @property
    def is_sequential(self) -> bool:
        """Whether the inner stream can be read efficiently only from start to end."""

    def open(self, outer: BinaryIO) -> BinaryIO:
        """Returns the inner stream. Closing it must leave `outer` open."""


class TarMember(NamedTuple):
    """The `ContainerLayer` for a member of a tar archive: `size` bytes at the offset `start`."""

    start: int
    size: int

    @property
    def is_sequential(self) -> bool:
        return False

    def open(self, outer: BinaryIO) -> BinaryIO:
        return cast(BinaryIO, _StreamSlice(outer, self.start, self.size))


class ZipMember(NamedTuple):
    """The `ContainerLayer` for a zip member, which opens without reading the central directory."""

    header_offset: int
    compressed_size: int
    size: int
    compression_method: int
    crc: int

    @property
    def is_sequential(self) -> bool:
        return True  # even an uncompressed member is read from its start, to check its CRC

    def read_data_offset(self, outer: BinaryIO) -> int:
        """Returns the offset in `outer` at which the member's local header ends."""
        outer.seek(self.header_offset)
        lengths: tuple[int, int] = _ZIP_LOCAL_HEADER.unpack(outer.read(_ZIP_LOCAL_HEADER.size))
        return self.header_offset + _ZIP_LOCAL_HEADER.size + sum(lengths)

    def open(self, outer: BinaryIO) -> BinaryIO:
        data_offset = self.read_data_offset(outer)
        info = zipfile.ZipInfo(f"the member at byte {self.header_offset}")
        info.compress_size = self.compressed_size
        info.file_size = self.size
        info.compress_type = self.compression_method
        info.CRC = self.crc
        compressed = cast(BinaryIO, _StreamSlice(outer, data_offset, self.compressed_size))
        return cast(BinaryIO, zipfile.ZipExtFile(compressed, "r", info))


class CompressionLayer(NamedTuple):
    """The `ContainerLayer` for the compression around a tar archive."""

    codec: ArchiveCodec

    @property
    def is_sequential(self) -> bool:
        return True

    def open(self, outer: BinaryIO) -> BinaryIO:
        outer.seek(0)
        return wrap_decompressor(outer, self.codec)


class FileReference(NamedTuple):
    """The location of an input file, which any worker can open.

    Attributes:
        name: The path relative to the input.
        source: How messages refer to the file.
        path: The storage path of the file or, for a member, of its outermost container.
        size: The size in bytes.
        layers: The steps from `path` to the file, outermost first.
        content: The bytes of a small file, if they were cached when its archive was listed.
        order: The position among the members of its outermost container.
    """

    name: str
    source: str
    path: str = ""
    size: int = 0
    layers: tuple[ContainerLayer, ...] = ()
    content: bytes | None = None
    order: int = 0

    @property
    def stream_key(self) -> tuple[str | ContainerLayer, ...] | None:
        """Identifies the sequential stream that contains the file; None if it has random access.

        Files with equal keys should be read by one reader, in their stored order.
        """
        for depth, layer in enumerate(self.layers[:-1]):
            if layer.is_sequential:
                return (self.path, *self.layers[: depth + 1])
        return None


class InputFileReader:
    """A context manager that opens one file at a time.

    It keeps the containers of the last file open, since the next file is probably in them too.
    """

    def __init__(self) -> None:
        # The open streams from the outermost inwards, each with the path or layer that opened it.
        self._stack: list[tuple[str | ContainerLayer, BinaryIO]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._close_streams(from_depth=0)

    def open(self, file: FileReference) -> BinaryIO:
        """Returns a stream of `file`, which is valid until the next call."""
        steps: tuple[str | ContainerLayer, ...] = (file.path, *file.layers)
        for depth, step in enumerate(steps):
            is_container = depth < len(file.layers)
            if is_container and depth < len(self._stack) and self._stack[depth][0] == step:
                continue
            self._close_streams(from_depth=depth)
            stream = storage.open(step) if isinstance(step, str) else step.open(self._stack[-1][1])
            self._stack.append((step, stream))
        return self._stack[-1][1]

    def read(self, file: FileReference) -> bytes:
        """Returns the content of `file`; of an archive member, at most `MAX_FILE_BYTES`.

        Raises:
            ConversionError: An archive that contains the file is truncated or corrupt.
        """
        if file.content is not None:
            return file.content
        if not file.layers:
            return storage.read(file.path)
        with report_corruption(file.source):
            return self.open(file).read(MAX_FILE_BYTES)

    def read_if_allowed(self, file: FileReference) -> bytes:
        """Returns the content of `file`, or no bytes if its size is 0 or over `MAX_FILE_BYTES`."""
        return self.read(file) if 0 < file.size <= MAX_FILE_BYTES else b""

    def _close_streams(self, from_depth: int) -> None:
        while len(self._stack) > from_depth:
            _, stream = self._stack.pop()
            stream.close()


def find_local_offset(file: FileReference) -> int | None:
    """Returns the offset of the content of `file` in `file.path`, if it is local and plain."""
    if file.content is not None or storage.is_remote(file.path):
        return None
    match file.layers:
        case ():
            return 0
        case (TarMember() as tar_member,):
            return tar_member.start
        case (ZipMember(compression_method=zipfile.ZIP_STORED) as zip_member,):
            with storage.open(file.path) as archive:
                return zip_member.read_data_offset(archive)
    return None


@contextmanager
def open_file(file: FileReference) -> Iterator[BinaryIO]:
    """Opens `file` as a binary stream, and reports errors as `report_corruption` does."""
    with InputFileReader() as reader, report_corruption(file.source):
        yield reader.open(file) if file.content is None else io.BytesIO(file.content)


@contextmanager
def report_corruption(source: str) -> Iterator[None]:
    """Converts archive and decompression errors in the block to a `ConversionError`.

    Args:
        source: How the message refers to the file.
    """
    try:
        yield
    except Exception as error:
        if not isinstance(error, _ARCHIVE_ERRORS) and not is_decompression_error(error):
            raise
        raise ConversionError(f"{source}: {explain_read_error('the archive', error)}") from None


class _StreamSlice(io.BufferedIOBase):
    """A seekable view of `size` bytes of `outer`, from the offset `start`."""

    def __init__(self, outer: BinaryIO, start: int, size: int) -> None:
        self._outer = outer
        self._start = start
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        byte_count = max(0, self._size - self._position)
        if size is not None and size >= 0:
            byte_count = min(size, byte_count)
        self._outer.seek(self._start + self._position)
        data = self._outer.read(byte_count)
        self._position += len(data)
        return data

    read1 = read
