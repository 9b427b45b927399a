"""Finds where a series is interrupted, by a rejected row or a gap in time. No window spans that.

A rejected row with a valid series key travels with its series, as a row that has `IS_REJECTED`.
Any other one could belong to every series, so each row counts how many of those precede it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array, compute_offsets
from transforms.core.arrow_lists import TEXT_TYPE, combine_chunks, to_numpy_mask
from transforms.core.batch import Reject
from transforms.core.errors import UsageError
from transforms.core.split_counters import DUPLICATE_REASON
from transforms.sources.sequences.flag_values import parse_duration
from transforms.sources.sequences.options import SequenceOptions
from transforms.tables.inference.column_type import TIME_UNITS, ColumnType

# Extra columns of the spilled rows. No input column has a NUL in its name.
IS_REJECTED, PRIOR_REJECT_COUNT = "\0is_rejected", "\0prior_reject_count"
_LINE_BITS = 40
# A series is regular if this fraction of its steps is within the tolerance of their median.
_REGULAR_FRACTION = 0.9
_STEP_TOLERANCE = 0.1
_GAP_FACTOR = 1.5
_NANOSECONDS_BY_UNIT = {"us": 1000, "ns": 1}


def resolve_max_gap(options: SequenceOptions, column_types: dict[str, ColumnType]) -> float | None:
    """Returns `--max_gap` in the unit of the `--order_by` column, or None if it is not given.

    Raises:
        UsageError: It has a unit and that column of `column_types` holds numbers, or the reverse.
    """
    if options.max_gap is None or options.order_by is None:
        return None
    size, has_unit = parse_duration(options.max_gap)
    unit = TIME_UNITS.get(column_types[options.order_by].kind)
    if has_unit != bool(unit) and np.isfinite(size):
        expected = "times, so give a unit, as in 36h" if unit else "numbers, so give no unit"
        raise UsageError(f"--max_gap {options.max_gap}: {options.order_by!r} holds {expected}.")
    return size / _NANOSECONDS_BY_UNIT[unit] if unit else size


class SeriesRejects(NamedTuple):
    """What is known of the position of some rejected rows in the series.

    Attributes:
        rows: The key and order columns of those with a valid series key, or None.
        locations: The file and line of `rows`.
        unkeyed_locations: The file and line of all others.
    """

    rows: pa.Table | None
    locations: pa.Table
    unkeyed_locations: pa.Table

    @classmethod
    def from_rows(cls, table: pa.Table, locations: pa.Table, options: SequenceOptions) -> Self:
        """Describes the cast rows `table` at `locations`, by the keys that `options` name."""
        has_key = np.ones(len(locations), bool)
        for name in options.group_by or ():
            has_key &= to_numpy_mask(table[name].is_valid())
        names = dict.fromkeys(filter(None, [*(options.group_by or ()), options.order_by]))
        rows = table.select(names).filter(has_key) if has_key.any() else None
        return cls(rows, locations.filter(has_key), locations.filter(~has_key))

    @classmethod
    def from_unparsed(cls, rejects: Sequence[Reject]) -> Self:
        """Describes `rejects` without values. A dropped duplicate leaves no hole in its series."""
        sources = [
            reject.source.rpartition(":") for reject in rejects if reject.reason != DUPLICATE_REASON
        ]
        files = pa.array([file for file, _, _ in sources], TEXT_TYPE)
        lines = [int(line) if line.isdecimal() else 0 for _, _, line in sources]
        locations = pa.table({"file": files, "line": pa.array(lines, pa.int64())})
        return cls(None, locations.slice(0, 0), locations)


def compute_input_positions(*location_tables: pa.Table) -> list[Array]:
    """Returns integers that order the rows of `location_tables` by file and line.

    Files are ordered by their first occurrence.
    """
    files = [combine_chunks(table["file"]).cast(TEXT_TYPE) for table in location_tables]
    ranks = np.asarray(pa.concat_arrays(files).dictionary_encode().indices, np.int64)
    lines = np.concatenate([np.asarray(table["line"]) for table in location_tables])
    return np.split((ranks << _LINE_BITS) + lines, np.cumsum(list(map(len, files)))[:-1])


def find_runs(
    table: pa.Table,
    order: Array,
    series_offsets: Array,
    order_column: str | None,
    max_gap: float | None,
) -> tuple[Array, Array]:
    """Divides series into runs of consecutive valid rows.

    Args:
        table: The valid and the rejected rows, in input order.
        order: Its row indices by series and time. Rejected rows without a time may be anywhere.
        series_offsets: The bounds of each series in `order`.
        order_column: The value of `--order_by`.
        max_gap: The longest step within a run. If None, only a regular series has gaps.

    Returns:
        The indices of the valid rows by series and time, and the bounds of each run in those.
    """
    series_ids = np.repeat(np.arange(len(series_offsets) - 1), np.diff(series_offsets))
    is_rejected = to_numpy_mask(table[IS_REJECTED])
    has_time = ~is_rejected
    if order_column:
        has_time = to_numpy_mask(table[order_column].is_valid())

    # Only its position in the input tells where a rejected row without a time belongs.
    reject_counts = np.asarray(table[PRIOR_REJECT_COUNT]).copy()
    if not has_time.all():
        input_order = order[np.lexsort((order, series_ids))]
        reject_counts[input_order] += np.cumsum(~has_time[input_order])
    order, series_ids = order[has_time[order]], series_ids[has_time[order]]

    is_step = np.diff(series_ids) == 0
    step_series = series_ids[1:][is_step]
    is_break = np.diff(reject_counts[order])[is_step] != 0
    is_break &= _is_in_input_order(np.diff(order)[is_step], step_series)
    if order_column:
        times = np.asarray(table[order_column].take(order))
        steps = _compute_steps(times)[is_step]
        is_break |= steps > (_find_gap_limits(steps, step_series) if max_gap is None else max_gap)
    starts_run = np.ones(len(order), bool)
    starts_run[1:][is_step] = is_break | is_rejected[order][:-1][is_step]
    is_valid = ~is_rejected[order]
    run_lengths = np.bincount(np.cumsum(starts_run)[is_valid])
    return order[is_valid], compute_offsets(run_lengths[run_lengths > 0])


def _compute_steps(times: Array) -> Array:
    """Subtracts integers before converting them, since float64 cannot hold nanosecond times."""
    if times.dtype.kind == "f":
        return np.diff(times.astype(np.float64))
    return np.diff(times.astype(np.int64).view(np.uint64)).astype(np.float64)


def _is_in_input_order(row_steps: Array, step_series: Array) -> Array:
    """Returns for each step whether the input lists its series (nearly) forwards or backwards."""
    forward_fractions = _compute_fractions(row_steps > 0, step_series)
    is_ordered: Array = np.maximum(forward_fractions, 1 - forward_fractions) >= _REGULAR_FRACTION
    return is_ordered


def _find_gap_limits(steps: Array, step_series: Array) -> Array:
    """Returns for each step the size above which it is a gap, infinite in an irregular series."""
    step_counts = np.bincount(step_series)[step_series]
    starts = np.searchsorted(step_series, step_series)
    sorted_steps = steps[np.lexsort((steps, step_series))]
    lower, upper = starts + (step_counts - 1) // 2, starts + step_counts // 2
    medians = (sorted_steps[lower] + sorted_steps[upper]) / 2
    is_usual = np.abs(steps - medians) <= _STEP_TOLERANCE * medians
    is_regular = (_compute_fractions(is_usual, step_series) >= _REGULAR_FRACTION) & (medians > 0)
    return np.where(is_regular, _GAP_FACTOR * medians, np.inf)


def _compute_fractions(flags: Array, step_series: Array) -> Array:
    """Returns for each step the fraction of its series' steps whose flag is set."""
    fractions: Array = np.bincount(step_series, flags)[step_series]
    return fractions / np.bincount(step_series)[step_series]
