"""Parses the `.cls`, `.txt` and `.json` sidecars of one sample."""

import json
from collections.abc import Iterable

from transforms.core.errors import ConversionError, InvalidItemError
from transforms.core.split_names import normalize_split_name
from transforms.io.input_file import FileReference
from transforms.io.text import decode_text
from transforms.sources.media import path_rules
from transforms.sources.media.column_names import (
    CAPTION_COLUMNS,
    get_label_columns,
    get_transcription_columns,
)
from transforms.sources.media.item import Item
from transforms.sources.media.layouts.context import FormatContext
from transforms.vocabulary.labels import Label

_SPLIT_KEY = "split"


class SampleFieldParser:
    """Sets the labels, captions, transcription and split of items from their sidecars."""

    def __init__(self, context: FormatContext) -> None:
        """Prepares to parse the sidecars of the input of `context`."""
        self._context = context
        options = context.options
        self._label_keys = _choose_keys(options.label_column, get_label_columns(context.media_type))
        self._caption_keys = _choose_keys(options.text_column, CAPTION_COLUMNS)
        text_keys = get_transcription_columns(context.media_type)
        self._text_keys = _choose_keys(options.text_column, text_keys)
        if options.text_column:
            is_caption = (options.text_as or context.media_type.default_text_role) == "caption"
            self._caption_keys = self._caption_keys if is_caption else ()
            self._text_keys = () if is_caption else self._text_keys
        self._split_keys = _choose_keys(options.split_column, (_SPLIT_KEY,))
        remedy = "To convert the samples without it, pass --format webdataset."
        geometry_fields = () if options.format else context.media_type.geometry_fields
        self._remedies = dict.fromkeys(geometry_fields, remedy)

    def has_known_field(self, sidecar: FileReference, content: bytes) -> bool:
        """Returns whether the `content` of `sidecar` gives a label or a text."""
        if path_rules.get_suffix(sidecar.name) != ".json":
            return True
        try:
            fields = json.loads(content)
        except (ValueError, RecursionError):
            return False
        known_keys = (*self._label_keys, *self._caption_keys, *self._text_keys)
        return isinstance(fields, dict) and not fields.keys().isdisjoint(known_keys)

    def apply_sidecars(self, item: Item, sidecars: list[tuple[FileReference, bytes]]) -> Item:
        """Returns `item` with the fields of `sidecars`, which are sorted by name, or an error.

        Raises:
            ConversionError: If a `.txt` file may be a caption or a transcription, or a `.json`
                file has geometry.
        """
        for sidecar, content in sidecars:
            try:
                item = self._apply_sidecar(item, sidecar, decode_text(content).strip())
            except (ValueError, RecursionError) as error:
                detail = f"{sidecar.source} cannot be parsed ({error}). Correct the file."
                item = item._replace(error=InvalidItemError("bad annotation", detail))
        return item

    def _apply_sidecar(self, item: Item, sidecar: FileReference, text: str) -> Item:
        suffix = path_rules.get_suffix(sidecar.name)
        if suffix == ".cls":
            return item._replace(labels=self._parse_label(text, sidecar))
        if suffix == ".json":
            fields = json.loads(text)
            if not isinstance(fields, dict):
                raise ValueError("expected a JSON object")
            return self._apply_json_fields(item, sidecar, fields)
        if item.captions and [caption.strip() for caption in item.captions] == [text]:
            return item._replace(captions=(text,))  # The .json file has shown what it is.
        if self._get_text_role(sidecar) == "transcription":
            return item._replace(text=text)
        return item._replace(captions=tuple(filter(None, map(str.strip, text.splitlines()))))

    def _apply_json_fields(
        self, item: Item, sidecar: FileReference, fields: dict[str, object]
    ) -> Item:
        context = self._context
        if item.labels is None and (label := _pop_first(fields, self._label_keys)) is not None:
            if isinstance(label, float) and not label.is_integer():
                raise ConversionError(
                    f"{sidecar.source}: the label {label} is a regression target, which only a "
                    "manifest can give. Write a manifest; or, for a class, put it in quotes."
                )
            label = int(label) if isinstance(label, float) else label
            labels = tuple(self._parse_label(text, sidecar) for text in _to_texts(label))
            item = item._replace(labels=labels if isinstance(label, list) else labels[0])
        if (captions := _pop_first(fields, self._caption_keys)) is not None:
            item = item._replace(captions=_to_texts(captions))
        if (text := _pop_first(fields, self._text_keys)) is not None:
            if context.options.text_as == "caption":
                item = item._replace(captions=(str(text),))
            else:
                item = item._replace(text=str(text))
        if not context.files.split and (split := _pop_first(fields, self._split_keys)):
            item = item._replace(split=normalize_split_name(str(split)))
        unused_names = (name for name, value in fields.items() if value not in (None, [], {}))
        context.declare_unused_fields(sidecar, unused_names, self._remedies)
        return item

    def _parse_label(self, text: str, sidecar: FileReference) -> Label:
        """Keeps a number as the class id, whichever other classes these shards contain."""
        if not text:
            raise ValueError("the label is empty")
        if not text.isdecimal():
            return text
        class_id = int(text)
        self._context.item_classes.declare_class(class_id, str(class_id), sidecar.source)
        return class_id

    def _get_text_role(self, sidecar: FileReference) -> str:
        """Returns "caption" or "transcription" for a `.txt` sidecar."""
        options = self._context.options
        if options.text_as:
            return options.text_as
        if sidecar.name.endswith(".gt.txt"):
            return "transcription"
        if (sidecar.layers and ".tar" in sidecar.source) or options.format:
            return options.media_type.default_text_role
        raise ConversionError(
            f"{sidecar.source} may be a caption or a transcription of its "
            f"{options.media_type.noun}. Specify which with --text_as, or ignore such files with "
            "--format folders."
        )


def _choose_keys(flag_value: str | None, conventional_keys: tuple[str, ...]) -> tuple[str, ...]:
    return conventional_keys if flag_value is None else (flag_value,)


def _pop_first(fields: dict[str, object], keys: Iterable[str]) -> object:
    return next((fields.pop(key) for key in keys if fields.get(key) is not None), None)


def _to_texts(value: object) -> tuple[str, ...]:
    """A null in a list is no text."""
    values = value if isinstance(value, list) else [value]
    return tuple(str(element) for element in values if element is not None)
