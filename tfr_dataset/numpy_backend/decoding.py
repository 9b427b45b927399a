"""Decodes serialized records to NumPy arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfr_dataset.features import get_feature_type
from tfr_dataset.features.field import Field
from tfr_dataset.format.example_parser import ExampleParser, ParsedColumn
from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array
from tfr_dataset.loading.batch_formatter import (
    IMAGE_SIZE_MISMATCH_MESSAGE,
    BatchFormatter,
    TensorDict,
)
from tfr_dataset.loading.fields import list_stored_features
from tfr_dataset.loading.parsed_values import ParsedValues
from tfr_dataset.loading.read_plan import ReadPlan
from tfr_dataset.numpy_backend.array_ops import NUMPY_OPS
from tfr_dataset.numpy_backend.collation import stack_padded
from tfr_dataset.schema import Feature


class FieldParser:
    """Parses the stored features of some fields."""

    def __init__(self, fields: Iterable[Field]) -> None:
        """Creates a parser for the features that `fields` are read from."""
        self._features = list_stored_features(fields)
        self._parser = ExampleParser(self._features)

    def parse(self, records: Records) -> dict[str, ParsedValues]:
        """Returns the values of each feature in `records`, by key."""
        columns = self._parser.parse(records)
        return {
            feature.key: _convert_column(columns[feature.key], feature, records)
            for feature in self._features
        }


class RecordDecoder:
    """Converts serialized records to the arrays that a read plan describes.

    Attributes:
        formatter: The backend-independent steps.
    """

    def __init__(self, plan: ReadPlan) -> None:
        """Creates a decoder for the fields and options of `plan`."""
        self.formatter = BatchFormatter(NUMPY_OPS, plan)
        self._parser = FieldParser(plan.fields.values())

    def __reduce__(self) -> tuple[type["RecordDecoder"], tuple[ReadPlan]]:
        # NUMPY_OPS contains lambdas, which cannot be pickled.
        return RecordDecoder, (self.formatter.plan,)

    def decode_batch(self, records: Records, samples: Array) -> Any:
        """Decodes records as one batch.

        Args:
            records: The serialized records.
            samples: The sample id of each, which seeds its augmentation.

        Returns:
            The result of `BatchFormatter.finalize_batch`.

        Raises:
            ValueError: The images differ in size, or the map function's result is invalid.
        """
        formatter = self.formatter
        batch = formatter.build_columns(self._parser.parse(records))
        if formatter.needs_record_steps:
            batch = self._stack_records(list(self._process_rows(batch, samples)))
        return formatter.finalize_batch(batch)

    def decode_records(self, records: Records, samples: Array) -> list[Any]:
        """Returns one result of `BatchFormatter.finalize_batch` for each of `records`."""
        columns = self.formatter.build_columns(self._parser.parse(records), truncate=False)
        return [
            self.formatter.finalize_batch(record, is_batched=False)
            for record in self._process_rows(columns, samples)
        ]

    def _process_rows(self, columns: TensorDict, samples: Array) -> Iterator[TensorDict]:
        """Decodes, maps and fits each row of `columns`."""
        formatter, options = self.formatter, self.formatter.options
        seeds = formatter.compute_seeds(samples) if options.is_augmented else [None] * len(samples)
        for seed, *row in zip(seeds, *columns.values(), strict=True):
            record = formatter.decode_record(dict(zip(columns, row, strict=True)))
            yield formatter.fit_record(options.apply_map(record, seed), seed)

    def _stack_records(self, records: list[TensorDict]) -> TensorDict:
        for name, (height_axis, _) in self.formatter.raster_axes.items():
            if name not in records[0]:
                continue
            if len({record[name].shape[height_axis:] for record in records}) > 1:
                raise ValueError(IMAGE_SIZE_MISMATCH_MESSAGE)
        fill_values = self.formatter.fill_values
        return {
            name: stack_padded([record[name] for record in records], fill_values.get(name, 0))
            for name in records[0]
        }


def _convert_column(column: ParsedColumn, feature: Feature, records: Records) -> ParsedValues:
    """Converts the parser's byte spans to strings, or to the feature type's raw dtype."""
    values, value_counts = column.values, column.counts
    if column.steps is None:
        value_counts = value_counts.astype(np.int64)  # The loader may return them as lengths.
    feature_type = get_feature_type(feature.meaning)
    if raw_dtype := feature_type.get_raw_dtype(feature):
        data, _ = column.concatenate_bytes()
        values = data.view(np.dtype(raw_dtype).newbyteorder("<"))
        values_per_string = len(values) // max(len(column.values), 1)
        value_counts *= values_per_string
    elif feature_type.decodes_in_place:
        views = (records.data.data[start:stop] for start, stop in values.tolist())
        values = np.fromiter(views, object, len(values))
    elif feature.dtype == "bytes":
        values = np.fromiter(column.iter_bytes(), object, len(values))
    return ParsedValues(values, value_counts, column.steps, column.present)
