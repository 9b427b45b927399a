"""The first step of a media source: lists the inputs, and scans their archives and metadata."""

import tempfile
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from tfr_dataset.format.input_usage import FileCount, InputUsage
from transforms.core.errors import ConversionError
from transforms.execution.checkpoint import load_checkpoint, save_checkpoint
from transforms.execution.step import Step
from transforms.io.archive_parts import TarPart
from transforms.io.exclusion import ExclusionFilter
from transforms.sources.media.file_scans import FileScanner
from transforms.sources.media.input_listing import LooseFileLister
from transforms.sources.media.inputs import InputRoot, resolve_input_roots
from transforms.sources.media.listing_segments import Segment, write_segments
from transforms.sources.media.listing_tasks import ArchiveTask, ListingTask
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.partitions import RootListing


@dataclass(frozen=True)
class InputListing:
    """The result of `ScanInputs`.

    Attributes:
        roots: The result of `resolve_input_roots`.
        root_listings: The files of each root.
        usage: Counts the members of archives that `--exclude` matches.
        directory: The work directory of the listings.
    """

    roots: list[InputRoot]
    root_listings: list[RootListing]
    usage: InputUsage
    directory: str


class TaskListing(NamedTuple):
    """The entries that one task has listed.

    Attributes:
        root_index: The index of their root.
        segments: The entries.
        excluded_files: The members that `--exclude` matches.
        tar_task: The task, if it has listed a part of a tar archive.
    """

    root_index: int
    segments: list[Segment]
    excluded_files: FileCount
    tar_task: ArchiveTask | None = None


@dataclass(frozen=True)
class ScanInputs[O: MediaOptions](Step[O, ListingTask, TaskListing, InputListing]):
    """Lists archives, and parses sidecars and tables, in parallel."""

    title = "Scanning"
    batches_results = True

    def list_tasks(self) -> Iterator[ListingTask]:
        """Saves the loose files that need no scan, and yields the tasks that list the others."""
        options = self.run.options
        roots = resolve_input_roots(options)
        companion_paths = [root.input_spec.path for root in roots if root.companion_name]
        listings = []
        for root_index, root in enumerate(roots):
            with tempfile.TemporaryFile() as spool:
                lister = LooseFileLister(root, options, companion_paths, spool)
                segments = write_segments(
                    self._create_path(), lister.list_files(), options.media_type
                )
                listings.append(RootListing(segments, lister.path_range))
                table_directory = self.get_work_path(f"tables-{root_index}")
                scanner = self._create_scanner(root_index)
                yield from lister.list_scan_tasks(root_index, scanner, table_directory)
            yield from lister.list_archive_tasks(root_index)
        save_checkpoint(self.get_work_path("roots"), (roots, listings))

    def process_task(self, index: int, task: ListingTask) -> TaskListing:
        """Saves the entries of `task`."""
        try:
            return self._save_listing(task)
        except ConversionError:
            if not (isinstance(task, ArchiveTask) and isinstance(task.part, TarPart)):
                raise
            # The part may have started at a false header. It is listed again from the true one.
            unlisted_task = task._replace(part=replace(task.part, start=None))
            return TaskListing(task.root_index, [], FileCount(), unlisted_task)

    def merge_results(self, results: Iterator[TaskListing]) -> InputListing:
        """Returns the listing of each root: its loose files, and then the archives' members."""
        roots, listings = load_checkpoint(self.get_work_path("roots"))
        excluded_files = FileCount()
        for task_listing in self._join_tar_parts(results):
            listings[task_listing.root_index].segments.extend(task_listing.segments)
            excluded_files += task_listing.excluded_files
        for listing in listings:
            for previous, segment in pairwise(listing.segments):
                segment.position = previous.position + previous.file_count
        usage = InputUsage(excluded_files=excluded_files)
        return InputListing(roots, listings, usage, self.get_work_path())

    def _create_path(self) -> str:
        """Two tries of a task need not pickle to the same offsets, so each has its own file."""
        return self.get_work_path(uuid.uuid4().hex)

    def _create_scanner(self, root_index: int) -> FileScanner:
        is_input = root_index < len(self.run.options.input)
        return FileScanner(self.run.options, is_input, self.get_work_path())

    def _save_listing(self, task: ListingTask) -> TaskListing:
        exclusions = ExclusionFilter(self.run.options.exclude)
        scanner = self._create_scanner(task.root_index)
        segments = task.write_listing(self._create_path(), scanner, exclusions)
        tar_task = (
            task if isinstance(task, ArchiveTask) and isinstance(task.part, TarPart) else None
        )
        return TaskListing(task.root_index, segments, exclusions.excluded_files, tar_task)

    def _join_tar_parts(self, listings: Iterable[TaskListing]) -> Iterator[TaskListing]:
        """Lists each part of a tar again that did not start where the previous part stopped."""
        offset: int | None = None
        for listing in listings:
            task = listing.tar_task
            if not (task and isinstance(part := task.part, TarPart)):
                yield listing
                continue
            if part.previous_limit is None:
                offset = 0
            if offset is None:  # The archive has ended.
                continue
            if part.start == offset:
                yield listing
            elif part.limit is not None and offset > part.limit:  # One member covers the part.
                continue
            else:
                part = replace(part, start=offset, stop=None)
                yield self._save_listing(task._replace(part=part))
            offset = part.stop
