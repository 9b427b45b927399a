"""Bounded-size summaries for features with too many distinct values to count exactly.

Each sketch consumes `FrequencyTable`s. None uses random numbers, so the same tables in the same
order always give the same result.
"""

import math
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np

from tfr_dataset.format.jit import Array, as_readonly, kernel
from transforms.core.hashing.murmur import mix_word
from transforms.core.hashing.record_hash import as_int64_words
from transforms.statistics.serialization import JsonObject, decode_array, decode_count, encode_array

QUANTILE_POINT_COUNT = 1024
REGISTER_BITS = 13


class FrequencyTable(NamedTuple):
    """Distinct values in ascending order, and the number of occurrences of each."""

    values: Array
    counts: Array

    @property
    def size(self) -> int:
        """The number of distinct values."""
        return len(self.values)

    def get_top_k(self, k: int) -> "FrequencyTable":
        """Returns the `k` most frequent values, by descending count and then in table order."""
        # Most values of a large table share the lowest count, and at most the first k can qualify.
        is_candidate = self.counts > (self.counts.min() if self.size else 0)
        is_candidate[:k] = True
        candidates = np.flatnonzero(is_candidate)
        order = candidates[np.argsort(-self.counts[candidates], kind="stable")[:k]]
        return FrequencyTable(self.values[order], self.counts[order])

    def to_json(self) -> JsonObject:
        """Returns the stored form of the table."""
        return {"values": encode_array(self.values), "counts": encode_array(self.counts)}

    @classmethod
    def from_json(cls, content: JsonObject) -> Self:
        """Returns the table whose stored form is `content`."""
        values, counts = decode_array(content["values"]), decode_array(content["counts"])
        is_valid = len(values) == len(counts) and counts.dtype == np.int64
        if not (is_valid and (counts > 0).all() and np.isfinite(values).all()):
            raise ValueError("a table needs one positive count for each finite value")
        return cls(values, counts)


EMPTY_TABLE = FrequencyTable(np.empty(0, np.int64), np.empty(0, np.int64))


def merge_tables(*tables: FrequencyTable) -> FrequencyTable:
    """Returns one sorted table in which the counts of equal values are added."""
    nonempty_tables = [table for table in tables if table.size]
    if not nonempty_tables:
        return EMPTY_TABLE
    values = np.concatenate([table.values for table in nonempty_tables])
    counts = np.concatenate([table.counts for table in nonempty_tables])
    order = np.argsort(values, kind="stable")
    values = values[order]
    group_starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return FrequencyTable(values[group_starts], np.add.reduceat(counts[order], group_starts))


@dataclass(frozen=True)
class Moments:
    """The exact count, range, mean and spread of a set of numbers. `+` merges two sets.

    The squares are taken about the mean, which preserves a small spread among large values.
    """

    count: int = 0
    zero_count: int = 0
    minimum: float = math.inf
    maximum: float = -math.inf
    mean: float = 0.0
    squared_deviation_sum: float = 0.0

    @classmethod
    def from_table(cls, table: FrequencyTable) -> Self:
        """Returns the moments of the values in `table`, weighted by their counts."""
        if not table.size:
            return cls()
        values, counts = table
        count = int(counts.sum())
        terms = np.multiply(values, counts, dtype=float)  # one buffer serves both sums
        mean = float(terms.sum() / count)
        np.subtract(values, mean, out=terms, dtype=float)
        terms *= terms
        terms *= counts
        return cls(
            count=count,
            zero_count=int(counts[values == 0].sum()),
            minimum=values[0].item(),
            maximum=values[-1].item(),
            mean=mean,
            squared_deviation_sum=float(terms.sum()),
        )

    def to_json(self) -> JsonObject:
        """Returns the stored form of the moments, whose count is at least 1."""
        return asdict(self)

    @classmethod
    def from_json(cls, content: JsonObject) -> Self:
        """Returns the moments whose stored form is `content`."""
        moments = cls(
            count=decode_count(content["count"]),
            zero_count=decode_count(content["zero_count"]),
            # Integer bounds stay exact.
            minimum=msgspec.convert(content["minimum"], int | float),
            maximum=msgspec.convert(content["maximum"], int | float),
            mean=float(content["mean"]),
            squared_deviation_sum=float(content["squared_deviation_sum"]),
        )
        if moments.minimum > moments.maximum or moments.squared_deviation_sum < 0:
            raise ValueError("the moments are inconsistent")
        return moments

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        mean_difference = other.mean - self.mean
        other_fraction = other.count / max(count, 1)
        within_sets = self.squared_deviation_sum + other.squared_deviation_sum
        between_sets = mean_difference * mean_difference * self.count * other_fraction
        return Moments(
            count=count,
            zero_count=self.zero_count + other.zero_count,
            minimum=min(self.minimum, other.minimum),
            maximum=max(self.maximum, other.maximum),
            mean=self.mean + mean_difference * other_fraction,
            squared_deviation_sum=within_sets + between_sets,
        )


class QuantileSketch:
    """Approximate quantiles, from tables that are downsampled and merged pairwise by level.

    Each level adds a rank error of at most 1/2048.
    """

    def __init__(self) -> None:
        self._tables_by_level: dict[int, FrequencyTable] = {}

    def add_table(self, table: FrequencyTable, level: int = 0) -> None:
        """Adds `table`, which has already been through `level` pairwise merges."""
        table = _downsample_table(table)
        while level in self._tables_by_level:
            table = _downsample_table(merge_tables(self._tables_by_level.pop(level), table))
            level += 1
        self._tables_by_level[level] = table

    def merge(self, other: "QuantileSketch") -> None:
        """Adds all values of `other`."""
        for level, table in other._tables_by_level.items():
            self.add_table(table, level)

    def to_table(self) -> FrequencyTable:
        """Returns a table whose cumulative counts approximate those of all added values."""
        return merge_tables(*self._tables_by_level.values())

    def to_json(self) -> list[JsonObject]:
        """Returns the stored form of the sketch."""
        levels = self._tables_by_level.items()
        return [{"level": level, **table.to_json()} for level, table in levels]

    def merge_json(self, content: list[JsonObject]) -> None:
        """Adds all values of the sketch whose stored form is `content`."""
        for table in content:
            self.add_table(FrequencyTable.from_json(table), decode_count(table["level"]))


def _downsample_table(table: FrequencyTable) -> FrequencyTable:
    """Represents each of QUANTILE_POINT_COUNT equal rank intervals by its middle value."""
    if table.size <= QUANTILE_POINT_COUNT:
        return table
    ranks = np.cumsum(table.counts)
    rank_edges = np.arange(QUANTILE_POINT_COUNT + 1) * ranks[-1] // QUANTILE_POINT_COUNT
    middle_indices = np.searchsorted(ranks, (rank_edges[:-1] + rank_edges[1:]) // 2, side="right")
    return FrequencyTable(table.values[middle_indices], np.diff(rank_edges))


class HyperLogLog:
    """Estimates the number of distinct values, with a standard error of 1.2%."""

    def __init__(self) -> None:
        self._registers = np.zeros(1 << REGISTER_BITS, np.uint8)

    def add_table(self, table: FrequencyTable) -> None:
        """Adds the values of `table`."""
        _update_registers(as_readonly(as_int64_words(table.values)), self._registers)

    def merge(self, other: "HyperLogLog") -> None:
        """Adds all values of `other`."""
        self._registers = np.maximum(self._registers, other._registers)

    def to_json(self) -> JsonObject:
        """Returns the stored form of the registers."""
        return encode_array(self._registers)

    def merge_json(self, content: JsonObject) -> None:
        """Adds all values of the sketch whose stored form is `content`."""
        registers = decode_array(content).astype(np.uint8).reshape(self._registers.shape)
        self._registers = np.maximum(self._registers, registers)

    def estimate_count(self) -> int:
        """Returns the estimated number of distinct values."""
        register_count = len(self._registers)
        empty_count = np.count_nonzero(self._registers == 0)
        if empty_count > register_count / 25:  # linear counting is more accurate for few values
            return round(register_count * math.log(register_count / empty_count))
        inverse_sum = float((0.5 ** self._registers.astype(float)).sum())
        return round(0.7213 * register_count * register_count / inverse_sum)


@kernel
def _update_registers(values: Array, registers: Array) -> None:
    one = np.uint64(1)
    for i in range(len(values)):
        hash_bits = mix_word(values[i], 0)
        register_index = hash_bits >> np.uint64(64 - REGISTER_BITS)
        rank = np.uint64(registers[register_index])
        # The register grows only if the lowest `rank` bits are all zero, which is rare.
        while not hash_bits & ((one << rank) - one) and rank <= 64 - REGISTER_BITS:
            rank += one
            registers[register_index] = rank
