"""Errors that reject one row and let the conversion continue."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from transforms.core.batch import Reject
from transforms.tables.locations import format_locations


class RowError(NamedTuple):
    """Why a row is invalid. The errors of a batch are a dict from row index to RowError.

    Attributes:
        reason: A short fixed phrase by which rejects are grouped.
        detail: The cause and the remedy.
    """

    reason: str
    detail: str


def build_rejects(
    locations: pa.Table, row_errors: Mapping[int, RowError], split: str | None = None
) -> list[Reject]:
    """Returns one Reject for each row error, in row order.

    Args:
        locations: The source location of each row of the batch.
        row_errors: The errors by row index.
        split: The split of the rows, if it is already known.
    """
    rows = sorted(row_errors)
    return [
        Reject(source, *row_errors[row], split)
        for row, source in zip(rows, format_locations(locations, rows), strict=True)
    ]
