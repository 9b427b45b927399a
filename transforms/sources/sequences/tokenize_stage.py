"""The third step, which vocabularies, windows and series need: tokenizes and counts all rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from transforms.core.arrow_lists import TEXT_TYPE, FlattenedList, get_list_lengths
from transforms.core.split_names import TRAIN
from transforms.execution.checkpoint import load_checkpoint, save_checkpoint
from transforms.execution.shuffle.spill_files import Spill
from transforms.execution.step import Step
from transforms.sources.sequences.options import SequenceOptions
from transforms.sources.sequences.parse_stage import ParsedFile, ParsedRows
from transforms.sources.sequences.split_batches import RejectBatch, SplitBatch, SplitBatchReader
from transforms.vocabulary.counting import TokenCounts
from transforms.vocabulary.unlabeled import MINUS_ONE_LABELS

_FILES_PER_COUNT_BUCKET = 8
_MAX_COUNT_BUCKETS = 512


@dataclass(frozen=True)
class TokenizedFile:
    """A checkpoint of consecutive `SplitBatch`es and `RejectBatch`es.

    Attributes:
        path: The path of the checkpoint.
        step_counts: For continuous text, the number of tokens of each split.
        unkeyed_count: For windows of series, the number of rejects without a valid series key.
    """

    path: str
    step_counts: Counter[str] = field(default_factory=Counter)
    unkeyed_count: int = 0

    def read_batches(self) -> list[SplitBatch | RejectBatch]:
        """Returns the batches in the file."""
        batches: list[SplitBatch | RejectBatch] = load_checkpoint(self.path)
        return batches


class LabelUse(NamedTuple):
    """States that a class column has, in one split, the label -1 or some other label."""

    column: str
    split: str
    is_minus_one: bool


@dataclass(frozen=True)
class TokenizedRows:
    """The result of `TokenizeAndCount`.

    Attributes:
        files: The tokenized rows, in input order.
        directory: The directory that holds `files`.
        byte_counts: The size in memory of the valid rows of each split.
        count_spills: The token counts of each file, by vocabulary name.
        count_bucket_count: The number of buckets in each of `count_spills`.
        count_directory: The directory that holds `count_spills`.
        label_uses: Which splits have -1, and which have other labels.
    """

    files: tuple[TokenizedFile, ...]
    directory: str
    byte_counts: Counter[str]
    count_spills: dict[str, list[Spill]]
    count_bucket_count: int
    count_directory: str
    label_uses: frozenset[LabelUse]

    def has_unlabeled_split(self, column: str) -> bool:
        """Returns whether some split has no label but -1 in the class column `column`."""
        return any(
            use.column == column and use._replace(is_minus_one=False) not in self.label_uses
            for use in self.label_uses
        )


@dataclass(frozen=True)
class TokenizeAndCount(Step[SequenceOptions, ParsedFile, TokenizedRows, TokenizedRows]):
    """Converts parsed rows to `SplitBatch`es, and counts their tokens and class names."""

    title = "Tokenizing"

    parsed: ParsedRows

    def list_tasks(self) -> tuple[ParsedFile, ...]:
        return self.parsed.files

    def process_task(self, index: int, task: ParsedFile) -> TokenizedRows:
        options, plan = self.run.options, self.parsed.plan
        reader = SplitBatchReader(options, plan, self.parsed.tokenizers, self.run.reference)
        batches = list(reader.read_file(task))
        step_counts, byte_counts = Counter[str](), Counter[str]()
        unkeyed_count = 0
        for batch in batches:
            if isinstance(batch, SplitBatch):
                byte_counts[batch.split] += batch.table.nbytes + batch.locations.nbytes
                if options.is_continuous_text:
                    step_counts[batch.split] += int(get_list_lengths(batch.table.column(0)).sum())
            elif batch.series_rejects:
                unkeyed_count += len(batch.series_rejects.unkeyed_locations)

        token_counts = self._count_tokens(batches)
        count_spills = {
            name: token_counts[name].write_spill(
                self.get_work_path("counts", vocabulary_index, index), self._count_bucket_count
            )
            for vocabulary_index, name in enumerate(plan.roles.counted_vocabularies)
        }
        path = self.get_work_path("rows", index)
        save_checkpoint(path, batches)
        return TokenizedRows(
            files=(TokenizedFile(path, step_counts, unkeyed_count),),
            directory=self.get_work_path("rows"),
            byte_counts=byte_counts,
            count_spills={name: [spill] for name, spill in count_spills.items()},
            count_bucket_count=self._count_bucket_count,
            count_directory=self.get_work_path("counts"),
            label_uses=frozenset(self._list_label_uses(batches)),
        )

    def combine_results(self, results: Iterator[TokenizedRows]) -> TokenizedRows:
        files: list[TokenizedFile] = []
        byte_counts = Counter[str]()
        count_spills = defaultdict[str, list[Spill]](list)
        label_uses: set[LabelUse] = set()
        for result in results:
            label_uses |= result.label_uses
            files += result.files
            byte_counts.update(result.byte_counts)
            for name, spills in result.count_spills.items():
                count_spills[name] += spills
        return TokenizedRows(
            files=tuple(files),
            directory=self.get_work_path("rows"),
            byte_counts=byte_counts,
            count_spills=dict(count_spills),
            count_bucket_count=self._count_bucket_count,
            count_directory=self.get_work_path("counts"),
            label_uses=frozenset(label_uses),
        )

    def merge_results(self, results: Iterator[TokenizedRows]) -> TokenizedRows:
        return self.combine_results(results)

    def list_temporary_paths(self) -> list[str]:
        return [self.parsed.directory]

    @property
    def _count_bucket_count(self) -> int:
        return min(math.ceil(len(self.parsed.files) / _FILES_PER_COUNT_BUCKET), _MAX_COUNT_BUCKETS)

    def _count_tokens(self, batches: list[SplitBatch | RejectBatch]) -> dict[str, TokenCounts]:
        """Counts the tokens of train and the class names of every split, by vocabulary name."""
        plan = self.parsed.plan
        roles = plan.roles
        counts = {name: TokenCounts() for name in roles.counted_vocabularies}
        for batch in batches:
            if isinstance(batch, SplitBatch):
                for column, name in roles.counted_columns.items():
                    is_counted = batch.split == TRAIN or column in roles.class_columns
                    if is_counted and column in plan.shapes:
                        counts[name].add_tokens(batch.table[column])
            elif any(batch.class_names) and roles.class_columns[0] in counts:
                # Keeping these classes lets the sink detect a class whose rows were all rejected.
                counts[roles.class_columns[0]].add_tokens(pa.array(batch.class_names, TEXT_TYPE))
        return counts

    def _list_label_uses(self, batches: list[SplitBatch | RejectBatch]) -> Iterator[LabelUse]:
        plan = self.parsed.plan
        columns = (
            plan.roles.counted_columns.keys() & plan.shapes.keys() & set(plan.roles.class_columns)
        )
        for batch in batches:
            if isinstance(batch, SplitBatch):
                for column in columns:
                    labels = pc.unique(FlattenedList.from_column(batch.table[column]).values)
                    for label in labels.drop_null().to_pylist():
                        yield LabelUse(column, batch.split, label in MINUS_ONE_LABELS)
