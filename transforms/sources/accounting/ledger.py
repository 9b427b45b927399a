"""`UsageLedger`: the files that a source listed and used, and the fields that it left out."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from types import MappingProxyType

from tfr_dataset.format.input_usage import (
    MAX_EXAMPLE_FILES,
    MAX_UNUSED_FIELDS,
    FileCount,
    InputUsage,
)
from transforms.core.errors import ConversionError
from transforms.io.file_names import is_non_data_file, normalize_name
from transforms.io.input_file import FileReference
from transforms.io.scratch_database import create_scratch_database
from transforms.sources.accounting.summary import UsageSummary
from transforms.sources.accounting.unused_files import UnusedFileChecker, may_be_annotation

# A source is stored as bytes, because a path may hold surrogates, which SQLite's text cannot.
_SCHEMA_SQL = """
    CREATE TABLE listed (source BLOB PRIMARY KEY, path BLOB, position INTEGER, file BLOB);
    CREATE TABLE used (source BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE redundant (source BLOB PRIMARY KEY) WITHOUT ROWID;
"""
# In stored order, so that a compressed archive is read in one pass.
_SELECT_UNUSED_SQL = """
    SELECT file, source IN redundant FROM listed WHERE source NOT IN used
    ORDER BY path, position, rowid
"""
_MAX_SUMMARIZED_FILES = 256
_NO_REMEDIES: Mapping[str, str] = MappingProxyType({})


class UsageLedger:
    """Collects a source's declarations on disk, and checks the remainder. Close it after use.

    Files are identified by `FileReference.source`. Declarations may repeat and come in any order,
    but all from the thread that created the ledger.
    """

    def __init__(self) -> None:
        self._database = create_scratch_database(_SCHEMA_SQL)
        self._unused_fields: dict[str, str] = {}
        self._usage = InputUsage()

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def add_listed_files(self, files: Iterable[FileReference]) -> None:
        """Declares the `files` of an input. Those that certainly become items may be omitted."""
        rows = (
            (_encode_path(file.source), _encode_path(file.path), file.order, pickle.dumps(file))
            for file in files
            if not is_non_data_file(file.name)
        )
        self._database.executemany("INSERT OR IGNORE INTO listed VALUES (?, ?, ?, ?)", rows)

    def mark_used(self, files: Iterable[FileReference]) -> None:
        """Declares that `files` were read as items, annotations or settings, or were rejected."""
        self._insert_sources("used", files)

    def is_used(self, file: FileReference) -> bool:
        """Returns whether `mark_used` has received `file`."""
        query = "SELECT 1 FROM used WHERE source = ?"
        return bool(self._database.execute(query, [_encode_path(file.source)]).fetchone())

    def mark_redundant(self, files: Iterable[FileReference]) -> None:
        """Declares that `files` could add nothing, so that they are counted and not checked."""
        self._insert_sources("redundant", files)

    def add_unused_fields(
        self, source: str, names: Iterable[str], remedies: Mapping[str, str] = _NO_REMEDIES
    ) -> None:
        """Declares annotation fields or columns that are not stored.

        Args:
            source: The file that has the fields.
            names: The names of the fields.
            remedies: For each field that would change labels, geometry or splits, a sentence
                that tells the user what to do.

        Raises:
            ConversionError: One of `names` is a key of `remedies`.
        """
        for name in names:
            if name in remedies:
                raise ConversionError(
                    f"{source}: the field {name!r} is not stored, and it would change labels, "
                    f"geometry or splits. {remedies[name]}"
                )
            if len(self._unused_fields) < MAX_UNUSED_FIELDS:
                self._unused_fields.setdefault(name, source)

    def add_notice(self, text: str) -> None:
        """Adds the sentence `text` to the summary."""
        self._usage += InputUsage(notices=(text,))

    def add_format(self, name: str) -> None:
        """Declares that an input was read as the format `name`, a value of `--format`."""
        self._usage += InputUsage(formats=(name,))

    def check_remainder(self, item_names: Iterable[str] = ()) -> InputUsage:
        """Checks the files that were listed and not used, and returns all declarations.

        Args:
            item_names: The paths of the files that are items. They are iterated only if a file
                needs checking.

        Raises:
            ConversionError: An unused file could change labels, geometry or splits.
        """
        files = self._iter_unchecked_files()
        if first_file := next(files, None):
            with closing(UnusedFileChecker(item_names)) as checker:
                checker.check_files(chain([first_file], files))
        sources = (normalize_name(file.source) for file, _ in self._iter_unused_files())
        return replace(
            self._usage,
            unused_files=FileCount.from_sources(sources),
            unused_fields=dict(sorted(self._unused_fields.items())),
        )

    def summarize(self) -> UsageSummary | None:
        """Returns the declarations without checking them, or None if many files need a check."""
        unchecked_files = list(islice(self._iter_unchecked_files(), _MAX_SUMMARIZED_FILES + 1))
        if len(unchecked_files) > _MAX_SUMMARIZED_FILES:
            return None
        files = (file for file, _ in self._iter_unused_files())
        example_files = list(islice(files, MAX_EXAMPLE_FILES))
        file_count = FileCount(len(example_files) + sum(1 for _ in files))
        usage = replace(self._usage, unused_files=file_count, unused_fields=self._unused_fields)
        return UsageSummary(usage, example_files, unchecked_files)

    def _iter_unchecked_files(self) -> Iterator[FileReference]:
        for file, is_redundant in self._iter_unused_files():
            if not is_redundant and may_be_annotation(file):
                yield file

    def _insert_sources(self, table: str, files: Iterable[FileReference]) -> None:
        rows = ([_encode_path(file.source)] for file in files)
        self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?)", rows)

    def _iter_unused_files(self) -> Iterator[tuple[FileReference, bool]]:
        """Yields each unused file, and whether it is redundant."""
        for file, is_redundant in self._database.execute(_SELECT_UNUSED_SQL):
            yield pickle.loads(file), bool(is_redundant)


def _encode_path(path: str) -> bytes:
    return path.encode(errors="surrogatepass")
