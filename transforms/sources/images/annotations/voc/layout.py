"""The layouts of Pascal VOC."""

import re
from collections.abc import Iterator
from itertools import islice

from transforms.io.input_file import FileReference
from transforms.sources.images.annotation_registry import VOC_SEGMENTATION_FORMAT
from transforms.sources.images.annotations.field_values import get_image_options
from transforms.sources.images.annotations.sidecar_join import join_sidecars
from transforms.sources.images.annotations.voc.image_sets import find_image_sets
from transforms.sources.images.annotations.voc.masks import (
    CLASS_MASKS,
    OBJECT_MASKS,
    VocMasks,
    is_mask_directory,
)
from transforms.sources.images.annotations.voc.xml_file import parse_voc_file
from transforms.sources.images.companion_discovery.class_tables import declare_mask_class_table
from transforms.sources.images.companions import SEMANTIC_MASK
from transforms.sources.images.masks.classes import VOC_MASK_CLASSES
from transforms.sources.media.file_index import SidecarParser
from transforms.sources.media.item import Item
from transforms.sources.media.layouts.base import DETECTION_SAMPLE_SIZE, FormatMatch, Layout
from transforms.sources.media.layouts.manifest.split_lists import UNLISTED_SPLIT

# The start tag of <annotation>. The optional NUL bytes make it match in UTF-16 too.
_ROOT_TAG = re.compile(rb"<\0?a\0?n\0?n\0?o\0?t\0?a\0?t\0?i\0?o\0?n\0?[\s>/]", re.IGNORECASE)
_HEAD_BYTES = 4096
_PARSER = SidecarParser(
    "voc", ".xml", lambda content: _ROOT_TAG.search(content, 0, _HEAD_BYTES), parse_voc_file
)


class VocLayout(Layout):
    """Reads boxes from XML files, splits from ImageSets, and masks if most images have them."""

    title = "Pascal VOC annotations"
    sidecar_parser = _PARSER
    is_segmentation = False

    def detect_format(self) -> FormatMatch | None:
        """Returns one of the first XML files that has an annotation element, if any does."""
        file = self._find_xml_file()
        return FormatMatch(file) if file else None

    def read_items(self) -> Iterator[Item]:
        """Yields an item for each image. Class ids start at 1, because 0 is the background."""
        context = self.context
        context.object_classes.declare_first_id(1)
        masks = VocMasks(context)
        has_objects = self._find_xml_file() is not None
        is_segmentation = self.is_segmentation or not has_objects
        has_class_masks = not get_image_options(context).masks and self._uses_masks(
            masks, CLASS_MASKS, is_segmentation
        )
        has_object_masks = has_objects and self._uses_masks(masks, OBJECT_MASKS, is_segmentation)
        class_names = {VOC_MASK_CLASSES.names[0]}
        for item in join_sidecars(
            context,
            (sidecar for _, sidecar in context.files.parse_sidecars(_PARSER) if sidecar),
            find_image_sets(context, is_segmentation=is_segmentation),
            requires_sidecars=has_objects or not has_class_masks,
        ):
            if has_class_masks:
                item = masks.attach_class_mask(item)
            if is_segmentation and item.split == UNLISTED_SPLIT and not item.companions:
                continue  # It belongs to another of VOC's tasks.
            if item.annotation is not None:
                class_names.update(map(str, item.annotation.labels))
            yield masks.attach_object_mask(item) if has_object_masks else item
        # Many datasets have VOC's directories and classes of their own.
        has_voc_classes = class_names == set(VOC_MASK_CLASSES.names)
        if has_class_masks and not declare_mask_class_table(context) and has_voc_classes:
            context.declare_companion_metadata(SEMANTIC_MASK, VOC_MASK_CLASSES, context.files.path)

    def _uses_masks(self, masks: VocMasks, kind: str, is_segmentation: bool) -> bool:
        """In VOC itself, only a sixth of the images have masks, and all have boxes."""
        mask_count = masks.count_files(kind)
        indexes = self.context.get_media_indexes(self.context.files.split)
        image_count = sum(sum(index.media_counts.values()) for index in indexes)
        if is_segmentation or not mask_count or 2 * mask_count >= image_count:
            return bool(mask_count)
        self.context.add_notice(
            f"{self.context.files.path} has {kind} masks for only {mask_count:,} of "
            f"{image_count:,} images, so none was stored. To convert the images of "
            f"ImageSets/Segmentation with their masks, pass --format {VOC_SEGMENTATION_FORMAT}."
        )
        return False

    def _find_xml_file(self) -> FileReference | None:
        files = self.context.files
        xml_files = islice(files.iter_metadata_files(".xml"), DETECTION_SAMPLE_SIZE)
        for file, content in files.read_metadata_files(xml_files):
            if _PARSER.is_match(content):
                return file
        return None


class VocSegmentationLayout(VocLayout):
    """Reads the images of ImageSets/Segmentation with their masks, and any boxes."""

    title = "Pascal VOC masks"
    is_segmentation = True

    def detect_format(self) -> FormatMatch | None:
        """Returns a directory of masks, if the input has one and no XML annotations."""
        directory = next(filter(is_mask_directory, self.context.files.media_counts), None)
        if directory is None or self._find_xml_file():
            return None
        return FormatMatch(FileReference(directory, directory))
