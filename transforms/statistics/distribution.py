"""The distribution of a stream of numbers: exact up to a limit, and sketched beyond it."""

import math

import numpy as np

from tfr_dataset.format.jit import Array, as_readonly, kernel
from transforms.statistics.serialization import JsonObject
from transforms.statistics.sketches import (
    EMPTY_TABLE,
    FrequencyTable,
    HyperLogLog,
    Moments,
    QuantileSketch,
    merge_tables,
)
from transforms.statistics.summary import CDF_POINT_COUNT, NumericSummary

DEFAULT_MAX_EXACT_VALUES = 2048
_SKETCH_TOP_VALUE_COUNT = 1024
_HISTOGRAM_BUCKET_COUNT = 10


class Distribution:
    """A mergeable accumulator of numbers.

    Args:
        max_exact_values: The number of distinct values up to which each is counted exactly.
            Beyond it, the counts move into sketches of bounded size.
    """

    def __init__(self, max_exact_values: int = DEFAULT_MAX_EXACT_VALUES) -> None:
        self.max_exact_values = max_exact_values
        self._table = EMPTY_TABLE
        self._sketches: _SketchSet | None = None
        # Buffers that are not yet in the table: the counts of -1, 0, 1, ..., and all other values.
        self._small_integer_counts: Array | None = None
        self._pending_arrays: list[Array] = []
        self._pending_count = 0

    def __getstate__(self) -> dict[str, object]:
        self._flush_buffers()
        return vars(self)

    @property
    def is_exact(self) -> bool:
        """Whether every value is counted exactly, so that no result comes from a sketch."""
        self._flush_buffers()
        return self._sketches is None

    def add_values(self, values: Array) -> None:
        """Adds a one-dimensional array of integers or of finite float32 values."""
        if len(values) and values.dtype.kind == "i":
            if self._small_integer_counts is None:
                self._small_integer_counts = np.zeros(self.max_exact_values, np.int64)
            remaining = np.empty(len(values), np.int64)
            remaining_count = _count_small_integers(
                as_readonly(values), self._small_integer_counts, remaining
            )
            values = remaining[:remaining_count].copy()
        if len(values):
            self._pending_arrays.append(values)
            self._pending_count += len(values)
            if self._pending_count > self.max_exact_values:
                self._flush_pending_arrays()

    def merge(self, other: "Distribution") -> None:
        """Adds all values of `other`."""
        other._flush_buffers()
        if other._sketches:
            self._sketches = self._sketches or _SketchSet()
            self._sketches.merge(other._sketches)
        self._add_table(other._table)

    def to_json(self) -> JsonObject:
        """Returns the stored form of the distribution."""
        self._flush_buffers()
        return self._sketches.to_json() if self._sketches else self._table.to_json()

    def merge_json(self, content: JsonObject) -> None:
        """Adds all values of the distribution whose stored form is `content`."""
        if "moments" in content:
            self._sketches = self._sketches or _SketchSet()
            self._sketches.merge_json(content)
        else:
            self._add_table(merge_tables(FrequencyTable.from_json(content)))

    def count_distinct_values(self) -> int:
        """Returns the number of distinct values, which is an estimate unless `is_exact`."""
        self._flush_buffers()
        if self._sketches:
            return min(self._sketches.cardinality.estimate_count(), self._sketches.moments.count)
        return self._table.size

    def get_exact_table(self) -> FrequencyTable:
        """Returns the count of every value. The table is empty unless `is_exact`."""
        self._flush_buffers()
        return self._table

    def get_top_k(self, k: int) -> FrequencyTable:
        """Returns the `k` most frequent values, by descending count."""
        self._flush_buffers()
        table = self._sketches.top_values if self._sketches else self._table
        return table.get_top_k(k)

    def summarize(self) -> NumericSummary | None:
        """Returns the summary of all added values, or None if there are none."""
        self._flush_buffers()
        sketches = self._sketches
        moments = sketches.moments if sketches else Moments.from_table(self._table)
        if not moments.count:
            return None
        values, counts = sketches.quantiles.to_table() if sketches else self._table
        ranks = np.cumsum(counts)

        def find_quantile_indices(interval_count: int) -> Array:
            quantile_ranks = np.arange(interval_count + 1) * moments.count / interval_count
            return np.searchsorted(ranks, quantile_ranks)

        is_complete = len(values) <= CDF_POINT_COUNT and not sketches
        if is_complete:
            point_indices = np.arange(len(values))
        else:
            point_indices = np.unique(find_quantile_indices(CDF_POINT_COUNT))
        inner_deciles = values[find_quantile_indices(10)[1:-1]].tolist()
        return NumericSummary(
            count=moments.count,
            zeros=moments.zero_count,
            minimum=moments.minimum,
            maximum=moments.maximum,
            mean=moments.mean,
            deviation=math.sqrt(moments.squared_deviation_sum / moments.count),
            deciles=[moments.minimum, *inner_deciles, moments.maximum],
            histogram=_compute_histogram(values, counts, moments),
            points=values[point_indices].tolist(),
            ranks=ranks[point_indices].tolist(),
            complete=is_complete,
        )

    def _flush_buffers(self) -> None:
        """Moves all values into the sketches if those exist, and otherwise into the table."""
        if self._small_integer_counts is not None:
            indices = np.flatnonzero(self._small_integer_counts > 0)
            small_integers = FrequencyTable(indices - 1, self._small_integer_counts[indices])
            self._table = merge_tables(self._table, small_integers)
            self._small_integer_counts = None
        if self._pending_arrays:
            self._flush_pending_arrays()
        if self._sketches and self._table.size:
            self._sketches.add_table(self._table)
            self._table = EMPTY_TABLE

    def _flush_pending_arrays(self) -> None:
        values = np.concatenate(self._pending_arrays)
        self._pending_arrays, self._pending_count = [], 0
        values.sort()
        counts = np.empty(len(values), np.int64)
        size = _count_sorted_values(values, counts)
        if size <= self.max_exact_values:  # The table may be kept, so it must not hold the buffers.
            values, counts = values[:size].copy(), counts[:size].copy()
        self._add_table(FrequencyTable(values[:size], counts[:size]))

    def _add_table(self, table: FrequencyTable) -> None:
        self._table = merge_tables(self._table, table) if self._table.size else table
        if self._table.size > self.max_exact_values:
            self._sketches = self._sketches or _SketchSet()
            self._sketches.add_table(self._table)
            self._table = EMPTY_TABLE


def _compute_histogram(values: Array, counts: Array, moments: Moments) -> list[int]:
    value_range = (moments.maximum - moments.minimum) or 1
    positions = (values.astype(float) - moments.minimum) * _HISTOGRAM_BUCKET_COUNT / value_range
    buckets = positions.astype(np.int64).clip(0, _HISTOGRAM_BUCKET_COUNT - 1)
    histogram: list[int] = (
        np.bincount(buckets, counts, _HISTOGRAM_BUCKET_COUNT).astype(np.int64).tolist()
    )
    return histogram


class _SketchSet:
    """All sketches of one distribution."""

    def __init__(self) -> None:
        self.moments = Moments()
        self.quantiles = QuantileSketch()
        self.cardinality = HyperLogLog()
        self.top_values = EMPTY_TABLE  # undercounts a value that was evicted and then recurs

    def add_table(self, table: FrequencyTable) -> None:
        self.moments += Moments.from_table(table)
        self.quantiles.add_table(table)
        self.cardinality.add_table(table)
        self._add_top_values(table.get_top_k(_SKETCH_TOP_VALUE_COUNT))

    def merge(self, other: "_SketchSet") -> None:
        self.moments += other.moments
        self.quantiles.merge(other.quantiles)
        self.cardinality.merge(other.cardinality)
        self._add_top_values(other.top_values)

    def to_json(self) -> JsonObject:
        return {
            "moments": self.moments.to_json(),
            "quantiles": self.quantiles.to_json(),
            "registers": self.cardinality.to_json(),
            "top": self.top_values.to_json(),
        }

    def merge_json(self, content: JsonObject) -> None:
        self.moments += Moments.from_json(content["moments"])
        self.quantiles.merge_json(content["quantiles"])
        self.cardinality.merge_json(content["registers"])
        self._add_top_values(FrequencyTable.from_json(content["top"]))
        if self.quantiles.to_table().counts.sum() != self.moments.count:
            raise ValueError("the quantiles and the moments have different counts")

    def _add_top_values(self, table: FrequencyTable) -> None:
        self.top_values = merge_tables(self.top_values, table).get_top_k(_SKETCH_TOP_VALUE_COUNT)


@kernel
def _count_sorted_values(values: Array, counts: Array) -> int:
    """Moves the distinct `values` to the front, writes their `counts`, and returns their number."""
    size = group_start = 0
    group_value = values[0]
    for i in range(1, len(values)):
        # Branchless: each store is repeated until its group ends.
        is_new = values[i] != values[i - 1]
        counts[np.uint64(size)] = i - group_start
        size += is_new
        group_start = i if is_new else group_start
        group_value = values[i] if is_new else group_value
        values[np.uint64(size)] = group_value
    counts[size] = len(values) - group_start
    return size + 1


@kernel
def _count_small_integers(values: Array, counts: Array, remaining: Array) -> int:
    """Counts each value at `counts[value + 1]`, and copies those out of range to `remaining`.

    Returns the number of values copied.
    """
    differing_bits = 0
    for i in range(len(values)):
        differing_bits |= values[i] ^ values[0]
    # Most arrays of lengths are constant, and incrementing one address would stall on each store.
    if not differing_bits and np.uint64(values[0] + 1) < np.uint64(len(counts)):
        counts[values[0] + 1] += len(values)
        return 0
    remaining_count = 0
    for i in range(len(values)):
        index = np.uint64(values[i] + 1)
        if index < np.uint64(len(counts)):
            counts[index] += 1
        else:
            remaining[remaining_count] = values[i]
            remaining_count += 1
    return remaining_count
