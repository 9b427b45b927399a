"""Casts parsed rows, assigns them to splits, tokenizes them and removes the invalid ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array
from transforms.core.arrow_lists import TEXT_TYPE, FlattenedList, combine_chunks
from transforms.core.batch import Reject
from transforms.core.errors import UsageError
from transforms.core.reference_dataset import ReferenceDataset
from transforms.core.split_assignment import SplitAssigner
from transforms.core.split_names import TRAIN
from transforms.execution.checkpoint import load_checkpoint
from transforms.sources.sequences import row_checks
from transforms.sources.sequences.chat import tokenize_conversations
from transforms.sources.sequences.column_plan import ColumnPlan
from transforms.sources.sequences.gaps import SeriesRejects
from transforms.sources.sequences.options import MAX_STEPS, SequenceOptions
from transforms.sources.sequences.parse_stage import ParsedFile
from transforms.sources.sequences.tokenization import (
    DocumentEnds,
    tokenize_texts,
    tokenize_word_lists,
)
from transforms.sources.sequences.tokenizer_setup import ColumnTokenizers
from transforms.tables.inference.cast import cast_batch
from transforms.tables.inference.cell_types import CellClassifier
from transforms.tables.inference.column_type import TIME_UNITS
from transforms.tables.readers.base import RowBatch
from transforms.tables.row_errors import RowError, build_rejects

# The size of an output batch of windows, packed rows or series. It fits the longest window.
STEPS_PER_BATCH = MAX_STEPS
# Tokens take many times the memory of their text, so about this much is tokenized at a time.
_TEXT_BYTES_PER_BATCH = 1 << 20


@dataclass(frozen=True)
class SplitBatch:
    """Valid rows of one split.

    Attributes:
        split: The name of the split.
        table: The rows. Counted tokens and class names are still text, dictionary-encoded.
        locations: The file and line of each row.
        counters: What was counted for the split's statistics.
    """

    split: str
    table: pa.Table
    locations: pa.Table
    counters: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.locations)

    def take_rows(self, indices: Array) -> Self:
        """Returns the rows at `indices`, which must be distinct and ascending."""
        if len(indices) == len(self):
            return self
        return replace(self, table=self.table.take(indices), locations=self.locations.take(indices))

    def drop_rows(self, row_errors: Mapping[int, RowError]) -> Self:
        """Returns the rows whose indices are not in `row_errors`."""
        return self.take_rows(np.delete(np.arange(len(self)), list(row_errors)))


class RejectBatch(NamedTuple):
    """Rejects whose `label` cannot be set yet, because the classes have no ids.

    Attributes:
        rejects: The rejects, in row order.
        class_names: The class name of each reject, or None. Empty if records have no single label.
        series_rejects: Where the rejects interrupt series, if those are cut into windows.
    """

    rejects: list[Reject]
    class_names: list[str | None]
    series_rejects: SeriesRejects | None = None


@dataclass(frozen=True)
class SplitBatchReader:
    """Reads parsed rows as `SplitBatch`es.

    Attributes:
        options: The flags.
        plan: The column plan.
        tokenizers: The tokenizers of the columns.
        reference: The dataset whose split assignment is kept, if any.
    """

    options: SequenceOptions
    plan: ColumnPlan
    tokenizers: ColumnTokenizers
    reference: ReferenceDataset | None

    def read_file(self, file: ParsedFile) -> Iterator[SplitBatch | RejectBatch]:
        """Yields the valid and the rejected rows of `file`, the same ones on every call.

        Raises:
            UsageError: A value of `--split_at` does not have the type of `--order_by`.
        """
        for row_batch in load_checkpoint(file.path):
            if row_batch.rejects:
                # With no split, the sink assigns a reject to one by its source location.
                split = file.split or (None if self.options.splits else TRAIN)
                rejects = [
                    Reject(reject.source, reject.reason, reject.detail, split)
                    for reject in row_batch.rejects
                ]
                is_series = self.options.has_series_windows
                series_rejects = SeriesRejects.from_unparsed(rejects) if is_series else None
                yield RejectBatch(rejects, [], series_rejects)
            if len(row_batch):
                yield from self._convert_rows(row_batch, file.split)

    def cast_rows(self, row_batch: RowBatch) -> tuple[pa.Table, dict[int, RowError]]:
        """Returns all rows of `row_batch` in their column types, and the errors among them."""
        table, cast_errors = cast_batch(row_batch, self.plan.column_types)
        row_errors = row_checks.find_missing_keys(table, self.options) | cast_errors
        return table, row_errors | row_checks.find_undeclared_classes(table, self.plan)

    def _convert_rows(
        self, row_batch: RowBatch, file_split: str | None
    ) -> Iterator[SplitBatch | RejectBatch]:
        table, row_errors = self.cast_rows(row_batch)
        is_invalid = np.zeros(len(row_batch), bool)
        is_invalid[list(row_errors)] = True
        text_columns = [*self.tokenizers.settings, *self.plan.roles.conversation_columns]
        text_bytes = sum(table[name].nbytes for name in text_columns)

        for split, rows in self.assign_splits(table, file_split).items():
            batch = SplitBatch(split, table, row_batch.locations)
            if invalid_rows := rows[is_invalid[rows]].tolist():
                yield self._reject_rows(batch, {row: row_errors[row] for row in invalid_rows})
            valid_rows = rows[~is_invalid[rows]]
            valid_text_bytes = text_bytes * len(valid_rows) // len(row_batch)
            is_last_row, separator = self._find_document_ends(row_batch, valid_rows)
            chunk_count = 1 + valid_text_bytes // _TEXT_BYTES_PER_BATCH
            for chunk in filter(len, np.array_split(np.arange(len(valid_rows)), chunk_count)):
                ends = DocumentEnds(is_last_row[chunk], separator)
                yield from self._tokenize_batch(batch.take_rows(valid_rows[chunk]), ends)

    def _find_document_ends(self, row_batch: RowBatch, rows: Array) -> DocumentEnds:
        """A document is a row, or else the paragraphs that one file contributes to one split."""
        options = self.options
        is_last_row = np.ones(len(rows), bool)
        if row_batch.is_paragraphs and len(rows):
            parts = combine_chunks(row_batch.locations["file"])  # A file may have several.
            files = np.asarray(parts.dictionary.dictionary_encode().indices.take(parts.indices))
            next_file = files[-1] if row_batch.is_file_continued else -1
            is_last_row = np.diff(files[rows], append=next_file) != 0
        if options.join_with is not None:
            return DocumentEnds(is_last_row, options.join_with)
        needs_separator = options.is_continuous_text and not options.eos
        return DocumentEnds(
            is_last_row, "\n" if needs_separator and not row_batch.is_paragraphs else ""
        )

    def assign_splits(self, table: pa.Table, file_split: str | None) -> dict[str, Array]:
        """Returns the row indices of each split, for the cast `table` of a file of `file_split`."""
        options = self.options
        if file_split or not (options.splits or options.split_at):
            return {file_split or TRAIN: np.arange(len(table))}
        if options.split_at:
            return self.assigner.assign_by_order(table[options.order_by])
        key_columns = [options.split_by] if options.split_by else list(options.group_by or ())
        if key_columns:
            return self.assigner.assign_key_columns(table, key_columns)
        return self.assigner.assign_rows(table.select(self.plan.content_columns))

    @cached_property
    def assigner(self) -> SplitAssigner:
        """The assigner for `--split_at` or `--splits`."""
        if self.options.split_at and self.options.order_by:
            boundaries = self._parse_boundaries(self.options.split_at, self.options.order_by)
            return SplitAssigner(None, boundaries)
        return SplitAssigner.create(self.options, self.reference)

    def _parse_boundaries(
        self, split_at: dict[str, str], order_column: str
    ) -> list[tuple[str, int | float]]:
        """Returns each split with its first value, parsed as `order_column` is, in rising order."""
        column_type = self.plan.column_types[order_column]
        cells = CellClassifier(pa.array(list(split_at.values()), TEXT_TYPE))
        if column_type.kind in TIME_UNITS:
            values = cells.parse_times(column_type.day_first, TIME_UNITS[column_type.kind])
            expected = "a date, such as 2015-01-31"
        else:
            is_integer = column_type.kind == "int"
            values = cells.parse_integers("") if is_integer else cells.parse_floats("")
            expected = f"a number of the same type as {order_column!r}"
        boundaries = []
        for split, value in zip(split_at, values.to_pylist(), strict=True):
            if value is None:
                raise UsageError(f"--split_at {split}={split_at[split]}: expected {expected}.")
            boundaries.append((split, value))
        return sorted(boundaries, key=lambda boundary: boundary[1])

    def _tokenize_batch(
        self, batch: SplitBatch, ends: DocumentEnds
    ) -> Iterator[SplitBatch | RejectBatch]:
        options, plan = self.options, self.plan
        table, chat_counters = batch.table, Counter[str]()
        chat_errors: dict[int, RowError] = {}
        if options.chat:
            table, chat_errors, chat_counters = tokenize_conversations(
                table, options.chat, self.tokenizers
            )
        table = tokenize_texts(table.select(plan.shapes), plan, self.tokenizers, ends)
        batch = replace(batch, table=table)
        if row_errors := row_checks.find_misaligned_rows(table, plan) | chat_errors:
            yield self._reject_rows(batch, row_errors)
            batch = batch.drop_rows(row_errors)

        label_all_subwords = options.subword_labels == "all"
        table, counters = tokenize_word_lists(
            batch.table, plan, self.tokenizers, label_all_subwords
        )
        table, row_errors = row_checks.fill_missing_values(table, plan, options)
        if options.pack and options.overflow == "reject":
            row_errors |= row_checks.find_rows_too_long_to_pack(table, plan, options.pack)
        elif options.pack and options.overflow == "truncate" and options.chat:
            row_errors |= row_checks.find_rows_without_loss(table, options.pack)
        batch = replace(batch, table=table, counters=counters + chat_counters)
        if row_errors:
            yield self._reject_rows(batch, row_errors)
            batch = batch.drop_rows(row_errors)
        if len(batch):
            yield replace(batch, table=self._dictionary_encode(batch.table))

    def _dictionary_encode(self, table: pa.Table) -> pa.Table:
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name in self.plan.roles.counted_columns.keys() & columns.keys():
            flattened = FlattenedList.from_column(columns[name])
            columns[name] = flattened.with_values(flattened.values.dictionary_encode())
        return pa.table(columns)

    def _reject_rows(self, batch: SplitBatch, row_errors: dict[int, RowError]) -> RejectBatch:
        rejects = build_rejects(batch.locations, row_errors, batch.split)
        if self.options.has_series_windows:
            rows = batch.take_rows(np.array(sorted(row_errors)))
            series_rejects = SeriesRejects.from_rows(rows.table, rows.locations, self.options)
            return RejectBatch(rejects, [], series_rejects)
        class_columns = self.plan.roles.class_columns
        combines_rows = self.options.is_series or self.options.pack
        if not class_columns or self.plan.shapes.get(class_columns[0]) != () or combines_rows:
            return RejectBatch(rejects, [])
        labels = batch.table[class_columns[0]].take(sorted(row_errors)).to_pylist()
        return RejectBatch(rejects, [label or None for label in labels])


def concatenate_tables(tables: list[pa.Table]) -> pa.Table:
    """Concatenates `tables` into one chunk. Their integer columns may differ in width."""
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
