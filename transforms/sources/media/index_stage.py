"""The step before encoding: turns the listed files into items, and builds the item index."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Self, override

from transforms.core.errors import ConversionError
from transforms.core.logging import logger
from transforms.execution.checkpoint import read_values, write_values
from transforms.execution.step import Step
from transforms.sources.accounting import UsageLedger, UsageSummary
from transforms.sources.media.class_declarations import ClassDeclarations
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.input_reader import InputReader, is_evaluation_input
from transforms.sources.media.inputs import InputRoot
from transforms.sources.media.item_index import ItemIndex, ItemIndexBuilder
from transforms.sources.media.layout_registry import DIRECTORY_FORMATS
from transforms.sources.media.layouts.directory_roles import infer_directory_labels
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.partitions import Partition, PartitionIndex, WholeInputRequired
from transforms.sources.media.scan_stage import InputListing


@dataclass
class PartialIndex:
    """The items of consecutive partitions.

    Attributes:
        builder: Has received the items.
        usage: The files and fields that are not used, yet to be checked.
        decisions: What the layouts have concluded, on which all partitions must agree.
        name_paths: The work files with the names of the media files.
    """

    builder: ItemIndexBuilder
    usage: UsageSummary
    decisions: dict[str, object]
    name_paths: list[str]

    def add_decisions(self, decisions: Mapping[str, object]) -> None:
        """Adds `decisions`, and raises WholeInputRequired if one contradicts an earlier one."""
        for subject, value in decisions.items():
            if self.decisions.setdefault(subject, value) != value:
                raise WholeInputRequired(f"its parts disagree on {subject}")

    def merge(self, other: Self) -> Self:
        """Adds the partitions of `other`, which follow these, and returns the result."""
        self.add_decisions(other.decisions)
        self.builder.merge(other.builder)
        self.usage += other.usage
        self.name_paths += other.name_paths
        return self


# A task that cannot index its partition returns the reason.
type _TaskResult = PartialIndex | str


@dataclass(frozen=True)
class IndexInputs[O: MediaOptions](Step[O, Partition, _TaskResult, ItemIndex]):
    """Reads the inputs through their layouts: in partitions if possible, and otherwise whole.

    Both give the same index. An error in a partition may be due to the files that it lacks, so only
    reading the whole input reports one.
    """

    title = "Indexing"
    has_local_tasks = False  # The layouts hold the GIL.
    listing: InputListing

    @override
    def list_tasks(self) -> list[Partition]:
        options, listings = self.run.options, self.listing.root_listings
        path_ranges = sorted(listing.path_range for listing in listings)
        if (
            options.append
            or options.label_file
            or len(listings) > len(options.input)
            or any(previous[1] >= current[0] for previous, current in pairwise(path_ranges))
        ):
            return []
        root_indices = sorted(
            range(len(listings)),
            key=lambda index: is_evaluation_input(self.listing.roots[index].input_spec.split),
        )
        partitions = [
            each for index in root_indices for each in listings[index].list_partitions(index)
        ]
        return partitions if len(partitions) > len(listings) else []

    @override
    def process_task(self, index: int, task: Partition) -> _TaskResult:
        try:
            with closing(self._open_partition(task)) as files, closing(UsageLedger()) as ledger:
                root = self.listing.roots[task.root_index]
                builder = self._read_inputs([(root, files)], ledger, self.get_work_path(index))
                if (usage := ledger.summarize()) is None:
                    return "many of its files are not used"
                names_path = self.get_work_path(index, "names")
                write_values(names_path, files.iter_media_names())
                result = PartialIndex(builder, usage, files.decisions, [names_path])
                result.add_decisions(builder.list_decisions())
                return result
        except (WholeInputRequired, ConversionError) as error:
            return str(error)

    @override
    def combine_results(self, results: Iterator[_TaskResult]) -> _TaskResult:
        try:
            return reduce(PartialIndex.merge, map(_get_partial_index, results))
        except (WholeInputRequired, ConversionError) as error:
            return str(error)

    @override
    def merge_results(self, results: Iterator[_TaskResult]) -> ItemIndex:
        if (first_result := next(results, None)) is not None:
            try:
                result = self.combine_results(chain([first_result], results))
                return self._finish_index(_get_partial_index(result))
            except (WholeInputRequired, ConversionError) as error:
                logger.info("One worker indexes the whole input: %s", error)
        return self._index_whole_input()

    @override
    def list_temporary_paths(self) -> list[str]:
        return [self.listing.directory]

    def _open_partition(self, partition: Partition) -> PartitionIndex:
        input_spec = self.listing.roots[partition.root_index].input_spec
        listing = self.listing.root_listings[partition.root_index]
        return PartitionIndex(input_spec, listing, partition, self.run.options.media_type)

    def _read_inputs(
        self, roots: Sequence[tuple[InputRoot, FileIndex]], ledger: UsageLedger, directory: str
    ) -> ItemIndexBuilder:
        builder = ItemIndexBuilder(self.run.options, self.run.reference)
        with closing(InputReader(self.run, roots, builder, ledger, directory)) as reader:
            reader.read_inputs()
        return builder

    def _finish_index(self, result: PartialIndex) -> ItemIndex:
        result.add_decisions(result.builder.list_decisions())
        usage = result.usage.check_files(chain.from_iterable(map(read_values, result.name_paths)))
        if len(self.listing.roots) > 1 and not set(usage.formats).isdisjoint(DIRECTORY_FORMATS):
            self._check_directory_roles(result.builder)
        return result.builder.build(usage + self.listing.usage)

    def _check_directory_roles(self, builder: ItemIndexBuilder) -> None:
        """A task does not know the classes of the other inputs, which are never wrappers."""
        class_names = ClassDeclarations(builder.vocabularies.item_classes).get_known_names()
        for root_index in range(len(self.listing.roots)):
            with closing(self._open_partition(Partition(root_index, "", "", []))) as files:
                infer_labels = partial(infer_directory_labels, files, self.run.options.media_type)
                if infer_labels() != infer_labels(class_names):
                    raise WholeInputRequired(f"a class encloses all directories of {files.path}")

    def _index_whole_input(self) -> ItemIndex:
        with ExitStack() as stack:
            roots = []
            for root, listing in zip(self.listing.roots, self.listing.root_listings, strict=True):
                entries = chain.from_iterable(segment.read_files() for segment in listing.segments)
                files = FileIndex(root.input_spec, entries, self.run.options.media_type)
                roots.append((root, stack.enter_context(closing(files))))
            ledger = stack.enter_context(closing(UsageLedger()))
            builder = self._read_inputs(roots, ledger, self.get_work_path("whole"))
            item_indexes = (files for root, files in roots if not root.companion_name)
            usage = ledger.check_remainder(
                chain.from_iterable(files.iter_media_names() for files in item_indexes)
            )
        return builder.build(usage + self.listing.usage)


def _get_partial_index(result: _TaskResult) -> PartialIndex:
    if isinstance(result, str):
        raise WholeInputRequired(result)
    return result
