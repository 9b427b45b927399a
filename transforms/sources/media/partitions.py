"""Divides the listing of an input into ranges of names, whose items tasks can index on their own.

A task runs the layouts on its range as if that were the input. Wherever a layout would need a file
outside the range, the task gives up, and the input is indexed whole.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, override

from transforms.core.flag_parsers import InputSpec
from transforms.io.input_file import FileReference
from transforms.sources.media.file_index import FileIndex, ListedFile
from transforms.sources.media.listing_segments import Segment
from transforms.sources.media.media_type import MediaType

PARTITION_FILES = 1 << 17
_LAST_NAME = "\U0010ffff"


class WholeInputRequired(Exception):
    """The input cannot be indexed in partitions. The message is the reason."""


class Partition(NamedTuple):
    """The files of one root with `start <= name < stop`.

    Attributes:
        root_index: The index of the root.
        start: The inclusive lower bound of the names.
        stop: The exclusive upper bound.
        segments: The segments that may contain such files, in the order of the listing.
    """

    root_index: int
    start: str
    stop: str
    segments: list[Segment]

    def read_files(self) -> Iterator[ListedFile]:
        """Yields the partition's entries."""
        for segment in self.segments:
            yield from (
                entry for entry in segment.read_files() if self.start <= entry.file.name < self.stop
            )


@dataclass(frozen=True)
class RootListing:
    """The listing of one root.

    Attributes:
        segments: All its entries, in order.
        path_range: The first and the last storage path of its sorted files.
    """

    segments: list[Segment]
    path_range: tuple[str, str]

    @cached_property
    def file_count(self) -> int:
        """The number of entries."""
        return sum(segment.file_count for segment in self.segments)

    @cached_property
    def media_counts(self) -> dict[str, int]:
        """The `FileIndex.media_counts` of the whole root."""
        counts = Counter[str]()
        for segment in self.segments:
            counts.update(segment.media_counts)
        return dict(sorted(counts.items()))

    @cached_property
    def table_names(self) -> list[str]:
        """The sorted names of the tables that embed media files."""
        return sorted(segment.first_name for segment in self.segments if segment.row_count)

    def list_partitions(self, root_index: int) -> list[Partition]:
        """Returns the partitions of this root, which has the index `root_index`, by name."""
        starts = ["", *self._choose_boundaries()]
        partitions = [
            Partition(root_index, start, stop, [])
            for start, stop in zip(starts, [*starts[1:], _LAST_NAME], strict=True)
        ]
        for segment in self.segments:
            first, last = (
                bisect_right(starts, name) for name in (segment.first_name, segment.last_name)
            )
            for partition in partitions[first - 1 : last]:
                partition.segments.append(segment)
        return partitions

    def _choose_boundaries(self) -> Iterator[str]:
        """Yields ascending names that divide the root, so that the total work stays linear.

        Each partition infers the roles of all directories and tables, so it gets at least as many
        files as there are of those. It also reads the segments that span its boundaries, so none is
        put where those have more files than a partition, as in an archive that is not sorted.
        """
        min_size = max(PARTITION_FILES, len(self.media_counts) + len(self.table_names))
        spanning_segments: list[tuple[str, int]] = []  # A heap of last names and file counts.
        boundary, size, spanning_count = "", 0, 0
        for segment in sorted(self.segments, key=attrgetter("first_name")):
            name = segment.start_name
            if name and name > boundary and (segment.media_counts or segment.row_count):
                while spanning_segments and spanning_segments[0][0] < name:
                    spanning_count -= heapq.heappop(spanning_segments)[1]
                if size - spanning_count >= min_size >= spanning_count:
                    yield (boundary := name)
                    size = spanning_count
            heapq.heappush(spanning_segments, (segment.last_name, segment.file_count))
            spanning_count += segment.file_count
            size += segment.file_count + segment.row_count


class PartitionIndex(FileIndex):
    """The files of one partition, with the `media_counts` and the sample of its whole root.

    Attributes:
        decisions: The arguments of `record_decision`.
    """

    def __init__(
        self, input_spec: InputSpec, root: RootListing, partition: Partition, media_type: MediaType
    ) -> None:
        """Indexes `partition` of `root`, the listing of `input_spec` with files of `media_type`."""
        self.decisions: dict[str, object] = {}
        self._root = root
        self._boundaries = (partition.start, partition.stop)
        super().__init__(input_spec, partition.read_files(), media_type)

    @override
    def require_whole_input(self, reason: str) -> None:
        raise WholeInputRequired(reason)

    @override
    def record_decision(self, subject: str, value: object) -> None:
        self.decisions[subject] = value

    @override
    def list_other_manifests(self, names: list[str]) -> list[str]:
        table_names = self._root.table_names
        start, stop = (bisect_left(table_names, boundary) for boundary in self._boundaries)
        if self.media_counts or names != table_names[start:stop]:
            self.require_whole_input("a manifest refers to other files")
        return table_names[:start] + table_names[stop:]

    @override
    def reserve_files(self, get_reservation: Callable[[FileReference], str | None]) -> None:
        self.require_whole_input("its samples have several media files")

    @override
    def iter_reserved_files(self, reservation: str | None) -> Iterator[FileReference]:
        raise WholeInputRequired("some files are named like the masks or targets of others")

    @override
    def _count_files(self) -> int:
        return self._root.file_count

    @override
    def _count_media_files(self) -> dict[str, int]:
        return self._root.media_counts

    @override
    def _get_range(self, stem: str) -> tuple[str, str]:
        start, stop = super()._get_range(stem)
        if any(start < boundary < stop for boundary in self._boundaries):
            self.require_whole_input(f"the names that start with {start} are in several tasks")
        return start, stop
