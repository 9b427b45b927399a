"""Recognizes label columns that do not hold one class name in each cell."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array
from transforms.core.arrow_lists import TEXT_TYPE, FlattenedList
from transforms.tables.inference.cell_types import NUMBER_TYPES, CellClassifier, CellType
from transforms.tables.inference.column_profile import is_dominant
from transforms.tables.readers.base import RowBatch

# 007.1 is a code, and 1,2 is a list of labels unless the delimiter implies decimal commas.
_TARGET_TYPES = frozenset(NUMBER_TYPES) - {CellType.PADDED_DECIMAL, CellType.GROUPED_INTEGER}
_COMMA_TYPES = frozenset([CellType.DECIMAL_COMMA, CellType.AMBIGUOUS_COMMA])


def is_regression_target(batches: Iterable[RowBatch], name: str) -> bool:
    """Returns whether the column `name` of `batches` holds numbers, of which some are fractions.

    The rule for invalid values is that of type inference. 7.0 is not a fraction, and text that the
    format declares as such, like "1.5" in JSON, is not a number.
    """
    value_count = number_count = fraction_count = 0
    for batch in batches:
        number_types = _TARGET_TYPES if batch.delimiter == ";" else _TARGET_TYPES - _COMMA_TYPES
        for index in batch.table.schema.get_all_field_indices(name):
            values = FlattenedList.from_column(batch.table[index]).values
            if pa.types.is_large_binary(values.type):
                return False
            classifier = CellClassifier(values.cast(TEXT_TYPE))
            is_number = np.isin(classifier.cell_types, list(number_types))
            numbers = np.asarray(classifier.parse_floats("", is_number).drop_null())
            value_count += int(np.count_nonzero(classifier.cell_types != CellType.MISSING))
            number_count += len(numbers)
            fraction_count += int(np.count_nonzero(numbers != np.floor(numbers)))
        number_count -= batch.quoted_counts[name]
    return fraction_count > 0 and is_dominant(number_count, value_count)


def find_one_hot_columns(
    batches: Iterable[RowBatch], names: Sequence[str], *, allow_multi_label: bool = False
) -> list[str]:
    """Finds the columns that encode a label with one column for each class.

    Args:
        batches: All rows of the table.
        names: The candidate columns.
        allow_multi_label: Whether a row may have any number of ones.

    Returns:
        Those of `names` that hold only 0 and 1, provided that there are at least two and that each
        row has exactly one 1 among them. Otherwise an empty list.
    """
    candidates = list(names)
    # Each distinct set of columns that are 1 in a row. A later batch may rule out some columns.
    active_sets: set[frozenset[str]] = set()
    for batch in batches:
        indicators = {name: _parse_indicators(batch, name) for name in candidates}
        candidates = [name for name in candidates if np.isin(indicators[name], (0, 1)).all()]
        if len(candidates) < 2:
            return []
        if not allow_multi_label:
            rows = np.unique(np.stack([indicators[name] for name in candidates], axis=1), axis=0)
            active_sets.update(
                frozenset(candidates[index] for index in np.flatnonzero(row)) for row in rows
            )
    is_one_hot = all(len(active.intersection(candidates)) == 1 for active in active_sets)
    return candidates if is_one_hot and len(candidates) >= 2 else []


def decode_one_hot(batch: RowBatch, names: Sequence[str]) -> list[tuple[int, ...]]:
    """Returns, for each row of `batch`, the indices in `names` of the columns that are 1."""
    indicators = np.stack([_parse_indicators(batch, name) for name in names], axis=1)
    return [tuple(np.flatnonzero(row == 1).tolist()) for row in indicators]


def _parse_indicators(batch: RowBatch, name: str) -> Array:
    """Returns the column as integers, with -1 for a value that is no integer or boolean."""
    indices = batch.table.schema.get_all_field_indices(name)
    column = FlattenedList.from_column(batch.table[indices[0]]) if len(indices) == 1 else None
    if column is None or column.levels or pa.types.is_large_binary(column.values.type):
        return np.full(len(batch), -1)
    classifier = CellClassifier(column.values.cast(TEXT_TYPE))
    is_boolean = classifier.cell_types == CellType.BOOLEAN
    booleans = np.asarray(classifier.parse_booleans().fill_null(-1))
    return np.where(is_boolean, booleans, np.asarray(classifier.parse_integers("").fill_null(-1)))
