"""Finds the image that an annotation file of its own describes."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.annotated_images import AMBIGUOUS_ANNOTATION_REASON
from transforms.sources.media import path_rules
from transforms.sources.media.item import Annotation, Item
from transforms.sources.media.layouts.context import FormatContext

_ANNOTATION_DIRECTORY = re.compile(r"(|.*/)(?:labels|annotations)(/.*)", re.IGNORECASE)
_IMAGE_DIRECTORIES = ("images", "JPEGImages")


class Sidecar(NamedTuple):
    """An annotation file that describes the image of the same stem.

    Attributes:
        file: The annotation file.
        annotation: Its objects, or the error that rejects its image.
        image_name: The image that it names, if any. That name is often out of date, so it is used
            only if the stem does not identify one image.
        tags: The classes that it gives to the entire image.
        unused_fields: The names of its fields that are not stored.
    """

    file: FileReference
    annotation: Annotation | InvalidItemError
    image_name: str = ""
    tags: tuple[str, ...] = ()
    unused_fields: tuple[str, ...] = ()


def bind_sidecar(context: FormatContext, sidecar: Sidecar) -> list[Item]:
    """Returns the item, without a split, of the image of `sidecar`.

    If several images fit, each that it does not name is returned with an error. If none fits, the
    one item has an error and a file without a path.
    """
    file = sidecar.file
    stem_path = path_rules.strip_known_suffix(file.name, context.media_type)
    images = next(filter(None, _find_exact_matches(context, stem_path)), [])
    if len(images) <= 1:
        item = Item(images[0]) if images else _resolve_image(context, sidecar, stem_path)
        return [item if item.error else _build_item(item.file, sidecar)]
    image_name = posixpath.basename(path_rules.normalize_referenced_path(sidecar.image_name))
    error = InvalidItemError(
        AMBIGUOUS_ANNOTATION_REASON,
        f"{file.source} has the stem of both {images[0].source} and {images[1].source}. Give the "
        "images different stems.",
    )
    return [
        _build_item(image, sidecar)
        if posixpath.basename(image.name) == image_name
        else Item(image, error=error)
        for image in images
    ]


def _build_item(image: FileReference, sidecar: Sidecar) -> Item:
    if isinstance(sidecar.annotation, InvalidItemError):
        return Item(image, error=sidecar.annotation)
    return Item(image, labels=sidecar.tags, annotation=sidecar.annotation)


def _find_exact_matches(context: FormatContext, stem_path: str) -> Iterator[list[FileReference]]:
    """Yields the images beside the file, and then those in each parallel directory."""
    if context.media_indexes:
        return
    yield context.files.find_media_files_by_stem(stem_path)
    if match := _ANNOTATION_DIRECTORY.fullmatch(stem_path):
        for directory in _IMAGE_DIRECTORIES:
            yield context.files.find_media_files_by_stem(match[1] + directory + match[2])


def _resolve_image(context: FormatContext, sidecar: Sidecar, stem_path: str) -> Item:
    file, stem = sidecar.file, posixpath.basename(stem_path)
    split = context.find_split_in_directory(file)
    item = context.resolve_item(stem, file, file.source, split, is_stem=True)
    is_file_name = path_rules.get_suffix(stem) in context.media_type.suffixes  # As in a.jpg.xml.
    name = stem if is_file_name else sidecar.image_name
    if name and item.error and item.error.reason == context.media_type.missing_file_reason:
        return context.resolve_item(name, file, file.source, split)
    return item
