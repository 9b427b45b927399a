"""The encoded records of a run, between encoding and writing the shards."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tfr_dataset.format.jit import Array
from tfr_dataset.schema import Schema
from transforms.core.split_counters import SplitCounters
from transforms.execution.shuffle.spill_files import BUCKET_COUNT, Spill


@dataclass
class SpilledSplit:
    """The records of one split.

    Attributes:
        spills: The spill files, in input order. Empty if the runner holds the records.
        bucket_sizes: The number of records in each bucket, in the narrowest unsigned type.
        byte_count: The size of the records with their framing.
    """

    spills: list[Spill] = field(default_factory=list)
    bucket_sizes: Array = field(default_factory=lambda: np.zeros(BUCKET_COUNT, np.uint8))
    byte_count: int = 0

    @property
    def record_count(self) -> int:
        """The number of records."""
        return int(self.bucket_sizes.sum())

    def add_spill(self, spill: Spill, buckets: Array, byte_count: int) -> None:
        """Appends `spill`, whose records are in `buckets`, and have `byte_count` once resolved."""
        bucket_sizes = np.bincount(buckets, minlength=BUCKET_COUNT)
        self.merge(SpilledSplit([spill], bucket_sizes, byte_count))

    def merge(self, other: "SpilledSplit") -> None:
        """Appends the records of `other`."""
        self.spills += other.spills
        bucket_sizes = self.bucket_sizes.astype(np.int64) + other.bucket_sizes.astype(np.int64)
        self.bucket_sizes = bucket_sizes.astype(np.min_scalar_type(bucket_sizes.max()))
        self.byte_count += other.byte_count


@dataclass(frozen=True)
class EncodedRecords:
    """All records of a run, before they are shuffled.

    Attributes:
        schema: The schema of the records.
        splits: The records of each split, `train` first.
        files: The content of additional files to publish, by their paths in the dataset.
        temporary_paths: The directories to delete once the shards are written.
        counters: What happened to the input items of each split.
    """

    schema: Schema
    splits: dict[str, SpilledSplit]
    files: Mapping[str, bytes]
    temporary_paths: tuple[str, ...]
    counters: dict[str, SplitCounters]
