"""Reads the labels of a manifest from one column, or from a column for each class."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from transforms.io.file_names import normalize_name
from transforms.sources.media.column_names import normalize_column_name
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.manifest.cells import get_column_values, to_texts
from transforms.sources.media.layouts.manifest.manifest_file import ManifestFile
from transforms.tables.inference.label_columns import (
    decode_one_hot,
    find_one_hot_columns,
    is_regression_target,
)
from transforms.tables.readers.base import RowBatch
from transforms.vocabulary.labels import Label

_INTEGRAL_FLOAT = re.compile(r"-?\d+\.0")
_LABEL_SEPARATORS = ";|"
_PLURAL_LABEL_COLUMNS = ("labels", "tags", "classes")  # In these, a comma separates labels too.
_MULTI_LABEL_FILE_NAME = "_classes.csv"  # Roboflow's, with a column for each class.

type RowLabels = Label | tuple[Label, ...] | None


def has_regression_target(context: FormatContext, table: ManifestFile, column: str) -> bool:
    """Returns whether the label `column` of `table` holds numbers to predict, and not classes."""
    options = context.options
    declared_type = next((types[column] for types in options.types[::-1] if column in types), None)
    if declared_type:
        return declared_type in ("float", "float64")
    if options.class_names or options.label_separator or table.read_class_names(column):
        return False
    if not options.label_column and normalize_column_name(column) != "label":
        return False
    return context.passthrough_columns.has_float_column(column) or is_regression_target(
        _read_columns(table, [column]), column
    )


class LabelColumn:
    """Parses a column that holds each row's class, or several classes."""

    def __init__(self, context: FormatContext, table: ManifestFile, column: str) -> None:
        """Declares the class names that the metadata of `table` gives for `column`."""
        self._column = column
        class_names = table.read_class_names(column)
        for class_id, name in enumerate(class_names):
            context.item_classes.declare_class(class_id, name, table.source)
        self._declared_class_count = len(class_names)
        self._separators = context.options.label_separator or (
            _LABEL_SEPARATORS + ("," if column.lower() in _PLURAL_LABEL_COLUMNS else "")
        )
        self._uses_first_word = column.lower() in context.media_type.first_word_label_columns

    def read_labels(self, batch: RowBatch) -> list[RowLabels]:
        """Returns the labels of each row of `batch`."""
        return list(map(self._parse_labels, get_column_values(batch, self._column)))

    def _parse_labels(self, value: Any) -> RowLabels:
        """Returns a tuple for a list or for text with separators, and otherwise one label."""
        if value and self._uses_first_word:
            value = value.split()[0]
        if isinstance(value, str) and any(separator in value for separator in self._separators):
            value = re.split(f"[{re.escape(self._separators)}]", value)
        labels = tuple(dict.fromkeys(map(self._parse_label, to_texts(value))))
        if isinstance(value, list):
            return labels
        return labels[0] if labels else None

    def _parse_label(self, text: str) -> Label:
        # pandas writes 7 as 7.0 in an integer column that has missing values.
        if _INTEGRAL_FLOAT.fullmatch(text):
            text = text.removesuffix(".0")
        if text.isdecimal() and int(text) < self._declared_class_count:
            return int(text)
        return normalize_name(text)


class OneHotColumns:
    """Parses columns that are named after the classes, and hold 0 or 1.

    Attributes:
        column_names: The columns.
    """

    def __init__(self, context: FormatContext, source: str, column_names: list[str]) -> None:
        """Declares the classes `column_names` of the manifest `source`, even if no row has one."""
        self.column_names = column_names
        # Names, and not positions: the manifest of another split may lack a column.
        self._class_names = [normalize_name(name.strip()) for name in column_names]
        for name in self._class_names:
            context.item_classes.declare_class_name(name, source)

    def read_labels(self, batch: RowBatch) -> list[RowLabels]:
        """Returns the label of each row of `batch`, or a tuple unless it has exactly one."""
        rows = (
            tuple(self._class_names[index] for index in indices)
            for indices in decode_one_hot(batch, self.column_names)
        )
        return [labels[0] if len(labels) == 1 else labels for labels in rows]


def find_label_columns(table: ManifestFile, candidates: Sequence[str]) -> list[str]:
    """Returns those `candidates`, columns of `table` without a role, that encode its labels."""
    file_name = posixpath.basename(table.source.replace(":", "/"))
    if file_name.lower() == _MULTI_LABEL_FILE_NAME and len(candidates) == 1:
        values = {str(row[candidates[0]]).strip() for row in table.iter_rows(candidates)}
        return list(candidates) if values <= {"0", "1"} else []
    if len(candidates) < 2:
        return []
    return find_one_hot_columns(
        _read_columns(table, candidates),
        candidates,
        allow_multi_label=file_name.lower() == _MULTI_LABEL_FILE_NAME,
    )


def _read_columns(table: ManifestFile, names: Sequence[str]) -> Iterator[RowBatch]:
    return (batch for _, batch in table.read_batches(frozenset(names).__contains__) if len(batch))
