"""Encodes each work unit's batches, assigns their splits, and spills them for the shuffle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import override

import pyarrow.compute as pc

from tfr_dataset.format.framing import Records
from tfr_dataset.format.manifest import Counts
from tfr_dataset.schema import Schema
from transforms.core.arrow_lists import is_list_column
from transforms.core.batch import Batch, FileValue, Reject
from transforms.core.dataset_definition import DatasetDefinition
from transforms.core.example_encoder import encode_examples
from transforms.core.feature_bounds import FeatureBounds
from transforms.core.input_summary import InputSummary
from transforms.core.options import Options
from transforms.core.split_assignment import SplitAssigner
from transforms.core.split_counters import SplitCounters
from transforms.core.split_names import TRAIN
from transforms.execution.counters import ITEMS_DROPPED, ITEMS_READ, ITEMS_REJECTED
from transforms.execution.shuffle.record_spiller import RecordSpiller
from transforms.execution.shuffle.spilled_records import EncodedRecords, SpilledSplit
from transforms.execution.step import Step
from transforms.sink.batch_splitting import divide_batch
from transforms.sink.rejects import open_reject_writer
from transforms.validation.row_validator import RowValidator
from transforms.validation.rules import Rules


@dataclass
class EncodingTotals:
    """The mergeable result of encoding one or more work units."""

    counters: defaultdict[str, SplitCounters] = field(
        default_factory=lambda: defaultdict(SplitCounters)
    )
    spilled: defaultdict[str, SpilledSplit] = field(
        default_factory=lambda: defaultdict(SpilledSplit)
    )
    bounds: FeatureBounds = field(default_factory=FeatureBounds)
    ranges: dict[str, tuple[int, int]] = field(default_factory=dict)

    def add_batch(self, split: str, batch: Batch, schema: Schema) -> None:
        """Counts and measures `batch`, whose rows are written to `split` with `schema`."""
        counters, table = self.counters[split], batch.table
        item_count = len(table) if batch.item_count is None else batch.item_count
        counters.counts += Counts(read=item_count, written=item_count)
        counters.record_count += len(table)
        counters.counters.update(batch.counters)
        self._add_ranges(batch.ranges)
        if not len(table):
            return
        self.bounds.add_table(table, schema)
        if schema.label in table.column_names:
            labels = table[schema.label]
            if is_list_column(labels):
                labels = pc.list_flatten(labels, recursive=True)
            counters.class_ids.update(pc.unique(labels).drop_null().to_pylist())

    def merge(self, other: "EncodingTotals") -> None:
        """Adds `other`, whose units come later in the input."""
        for split, counters in other.counters.items():
            self.counters[split].merge(counters)
        for split, spilled in other.spilled.items():
            self.spilled[split].merge(spilled)
        self.bounds.merge(other.bounds)
        self._add_ranges(other.ranges)

    def _add_ranges(self, ranges: Mapping[str, tuple[int, int]]) -> None:
        for name, (minimum, maximum) in ranges.items():
            old_minimum, old_maximum = self.ranges.get(name, (minimum, maximum))
            self.ranges[name] = (min(minimum, old_minimum), max(maximum, old_maximum))


@dataclass(frozen=True)
class EncodeRecords(Step[Options, Iterable[Batch | Reject], EncodingTotals, EncodedRecords]):
    """Turns batches into spill files, and completes the schema. Its tasks come from upstream."""

    title = "Encoding"
    definition: DatasetDefinition
    rules: Rules

    @property
    def keeps_spill_files(self) -> bool:
        """Whether the spills are work files, and not elements for the runner's GroupByKey.

        A transform reads them twice, and `--no_shuffle` has nothing to group.
        """
        run = self.run
        return not run.runner.groups_on_disk or run.options.no_shuffle or self._has_transform

    @override
    def process_task(self, index: int, task: Iterable[Batch | Reject]) -> EncodingTotals:
        return self.encode_unit(index, task, self.get_work_path())

    def encode_unit(
        self, index: int, elements: Iterable[Batch | Reject], spill_directory: str
    ) -> EncodingTotals:
        """Encodes the `elements` of the work unit `index`, and spills them to `spill_directory`."""
        totals, row_validator = EncodingTotals(), self._row_validator
        spiller = RecordSpiller(spill_directory, index, self.run.options)
        with open_reject_writer(self.run, index) as write_reject:
            for element in self._encode_elements(elements, row_validator):
                if isinstance(element, Reject):
                    split = element.split or self._assigner.assign_key(element.source)
                    totals.counters[split].add_reject(element)
                    write_reject(element)
                else:
                    batch, records = element
                    split = batch.split or TRAIN
                    totals.add_batch(split, batch, self.definition.schema)
                    spiller.add_records(split, records, self._select_file_values(batch))
        totals.spilled.update(spiller.finish())
        for counters in totals.counters.values():
            ITEMS_READ.inc(counters.counts.read)
            ITEMS_REJECTED.inc(counters.counts.rejected)
            ITEMS_DROPPED.inc(counters.counts.dropped)
        return totals

    @override
    def combine_results(self, results: Iterator[EncodingTotals]) -> EncodingTotals:
        totals = EncodingTotals()
        for result in results:
            totals.merge(result)
        return totals

    @override
    def merge_results(self, results: Iterator[EncodingTotals]) -> EncodedRecords:
        options, totals = self.run.options, self.combine_results(results)
        # What the reference may lack is optional here too, so that one parse spec reads both.
        if reference_schema := self.run.reference_schema:
            totals.bounds.add_presence(reference_schema)
        # A split that the flags name is listed even if it is empty, for CheckCounts to judge.
        named_splits = {
            *(options.splits or ()),
            *(spec.split for spec in options.input if spec.split),
        }
        splits = sorted(
            named_splits | totals.counters.keys(), key=lambda name: (name != TRAIN, name)
        )
        counters = {split: totals.counters[split] for split in splits}
        measured_schema = totals.bounds.apply_to_schema(self.definition.schema)
        summary = InputSummary(measured_schema, counters, totals.ranges)
        return EncodedRecords(
            schema=self.definition.refine_schema(summary),
            splits={split: totals.spilled[split] for split in splits},
            files=self.definition.files,
            temporary_paths=(
                (self.get_work_path(),)
                if self.keeps_spill_files
                else self.definition.temporary_paths
            ),
            counters=counters,
        )

    @override
    def list_temporary_paths(self) -> Iterable[str]:
        # If the runner holds the records, a resumed job needs the source's files to encode again.
        return self.definition.temporary_paths if self.keeps_spill_files else ()

    @property
    def _has_transform(self) -> bool:
        reference = self.run.reference
        is_inherited = reference is not None and reference.schema.has_transform
        return is_inherited or bool(self.run.options.preprocessing_fn)

    @cached_property
    def _assigner(self) -> SplitAssigner:
        return SplitAssigner.create(self.run.options, self.run.reference)

    @cached_property
    def _row_validator(self) -> RowValidator:
        """Raises `UsageError`, before any input is read, for rules that do not fit the schema."""
        schema = self.definition.schema
        row_validator = RowValidator(self.rules, schema)
        # A transform changes the features that the rules on whole splits refer to.
        if not self._has_transform:
            self.rules.select_split_rules(schema)
        return row_validator

    def _select_file_values(self, batch: Batch) -> dict[int, FileValue]:
        """Returns the values of `batch` that the shuffle need not carry, by row."""
        # GroupByKey needs no second read of the input, and a transform would need two more.
        if self.run.runner.groups_on_disk or self._has_transform:
            return {}
        work_directory = self.run.work_directory  # Its files may be deleted after this step.
        return {
            row: value
            for row, value in enumerate(batch.file_values)
            if value and not value.path.startswith(work_directory)
        }

    def _encode_elements(
        self, elements: Iterable[Batch | Reject], row_validator: RowValidator
    ) -> Iterator[tuple[Batch, Records] | Reject]:
        """Yields the rejects, and the valid rows of each batch by split with their records."""
        for element in elements:
            if isinstance(element, Reject):
                yield element
                continue
            all_records = encode_examples(element.table, self.definition.schema)
            parts = divide_batch(element, all_records, self._assigner, self.run.options.split_by)
            for batch, records in parts:
                valid_rows, rejects = row_validator.validate_batch(batch)
                yield from rejects
                if valid_rows is None:
                    yield batch, records
                    continue
                item_count = batch.item_count and max(batch.item_count - len(rejects), 0)
                valid_batch = replace(batch.take_rows(valid_rows), item_count=item_count)
                yield valid_batch, records.take(valid_rows)
