"""The interface that every table format implements, and the batches that it returns."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from transforms.core.batch import Reject
from transforms.core.errors import ConversionError
from transforms.tables.locations import format_location
from transforms.tables.readers.file_head import FileHeadCache

PART_BYTES = 8 << 20
# A row takes about 100 bytes of offsets and locations, and a reject 400, however short it is.
MAX_BATCH_ROWS = 1 << 18
MAX_ROW_BYTES = 16 << 20
MAX_COLUMNS = 20_000
_get_reject_fields = attrgetter(*(attribute.name for attribute in fields(Reject)))

# Returns whether to read the column with this name.
type ColumnFilter = Callable[[str], bool]
# Pairs of a column name and the value that it has in every row, or None if it is missing.
type Partition = tuple[tuple[str, str | None], ...]


def accept_all_columns(name: str) -> bool:
    """The ColumnFilter that accepts every column `name`."""
    return True


def check_column_count(source: str, column_count: int) -> None:
    """Raises ConversionError if `column_count`, of the file `source`, exceeds MAX_COLUMNS."""
    if column_count > MAX_COLUMNS:
        raise ConversionError(
            f"{source} has more than {MAX_COLUMNS:,} columns. Store related values as one list, "
            "or select fewer with --columns."
        )


@dataclass(frozen=True)
class ReaderOptions:
    """Settings that control how files are parsed.

    Attributes:
        format: A name from `registry.FORMAT_NAMES`, or None to detect each file's format.
        header: The column names, for a file without a header or to replace it.
        header_line: The line number of a CSV file's header, or None to detect it.
        is_continuous_text: Whether the input is one stream of text or token ids. Plain text is then
            read as paragraphs that keep their line breaks.
        text_columns: The columns that are declared as text, which are never parsed as lists.
        suffix_counts: The number of input files with each suffix, which tells a directory of JSON
            records from a single JSON document.
        is_documents: Whether each plain text file is one row.
        json_columns: The columns whose lists and objects are kept as JSON text, not flattened.
        explode_path: The nested list whose elements are the rows of a JSON document.
    """

    format: str | None = None
    header: tuple[str, ...] = ()
    header_line: int | None = None
    is_continuous_text: bool = False
    text_columns: frozenset[str] = frozenset()
    suffix_counts: Mapping[str, int] = field(default_factory=dict)
    is_documents: bool = False
    json_columns: frozenset[str] = frozenset()
    explode_path: str | None = None


@dataclass(frozen=True)
class RowBatch:
    """Parsed rows whose column types are not yet resolved.

    Attributes:
        table: The values. Those of a text format are integers or strings until `cast_batch`. A JSON
            key with lists of different depths has one column for each depth, under the same name.
        locations: The source location of each row; see `transforms.tables.locations`.
        rejects: The rows that could not be parsed, which are not in `table`.
        quoted_counts: For each column, the number of values that the format itself declares as
            text, as the quotes of JSON do.
        delimiter: The delimiter of a CSV file, and "" for other formats.
        text_columns: The columns that are text even if their cells look like numbers or dates.
        csv_quoted_counts: For each CSV column, the number of non-empty cells in quotes. They
            declare no type, since many writers quote every cell.
        class_names: For each column of class ids, the names in id order, from the metadata.
        is_paragraphs: Whether the rows are the paragraphs of continuous plain text.
        is_file_continued: For paragraphs, whether the last file goes on in a later batch.
    """

    table: pa.Table
    locations: pa.Table
    rejects: list[Reject] = field(default_factory=list)
    quoted_counts: Counter[str] = field(default_factory=Counter)
    delimiter: str = ""
    text_columns: frozenset[str] = frozenset()
    csv_quoted_counts: Counter[str] = field(default_factory=Counter)
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_paragraphs: bool = False
    is_file_continued: bool = False

    def __len__(self) -> int:
        return len(self.locations)

    def __getstate__(self) -> dict[str, Any]:
        """Uses Arrow's IPC format and tuples, since pickle is slow on many columns or instances."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, self.table.schema) as writer:
            writer.write_table(self.table)
        rejects = list(map(_get_reject_fields, self.rejects))
        return vars(self) | {"table": stream.getvalue(), "rejects": rejects}

    def __setstate__(self, state: dict[str, Any]) -> None:
        table = pa.ipc.open_stream(state["table"]).read_all()
        vars(self).update(state, table=table, rejects=list(starmap(Reject, state["rejects"])))

    def get_source_location(self, row: int) -> str:
        """Returns "FILE:LINE" for the row at index `row`."""
        return format_location(self.locations, row)


class FilePart(NamedTuple):
    """A picklable range of a file that any worker can read independently.

    Attributes:
        reader: The reader of the file.
        path: The file.
        source: How messages refer to the file.
        start: The start of the range, in the reader's unit, such as bytes or row groups.
        stop: The exclusive end of the range.
        first_line: The line or row number at `start`, counted from 1.
        size: The approximate size in bytes.
        content: The bytes of the range if the file is small or compressed, which rules out
            seeking. None if they are read from `path`.
        partition: The columns that the directories above the file state.
        unused_fields: The fields of the file that belong to no row.
    """

    reader: "TableReader"
    path: str
    source: str
    start: int
    stop: int
    first_line: int
    size: int
    content: bytes | None = None
    partition: Partition = ()
    unused_fields: tuple[str, ...] = ()

    def read(self, column_filter: ColumnFilter = accept_all_columns) -> Iterator[RowBatch]:
        """Yields the rows of this part, with the columns that `column_filter` accepts."""
        return self.reader.read_part(self, column_filter)


class TableReader(ABC):
    """Reads files of one format, with the settings detected from a file's first bytes.

    Subclasses are frozen dataclasses: they are pickled, and consecutive parts with equal readers
    are read together.
    """

    @abstractmethod
    def split_file(self, file: FileHeadCache) -> Iterator[FilePart]:
        """Yields the parts of `file` in order, each of about PART_BYTES."""

    @abstractmethod
    def read_part(self, part: FilePart, column_filter: ColumnFilter) -> Iterator[RowBatch]:
        """Yields the rows of `part`, with the columns that `column_filter` accepts."""

    def read_parts(
        self, parts: Sequence[FilePart], column_filter: ColumnFilter
    ) -> Iterator[RowBatch]:
        """Like `read_part`, for several `parts`. An override may combine them in fewer batches."""
        for part in parts:
            yield from self.read_part(part, column_filter)


def create_whole_file_part(reader: TableReader, file: FileHeadCache) -> FilePart:
    """Returns the only part of `file`, for a `reader` that reads from start to end."""
    return FilePart(reader, file.path, file.source, start=0, stop=0, first_line=1, size=PART_BYTES)
