"""The third step: parses every row once, to profile the columns and to cache the parsed rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfr_dataset.format.input_usage import InputUsage
from transforms.core.arrow_lists import FlattenedList, get_value_range
from transforms.execution.checkpoint import save_checkpoint
from transforms.execution.step import Step
from transforms.sources.sequences.column_plan import ColumnPlan, resolve_column_plan
from transforms.sources.sequences.column_roles import resolve_column_roles
from transforms.sources.sequences.options import SequenceOptions
from transforms.sources.sequences.reader_options import create_reader_options
from transforms.sources.sequences.split_stage import BundleFile, FileBundles
from transforms.sources.sequences.tokenizer_setup import ColumnTokenizers, prepare_tokenizers
from transforms.tables.column_selection import ColumnSelection
from transforms.tables.column_usage import ColumnUsage
from transforms.tables.inference.profile import TableProfile
from transforms.tables.readers.base import (
    MAX_BATCH_ROWS,
    PART_BYTES,
    FilePart,
    ReaderOptions,
    RowBatch,
    check_column_count,
)
from transforms.tables.readers.dispatch import read_bundle, read_exploded_bundle


class ParsedFile(NamedTuple):
    """A checkpoint of a list of consecutive `RowBatch`es.

    Attributes:
        path: The path of the checkpoint.
        split: The split of the rows, or None if the flags assign it.
    """

    path: str
    split: str | None


@dataclass(frozen=True)
class ParsedRows:
    """The result of `ParseAndProfile`.

    Attributes:
        files: The parsed rows, in input order.
        directory: The directory that holds `files`.
        plan: How the columns become features.
        tokenizers: The tokenizers of the columns.
        input_usage: The files and columns that are not read, and the notices about splits.
    """

    files: tuple[ParsedFile, ...]
    directory: str
    plan: ColumnPlan
    tokenizers: ColumnTokenizers
    input_usage: InputUsage


@dataclass
class _ParseResult:
    profile: TableProfile = field(default_factory=TableProfile)
    column_usage: ColumnUsage = field(default_factory=ColumnUsage)
    files: list[ParsedFile] = field(default_factory=list)


@dataclass(frozen=True)
class ParseAndProfile(Step[SequenceOptions, BundleFile, _ParseResult, ParsedRows]):
    """Parses the bundles, and resolves the column plan from the profile of all rows."""

    title = "Reading"

    bundles: FileBundles

    def list_tasks(self) -> tuple[BundleFile, ...]:
        return self.bundles.files

    def process_task(self, index: int, task: BundleFile) -> _ParseResult:
        options, reference = self.run.options, self.run.reference_schema
        selection = ColumnSelection(options.columns, options.explode)
        reader_options = create_reader_options(options, reference)
        text_columns = resolve_column_roles(options, reference).text_columns
        result = _ParseResult()

        def write_batches(batches: list[RowBatch]) -> None:
            path = self.get_work_path("rows", f"{index}-{len(result.files)}")
            save_checkpoint(path, batches)
            result.files.append(ParsedFile(path, task.split))

        pending_batches: list[RowBatch] = []
        pending_bytes = pending_rows = 0
        for batch in _read_batches(
            task.load_parts(), reader_options, selection, result.column_usage
        ):
            result.profile.add_batch(batch, text_columns)
            if pending_bytes >= PART_BYTES // 2 or pending_rows >= MAX_BATCH_ROWS:
                write_batches(pending_batches)
                pending_batches, pending_bytes, pending_rows = [], 0, 0
            pending_batches.append(_narrow_integer_columns(batch))
            pending_bytes += batch.table.nbytes
            pending_rows += len(batch) + len(batch.rejects)
        write_batches(pending_batches)
        return result

    def combine_results(self, results: Iterator[_ParseResult]) -> _ParseResult:
        merged = _ParseResult()
        for result in results:
            merged.profile.merge(result.profile)
            merged.column_usage.merge(result.column_usage)
            merged.files += result.files
        return merged

    def merge_results(self, results: Iterator[_ParseResult]) -> ParsedRows:
        options = self.run.options
        merged = self.combine_results(results)
        usage = self.bundles.input_usage
        if merged.profile.row_count:
            selection = ColumnSelection(options.columns, options.explode)
            usage += InputUsage(unused_fields=merged.column_usage.list_unused_columns(selection))
        plan = resolve_column_plan(merged.profile, options, self.run.reference_schema)
        tokenizers = prepare_tokenizers(
            plan.roles, options, self.run.reference, self.get_work_path("files")
        )
        return ParsedRows(tuple(merged.files), self.get_work_path("rows"), plan, tokenizers, usage)

    def list_temporary_paths(self) -> tuple[str, ...]:
        return self.bundles.directories


def _read_batches(
    bundle: list[FilePart], options: ReaderOptions, selection: ColumnSelection, usage: ColumnUsage
) -> Iterator[RowBatch]:
    """Yields the selected columns of `bundle` by their output names, and adds all to `usage`."""
    for part in bundle:
        for name, _ in part.partition:
            usage.partition_sources.setdefault(name, part.source)
    available_names: dict[str, None] = {}  # Of the current batch.
    selected_names = set[str]()

    def filter_column(name: str) -> bool:
        available_names[name] = None
        return selection.includes(name)

    if options.explode_path:
        batches = read_exploded_bundle(
            bundle, options.explode_path, options.json_columns, filter_column
        )
    else:
        batches = read_bundle(bundle, filter_column)
    for batch in batches:
        if len(batch):
            source = batch.locations["file"][0].as_py()
            selected_names.update(batch.table.column_names)
            check_column_count(source, len(selected_names))  # Profiling this many is slow.
            names = (name for name in available_names if name not in usage.partition_sources)
            usage.add_group(dict.fromkeys(names, source))
        available_names.clear()
        yield selection.rename_columns(batch)


def _narrow_integer_columns(batch: RowBatch) -> RowBatch:
    """Saves disk space: token ids and tags need far fewer than eight bytes each."""
    columns = [_narrow_integers(column) for column in batch.table.columns]
    return replace(batch, table=pa.table(columns, names=batch.table.column_names))


def _narrow_integers(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Casts int64 values to the smallest signed integer type that holds them."""
    flattened = FlattenedList.from_column(column)
    values = flattened.values
    if values.type != pa.int64() or values.null_count == len(values):
        return column
    min_value, max_value = get_value_range(values)
    # A negative argument makes NumPy choose a signed type.
    dtype = np.min_scalar_type(min(min_value, -max_value - 1, -1))
    return flattened.with_values(values.cast(pa.from_numpy_dtype(dtype), safe=False))
