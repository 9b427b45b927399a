"""CVAT for images 1.1: one XML file with the shapes and tags of each image."""

import posixpath
import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import iterparse

from transforms.core.errors import ConversionError
from transforms.core.split_names import normalize_split_name
from transforms.io.input_file import FileReference, open_file
from transforms.sources.images.annotations import shapes
from transforms.sources.images.annotations.document_layout import (
    NO_FILE,
    DocumentLayout,
    DocumentSplits,
    LocatedItem,
    bind_item,
)
from transforms.sources.images.annotations.field_values import (
    PARSE_ERRORS,
    make_annotation_error,
    parse_class_name,
    parse_fields,
    parse_number,
    parse_size,
)
from transforms.sources.images.boxes import Box, BoxAnnotation, Keypoints
from transforms.sources.media.document_scans import DocumentParser
from transforms.sources.media.item import Item, pack_annotation
from transforms.sources.media.options import MediaOptions

_DEFAULT_SUBSET = "default"
_READ_IMAGE_ATTRIBUTES = {"name", "width", "height", "subset"}
_READ_SHAPE_ATTRIBUTES = {"label", "group_id", "rotation", "points", "xtl", "ytl", "xbr", "ybr"} | {
    *("cx", "cy", "rx", "ry", "rle", "left", "top", "width", "height")
}


class _CvatImage(NamedTuple):
    """An image element. Its `item` has the annotation and the tags or an error, and no file."""

    name: str
    subset: str
    location: str
    item: Item


def _parse_document(file: FileReference, _: MediaOptions) -> Iterator[_CvatImage | list[str]]:
    """Yields the images, and then the names of the unused fields."""
    unused_fields = set[str]()
    for element in _iter_root_children(file):
        if element.tag == "image":
            name = element.get("name", "")
            location = f"{file.source}:image {element.get('id', name)}"
            item = _parse_image(element, location)
            yield _CvatImage(name, element.get("subset", ""), location, item)
            unused_fields.update(_list_unused_fields(element))
        elif element.tag == "track":
            raise ConversionError(
                f'{file.source} has tracks, so it is in the format "CVAT for video". '
                'Export it as "CVAT for images".'
            )
        elif element.tag != "version":
            unused_fields.add(element.tag)
    yield sorted(unused_fields)


def _parse_image(element: Element, location: str) -> Item:
    try:
        size = parse_size(element.get("width"), element.get("height"))
        tags = [parse_class_name(tag.get("label")) for tag in element.iterfind("tag")]
        objects = shapes.merge_groups(
            (_get_group(shape), _parse_shape(shape, size))
            for shape in element
            if shape.tag != "tag"
        )
    except PARSE_ERRORS as error:
        return Item(NO_FILE, error=make_annotation_error(location, error))
    annotation = pack_annotation(BoxAnnotation(tuple(box for _, box in objects), size))
    return Item(NO_FILE, labels=tuple(dict.fromkeys(tags)), annotation=annotation)


class CvatLayout(DocumentLayout):
    """Reads boxes, polygons, ellipses, masks, skeletons and tags. A subset is a split."""

    title = "CVAT annotations"
    document_parser = DocumentParser(
        "cvat",
        ".xml",
        re.compile(rb".{0,500}<annotations>\s*<(version|meta|image)\b", re.DOTALL),
        _parse_document,
    )

    def read_documents(self, documents: DocumentSplits) -> Iterator[LocatedItem]:
        """Yields an item for each image element of `documents`."""
        self.context.object_classes.declare_first_id(1)
        for file, split in documents.items():
            for record in self.read_records(file):
                if isinstance(record, _CvatImage):
                    yield self._read_image(file, record, split)
                else:
                    self.context.declare_unused_fields(file, record)

    def _read_image(self, file: FileReference, image: _CvatImage, split: str | None) -> LocatedItem:
        name, subset, location, item = image
        if subset not in ("", _DEFAULT_SUBSET):
            split = self.context.files.split or normalize_split_name(subset)
        return bind_item(item, self._find_image(file, name, subset, location, split)), location

    def _find_image(
        self, file: FileReference, name: str, subset: str, location: str, split: str | None
    ) -> Item:
        """A project's images are in images/SUBSET, and those of a task in images."""
        for index in self.context.get_media_indexes(split):
            path = posixpath.join(posixpath.dirname(file.name), "images", subset, name)
            if image := index.get_file(path):
                return Item(image, split)
        return self.resolve_image(name, file, location, split)


def _iter_root_children(file: FileReference) -> Iterator[Element]:
    """Yields each complete child of the root element, and then discards it."""
    with open_file(file) as stream:
        ancestors = []
        try:
            for event, element in iterparse(stream, events=("start", "end")):
                if event == "start":
                    ancestors.append(element)
                    continue
                ancestors.pop()
                if len(ancestors) == 1:
                    yield element
                    ancestors[0].remove(element)
        except (ParseError, ValueError, LookupError) as error:
            raise ConversionError(
                f"{file.source} is not valid XML ({error}). Export it again."
            ) from None


def _list_unused_fields(image: Element) -> Iterator[str]:
    yield from (f"image/{name}" for name in image.attrib.keys() - _READ_IMAGE_ATTRIBUTES)
    for shape in image:
        yield from (f"{shape.tag}/{name}" for name in shape.attrib.keys() - _READ_SHAPE_ATTRIBUTES)
        yield from (f"{shape.tag}/{entry.get('name')}" for entry in shape.iter("attribute"))


def _get_group(shape: Element) -> str | None:
    group = shape.get("group_id")
    return None if group == "0" else group


def _parse_shape(shape: Element, size: shapes.Point | None) -> Box:
    label = parse_class_name(shape.get("label"))
    degrees = parse_number(shape.get("rotation") or 0, "rotation")
    match shape.tag:
        case "box":
            left, top, right, bottom = parse_fields(shape.attrib, "xtl", "ytl", "xbr", "ybr")
            return shapes.build_rectangle(label, (left, top, right, bottom), degrees)
        case "polygon":
            return shapes.build_polygon(label, _parse_points(shape))
        case "ellipse":
            x, y, x_radius, y_radius = parse_fields(shape.attrib, "cx", "cy", "rx", "ry")
            return shapes.build_ellipse(label, (x, y), (x_radius, y_radius), degrees)
        case "mask":
            return _parse_mask(shape, label, size)
        case "skeleton":
            return Box(label, None, keypoints=_parse_skeleton(shape))
    raise ValueError(f"the shape {label!r} is a {shape.tag}, which is not a box, area or skeleton")


def _parse_points(shape: Element) -> list[float]:
    return [parse_number(text, "points") for text in re.split("[,;]", shape.attrib["points"])]


def _parse_mask(shape: Element, label: str, size: shapes.Point | None) -> Box:
    """The runs alternate between 0 and 1 along the rows of the mask's own rectangle."""
    left, top, width, height = parse_fields(shape.attrib, "left", "top", "width", "height")
    shapes.check_bitmap_size(width, height)
    counts = [int(parse_number(text, "rle")) for text in shape.attrib["rle"].split(",")]
    if min(counts) < 0 or sum(counts) != width * height:
        raise ValueError(f"the rle of a mask of {width:g} x {height:g} has {sum(counts)} pixels")
    pixels = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
    return shapes.build_bitmap(label, pixels.reshape(int(height), int(width)), (left, top), size)


def _parse_skeleton(skeleton: Element) -> Keypoints:
    names, values = [], array("d")
    for point in skeleton.iterfind("points"):
        x, y = _parse_points(point)
        is_outside, is_occluded = (point.get(name) == "1" for name in ("outside", "occluded"))
        names.append(parse_class_name(point.get("label")))
        values.extend([x, y, 0 if is_outside else 1 if is_occluded else 2])
    return Keypoints(tuple(names), values)
