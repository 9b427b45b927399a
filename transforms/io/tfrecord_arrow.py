"""Converts parsed records to Arrow, without TensorFlow: the inverse of `encode_examples`.

The values are the stored ones. No `Feature.meaning` is applied.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tfr_dataset.errors import RecordError
from tfr_dataset.format.example_parser import ParsedColumn
from tfr_dataset.format.jit import Array, compute_offsets
from tfr_dataset.schema import Feature
from transforms.core.arrow_lists import build_list_array


def build_table(columns: Mapping[str, ParsedColumn], features: Sequence[Feature]) -> pa.Table:
    """Returns a table with the result of `convert_column` for each of `features`, by key."""
    return pa.table(
        {feature.key: convert_column(columns[feature.key], feature) for feature in features}
    )


def convert_column(column: ParsedColumn, feature: Feature) -> pa.Array:
    """Converts one feature of a batch of records.

    Args:
        column: The parsed values.
        feature: The feature that `column` was parsed for.

    Returns:
        An element for each record, which is null if the record lacks the key. It is an int64,
        float32 or large_binary value for a scalar, and otherwise a flat large list of them. A
        feature list has a large list of such elements, one for each step, with null for a gap.

    Raises:
        RecordError: A record or step has several values, but `feature` is a scalar.
    """
    values = _convert_values(column, feature)
    if column.steps is None:
        if feature.shape:
            return build_list_array(compute_offsets(column.counts), values, ~column.present)
        return _spread_scalars(values, column, feature)
    if feature.shape[1:]:
        gaps = column.counts == 0 if feature.gaps else None
        steps = build_list_array(compute_offsets(column.counts), values, gaps)
    else:
        steps = _spread_scalars(values, column, feature)
    return build_list_array(compute_offsets(column.steps), steps, ~column.present)


def build_binary_array(data: Array, offsets: Array) -> pa.Array:
    """Returns the uint8 `data` as large_binary values with int64 `offsets`, without a copy."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _convert_values(column: ParsedColumn, feature: Feature) -> pa.Array:
    if feature.dtype == "bytes":
        return build_binary_array(*column.concatenate_bytes())
    return pa.array(column.values)


def _spread_scalars(values: pa.Array, column: ParsedColumn, feature: Feature) -> pa.Array:
    """Returns one element for each of `column.counts`: its value, or null if it has none."""
    counts = column.counts
    if counts.max(initial=0) > 1:
        row = int(np.argmax(counts > 1))
        if column.steps is not None:
            row = int(np.searchsorted(compute_offsets(column.steps), row, side="right")) - 1
        raise RecordError(row, f"has values in {feature.key!r} that do not fit {feature.shape}")
    if len(values) == len(counts):
        return values
    return values.take(pa.array(compute_offsets(counts)[:-1], mask=counts == 0))
