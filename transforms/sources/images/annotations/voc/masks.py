"""Attaches the masks of Pascal VOC's SegmentationClass and SegmentationObject to their images."""

import posixpath
import re

from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.images.boxes import BoxAnnotation, SegmentMask
from transforms.sources.images.companions import SEGMENT_MAP, SEMANTIC_MASK
from transforms.sources.media.item import Item, unpack_annotation
from transforms.sources.media.layouts.context import FormatContext

CLASS_MASKS = "class"
OBJECT_MASKS = "object"

_MASK_DIRECTORY = re.compile(r"(|.*/)(Segmentation(class|object)([^/]*))(/.*)?", re.IGNORECASE)
_RESERVATION_NAME = "VOC masks"
_MASK_SUFFIXES = (".png", ".bmp", ".tif", ".jpg")


def is_mask_directory(directory: str) -> bool:
    """Returns whether `directory` is, or is inside, one of VOC's directories of masks."""
    return bool(_MASK_DIRECTORY.fullmatch(directory))


class VocMasks:
    """The masks of one input. Creating it takes them out of the input's images."""

    def __init__(self, context: FormatContext) -> None:
        self._context = context
        # For each kind of mask, its directory in each dataset.
        self._directories: dict[str, dict[str, str]] = {CLASS_MASKS: {}, OBJECT_MASKS: {}}
        self._file_counts = dict.fromkeys(self._directories, 0)
        counts = context.files.media_counts
        matches = filter(None, map(_MASK_DIRECTORY.fullmatch, counts))
        # The plainest name is preferred. labelme2voc adds drawings in *Visualization.
        for match in sorted(matches, key=lambda match: len(match[4])):
            root, name, kind = match[1], match[2], match[3].lower()
            if "visual" in name.lower():
                continue
            if self._directories[kind].setdefault(root, name) == name:
                self._file_counts[kind] += counts[match[0]]
        context.files.reserve_directories(is_mask_directory, _RESERVATION_NAME)

    def count_files(self, kind: str) -> int:
        """Returns the number of masks of `kind`, CLASS_MASKS or OBJECT_MASKS."""
        return self._file_counts[kind]

    def attach_class_mask(self, item: Item) -> Item:
        """Returns `item` with its semantic mask, if it has one."""
        mask = self._find_mask(CLASS_MASKS, item.file)
        return _add_companion(item, SEMANTIC_MASK, mask) if mask else item

    def attach_object_mask(self, item: Item) -> Item:
        """Returns `item` with a mask for each object, whose id is its position in the XML file."""
        annotation = unpack_annotation(item.annotation)
        if item.error or not isinstance(annotation, BoxAnnotation) or not annotation.boxes:
            return item
        segment_map = self._find_mask(OBJECT_MASKS, item.file)
        if not segment_map:
            detail = "other images have a file in SegmentationObject, but it has none. Add one."
            return item._replace(error=InvalidItemError("missing mask", detail))
        boxes = (
            box._replace(mask=SegmentMask(index)) for index, box in enumerate(annotation.boxes, 1)
        )
        item = item._replace(annotation=annotation._replace(boxes=tuple(boxes)))
        return _add_companion(item, SEGMENT_MAP, segment_map)

    def _find_mask(self, kind: str, image: FileReference) -> FileReference | None:
        for root, name in self._directories[kind].items():
            if self._context.media_indexes:
                relative_path = image.name
            elif image.name.startswith(root):  # It is in JPEGImages, or a directory like it.
                relative_path = image.name.removeprefix(root).split("/", 1)[-1]
            else:
                continue
            stem_path = posixpath.splitext(f"{root}{name}/{relative_path}")[0]
            for suffix in _MASK_SUFFIXES:
                if mask := self._context.files.get_file(stem_path + suffix):
                    return mask
        return None


def _add_companion(item: Item, name: str, file: FileReference) -> Item:
    return item._replace(companions={**(item.companions or {}), name: file})
