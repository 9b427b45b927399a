"""Removes the metadata of a PNG where it would stop one of the readers from decoding the pixels."""

import functools
import io

from PIL import Image

from transforms.sources.images.codec.png import PNG_SIGNATURE, PngFile, encode_chunk

# The chunks that determine the displayed pixels, in a valid order.
_PIXEL_CHUNK_TYPES = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
_ANIMATION_CHUNK_TYPES = (b"acTL", b"fcTL", b"fdAT")
_NON_METADATA_TYPES = frozenset(_PIXEL_CHUNK_TYPES + _ANIMATION_CHUNK_TYPES)
_MAX_METADATA_BYTES = 8_000_000  # libpng's default limit for a chunk


def remove_unreadable_metadata(png: PngFile) -> bytes | None:
    """Returns the file `png` without its metadata, or None if every reader accepts it as it is.

    Pillow refuses a color profile or a text of more than 1 MiB, and malformed chunks that
    TensorFlow ignores.
    """
    metadata_types = [name for name in png.chunks if name not in _NON_METADATA_TYPES]
    if not metadata_types:
        return None
    chunks = _join_chunks(png, (b"IHDR", *metadata_types))
    if len(chunks) <= _MAX_METADATA_BYTES and _is_readable_by_pillow(chunks):
        return None
    return PNG_SIGNATURE + _join_chunks(png, _PIXEL_CHUNK_TYPES)


@functools.lru_cache(maxsize=4)  # The files of one exporter usually have the same metadata.
def _is_readable_by_pillow(chunks: bytes) -> bool:
    # Pillow parses the chunks before the pixel data when it opens a file, without decoding it.
    try:
        Image.open(io.BytesIO(PNG_SIGNATURE + chunks + encode_chunk(b"IDAT", b"")), formats=["PNG"])
    except (OSError, ValueError):
        return False
    return True


def _join_chunks(png: PngFile, chunk_types: tuple[bytes, ...]) -> bytes:
    return b"".join(
        encode_chunk(chunk_type, bytes(content))
        for chunk_type in chunk_types
        for content in png.chunks.get(chunk_type, ())
    )
