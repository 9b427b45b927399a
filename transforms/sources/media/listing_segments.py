"""Listings in work files, in segments whose summaries are enough to partition an input."""

import io
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched, chain, islice

from tfr_dataset import storage
from transforms.io.input_file import FileReference
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import ListedFile
from transforms.sources.media.media_type import MediaType

SEGMENT_FILES = 8192
_SEGMENT_BYTES = 8 << 20
_FILES_PER_CHUNK = 256  # An entry may contain up to 1 MiB of its file.


@dataclass
class Segment:
    """Consecutive entries of a listing.

    Attributes:
        path: The work file that contains them.
        offset: Their position in that file.
        first_name: The name of their file that sorts first.
        last_name: The one that sorts last.
        start_name: The name at which a partition may start with this segment, if there is one.
        byte_count: Their size in the work file.
        file_count: The number of entries.
        media_counts: The number of unreserved media files in each `ListedFile.directory`.
        row_count: The estimated number of media files that the entry of a table embeds.
        position: The number of entries before them in the listing of their root.
    """

    path: str
    offset: int
    first_name: str
    last_name: str
    start_name: str | None
    byte_count: int = 0
    file_count: int = 0
    media_counts: Counter[str] = field(default_factory=Counter)
    row_count: int = 0
    position: int = 0

    @property
    def is_full(self) -> bool:
        """Whether further entries belong to another segment."""
        return self.file_count >= SEGMENT_FILES or self.byte_count >= _SEGMENT_BYTES

    def read_files(self) -> Iterator[ListedFile]:
        """Yields the entries with their positions, which are also the `order` of members."""
        stream = io.BytesIO(storage.read(self.path, self.offset, self.byte_count))
        rows = chain.from_iterable(iter(lambda: pickle.load(stream), None))
        for position, row in enumerate(islice(rows, self.file_count), self.position):
            file, directory, reservation, is_media, scan = row
            if type(file) is tuple:
                name, source, path, size, layers, content, _ = file
                order = position if layers else 0
                file = FileReference(name, source, path, size, layers, content, order)
            yield ListedFile(file, directory, reservation, is_media, scan, position)


def write_segments(
    path: str, entries: Iterable[ListedFile], media_type: MediaType
) -> list[Segment]:
    """Writes `entries`, of an input of `media_type`, to the work file `path`."""
    segments: list[Segment] = []
    offset = 0
    with storage.create(path) as stream:
        for chunk in batched(entries, min(_FILES_PER_CHUNK, SEGMENT_FILES), strict=False):
            names = [entry.file.name for entry in chunk]
            if not segments or segments[-1].is_full:
                segments.append(Segment(path, offset, names[0], "", _get_start_name(chunk[0])))
            segment = segments[-1]
            segment.first_name = min(segment.first_name, *names)
            segment.last_name = max(segment.last_name, *names)
            segment.file_count += len(chunk)
            segment.media_counts.update(
                entry.directory
                for entry in chunk
                if not entry.reservation and entry.is_media_file(media_type)
            )
            segment.byte_count += stream.write(pickle.dumps(list(map(_to_tuple, chunk))))
            offset = segment.offset + segment.byte_count
    return segments


def _to_tuple(entry: ListedFile) -> tuple[object, ...]:
    """Plain tuples pickle faster than named tuples."""
    file, *fields, _ = entry
    return tuple(file) if isinstance(file, FileReference) else file, *fields


def _get_start_name(entry: ListedFile) -> str | None:
    """A partition must have all files of a sample, and all members of a sequential stream."""
    if isinstance(entry.file, FileReference) and entry.file.stream_key is None:
        return path_rules.get_sample_key(entry.file.name)
    return None
