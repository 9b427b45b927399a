"""Parses one Pascal VOC annotation file."""

import math
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from transforms.io.input_file import FileReference
from transforms.sources.images.annotations import shapes
from transforms.sources.images.annotations.field_values import (
    check_no_rotation,
    make_annotation_error,
    parse_class_name,
    parse_fields,
    parse_number,
    parse_size,
)
from transforms.sources.images.annotations.sidecar_binding import Sidecar
from transforms.sources.images.boxes import Box, BoxAnnotation
from transforms.sources.media.item import pack_annotation

_READ_ROOT_TAGS = {"filename", "size", "object"}
_READ_OBJECT_TAGS = {"name", "difficult", "bndbox", "robndbox", "polygon", "attributes"}
_VERTEX_TAG = re.compile(r"[xy]\d*")


def parse_voc_file(file: FileReference, content: bytes) -> Sidecar | None:
    """Returns the sidecar of `file`, whose bytes are `content`, or None for another kind of XML."""
    try:
        root = fromstring(content.lstrip())
        for element in root.iter():
            element.tag = element.tag.lower()
        if root.tag != "annotation":
            return None
        annotation = pack_annotation(_parse_annotation(root, file.source))
    except (ParseError, ValueError, LookupError) as error:
        return Sidecar(file, make_annotation_error(file.source, error))
    unused_fields = tuple(sorted(_list_unused_fields(root)))
    return Sidecar(file, annotation, _get_text(root, "filename"), unused_fields=unused_fields)


def _parse_annotation(root: Element, source: str) -> BoxAnnotation:
    objects = root.findall("object")
    if not objects and root.find(".//bndbox") is not None:
        raise ValueError("its bndbox elements are not in object elements directly under annotation")
    size = parse_size(_get_text(root, "size/width"), _get_text(root, "size/height"))
    return BoxAnnotation(tuple(_parse_object(element, source) for element in objects), size)


def _parse_object(element: Element, source: str) -> Box:
    label = parse_class_name(_get_text(element, "name"))
    sides = _get_child_texts(element, "bndbox/*")
    check_no_rotation(_get_child_texts(element, "*") | sides, source)
    if fields := _get_child_texts(element, "robndbox/*"):  # roLabelImg's, with radians.
        x, y, width, height, angle = parse_fields(fields, "cx", "cy", "w", "h", "angle")
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        box = shapes.build_rectangle(label, corners, math.degrees(angle))
    elif sides:
        left, top, right, bottom = parse_fields(sides, "xmin", "ymin", "xmax", "ymax")
        degrees = parse_number(_get_attributes(element).get("rotation") or 0, "rotation")
        corners = shapes.check_pixel_corners((left, top, right, bottom))
        box = shapes.build_rectangle(label, corners, degrees)
    else:
        box = Box(label, None)
    vertices = [
        parse_number(child.text, f"polygon/{child.tag}")
        for child in element.iterfind("polygon//*")
        if _VERTEX_TAG.fullmatch(child.tag)
    ]
    if vertices:  # Roboflow's.
        box = box._replace(mask=shapes.build_polygon(label, vertices).mask)
    elif not (fields or sides):
        raise ValueError(f"the object {label!r} has no bndbox or polygon")
    return box._replace(is_difficult=_get_text(element, "difficult").lower() in ("1", "true"))


def _list_unused_fields(root: Element) -> set[str]:
    names = {child.tag for child in root} - _READ_ROOT_TAGS
    for element in root.iterfind("object"):
        object_names = {child.tag for child in element} - _READ_OBJECT_TAGS
        object_names.update(_get_attributes(element).keys() - {"rotation"})
        names.update(f"object/{name}" for name in object_names)
    return names


def _get_attributes(element: Element) -> dict[str, str]:
    """Returns the attributes that CVAT adds to an object."""
    attributes = element.iterfind("attributes/attribute")
    return {_get_text(entry, "name"): _get_text(entry, "value") for entry in attributes}


def _get_child_texts(element: Element, path: str) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for child in element.iterfind(path)}


def _get_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
