"""The `Source` of the sequence pipeline."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from tfr_dataset import storage
from tfr_dataset.format.input_usage import InputUsage
from tfr_dataset.schema import Schema
from transforms.core.arrow_lists import TEXT_TYPE
from transforms.core.batch import UNIT_BYTES, Batch, Reject
from transforms.core.input_summary import InputSummary
from transforms.core.logging import logger
from transforms.core.split_names import TRAIN
from transforms.execution.selection import SelectionSettings
from transforms.execution.step import Step
from transforms.io.listing import list_inputs
from transforms.sources.base import Source, SourceContext
from transforms.sources.sequences.align_stage import JoinAlignedFiles
from transforms.sources.sequences.chat import OMITTED_FIELD_COUNTER
from transforms.sources.sequences.column_plan import ColumnPlan
from transforms.sources.sequences.flag_values import HUGGING_FACE_PREFIX
from transforms.sources.sequences.list_stage import ListFiles
from transforms.sources.sequences.options import SequenceOptions
from transforms.sources.sequences.packing import TRUNCATED_STEPS_COUNTER, build_packed_batches
from transforms.sources.sequences.parse_stage import ParseAndProfile, ParsedFile, ParsedRows
from transforms.sources.sequences.partition_stage import (
    CollectPartitions,
    GroupedSeries,
    PartitionFile,
)
from transforms.sources.sequences.schema import add_derived_columns, build_schema
from transforms.sources.sequences.selection_stage import get_series_selection, list_selection_steps
from transforms.sources.sequences.series import (
    DROPPED_ROWS_COUNTER,
    INTERRUPTIONS_COUNTER,
    build_series_batches,
)
from transforms.sources.sequences.series_stage import GroupSeries
from transforms.sources.sequences.split_batches import RejectBatch, SplitBatch, SplitBatchReader
from transforms.sources.sequences.split_stage import SplitFiles
from transforms.sources.sequences.tokenize_stage import (
    TokenizeAndCount,
    TokenizedFile,
    TokenizedRows,
)
from transforms.sources.sequences.vocabularies import IdEncoder, Vocabularies
from transforms.sources.sequences.vocabulary_stage import BuildVocabularies
from transforms.sources.sequences.windows import (
    DROPPED_TOKENS_COUNTER,
    StreamPosition,
    build_window_batches,
    compute_stream_positions,
)
from transforms.tables.locations import format_location
from transforms.vocabulary.labels import NO_LABEL_ID
from transforms.vocabulary.model_files import find_tokenizer_file, list_config_paths

_LOSS_COUNTERS = (
    DROPPED_TOKENS_COUNTER,
    DROPPED_ROWS_COUNTER,
    TRUNCATED_STEPS_COUNTER,
    OMITTED_FIELD_COUNTER,
)


class _StreamFile(NamedTuple):
    """A file of continuous text, with its position in the stream of each split."""

    file: TokenizedFile
    positions: dict[str, StreamPosition]


type _Context = SourceContext[SequenceOptions]
type _Unit = ParsedFile | TokenizedFile | _StreamFile | PartitionFile


class SequenceSource(Source[SequenceOptions]):
    """Converts tables and text to records: rows, packed rows, windows or series."""

    selects_new_items = True

    def identity(self, options: SequenceOptions) -> Iterator[object]:
        """Yields the input files, and the files of local Hugging Face tokenizers."""
        yield from list_inputs(options)
        paths = [options.chat_template]
        for tokenizer in filter(None, [*options.tokenizers.values(), options.tokenizer]):
            if not tokenizer.startswith(HUGGING_FACE_PREFIX):
                continue
            if path := find_tokenizer_file(tokenizer.removeprefix(HUGGING_FACE_PREFIX)):
                paths += [path, *list_config_paths(path)] if options.eos or options.chat else [path]
        yield from map(storage.stat, filter(None, paths))

    def steps(
        self, options: SequenceOptions
    ) -> Sequence[type[Step[SequenceOptions, Any, Any, Any]]]:
        steps: list[type[Step[SequenceOptions, Any, Any, Any]]] = [
            ListFiles,
            *([JoinAlignedFiles] if options.line_aligned else []),
            SplitFiles,
            ParseAndProfile,
        ]
        steps += list_selection_steps(options)
        may_have_vocabularies = (
            options.vocab or options.classes or options.tokenize or options.schema_from
        )
        if (
            may_have_vocabularies
            or options.documents
            or options.chat
            or options.window
            or options.is_series
        ):
            steps += [TokenizeAndCount, BuildVocabularies]
        if options.is_series:
            steps += [GroupSeries, CollectPartitions]
        return steps

    def get_record_selection(self, options: SequenceOptions) -> SelectionSettings:
        """Returns the `--limit` of series. The steps have selected among all other rows."""
        return get_series_selection(options)

    def schema(self, run: _Context) -> Schema:
        parsed = run.get_result(ParsedRows)
        vocabularies = _get_vocabularies(run)
        return build_schema(run.options, parsed.plan, parsed.tokenizers.settings, vocabularies)

    def units(self, run: _Context) -> Iterable[_Unit]:
        """Returns the files or partitions that the last step wrote."""
        if series := run.find_result(GroupedSeries):
            return series.files
        tokenized = run.find_result(TokenizedRows)
        if tokenized is None:
            return run.get_result(ParsedRows).files
        if run.options.window:
            positions = compute_stream_positions(tokenized.files, run.options.window)
            return map(_StreamFile, tokenized.files, positions)
        return tokenized.files

    def read(self, run: _Context, unit: _Unit) -> Iterator[Batch | Reject]:
        if run.options.split_at:
            # An empty batch declares its split, so that the run fails if the split gets no rows.
            for split in (TRAIN, *run.options.split_at):
                yield Batch(pa.table({}), split)
        plan = run.get_result(ParsedRows).plan
        if isinstance(unit, PartitionFile):
            rows = unit.read_rows()
            items = build_series_batches(rows, plan, run.options) if rows else iter(())
        else:
            items = _read_file(run, unit)
        for item in items:
            if isinstance(item, Batch):
                yield replace(item, table=add_derived_columns(item.table, plan))
            else:
                yield item

    def refine_schema(self, run: _Context, summary: InputSummary) -> Schema:
        """Warns of what is in no record, and of interrupted series. The schema does not change."""
        for split, split_counters in summary.splits.items():
            for name, count in sorted(split_counters.counters.items()):
                if count and name.startswith(_LOSS_COUNTERS):
                    logger.warning("Left out of %r: %s %s.", split, f"{count:,}", name)
                elif name == INTERRUPTIONS_COUNTER:
                    logger.warning("No window of %r spans its %s %s.", split, f"{count:,}", name)
        return summary.schema

    def get_input_usage(self, run: _Context, counters: Counter[str]) -> InputUsage:
        """Returns the unused files and columns, and the notices about splits and column types."""
        parsed = run.get_result(ParsedRows)
        return parsed.input_usage + InputUsage(notices=parsed.plan.notices)

    def get_extra_files(self, run: _Context) -> dict[str, bytes]:
        """Returns the files of the Hugging Face tokenizers."""
        file_paths = run.get_result(ParsedRows).tokenizers.file_paths
        return {name: storage.read(path) for name, path in file_paths.items()}

    def list_temporary_paths(self, run: _Context) -> list[str]:
        """Returns the directory of the units. The steps have deleted all earlier rows."""
        last_result = (
            run.find_result(GroupedSeries)
            or run.find_result(TokenizedRows)
            or run.get_result(ParsedRows)
        )
        return [last_result.directory]


def _get_vocabularies(run: _Context) -> Vocabularies:
    return run.find_result(Vocabularies) or Vocabularies()


def _read_file(
    run: _Context, unit: ParsedFile | TokenizedFile | _StreamFile
) -> Iterator[Batch | Reject]:
    """Yields the file's rejects, and its rows as they are, packed or in windows."""
    options = run.options
    parsed = run.get_result(ParsedRows)
    vocabularies = _get_vocabularies(run)
    encoder = IdEncoder(parsed.plan, vocabularies)
    batches: Iterable[SplitBatch | RejectBatch]
    if isinstance(unit, ParsedFile):
        reader = SplitBatchReader(options, parsed.plan, parsed.tokenizers, run.reference)
        batches = reader.read_file(unit)
    elif isinstance(unit, _StreamFile):
        batches = unit.file.read_batches()
    else:
        batches = unit.read_batches()

    pending_batches = defaultdict[str, list[SplitBatch]](list)
    for batch in batches:
        if isinstance(batch, RejectBatch):
            yield from _label_rejects(batch, parsed.plan, encoder)
        elif options.is_continuous_text:
            pending_batches[batch.split].append(batch)
        elif options.pack:
            encoded_batch = replace(batch, table=encoder.encode_table(batch.table))
            pending_batches[batch.split].append(encoded_batch)
        else:
            for part in _divide_by_key_bytes(batch):
                yield Batch(
                    encoder.encode_table(part.table),
                    part.split,
                    get_source_location=partial(format_location, part.locations),
                    counters=part.counters,
                )
    for split, split_batches in pending_batches.items():
        if options.pack:
            yield from build_packed_batches(
                split_batches, parsed.plan, vocabularies, options.pack, options.overflow
            )
        elif options.window and isinstance(unit, _StreamFile):
            stride = options.stride or options.window
            position = unit.positions[split]
            yield from build_window_batches(
                split_batches, position, encoder, options.window, stride
            )


def _divide_by_key_bytes(batch: SplitBatch) -> Iterator[SplitBatch]:
    """Bounds the size of the records. Each repeats its keys, which may dwarf its values."""
    key_bytes = sum(
        len(name) * (len(column) - column.null_count)
        for name, column in zip(batch.table.column_names, batch.table.columns, strict=True)
    )
    row_count = math.ceil(len(batch) / max(1, math.ceil(key_bytes / UNIT_BYTES)))
    for start in range(0, len(batch), row_count):
        rows = slice(start, start + row_count)
        counters = Counter[str]() if start else batch.counters
        yield SplitBatch(batch.split, batch.table[rows], batch.locations[rows], counters)


def _label_rejects(batch: RejectBatch, plan: ColumnPlan, encoder: IdEncoder) -> list[Reject]:
    """Returns the rejects with the class ids of their rows."""
    if not any(batch.class_names):
        return batch.rejects
    class_names = pa.array(batch.class_names, TEXT_TYPE)
    class_ids = encoder.encode_column(plan.roles.class_columns[0], class_names).to_pylist()
    return [
        replace(reject, label=None if class_id == NO_LABEL_ID else class_id)
        for reject, class_id in zip(batch.rejects, class_ids, strict=True)
    ]
