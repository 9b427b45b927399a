"""keras-yolo3's list, which Roboflow also exports: a path and its boxes on each line."""

import posixpath
import re
from collections.abc import Iterator

from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.document_layout import (
    DocumentLayout,
    DocumentSplits,
    LocatedItem,
)
from transforms.sources.images.annotations.field_values import make_annotation_error, parse_number
from transforms.sources.images.annotations.shapes import check_pixel_corners
from transforms.sources.images.annotations.yolo.export import YoloExport
from transforms.sources.images.annotations.yolo.settings_search import SettingsSearch
from transforms.sources.images.boxes import Box, BoxAnnotation
from transforms.sources.media.document_scans import DocumentParser, read_lines
from transforms.sources.media.options import MediaOptions

_HEAD_PATTERN = re.compile(
    rb"([^\n,]+\.[a-zA-Z]{3,4}\s*\n)*?[^\n,]+\.[a-zA-Z]{3,4} (-?[\d.]+,){4}\d+(\s|$)"
)
# The path ends where the first comma-separated group of numbers starts.
_BOXES_START = re.compile(r"\s+(?=-?[\d.]+,)")


def _split_lines(file: FileReference, _: MediaOptions) -> Iterator[list[str]]:
    return map(_BOXES_START.split, read_lines(file))


class KerasYoloLayout(DocumentLayout):
    """Reads lines such as "a.jpg XMIN,YMIN,XMAX,YMAX,CLASS_ID ...", in pixels."""

    title = "Keras YOLO annotations"
    document_parser = DocumentParser("yolo_keras", ".txt", _HEAD_PATTERN, _split_lines)

    def read_documents(self, documents: DocumentSplits) -> Iterator[LocatedItem]:
        """Yields an item for each line of `documents`, with the nearest list of class names."""
        context = self.context
        search = SettingsSearch(context, {posixpath.dirname(file.name) for file in documents})
        for file, split in documents.items():
            export = YoloExport(context, *search.choose_settings(posixpath.dirname(file.name)))
            for number, (path, *cells) in enumerate(self.read_records(file), 1):
                location = f"{file.source}:image {number}"
                item = self.resolve_image(path, file, location, split)
                try:
                    boxes = tuple(_parse_box(cell, export, file) for cell in cells)
                    item = item._replace(annotation=BoxAnnotation(boxes))
                except ValueError as error:
                    item = item._replace(error=item.error or make_annotation_error(location, error))
                yield item, location


def _parse_box(cell: str, export: YoloExport, file: FileReference) -> Box:
    *sides, class_id = cell.split(",")
    if len(sides) != 4 or not class_id.isdecimal():
        raise ValueError(f"a box must be XMIN,YMIN,XMAX,YMAX,CLASS_ID, got {cell!r}")
    left, top, right, bottom = (parse_number(side, "each side") for side in sides)
    corners = check_pixel_corners((left, top, right, bottom))
    return Box(export.get_label(int(class_id), file.source), corners)
