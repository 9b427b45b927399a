"""Counts tokens, in memory or across tasks.

To count more distinct tokens than fit in memory, each task spills its counts into buckets by the
hash of the token. A later task then sums one bucket of every spill.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.core.arrow_lists import TEXT_TYPE, FlattenedList
from transforms.core.hashing.value_hash import hash_column
from transforms.execution.shuffle.row_spills import read_table_bucket, write_table_spill
from transforms.execution.shuffle.spill_files import Spill

EMPTY_COUNT_TABLE = pa.table({"token": pa.array([], TEXT_TYPE), "count": pa.array([], pa.int64())})
_MIN_ROWS_TO_AGGREGATE = 1 << 19


class TokenCounts:
    """The number of occurrences of each token."""

    def __init__(self) -> None:
        # The first table is aggregated. The others are pending, and may repeat its tokens.
        self._tables = [EMPTY_COUNT_TABLE]
        self._pending_row_count = 0

    @classmethod
    def from_spills(cls, spills: Sequence[Spill], bucket: int) -> Self:
        """Sums the counts in one bucket of the `spills` that `write_spill` returned."""
        counts = cls()
        for table in read_table_bucket(spills, bucket):
            counts._add_table(table)
        return counts

    def add_tokens(self, column: pa.Array | pa.ChunkedArray) -> None:
        """Counts the non-null values of `column`, which holds text or lists of text."""
        tokens = FlattenedList.from_column(column).values.dictionary_encode()
        counts = np.bincount(tokens.indices.drop_null(), minlength=len(tokens.dictionary))
        columns = [tokens.dictionary.cast(TEXT_TYPE), counts]
        self._add_table(pa.table(columns, schema=EMPTY_COUNT_TABLE.schema).filter(counts > 0))

    def merge(self, other: "TokenCounts") -> None:
        """Adds the counts of `other`."""
        self._add_table(other.to_table())

    def to_table(self) -> pa.Table:
        """Returns a table with the columns "token" and "count", and one row for each token."""
        groups = pa.concat_tables(self._tables).group_by("token", use_threads=False)
        sums = groups.aggregate([("count", "sum")])
        table = pa.table([sums["token"], sums["count_sum"]], EMPTY_COUNT_TABLE.schema.names)
        self._tables = [table]
        self._pending_row_count = 0
        return table

    def write_spill(self, path: str, bucket_count: int) -> Spill:
        """Writes the counts to `path`, in `bucket_count` buckets by the hash of the token."""
        table = self.to_table()
        buckets = hash_column(table["token"]) % np.uint64(bucket_count)
        return write_table_spill(path, table, buckets.astype(np.int64))

    def _add_table(self, table: pa.Table) -> None:
        self._tables.append(table)
        self._pending_row_count += len(table)
        if self._pending_row_count > max(_MIN_ROWS_TO_AGGREGATE, len(self._tables[0])):
            self.to_table()


def get_top_tokens(count_table: pa.Table, row_count: int) -> pa.Table:
    """Returns the first `row_count` rows of `count_table` by descending count, then by token."""
    order = pc.sort_indices(count_table, [("count", "descending"), ("token", "ascending")])
    return count_table.take(order[:row_count])
