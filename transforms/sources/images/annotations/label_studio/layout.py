"""Reads the tasks of Label Studio's exports JSON and JSON-MIN."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from transforms.core.errors import ConversionError, InvalidItemError
from transforms.io.input_file import FileReference, open_file
from transforms.io.text import open_text_stream
from transforms.sources.images.annotations.annotated_images import AMBIGUOUS_ANNOTATION_REASON
from transforms.sources.images.annotations.document_layout import (
    NO_FILE,
    DocumentLayout,
    DocumentSplits,
    LocatedItem,
    bind_item,
)
from transforms.sources.images.annotations.field_values import PARSE_ERRORS, make_annotation_error
from transforms.sources.images.annotations.json_stream import iter_array_elements
from transforms.sources.images.annotations.label_studio.results import ParsedResults, parse_results
from transforms.sources.media import path_rules
from transforms.sources.media.document_scans import DocumentParser
from transforms.sources.media.item import Item, pack_annotation
from transforms.sources.media.media_type import MediaType
from transforms.sources.media.options import MediaOptions

type _Task = dict[str, Any]

_HEAD_PATTERN = re.compile(
    rb'(\xef\xbb\xbf)?\s*\[\s*\{(?=.*"(from_name|original_width)"\s*:)'
    rb'(?=.*"(to_name|image_rotation|\w+labels)"\s*:)',
    re.DOTALL,
)
_ANNOTATION_KEYS = ("annotations", "completions")  # The second is that of old versions.
_UPLOAD_PATH = re.compile(r"/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")
_NOT_ANNOTATED_ERROR = InvalidItemError(
    "no annotation",
    "its task was skipped or has no annotation. Annotate it, or export only annotated tasks.",
)


class _ParsedTask(NamedTuple):
    """A task. Its `item` has no file, and it has no `url` if it names no single image."""

    url: str | None
    item: Item
    unused_fields: list[str]


def _parse_document(file: FileReference, options: MediaOptions) -> Iterator[_ParsedTask]:
    for number, task in enumerate(_iter_tasks(file), 1):
        url, unused_fields = None, set[str]()
        try:
            data = task.get("data", task)
            image_key = _find_image_key(data, options.media_type)
            url = data[image_key]
            annotation, tags, result_fields = _parse_task(task)
            item = Item(NO_FILE, labels=tags, annotation=pack_annotation(annotation))
            unused_fields = result_fields.union(_list_unused_fields(task, image_key))
        except InvalidItemError as error:
            item = Item(NO_FILE, error=InvalidItemError(*error.args))
        except PARSE_ERRORS as error:
            item = Item(NO_FILE, error=make_annotation_error(_get_location(file, number), error))
        yield _ParsedTask(url, item, sorted(unused_fields))


class LabelStudioLayout(DocumentLayout):
    """Reads rectangles, polygons, ellipses, brushes, keypoints and choices."""

    title = "Label Studio tasks"
    document_parser = DocumentParser("label_studio", ".json", _HEAD_PATTERN, _parse_document)

    def read_documents(self, documents: DocumentSplits) -> Iterator[LocatedItem]:
        """Yields an item for each task of `documents`."""
        self.context.object_classes.declare_first_id(1)
        for file, split in documents.items():
            for number, (url, item, unused_fields) in enumerate(self.read_records(file), 1):
                location = _get_location(file, number)
                if url is None:
                    image = Item(FileReference(location, location), split)
                else:
                    image = self._find_image(url, file, location, split)
                self.context.declare_unused_fields(file, unused_fields)
                yield bind_item(item, image), location

    def _find_image(self, url: str, file: FileReference, location: str, split: str | None) -> Item:
        """An uploaded file is found under its stored name, or else under its original one."""
        path = _get_url_path(url)
        upload = _UPLOAD_PATH.fullmatch(path)
        item = self.resolve_image(upload[1] if upload else path, file, location, split)
        if (
            upload
            and item.error
            and item.error.reason == self.context.media_type.missing_file_reason
        ):
            return self.resolve_image(upload[2], file, location, split)
        return item


def _get_location(file: FileReference, task_number: int) -> str:
    return f"{file.source}:task {task_number}"


def _find_image_key(data: dict[str, Any], media_type: MediaType) -> str:
    keys = [
        key
        for key, value in data.items()
        if isinstance(value, str)
        and path_rules.get_suffix(_get_url_path(value)) in media_type.suffixes
    ]
    if "image" not in keys and len(keys) != 1:
        raise ValueError(f"its data must have one path of an image, got {len(keys)}")
    return "image" if "image" in keys else keys[0]


def _iter_tasks(file: FileReference) -> Iterator[_Task]:
    with open_file(file) as stream, open_text_stream(stream, file.source) as text:
        try:
            yield from iter_array_elements(text)
        except ValueError as error:
            raise ConversionError(
                f"{file.source}: it is not valid JSON in UTF-8 ({error}). Export it again."
            ) from None


def _get_url_path(url: str) -> str:
    """Returns the path in `url`. Local storage has it in the parameter d."""
    if "://" not in url and not url.startswith("/data/"):
        return url
    parts = urlsplit(url)
    if parts.path.startswith("/data/local-files"):
        return "/" + parse_qs(parts.query).get("d", [""])[0].lstrip("/")
    return unquote(parts.path)


def _is_region_list(value: object) -> bool:
    return isinstance(value, list) and any(
        isinstance(entry, dict) and "original_width" in entry for entry in value
    )


def _parse_task(task: _Task) -> ParsedResults:
    if "data" not in task:  # JSON-MIN has the values of each control under the control's name.
        regions = [region for value in filter(_is_region_list, task.values()) for region in value]
        if not regions and not task.get("annotation_id"):
            raise InvalidItemError(*_NOT_ANNOTATED_ERROR.args)
        return parse_results(regions)
    entries: list[dict[str, Any]] = next(filter(None, map(task.get, _ANNOTATION_KEYS)), [])
    entries = [entry for entry in entries if not entry.get("was_cancelled")]
    entries = [entry for entry in entries if entry.get("ground_truth")] or entries
    if not entries:
        raise InvalidItemError(*_NOT_ANNOTATED_ERROR.args)
    first, *others = (parse_results(entry["result"]) for entry in entries)
    if any((other.annotation, other.tags) != (first.annotation, first.tags) for other in others):
        raise InvalidItemError(
            AMBIGUOUS_ANNOTATION_REASON,
            f"its task has {len(entries)} annotations that differ. Mark one as the ground truth.",
        )
    return first


def _list_unused_fields(task: _Task, image_key: str) -> Iterator[str]:
    for name, value in task.items():
        if name == "data":
            yield from (f"data/{key}" for key in value if key != image_key)
        elif value and name not in (image_key, *_ANNOTATION_KEYS) and not _is_region_list(value):
            yield name
