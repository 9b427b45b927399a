"""Parses a table in tasks, so that the join reads neither its text nor the files it embeds."""

import math
from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.io.input_file import FileReference
from transforms.sources.media.layouts.manifest.manifest_file import ManifestFile
from transforms.sources.media.layouts.manifest.saved_rows import TableScan, save_rows
from transforms.sources.media.options import MediaOptions

RANGE_BYTES = 256 << 20


class TableRange(NamedTuple):
    """A fraction of the parts of a table.

    Attributes:
        file: The table, which is a stored file.
        directory: A work directory for this table alone.
        range_index: The position of the range.
        range_count: The number of ranges in the table.
    """

    file: FileReference
    directory: str
    range_index: int
    range_count: int

    def scan_rows(self, options: MediaOptions) -> TableScan | None:
        """Saves the rows of the range without their files, if the table is a manifest.

        Args:
            options: The run's options.

        Returns:
            The scan of the whole table, which is complete once every range is saved. None if the
            table cannot be opened, which the layout reports if it needs the table.
        """
        # A column of names without suffixes may turn out to identify media files.
        table = ManifestFile(self.file.path, self.file.source, options, lambda path: True)
        try:
            if not table.has_media_column:
                return TableScan(table.summary)
            content_columns = frozenset(filterfalse(table.is_metadata_column, table.column_samples))
        except ConversionError:
            return None
        paths = tuple(storage.join(self.directory, str(index)) for index in range(self.range_count))
        rows = table.read_rows(self.range_index, self.range_count)
        if not content_columns:  # Only a cell's reference needs its part, which may contain text.
            rows = (batch_rows._replace(part=None) for batch_rows in rows)
        row_count = max(1, save_rows(paths[self.range_index], rows) * self.range_count)
        file_count = row_count if table.media_columns.content else 0
        return TableScan(table.summary, paths, content_columns, file_count)


def list_table_ranges(file: FileReference, directory: str) -> Iterator[TableRange]:
    """Returns the ranges of the table `file`, which save their rows in `directory`."""
    # Only Parquet lists its parts in a footer. Other tables' parts are found by reading them.
    count = math.ceil(file.size / RANGE_BYTES) if file.name.lower().endswith(".parquet") else 1
    return (TableRange(file, directory, index, count) for index in range(count))
