"""The manifest columns that have no role, and are stored as features of their own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from tfr_dataset.schema import Feature, Schema
from transforms.core.arrow_lists import FlattenedList
from transforms.core.errors import ConversionError, InvalidItemError
from transforms.sources.media.options import MediaOptions
from transforms.tables.column_selection import ColumnSelection
from transforms.tables.inference.cast import cast_batch, fill_missing_leaves
from transforms.tables.inference.column_type import ColumnType
from transforms.tables.inference.notices import describe_column_types
from transforms.tables.inference.profile import TableProfile
from transforms.tables.inference.resolve import resolve_column_types
from transforms.tables.inference.stored_features import (
    build_features,
    encode_float64_bytes,
    get_float64_key,
)
from transforms.tables.readers.base import RowBatch


class PassthroughColumns:
    """Infers one type for each passthrough column over all manifests, and casts its values.

    Every call of `declare_columns` must precede the first call of `cast_values`.
    """

    def __init__(self, options: MediaOptions, reference_schema: Schema | None) -> None:
        """Uses the column flags of `options`, and the types of `reference_schema`, if any."""
        self._options = self._type_options = options
        self._reference_schema = reference_schema
        self._selection = ColumnSelection(options.columns)
        self._profile = TableProfile()
        self._target_names: set[str] = set()

    def includes(self, name: str) -> bool:
        """Returns whether the column `name` is stored, if it has no role."""
        return self._selection.includes(name) or self.is_requested(name)

    def is_requested(self, name: str) -> bool:
        """Returns whether a flag, the reference or a role asks for the column `name` itself."""
        options = self._options
        selected_names = (entry.partition("=")[0] for entry in options.columns or ())
        return name in (
            options.split_by,
            options.stratify,
            *selected_names,
            *self._target_names,
        ) or name in (self._reference_schema or ())

    def may_include(self, name: str) -> bool:
        """Returns whether `--columns` has no entry that drops the column `name`."""
        return ColumnSelection([*(self._options.columns or ()), "*"]).includes(name)

    def declare_target(self, name: str) -> None:
        """Declares that the label column `name` holds numbers, and is stored as such."""
        self._target_names.add(name)

    def declare_class_column(self, name: str) -> None:
        """Declares that the column `name` holds classes, so `--types` no longer applies to it."""
        types = tuple(
            {column: kind for column, kind in kinds.items() if column != name}
            for kinds in self._type_options.types
        )
        self._type_options = replace(self._type_options, types=types)

    def has_float_column(self, name: str) -> bool:
        """Returns whether the label column `name` holds numbers in the reference or so far."""
        features = self._reference_schema.features if self._reference_schema else ()
        return name in self._target_names or any(
            feature.key == name and feature.dtype == "float32" for feature in features
        )

    def list_notices(self) -> list[str]:
        """Returns the summary's lines about the types that the columns were given."""
        return describe_column_types(self._profile, self.column_types)

    def declare_columns(self, batch: RowBatch) -> None:
        """Declares the columns of `batch` as passthrough columns, and profiles their values."""
        self._profile.add_batch(batch)

    def merge(self, other: "PassthroughColumns") -> None:
        """Adds the columns of `other`, after which the types are inferred anew."""
        self._profile.merge(other._profile)
        self._target_names |= other._target_names
        for name in other._options.column_kinds.keys() - other._type_options.column_kinds.keys():
            self.declare_class_column(name)
        vars(self).pop("column_types", None)

    def build_features(self) -> Iterator[Feature]:
        """Yields the features that store the declared columns."""
        for name, column_type in self.column_types.items():
            yield from build_features(name, column_type)

    def cast_values(
        self, batch: RowBatch, column_names: Collection[str]
    ) -> list[dict[str, Any] | InvalidItemError | None]:
        """Casts the passthrough values of a batch of manifest rows.

        Args:
            batch: The rows.
            column_names: The manifest's columns that have no role.

        Returns:
            For each row, its values by record key or the error that rejects it. Every entry is
            None if the manifest has no passthrough columns.
        """
        column_types = {
            name: column_type
            for name, column_type in self.column_types.items()
            if name in column_names
        }
        if not column_types:
            return [None] * len(batch)
        table, row_errors = cast_batch(batch, column_types)
        for column_index, (name, column_type) in enumerate(column_types.items()):
            if column_type.shape:
                flattened = FlattenedList.from_column(table[name])
                leaves = fill_missing_leaves(name, flattened, row_errors)
                table = table.set_column(column_index, name, flattened.with_values(leaves))
            if column_type.kind == "float64":
                exact_values = encode_float64_bytes(table[name])
                table = table.append_column(get_float64_key(name), exact_values)
        results: list[dict[str, Any] | InvalidItemError | None] = table.to_pylist()
        for row, (reason, detail) in row_errors.items():
            results[row] = InvalidItemError(reason, f"{batch.get_source_location(row)}: {detail}")
        return results

    @cached_property
    def column_types(self) -> dict[str, ColumnType]:
        """The type of each declared column."""
        column_types = resolve_column_types(
            self._profile, self._type_options, self._reference_schema
        )
        for name, column_type in column_types.items():
            if None in column_type.shape[1:]:
                raise ConversionError(
                    f"The column {name!r} contains nested lists of different lengths, which "
                    f"{self._options.media_type.noun} records cannot store. Select the other "
                    "columns with --columns."
                )
        return column_types
