"""Decides the feature of a key from the profile of all its entries."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tfr_dataset.features.masks import InstanceMasksType, SemanticMaskType
from tfr_dataset.features.video import VideoType
from tfr_dataset.format.wire_format import DTYPE_BY_LIST_FIELD
from tfr_dataset.schema import Feature
from transforms.core.errors import UsageError
from transforms.io.example_entries import NO_COUNT, NO_KIND
from transforms.sources.tfrecords.byte_values import (
    BIT_DEPTH,
    CHANNELS,
    HEIGHT,
    WIDTH,
    BytesProfile,
)
from transforms.sources.tfrecords.inferred_schema import infer_shape
from transforms.sources.tfrecords.key_profiles import EntryType, TypeProfile
from transforms.sources.tfrecords.options import MEANING_BY_TYPE

IMAGE, TEXT, BINARY = (MEANING_BY_TYPE[name] for name in ("image", "text", "bytes"))
# The types whose values are JPEG or PNG files.
IMAGE_FILE_MEANINGS = (
    IMAGE,
    VideoType.meaning,
    SemanticMaskType.meaning,
    InstanceMasksType.meaning,
)
# The pixels of such a PNG are ids, which the loader must not interpolate as it does an image's.
_MASK_KEY = re.compile(r"(?<![a-z])(masks?|segmentation|panoptic)(?![a-z])", re.IGNORECASE)


def infer_feature(
    key: str, types: Mapping[EntryType, TypeProfile], declared_meaning: str | None
) -> tuple[Feature, str | None]:
    """Infers a feature. The key's most frequent type wins, and records of another are rejected.

    Args:
        key: The key.
        types: The profile of each type that it has.
        declared_meaning: What `--types` declares for it, if anything.

    Returns:
        The feature, and a notice for the summary if there is one.

    Raises:
        UsageError: A meaning is declared, and the values are not bytes.
    """
    entry_type = max(
        sorted(types), key=lambda item: (item.kind in DTYPE_BY_LIST_FIELD, types[item].entry_count)
    )
    profile = TypeProfile()
    profile.merge(types[entry_type])
    if entry_type.is_list:  # a step without a kind is an empty step
        profile.merge(types.get(EntryType(True, NO_KIND), TypeProfile()))
    dtype = DTYPE_BY_LIST_FIELD.get(entry_type.kind, "bytes" if declared_meaning else "int64")
    counts = None if profile.min_count == NO_COUNT else (profile.min_count, profile.max_count)
    feature = Feature(key, dtype, feature_list=entry_type.is_list)
    feature = infer_shape(feature, counts, is_optional=False)
    if dtype != "bytes":
        if declared_meaning:
            raise UsageError(f"--types: {key!r} has {dtype} values, not bytes. Omit it.")
        return feature, None
    if declared_meaning:
        return _apply_meaning(feature, declared_meaning, profile.content), None
    meaning, notice = _infer_meaning(key, profile.content)
    return _apply_meaning(feature, meaning, profile.content), notice


def widen_image_size(feature: Feature, types: Mapping[EntryType, TypeProfile]) -> Feature:
    """Returns a known `feature` without a fixed height or width that an image in `types` lacks."""
    if feature.meaning not in IMAGE_FILE_MEANINGS or not feature.image_shape:
        return feature
    height, width, channel_count = feature.image_shape
    for profile in types.values():
        if ranges := profile.content.image_ranges:
            height = height if ranges[HEIGHT] == (height, height) else None
            width = width if ranges[WIDTH] == (width, width) else None
    return replace(feature, image_shape=(height, width, channel_count))


def _infer_meaning(key: str, content: BytesProfile) -> tuple[str, str | None]:
    if content.is_text:
        return TEXT, None
    if not content.image_count:
        return BINARY, None
    remedy = f"To have the loader decode them as images, pass --types {key}=image"
    if content.image_count < content.value_count:
        return BINARY, (
            f"{key!r} is stored as bytes, because only {content.image_count:,} of its "
            f"{content.value_count:,} values are JPEG or PNG files. {remedy}, which rejects the "
            "other records."
        )
    if _MASK_KEY.search(key):
        return BINARY, f"{key!r} is stored as bytes, because it is named like masks. {remedy}."
    if content.image_ranges[BIT_DEPTH] == (8, 16):
        return IMAGE, (
            f"{key!r} has both 8-bit and 16-bit images, so the loader reduces all to 8 bits. To "
            f"get the files instead, pass --types {key}=bytes."
        )
    return IMAGE, None


def _apply_meaning(feature: Feature, meaning: str, content: BytesProfile) -> Feature:
    feature = replace(feature, meaning=meaning)
    ranges = content.image_ranges
    if meaning != IMAGE or not ranges:
        return feature
    height, width = (low if low == high else None for low, high in (ranges[HEIGHT], ranges[WIDTH]))
    return replace(
        feature,
        image_shape=(height, width, ranges[CHANNELS][1]),
        image_dtype="uint16" if ranges[BIT_DEPTH] == (16, 16) else None,
    )
