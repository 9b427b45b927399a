"""Lists the members of zip and tar archives, without extracting anything to disk."""

import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple, Self, cast

from transforms.core.errors import ConversionError
from transforms.io.compression import detect_archive_codec
from transforms.io.exclusion import ExclusionFilter
from transforms.io.file_kinds import HEAD_BYTES, TAR_KIND, describe_file_kind
from transforms.io.file_names import (
    is_archive,
    is_ignored_name,
    normalize_name,
    strip_archive_suffix,
)
from transforms.io.input_file import (
    CompressionLayer,
    FileReference,
    TarMember,
    ZipMember,
    report_corruption,
)

MAX_NESTING_DEPTH = 3
_MAX_CACHED_BYTES = 1 << 20
ZIP_MAGICS = (b"PK\3\4", b"PK\5\6")  # a member's header, and the end of an empty archive
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800

# A member's stored path, and its location, the target path of a link, or None for a sparse file.
type ArchiveEntry = tuple[str, TarMember | ZipMember | str | None]


class ArchiveLink(NamedTuple):
    """A symbolic or hard link in a tar archive.

    Attributes:
        name: The path of the link, relative to the input.
        source: How messages refer to the link.
        target: The path that it points to, relative to the input.
    """

    name: str
    source: str
    target: str


def list_members(
    archive: FileReference,
    stream: BinaryIO,
    prefix: str,
    should_cache: Callable[[str], bool],
    exclusions: ExclusionFilter | None = None,
    depth: int = 1,
    *,
    entries: Iterable[ArchiveEntry] | None = None,
) -> Iterator[FileReference | ArchiveLink]:
    """Lists an archive recursively. A nested archive appears as a directory.

    Args:
        archive: The archive. Its content, not its name, determines its format.
        stream: A seekable stream of `archive`, positioned at its start.
        prefix: Prepended to the name of each member. It is empty or ends in a slash.
        should_cache: Called with a member's name. If it returns True and the member has at most
            1 MiB, the reference holds its content, which saves decompressing the archive again.
        exclusions: Selects and counts the members that are left out.
        depth: The nesting depth of `archive`.
        entries: The entries to list, if they are only a part of `archive`.

    Yields:
        The files and links in stored order, without hidden files and OS metadata.

    Raises:
        ConversionError: The file is no archive, or is corrupt, encrypted, nested too deeply, or
            has a sparse file or an unsupported compression method.
    """
    if depth > MAX_NESTING_DEPTH:
        raise ConversionError(
            f"{archive.source}: archives are nested over {MAX_NESTING_DEPTH} deep. "
            "Extract the outer archive."
        )
    # A prefix starts with the outermost archive's name in the input, unless that is the input.
    root = archive.path.removesuffix(archive.name) if prefix else archive.path
    with report_corruption(archive.source):
        layers = archive.layers
        if entries is None:
            head = _peek_head(stream)
            if codec := detect_archive_codec(head):
                compression = CompressionLayer(codec)
                stream, layers = compression.open(stream), (*layers, compression)
                head = _peek_head(stream)
            entries = _list_entries(stream, head, archive.source)
        for stored_path, member in entries:
            path = _normalize_member_path(stored_path)
            if any(map(is_ignored_name, path.split("/"))):
                continue
            name, source = prefix + path, f"{archive.source}:{path}"
            if exclusions and exclusions.exclude_file(name, root, source):
                continue
            if member is None:
                raise ConversionError(
                    f"{source} is stored as a sparse file, which is not supported. Extract the "
                    "archive, and pass the directory."
                )
            if isinstance(member, str):
                yield ArchiveLink(name, source, prefix + _normalize_member_path(member))
                continue
            file = FileReference(name, source, archive.path, member.size, (*layers, member))
            if is_archive(name):
                inner_prefix = strip_archive_suffix(name) + "/"
                inner_stream = member.open(stream)
                yield from list_members(
                    file, inner_stream, inner_prefix, should_cache, exclusions, depth + 1
                )
            elif should_cache(name) and file.size <= _MAX_CACHED_BYTES:
                yield file._replace(content=member.open(stream).read(file.size))
            else:
                yield file


def _peek_head(stream: BinaryIO) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head


def _list_entries(stream: BinaryIO, head: bytes, source: str) -> Iterator[ArchiveEntry]:
    if head.startswith(ZIP_MAGICS):
        return list_zip_entries(stream, source)
    if not head:
        raise ConversionError(f"{source}: the file is empty (0 bytes). Download it again.")
    kind = describe_file_kind(head)
    if kind not in (None, TAR_KIND):
        raise ConversionError(
            f"{source}: this is {kind}, not a zip or tar archive. Check the download, extract it "
            "with another tool, or leave it out with --exclude."
        )
    return list_tar_entries(header for header, _ in iter_tar_headers(stream))


def _normalize_member_path(path: str) -> str:
    """Returns a relative POSIX path that cannot point outside the archive."""
    return posixpath.normpath("/" + normalize_name(path.replace("\\", "/"))).lstrip("/")


def list_zip_entries(stream: BinaryIO, source: str) -> Iterator[ArchiveEntry]:
    """Yields the files of the zip archive in `stream`, called `source`, in stored order.

    Raises:
        ConversionError: A member is encrypted, or uses an unsupported compression method.
    """
    for info in sorted(zipfile.ZipFile(stream).infolist(), key=lambda info: info.header_offset):
        path = info.filename
        if not info.flag_bits & _ZIP_UTF8_FLAG:
            with suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 without setting the flag
                path = path.encode("cp437").decode()
        if info.flag_bits & _ZIP_ENCRYPTED_FLAG or info.compress_type not in _ZIP_METHODS:
            raise ConversionError(
                f"{source}:{path} has a password, or an unsupported compression method such as "
                "Deflate64. Extract the archive, and pass the directory."
            )
        if not path.endswith(("/", "\\")):
            member = ZipMember(
                info.header_offset, info.compress_size, info.file_size, info.compress_type, info.CRC
            )
            yield path, member


def iter_tar_headers(stream: BinaryIO) -> Iterator[tuple[tarfile.TarInfo, int]]:
    """Yields each header from the position of `stream` on, with the offset of the next one."""
    with _StrictTarFile(fileobj=stream, tarinfo=_StrictTarInfo, ignore_zeros=True) as tar:
        while header := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
            yield header, tar.offset


def list_tar_entries(headers: Iterable[tarfile.TarInfo]) -> Iterator[ArchiveEntry]:
    """Yields the files and links among `headers`."""
    for header in headers:
        if header.issym():
            yield header.name, posixpath.join(posixpath.dirname(header.name), header.linkname)
        elif header.islnk():
            yield header.name, header.linkname
        elif header.issparse():  # The stored bytes omit the holes.
            yield header.name, None
        elif header.isfile():
            yield header.name, TarMember(header.offset_data, header.size)


class _StrictTarFile(tarfile.TarFile):
    # Whether the last block read was an end-of-archive marker, which is a block of zeros.
    is_after_end_marker = False


class _StrictTarInfo(tarfile.TarInfo):
    """Raises at a corrupt or missing header, which tarfile silently treats as the archive's end."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        tar = cast(_StrictTarFile, tar)
        was_after_end_marker, tar.is_after_end_marker = tar.is_after_end_marker, False
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            is_end_marker = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
            is_end_of_file = isinstance(error, tarfile.EmptyHeaderError)  # type: ignore[attr-defined]
            # In an archive without members, tarfile reads the end of the file twice.
            tar.is_after_end_marker = is_end_marker or (is_end_of_file and was_after_end_marker)
            if tar.is_after_end_marker:
                raise
            raise tarfile.ReadError(f"{error} at byte {tar.offset:,}") from None
