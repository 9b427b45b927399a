"""A step for `--group_by` and `--order_by`: partitions the rows by their series."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from transforms.core.hashing.value_hash import hash_rows
from transforms.core.split_names import TRAIN
from transforms.execution.checkpoint import save_checkpoint
from transforms.execution.shuffle.row_spills import write_table_spill
from transforms.execution.shuffle.spill_files import Spill
from transforms.execution.step import Step
from transforms.sources.sequences.gaps import (
    IS_REJECTED,
    PRIOR_REJECT_COUNT,
    SeriesRejects,
    compute_input_positions,
)
from transforms.sources.sequences.options import SequenceOptions
from transforms.sources.sequences.parse_stage import ParsedRows
from transforms.sources.sequences.split_batches import RejectBatch, concatenate_tables
from transforms.sources.sequences.tokenize_stage import TokenizedFile, TokenizedRows
from transforms.sources.sequences.vocabularies import IdEncoder, Vocabularies

_PARTITION_BYTES = 16 << 20
# The source locations are spilled as extra columns. No input column has a NUL in its name.
_FILE_COLUMN, _LINE_COLUMN = LOCATION_COLUMNS = ["\0file", "\0line"]
_HASH_COLUMN = "\0key_hash"


class SeriesPartition(NamedTuple):
    """One bucket of a split's spills. It holds all rows of each series in it."""

    split: str
    bucket: int


@dataclass(frozen=True)
class SeriesSpills:
    """The result of `GroupSeries`.

    Attributes:
        partitions: The partitions of all splits.
        spills: The spills of each split, in input order.
        reject_files: The rejects of each tokenized file.
        directory: The directory of `reject_files` and, under "rows", of `spills`.
    """

    partitions: tuple[SeriesPartition, ...]
    spills: dict[str, list[Spill]]
    reject_files: tuple[TokenizedFile, ...]
    directory: str


def get_locations(table: pa.Table) -> pa.Table:
    """Returns the location table of the spilled rows `table`."""
    return pa.table({"file": table[_FILE_COLUMN], "line": table[_LINE_COLUMN]})


class _GroupTask(NamedTuple):
    file: TokenizedFile
    prior_unkeyed_count: int


class _GroupResult(NamedTuple):
    reject_file: TokenizedFile
    spills: dict[str, Spill]


@dataclass(frozen=True)
class GroupSeries(Step[SequenceOptions, _GroupTask, _GroupResult, SeriesSpills]):
    """Replaces tokens by ids, and spills the rows into buckets by the hash of `--group_by`."""

    title = "Grouping"
    batches_results = True

    parsed: ParsedRows
    tokenized: TokenizedRows
    vocabularies: Vocabularies

    def list_tasks(self) -> Iterator[_GroupTask]:
        files = self.tokenized.files
        return map(_GroupTask, files, accumulate((file.unkeyed_count for file in files), initial=0))

    def process_task(self, index: int, task: _GroupTask) -> _GroupResult:
        encoder = IdEncoder(self.parsed.plan, self.vocabularies)
        reject_batches = []
        tables = defaultdict[str, list[pa.Table]](list)
        for batch in task.file.read_batches():
            if isinstance(batch, RejectBatch):
                reject_batches.append(batch)
                for split in {batch.rejects[0].split} & self.tokenized.byte_counts.keys():
                    tables.setdefault(split or TRAIN, [])
            else:
                tables[batch.split].append(
                    self._prepare_rows(batch.table, batch.locations, encoder)
                )

        spills = {}
        for split, split_tables in tables.items():
            if self.run.options.window:
                rejects = [batch.series_rejects for batch in reject_batches if batch.series_rejects]
                split_tables = self._add_rejects(split_tables, rejects, task, encoder)
            if not split_tables:
                continue
            table = concatenate_tables(split_tables)
            buckets = np.asarray(table[_HASH_COLUMN]) % np.uint64(self._count_partitions(split))
            spills[split] = write_table_spill(
                self.get_work_path("series", "rows", f"{split}-{index}"),
                table.drop_columns(_HASH_COLUMN),
                buckets.astype(np.int32),
            )
        reject_path = self.get_work_path("series", "rejects", index)
        save_checkpoint(reject_path, reject_batches)
        return _GroupResult(TokenizedFile(reject_path), spills)

    def merge_results(self, results: Iterator[_GroupResult]) -> SeriesSpills:
        reject_files = []
        spills = defaultdict[str, list[Spill]](list)
        for result in results:
            reject_files.append(result.reject_file)
            for split, spill in result.spills.items():
                spills[split].append(spill)
        partitions = tuple(
            SeriesPartition(split, bucket)
            for split in spills
            for bucket in range(self._count_partitions(split))
        )
        directory = self.get_work_path("series")
        return SeriesSpills(partitions, dict(spills), tuple(reject_files), directory)

    def list_temporary_paths(self) -> list[str]:
        return [self.tokenized.directory]

    def _prepare_rows(self, table: pa.Table, locations: pa.Table, encoder: IdEncoder) -> pa.Table:
        """Returns `table` with ids, and with its locations and the hashes of its series keys."""
        table = encoder.encode_table(table)
        hashes = hash_rows(table.select(self.run.options.group_by or ()), len(locations))
        columns = [*table.columns, *locations.columns, hashes]
        return pa.table(columns, names=[*table.column_names, *LOCATION_COLUMNS, _HASH_COLUMN])

    def _add_rejects(
        self,
        tables: list[pa.Table],
        rejects: list[SeriesRejects],
        task: _GroupTask,
        encoder: IdEncoder,
    ) -> list[pa.Table]:
        """Returns the rows of one split among all rejected ones, with the columns of `gaps`."""
        tables = [
            table.append_column(IS_REJECTED, pa.repeat(False, len(table))) for table in tables
        ]
        for rows, locations, _ in rejects:
            if rows is not None:
                table = self._prepare_rows(rows, locations, encoder)
                tables.append(table.append_column(IS_REJECTED, pa.repeat(True, len(table))))
        if not tables:
            return []
        table = concatenate_tables(tables)
        counts = np.full(len(table), task.prior_unkeyed_count)
        if rejects:
            positions, *unkeyed_positions = compute_input_positions(
                get_locations(table), *(reject.unkeyed_locations for reject in rejects)
            )
            order = np.argsort(positions, kind="stable")
            table = table.take(order)
            counts += np.sort(np.concatenate(unkeyed_positions)).searchsorted(positions[order])
        return [table.append_column(PRIOR_REJECT_COUNT, pa.array(counts))]

    def _count_partitions(self, split: str) -> int:
        if not self.run.options.group_by:
            return 1
        return math.ceil(self.tokenized.byte_counts[split] / _PARTITION_BYTES)
