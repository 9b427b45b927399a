"""The rows of a manifest without the media files that it embeds, in work files."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.sources.media.layouts.manifest.media_columns import ColumnSample
from transforms.tables.readers.base import ColumnFilter, FilePart, RowBatch

TABLE_SCAN_NAME = "table"


class BatchSummary(NamedTuple):
    """What the first batch of rows shows about each column."""

    samples: dict[str, ColumnSample]
    class_names: Mapping[str, Sequence[str]]


class ManifestRows(NamedTuple):
    """Consecutive rows of a manifest.

    Attributes:
        part: The part of the table that contains them, if it may embed files.
        batch: Their columns that contain no media files.
        content_hashes: The hash of each row's embedded file, if `--splits` needs them.
    """

    part: FilePart | None
    batch: RowBatch
    content_hashes: list[str] | None


class TableScan(NamedTuple):
    """What tasks have saved of a table.

    Attributes:
        summary: Its first batch.
        paths: The files that `save_rows` has written, or none if the table is no manifest.
        omitted_columns: The columns of media files, which are not in those files.
        embedded_file_count: The estimated number of rows, if they embed their media files.
    """

    summary: BatchSummary
    paths: tuple[str, ...] = ()
    omitted_columns: frozenset[str] = frozenset()
    embedded_file_count: int = 0

    def has_columns(self, column_filter: ColumnFilter) -> bool:
        """Returns whether all columns that `column_filter` accepts are saved."""
        return bool(self.paths) and not any(map(column_filter, self.omitted_columns))

    def read_rows(self) -> Iterator[ManifestRows]:
        """Yields the saved rows, and raises the ConversionError that ended them, if any."""
        for path in self.paths:
            with storage.open(path) as stream:
                while value := pickle.load(stream):
                    if isinstance(value, ConversionError):
                        raise value
                    yield value


def save_rows(path: str, rows: Iterable[ManifestRows]) -> int:
    """Writes `rows` to `path`, and counts them. An error counts only if a layout reads them."""
    row_count = 0
    with storage.create(path) as stream:
        try:
            for value in rows:
                pickle.dump(value, stream)
                row_count += len(value.batch)
            pickle.dump(None, stream)
        except ConversionError as error:
            pickle.dump(error, stream)
    return row_count


def select_columns(batch: RowBatch, column_filter: ColumnFilter) -> RowBatch:
    """Returns `batch` with only the columns that `column_filter` accepts."""

    def select_counts(counts: Counter[str]) -> Counter[str]:
        return Counter({name: count for name, count in counts.items() if column_filter(name)})

    indices = [index for index, name in enumerate(batch.table.column_names) if column_filter(name)]
    return replace(
        batch,
        table=batch.table.select(indices),
        quoted_counts=select_counts(batch.quoted_counts),
        csv_quoted_counts=select_counts(batch.csv_quoted_counts),
    )
