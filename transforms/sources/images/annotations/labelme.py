"""LabelMe: a JSON file of shapes for each image."""

import base64
import io
import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from transforms.io.input_file import FileReference, open_file
from transforms.sources.images.annotations import shapes
from transforms.sources.images.annotations.field_values import (
    PARSE_ERRORS,
    make_annotation_error,
    parse_class_name,
    parse_numbers,
    parse_size,
)
from transforms.sources.images.annotations.sidecar_binding import Sidecar
from transforms.sources.images.annotations.sidecar_join import join_sidecars
from transforms.sources.images.boxes import Box, BoxAnnotation
from transforms.sources.media.file_index import SidecarParser
from transforms.sources.media.item import Item, pack_annotation
from transforms.sources.media.layouts.base import DETECTION_SAMPLE_SIZE, FormatMatch, Layout

_HEAD = re.compile(rb'"shapes"\s*:\s*\[\s*(\{.*"points"|\].*"imagePath")', re.DOTALL)
_HEAD_BYTES = 1 << 16
_READ_FIELDS = {"shapes", "flags", "imagePath", "imageWidth", "imageHeight"}
_READ_SHAPE_FIELDS = {"label", "points", "shape_type", "group_id", "mask"}


def _parse_file(file: FileReference, content: bytes) -> Sidecar | None:
    """Returns None for another kind of JSON."""
    try:
        document = json.loads(content)
        is_labelme = isinstance(document, dict) and "shapes" in document
        return _parse_document(file, document) if is_labelme else None
    except (*PARSE_ERRORS, RecursionError) as error:
        return Sidecar(file, make_annotation_error(file.source, error))


_PARSER = SidecarParser(
    "labelme", ".json", lambda content: _HEAD.search(content, 0, _HEAD_BYTES), _parse_file
)


class LabelMeLayout(Layout):
    """Reads rectangles, polygons, circles, masks, grouped points and image flags."""

    title = "LabelMe annotations"
    sidecar_parser = _PARSER

    def detect_format(self) -> FormatMatch | None:
        """Returns one of the first JSON files that has LabelMe's shapes, if any does."""
        files = self.context.files
        json_files = islice(files.iter_metadata_files(".json"), DETECTION_SAMPLE_SIZE)
        file = next(filter(_is_labelme_file, json_files), None)
        return FormatMatch(file) if file else None

    def read_items(self) -> Iterator[Item]:
        """Returns an item for each image. Class ids start at 1, because 0 is the background."""
        self.context.object_classes.declare_first_id(1)
        sidecars = self.context.files.parse_sidecars(_PARSER)
        return join_sidecars(self.context, (sidecar for _, sidecar in sidecars if sidecar), ())


def _parse_document(file: FileReference, document: dict[str, Any]) -> Sidecar:
    size = parse_size(document.get("imageWidth"), document.get("imageHeight"))
    annotation = pack_annotation(BoxAnnotation(_parse_shapes(document["shapes"], size), size))
    flags = document.get("flags") or {}
    tags = tuple(parse_class_name(name) for name, is_set in flags.items() if is_set)
    names = {name for name, value in document.items() if value} - _READ_FIELDS
    for shape in document["shapes"]:
        names.update(f"shapes/{key}" for key in shape.keys() - _READ_SHAPE_FIELDS if shape[key])
    image_name = str(document.get("imagePath") or "")
    return Sidecar(file, annotation, image_name, tags, tuple(sorted(names)))


def _is_labelme_file(file: FileReference) -> bool:
    with open_file(file) as stream:
        return bool(_HEAD.search(stream.read(_HEAD_BYTES)))


def _parse_shapes(entries: list[dict[str, Any]], size: shapes.Point | None) -> tuple[Box, ...]:
    """A point is a keypoint of the only object that has its group_id."""
    objects = shapes.merge_groups(
        (entry.get("group_id"), _parse_shape(entry, size))
        for entry in entries
        if entry.get("shape_type") != "point"
    )
    for entry in entries:
        if entry.get("shape_type") == "point":
            name, group = parse_class_name(entry["label"]), entry.get("group_id")
            indices = [index for index, (other, _) in enumerate(objects) if other == group]
            if len(indices) != 1:
                raise ValueError(
                    f"the point {name!r} must have the group_id of exactly one object, but "
                    f"{len(indices)} objects have the group_id {group}"
                )
            x, y = parse_numbers(entry["points"][0], "a point", 2)
            keypoint = shapes.build_keypoint(name, (x, y))
            objects[indices[0]] = group, shapes.append_keypoints(objects[indices[0]][1], keypoint)
    return tuple(box for _, box in objects)


def _parse_shape(entry: dict[str, Any], size: shapes.Point | None) -> Box:
    label = parse_class_name(entry["label"])
    shape_type = entry.get("shape_type") or "polygon"
    values = [value for point in entry["points"] for value in parse_numbers(point, "a point", 2)]
    x_values, y_values = values[::2], values[1::2]
    match shape_type, len(x_values):
        case "polygon", _:
            return shapes.build_polygon(label, values)
        case "rectangle", 2 | 4:
            return Box(label, (min(x_values), min(y_values), max(x_values), max(y_values)))
        case "oriented_rectangle" | "rotation", 4:
            return Box(label, None, oriented_corners=tuple(values))
        case "circle", 2:
            radius = math.dist(values[:2], values[2:])
            return shapes.build_ellipse(label, (values[0], values[1]), (radius, radius))
        case "mask", 2:
            origin = (min(x_values), min(y_values))
            return shapes.build_bitmap(label, _decode_mask(entry["mask"]), origin, size)
    raise ValueError(
        f"the shape {label!r} is a {shape_type} of {len(x_values)} points, which is not a box or "
        "an area"
    )


def _decode_mask(encoded: str) -> NDArray[np.uint8]:
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            shapes.check_bitmap_size(*image.size)
            return np.asarray(image.convert("L"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"a mask is not a valid PNG ({error})") from None
