"""Joins the images of one COCO file with their annotations, without looking at any other input."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple, cast

from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.coco.document import CocoDocument, Entry
from transforms.sources.images.annotations.coco.objects import CocoObjectParser, infer_box_format
from transforms.sources.images.annotations.document_layout import NO_FILE
from transforms.sources.images.annotations.field_values import (
    PARSE_ERRORS,
    make_annotation_error,
    normalize_id,
    parse_size,
)
from transforms.sources.images.boxes import BoxAnnotation
from transforms.sources.images.options import ImageOptions
from transforms.sources.media.item import Item, pack_annotation
from transforms.sources.media.options import MediaOptions
from transforms.vocabulary.labels import Label

_READ_FIELDS = {
    "images": {"id", "file_name", "width", "height"},
    "categories": {"id", "name", "keypoints"},
}
_READ_ANNOTATION_FIELDS = {
    "objects": {"image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "keypoints"}
    | {"num_keypoints", "segments_info", "file_name", "attributes"},
    "captions": {"image_id", "caption"},
    "labels": {"image_id", "category_id"},
}
_READ_SEGMENT_FIELDS = {"id", "category_id", "bbox", "area", "iscrowd"}


class CocoHeader(NamedTuple):
    """The first record of a file.

    Attributes:
        class_names: The name of each category, by the label that stands for it: its id if all ids
            are integers, and otherwise that name.
        has_objects: Whether the categories are those of objects, and not of entire images.
        has_segments: Whether the file is panoptic.
    """

    class_names: dict[Label, str]
    has_objects: bool
    has_segments: bool


class CocoImage(NamedTuple):
    """The record of one image.

    Attributes:
        image_id: Its normalized id.
        path: The path of its file, or None if only annotations have that id.
        item: Its annotations or an error, without a file.
        segment_map_name: The file name of its panoptic segment map, if it has one.
    """

    image_id: str
    path: str | None
    item: Item
    segment_map_name: str | None = None


class CocoFooter(NamedTuple):
    """The last record: the `unused_fields`, and the `repeat_count` of omitted annotations."""

    unused_fields: list[str]
    repeat_count: int


type CocoRecord = CocoHeader | CocoImage | CocoFooter


def get_image_location(file: FileReference, image_id: str) -> str:
    """Returns how messages refer to the image `image_id` of the COCO `file`."""
    return f"{file.source}:image {image_id}"


def parse_coco_file(
    file: FileReference, options: MediaOptions, keypoint_file: FileReference | None = None
) -> Iterator[CocoRecord]:
    """Yields the header, the images and the footer of `file`.

    Args:
        file: The COCO file.
        options: The options of the image pipeline.
        keypoint_file: A further file with the keypoints of some of its annotations.

    Raises:
        ConversionError: If a file is not valid.
    """
    with ExitStack() as stack:

        def load_document(file: FileReference) -> CocoDocument:
            document = stack.enter_context(closing(CocoDocument(file)))
            document.load()
            return document

        document = load_document(file)
        keypoint_document = load_document(keypoint_file) if keypoint_file else None
        builder = _RecordBuilder(document, keypoint_document, cast(ImageOptions, options))
        yield from builder.build_records()


class _RecordBuilder:
    def __init__(
        self, document: CocoDocument, keypoint_document: CocoDocument | None, options: ImageOptions
    ) -> None:
        self._document = document
        self._keypoint_document = keypoint_document
        self._annotation_type = document.annotation_type
        self._unused_fields: set[str] = set()
        self._repeat_count = 0
        names = {
            category_id: "" if entry["name"] is None else normalize_id(str(entry["name"]).strip())
            for category_id, entry in document.categories.items()
        }
        is_numbered = all(key.isdecimal() for key in names)
        labels = {key: int(key) if is_numbered else name for key, name in names.items()}
        self._class_names = {labels[key]: name for key, name in names.items()}
        box_format, is_relative = infer_box_format(document, options.box_format)
        self._parser = CocoObjectParser(
            source=document.file.source,
            labels=labels,
            keypoint_names={
                category_id: tuple(map(normalize_id, keypoints))
                for category_id, entry in (keypoint_document or document).categories.items()
                if isinstance(keypoints := entry.get("keypoints"), list)
            },
            box_format=box_format,
            is_relative=is_relative,
            drops_invalid_boxes=options.invalid_boxes == "drop",
        )

    def build_records(self) -> Iterator[CocoRecord]:
        document = self._document
        has_segments = "segments_info" in document.field_names["annotations"]
        yield CocoHeader(self._class_names, self._annotation_type != "labels", has_segments)
        for image_id, image in document.iter_images():
            yield self._build_image(image_id, image)
        for image_id in document.iter_unknown_image_ids():
            yield CocoImage(image_id, None, Item(NO_FILE))
        yield CocoFooter(self._list_unused_fields(), self._repeat_count)

    def _build_image(self, image_id: str, image: Entry) -> CocoImage:
        # LVIS has only URLs, which end with the image's directory and file name.
        path = image.get("file_name") or "/".join(str(image.get("coco_url")).split("/")[-2:])
        item, segment_map_name = Item(NO_FILE, source_id=image_id), None
        try:
            entries = self._list_annotations(image_id)
            if any("segments_info" in entry for entry in entries):
                if len(entries) > 1:
                    raise ValueError(f"expected one panoptic annotation, got {len(entries)}")
                segment_map_name = str(entries[0]["file_name"])
            item = self._apply_annotations(item, image, entries)
        except InvalidItemError as error:
            item = item._replace(error=InvalidItemError(*error.args))
        except PARSE_ERRORS as error:
            location = get_image_location(self._document.file, image_id)
            item = item._replace(error=make_annotation_error(location, error))
        return CocoImage(image_id, str(path), item, segment_map_name)

    def _list_annotations(self, image_id: str) -> list[Entry]:
        """Omits each annotation that equals an earlier one, id included, and adds the keypoints."""
        entries = []
        entries_by_id: dict[str, Entry] = {}
        for entry in self._document.list_annotations(image_id):
            if "id" in entry:
                first_entry = entries_by_id.setdefault(normalize_id(entry["id"]), entry)
                if first_entry is not entry and first_entry == entry:
                    self._repeat_count += 1
                    continue
            entries.append(entry)
        if self._keypoint_document:
            for entry in self._keypoint_document.list_annotations(image_id):
                instance = entries_by_id.get(normalize_id(entry["id"]), {})
                if any(instance.get(name) != entry.get(name) for name in ("category_id", "bbox")):
                    raise ValueError(
                        f"the annotation {entry['id']} of {self._keypoint_document.file.source} "
                        "has no instance with the same id, category and bbox"
                    )
                instance["keypoints"] = entry.get("keypoints")
        return entries

    def _apply_annotations(self, item: Item, image: Entry, entries: list[Entry]) -> Item:
        parser = self._parser
        if self._annotation_type == "captions":
            captions = (entry["caption"] for entry in entries)
            return item._replace(captions=tuple(str(text) for text in captions if text is not None))
        if self._annotation_type == "labels":
            return item._replace(labels=tuple(dict.fromkeys(map(parser.get_label, entries))))
        boxes = []
        for entry in entries:
            if "segments_info" in entry:
                for segment in entry["segments_info"]:
                    boxes.append(parser.parse_segment(segment))
                    self._add_unused_fields("segments_info", segment.keys() - _READ_SEGMENT_FIELDS)
                continue
            boxes.append(parser.parse_object(entry))
            if isinstance(attributes := entry.get("attributes"), dict):
                self._add_unused_fields("attributes", attributes.keys() - {"rotation"})
            elif attributes:
                self._unused_fields.add("annotations/attributes")
        size = parse_size(image.get("width"), image.get("height"))
        annotation = BoxAnnotation(
            tuple(boxes), None if parser.is_relative else size, parser.is_relative
        )
        return item._replace(annotation=pack_annotation(annotation))

    def _add_unused_fields(self, parent_name: str, names: set[str]) -> None:
        self._unused_fields.update(f"annotations/{parent_name}/{name}" for name in names)

    def _list_unused_fields(self) -> list[str]:
        read_fields = _READ_FIELDS | {"annotations": _READ_ANNOTATION_FIELDS[self._annotation_type]}
        for section, names in self._document.field_names.items():
            if section in read_fields:
                self._unused_fields.update(
                    f"{section}/{name}" for name in names - read_fields[section]
                )
            else:
                self._unused_fields.add(section)
        return sorted(self._unused_fields)
