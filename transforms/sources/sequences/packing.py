"""`--pack`: concatenates short examples into records of one fixed length."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, compute_offsets, kernel
from tfr_dataset.format.settings import SpecialIds, get_padding_id
from transforms.core.arrow_lists import (
    build_list_array,
    combine_chunks,
    expand_ranges,
    get_list_lengths,
)
from transforms.core.batch import Batch
from transforms.sources.sequences.bin_packing import pack_examples
from transforms.sources.sequences.column_plan import ColumnPlan
from transforms.sources.sequences.split_batches import (
    STEPS_PER_BATCH,
    SplitBatch,
    concatenate_tables,
)
from transforms.sources.sequences.vocabularies import Vocabularies
from transforms.tables.locations import format_location
from transforms.vocabulary.labels import NO_LABEL_ID

SEGMENT_IDS_SUFFIX = "_segment_ids"
POSITIONS_SUFFIX = "_positions"
TRUNCATED_STEPS_COUNTER = "steps that --overflow truncate cut off"

type _Padding = int | str | list[_Padding]


def build_packed_batches(
    batches: list[SplitBatch],
    plan: ColumnPlan,
    vocabularies: Vocabularies,
    pack_length: int,
    overflow: str,
) -> Iterator[Batch]:
    """Yields packed records.

    Each list column is concatenated and padded, and gets a column of segment ids and one of
    positions. Each other column becomes a list with one value for each segment.

    Args:
        batches: The examples of one split, with ids in place of tokens and class names.
        plan: The column plan.
        vocabularies: The source of the padding ids.
        pack_length: The number of steps in a record.
        overflow: Whether to "truncate" or "split" a longer example.
    """
    table = concatenate_tables([batch.table for batch in batches])
    locations = concatenate_tables([batch.locations for batch in batches])
    counters = sum((batch.counters for batch in batches), Counter[str]())
    table, source_rows = _cut_examples(table, plan, pack_length, overflow, counters)
    is_first_segment = np.diff(source_rows, prepend=-1) != 0
    order, record_offsets = pack_examples(_get_example_lengths(table, plan), pack_length)
    padded_columns = {
        name: _PaddedColumn(table[name], _get_padding_value(name, plan, vocabularies))
        for name in plan.list_columns
    }

    batch_size = STEPS_PER_BATCH // pack_length
    for first_record in range(0, len(record_offsets) - 1, batch_size):
        bounds = record_offsets[first_record : first_record + batch_size + 1]
        indices = order[bounds[0] : bounds[-1]]
        offsets = bounds - bounds[0]
        columns: dict[str, pa.Array] = {}
        for name in table.column_names:
            if name in padded_columns:
                columns[name] = padded_columns[name].take_records(indices, offsets, pack_length)
            else:
                columns[name] = build_list_array(offsets, combine_chunks(table[name].take(indices)))
            if name in plan.segmented_columns:
                lengths = padded_columns[name].lengths[indices]
                columns |= _describe_segments(name, lengths, offsets, pack_length, counters)
        first_locations = locations.take(source_rows[order[bounds[:-1]]])
        yield Batch(
            pa.table(columns),
            batches[0].split,
            get_source_location=partial(format_location, first_locations),
            item_count=int(is_first_segment[indices].sum()),
            counters=counters,
        )
        counters = Counter()


def _get_example_lengths(table: pa.Table, plan: ColumnPlan) -> Array:
    lengths: Array = np.max([get_list_lengths(table[name]) for name in plan.list_columns], axis=0)
    return lengths


def _cut_examples(
    table: pa.Table, plan: ColumnPlan, pack_length: int, overflow: str, counters: Counter[str]
) -> tuple[pa.Table, Array]:
    """Returns examples of at most `pack_length` steps, and the row of `table` that gave each."""
    lengths = _get_example_lengths(table, plan)
    excess_lengths = lengths[lengths > pack_length] - pack_length
    if not len(excess_lengths):
        return table, np.arange(len(table))
    if overflow == "truncate":
        segment_counts = np.ones(len(table), int)
        counters[TRUNCATED_STEPS_COUNTER] += int(excess_lengths.sum())
    else:
        segment_counts = np.maximum(-(-lengths // pack_length), 1)
        counters["examples that are split"] += len(excess_lengths)
    rows = np.repeat(np.arange(len(table)), segment_counts)
    skipped_lengths = expand_ranges(np.zeros(len(table), int), segment_counts) * pack_length
    columns = {}
    for name in table.column_names:
        column = combine_chunks(table[name])
        if name not in plan.list_columns:
            columns[name] = column.take(rows)
            continue
        sizes = np.clip(get_list_lengths(column)[rows] - skipped_lengths, 0, pack_length)
        kept_lists = pc.list_slice(column, 0, pack_length) if overflow == "truncate" else column
        columns[name] = build_list_array(compute_offsets(sizes), kept_lists.flatten())
    return pa.table(columns), rows


class _PaddedColumn:
    """The steps of a list column, followed by the padding that every unused slot refers to."""

    def __init__(self, examples: pa.ChunkedArray, padding: _Padding) -> None:
        steps = combine_chunks(examples).flatten()
        self.lengths = get_list_lengths(examples).astype(np.int64)
        self._starts = compute_offsets(self.lengths)
        self._steps = pa.concat_arrays([steps, pa.array([padding], steps.type)])

    def take_records(self, indices: Array, record_offsets: Array, pack_length: int) -> pa.Array:
        """Returns records of `pack_length` steps, which `record_offsets` bound in `indices`."""
        step_indices = np.full((len(record_offsets) - 1, pack_length), len(self._steps) - 1)
        starts, lengths = self._starts[indices], self.lengths[indices]
        _fill_step_indices(starts, lengths, record_offsets, step_indices)
        offsets = np.arange(len(record_offsets)) * pack_length
        return build_list_array(offsets, self._steps.take(step_indices.ravel()))


def _describe_segments(
    name: str, lengths: Array, record_offsets: Array, pack_length: int, counters: Counter[str]
) -> dict[str, pa.Array]:
    """Returns the segment ids and positions of the packed column `name`, and updates `counters`."""
    segment_ids, positions = np.zeros((2, len(record_offsets) - 1, pack_length), np.int32)
    _fill_segments(lengths, record_offsets, segment_ids, positions)
    counters[f"steps of {name}"] += int(lengths.sum())
    counters[f"padding of {name}"] += positions.size - int(lengths.sum())
    offsets = np.arange(len(record_offsets)) * pack_length
    return {
        name + SEGMENT_IDS_SUFFIX: build_list_array(offsets, pa.array(segment_ids.ravel())),
        name + POSITIONS_SUFFIX: build_list_array(offsets, pa.array(positions.ravel())),
    }


@kernel
def _fill_step_indices(
    starts: Array, lengths: Array, record_offsets: Array, step_indices: Array
) -> None:
    for record in range(len(step_indices)):
        slot = 0
        for example in range(record_offsets[record], record_offsets[record + 1]):
            for position in range(lengths[example]):
                step_indices[record, slot + position] = starts[example] + position
            slot += lengths[example]


@kernel
def _fill_segments(
    lengths: Array, record_offsets: Array, segment_ids: Array, positions: Array
) -> None:
    for record in range(len(segment_ids)):
        slot = 0
        for example in range(record_offsets[record], record_offsets[record + 1]):
            for position in range(lengths[example]):
                segment_ids[record, slot] = example - record_offsets[record] + 1
                positions[record, slot] = position
                slot += 1


def _get_padding_value(name: str, plan: ColumnPlan, vocabularies: Vocabularies) -> _Padding:
    value: _Padding = 0
    if name in plan.roles.class_columns:
        value = NO_LABEL_ID
    elif name in plan.roles.token_vocabularies:
        vocabulary_name = plan.roles.token_vocabularies[name]
        special_ids = SpecialIds(**vocabularies.special_ids[vocabulary_name])
        value = get_padding_id(special_ids, vocabularies.entries[vocabulary_name])
    elif plan.column_types[name].kind in ("text", "bytes"):
        value = ""
    for width in reversed(plan.shapes[name][1:]):
        value = [value] * (width or 0)
    return value
