"""Analyzers for numbers, booleans, times and sizes."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, override

from tfr_dataset.schema import Feature
from transforms.core.formatting import format_timestamp
from transforms.features.analyzer import FeatureAnalyzer, FeatureValue, InvalidValues
from transforms.features.sequential_keys import is_sequential_column
from transforms.statistics.summary import FeatureStatistics, NumericSummary

if TYPE_CHECKING:
    from tfr_dataset.format.example_parser import ParsedColumn

_FLOAT64 = struct.Struct("<d")


class NumberAnalyzer(FeatureAnalyzer):
    """Plain integers and floats."""

    meaning = "number"

    @override
    def is_drift_checked(self, statistics: FeatureStatistics, record_count: int) -> bool:
        if is_sequential_column(self.feature.key, statistics, record_count):
            return False
        return super().is_drift_checked(statistics, record_count)

    @override
    @classmethod
    def format_meaning(cls, feature: Feature) -> str:
        return ""  # the dtype already says that it is a number


class BooleanAnalyzer(FeatureAnalyzer):
    """Booleans, stored as 0 and 1."""

    meaning = "boolean"

    @property
    @override
    def is_categorical(self) -> bool:
        return True


class TimeAnalyzer(FeatureAnalyzer):
    """Microseconds since 1970 in UTC. They advance from run to run, which is not drift."""

    meaning = "time"
    ticks_per_microsecond = 1

    @override
    def convert_bound(self, bound: float) -> float:
        return bound * self.ticks_per_microsecond

    @override
    def is_drift_checked(self, statistics: FeatureStatistics, record_count: int) -> bool:
        return False

    @override
    def format_number(self, number: float) -> str:
        return format_timestamp(number // self.ticks_per_microsecond)

    @override
    def format_value(self, value: FeatureValue) -> str:
        return self.format_number(value) if isinstance(value, int) else super().format_value(value)

    @override
    def describe_numbers(self, summary: NumericSummary) -> str:
        earliest, latest = self.format_number(summary.minimum), self.format_number(summary.maximum)
        if summary.minimum == summary.maximum:
            return f"always {earliest}"
        return f"{earliest} to {latest}, median {self.format_number(summary.median)}"


class NanosecondTimeAnalyzer(TimeAnalyzer):
    """Nanoseconds since 1970 in UTC."""

    meaning = "time_ns"
    ticks_per_microsecond = 1000


class SizeAnalyzer(FeatureAnalyzer):
    """A height, width or length of another feature."""

    meaning = "size"

    @property
    @override
    def is_constant_checked(self) -> bool:
        return False

    @override
    def is_drift_checked(self, statistics: FeatureStatistics, record_count: int) -> bool:
        # "length" repeats the lengths of a sequence feature, which are already compared.
        return self.feature.key != "length" and super().is_drift_checked(statistics, record_count)


class Float64Analyzer(FeatureAnalyzer):
    """The exact values of a float32 feature, each as eight little-endian bytes."""

    meaning = "float64"
    is_auxiliary = True

    @override
    def validate_column(self, column: ParsedColumn) -> Iterator[InvalidValues]:
        problem = f"has a value in {self.feature.key!r} that is not {_FLOAT64.size} bytes"
        yield InvalidValues(column.values[:, 1] - column.values[:, 0] != _FLOAT64.size, problem)

    @override
    def is_drift_checked(self, statistics: FeatureStatistics, record_count: int) -> bool:
        return False

    @override
    def format_bytes(self, value: bytes) -> str:
        if len(value) == _FLOAT64.size:
            return repr(_FLOAT64.unpack(value)[0])
        return super().format_bytes(value)
