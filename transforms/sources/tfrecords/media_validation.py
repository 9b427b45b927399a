"""Validates the media files in foreign records, which are stored without being re-encoded."""

import io
from collections.abc import Callable, Sequence

import numpy as np

from tfr_dataset.features.arrays import NPY_HEADER_BYTES, ArrayType
from tfr_dataset.features.audio import AudioType
from tfr_dataset.features.images import ImageType
from tfr_dataset.features.masks import IGNORED_CLASS_ID, InstanceMasksType, SemanticMaskType
from tfr_dataset.features.raw_images import RawImageType
from tfr_dataset.features.video import VideoType
from tfr_dataset.features.wav import HEADER_BYTES, WavHeader
from tfr_dataset.format.jit import Array
from tfr_dataset.numpy_backend.image_ops import decode_image
from tfr_dataset.schema import Feature, Shape
from transforms.core.errors import InvalidItemError
from transforms.sources.images.codec.jpeg import repair_jpeg
from transforms.sources.images.codec.opening import (
    check_decoded_size,
    check_pixel_count,
    explain_decoding_error,
    open_image,
)
from transforms.sources.images.codec.png import PNG_SIGNATURE, parse_png

# Takes a file, its feature and that feature's vocabulary, and raises `InvalidItemError`.
type FileValidator = Callable[[bytes, Feature, Sequence[str]], None]

_PNG_GRAY_COLOR_TYPE = 0
_RIFF_PREFIX_BYTES = 8


def _validate_image(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    """Reads all pixel data of a JPEG or PNG file, as the image pipeline does."""
    try:
        if file.startswith(PNG_SIGNATURE):
            png = parse_png(file)
            check_pixel_count(png.width, png.height)
            if png.bit_depth == 16:
                check_decoded_size(png.width * png.height * png.bits_per_pixel // 8)
            png.validate_pixel_data()
            return
        open_image(file)
        if repair_jpeg(file):
            decode_image(file, (None, None, 3))  # The loader gets the file without the repair.
    except Exception as error:
        raise explain_decoding_error(error, file) from None


def _decode_mask(file: bytes, feature: Feature) -> Array:
    _validate_image(file, feature, ())
    png, bit_depth = parse_png(file), 8 * np.dtype(feature.pixel_dtype).itemsize
    # A decoder scales the values of another depth, so the ids would change.
    if (png.color_type, png.bit_depth) != (_PNG_GRAY_COLOR_TYPE, bit_depth):
        raise _create_error(f"the mask is not a grayscale PNG file of {bit_depth} bits")
    return decode_image(file, (None, None, 1), feature.pixel_dtype)


def _validate_semantic_mask(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    class_ids = _decode_mask(file, feature)
    max_id = class_ids.max(initial=0, where=class_ids != IGNORED_CLASS_ID)
    if vocabulary and max_id >= len(vocabulary):
        raise _create_error(
            f"the mask has the id {max_id}, outside its vocabulary of {len(vocabulary):,}"
        )


def _validate_instance_mask(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    if (max_value := _decode_mask(file, feature).max()) > 1:
        raise _create_error(f"the mask has the value {max_value}, and not only 0 and 1")


def _validate_array(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    _check_npy_file(file, feature.pixel_dtype, [feature.image_shape or (None, None, 1)])


def _validate_raw_image(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    *size, channel_count = feature.image_shape or (None, None, 1)
    _check_npy_file(file, feature.pixel_dtype, [(*size, channel_count), (*size, 1)])


def _check_npy_file(file: bytes, dtype_name: str, allowed_shapes: Sequence[Shape]) -> None:
    stream = io.BytesIO(file)
    try:
        np.lib.format.read_magic(stream)
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    except Exception:  # The header is a Python literal, whose parser raises many types.
        raise _create_error("the .npy file has an invalid header") from None
    is_allowed_shape = any(
        len(allowed) == len(shape)
        and all(size in (None, actual) for size, actual in zip(allowed, shape, strict=True))
        for allowed in allowed_shapes
    )
    if dtype != dtype_name or is_fortran_order or not is_allowed_shape or min(shape) < 1:
        raise _create_error(
            f"the array is {dtype} {shape} in {'Fortran' if is_fortran_order else 'C'} order, but "
            f"the schema has {dtype_name} {allowed_shapes[0]} in C order"
        )
    expected_size = NPY_HEADER_BYTES + dtype.itemsize * np.prod(shape, dtype=object)
    if (stream.tell(), len(file)) != (NPY_HEADER_BYTES, expected_size):
        raise _create_error(
            f"the .npy file has {len(file):,} bytes, and not {expected_size:,} with a header of "
            f"{NPY_HEADER_BYTES}"
        )


def _validate_audio(file: bytes, feature: Feature, vocabulary: Sequence[str]) -> None:
    header = WavHeader.parse(file)
    fields = slice(_RIFF_PREFIX_BYTES, HEADER_BYTES)
    if not file.startswith(b"RIFF") or file[fields] != header.encode_header()[fields]:
        raise _create_error(
            "the WAV file's header is inconsistent, or is not that of PCM or floats"
        )
    if header.sample_type.is_float and not np.isfinite(header.decode_samples(file)).all():
        raise _create_error("the WAV file has a sample that is not finite")


def _create_error(problem: str) -> InvalidItemError:
    return InvalidItemError(
        "invalid value", f"{problem}. Correct it, or drop the key with --columns."
    )


# A validator may assume that the file has passed `FeatureAnalyzer.validate_column`.
VALIDATOR_BY_MEANING: dict[str, FileValidator] = {
    ImageType.meaning: _validate_image,
    VideoType.meaning: _validate_image,
    SemanticMaskType.meaning: _validate_semantic_mask,
    InstanceMasksType.meaning: _validate_instance_mask,
    ArrayType.meaning: _validate_array,
    RawImageType.meaning: _validate_raw_image,
    AudioType.meaning: _validate_audio,
}
