"""Converts the records of one COCO file to items."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from itertools import batched

from tfr_dataset import storage
from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.class_ids import declare_classes
from transforms.sources.images.annotations.coco.records import (
    CocoFooter,
    CocoHeader,
    CocoImage,
    CocoRecord,
    get_image_location,
)
from transforms.sources.images.annotations.document_layout import LocatedItem, bind_item
from transforms.sources.images.boxes import BoxAnnotation
from transforms.sources.images.companions import SEGMENT_MAP
from transforms.sources.media import path_rules
from transforms.sources.media.item import Item, unpack_annotation
from transforms.sources.media.layouts.context import FormatContext
from transforms.vocabulary.labels import Label

_IMAGES_PER_BATCH = 1024

type _ImageResolver = Callable[[str, FileReference, str, str | None], Item]


class CocoReader:
    """Declares the classes of one file, and finds the files that its records refer to."""

    def __init__(
        self,
        context: FormatContext,
        file: FileReference,
        split: str | None,
        resolve_image: _ImageResolver,
    ) -> None:
        """Prepares to read a file.

        Args:
            context: The input.
            file: The COCO file.
            split: The split that it states.
            resolve_image: `DocumentLayout.resolve_image`.
        """
        self._context = context
        self._file = file
        self._split = split
        self._resolve_image = resolve_image
        self._new_labels: dict[Label, Label] = {}
        self._stored_segment_maps: dict[str, storage.FileStatus] = {}
        # The PNG files of a panoptic annotation are in the directory that has its file's stem.
        self._panoptic_directory = posixpath.splitext(posixpath.basename(file.name))[0]

    def read_items(self, records: Iterable[CocoRecord]) -> Iterator[LocatedItem]:
        """Yields an item for each image of `records`, and for each unknown image id."""
        for batch in batched(records, _IMAGES_PER_BATCH, strict=False):
            if self._file.source == self._context.files.path:  # No segment maps were listed.
                self._stat_segment_maps(batch)
            for record in batch:
                if isinstance(record, CocoImage):
                    location = get_image_location(self._file, record.image_id)
                    yield self._read_image(record, location), location
                elif isinstance(record, CocoHeader):
                    self._declare_header(record)
                else:
                    self._declare_footer(record)

    def _read_image(self, image: CocoImage, location: str) -> Item:
        context = self._context
        if image.path is None:
            error = InvalidItemError(
                context.media_type.missing_file_reason,
                'annotations refer to this image id, but it is not in "images". Add it there.',
            )
            return Item(FileReference(image.image_id, location), self._split, error=error)
        resolved_item = self._resolve_image(image.path, self._file, location, self._split)
        item = self._replace_labels(image.item) if self._new_labels else image.item
        if image.segment_map_name is not None:
            try:
                segment_map = self._find_segment_map(image.segment_map_name, resolved_item.split)
            except InvalidItemError as error:
                item = item._replace(annotation=None, error=InvalidItemError(*error.args))
            else:
                item = item if item.error else item._replace(companions={SEGMENT_MAP: segment_map})
        return bind_item(item, resolved_item)

    def _declare_header(self, header: CocoHeader) -> None:
        context, source = self._context, self._file.source
        classes = context.object_classes if header.has_objects else context.item_classes
        if header.has_objects:
            classes.declare_first_id(1)
        names = {key: name for key, name in header.class_names.items() if isinstance(key, int)}
        if len(names) == len(header.class_names):
            labels = declare_classes(context, classes, names, source)
            self._new_labels = {key: label for key, label in labels.items() if label != key}
        else:
            for name in header.class_names.values():
                classes.declare_class_name(name, source)
        if header.has_segments:
            for index in (context.files, *context.media_indexes):
                index.reserve_directories(self._is_panoptic_directory, SEGMENT_MAP)

    def _declare_footer(self, footer: CocoFooter) -> None:
        self._context.declare_unused_fields(self._file, footer.unused_fields)
        if footer.repeat_count:
            self._context.add_notice(
                f"{self._file.source}: {footer.repeat_count:,} annotations equal an earlier one "
                "with the same id, and were read once."
            )

    def _replace_labels(self, item: Item) -> Item:
        """Replaces the class ids by their names, since they contradict those of an earlier file."""
        if isinstance(annotation := unpack_annotation(item.annotation), BoxAnnotation):
            boxes = (box._replace(label=self._new_labels[box.label]) for box in annotation.boxes)
            return item._replace(annotation=annotation._replace(boxes=tuple(boxes)))
        if item.labels:
            labels = map(self._new_labels.__getitem__, item.label_tuple)
            return item._replace(labels=tuple(dict.fromkeys(labels)))
        return item

    def _is_panoptic_directory(self, directory: str) -> bool:
        return self._panoptic_directory in directory.split("/")

    def _stat_segment_maps(self, records: Iterable[CocoRecord]) -> None:
        paths = (
            self._get_segment_map_paths(record.segment_map_name)[1]
            for record in records
            if isinstance(record, CocoImage) and record.segment_map_name is not None
        )
        statuses = filter(None, storage.stat_files(filter(None, paths)))
        self._stored_segment_maps = {status.path: status for status in statuses}

    def _get_segment_map_paths(self, file_name: str) -> tuple[str, str | None]:
        """Returns the path of a segment map relative to the document, and its storage path."""
        path = posixpath.join(self._panoptic_directory, file_name)
        return path, path_rules.resolve_referenced_path(self._file.path, path)

    def _find_segment_map(self, file_name: str, split: str | None) -> FileReference:
        path, storage_path = self._get_segment_map_paths(file_name)
        if status := self._stored_segment_maps.get(storage_path or ""):
            return FileReference(path, status.path, status.path, status.size)
        return self._context.resolve_companion(path, self._file, self._file.source, split)
