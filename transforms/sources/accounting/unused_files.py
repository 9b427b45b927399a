"""Decides whether a file that no reader used could change labels, geometry or splits."""

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from transforms.core.errors import ConversionError
from transforms.core.split_names import find_split_mention
from transforms.io.compression import detect_archive_codec, wrap_decompressor
from transforms.io.file_kinds import HEAD_BYTES
from transforms.io.file_names import normalize_name, strip_compression_suffix
from transforms.io.input_file import FileReference, InputFileReader, report_corruption
from transforms.io.scratch_database import create_scratch_database
from transforms.io.text import decode_text

MAX_SCANNED_BYTES = 64 << 10

# Documents, code, logs and the sidecars of photo editors are never annotations.
_INERT_SUFFIXES = frozenset(
    {".md", ".rst", ".html", ".pdf", ".rtf", ".doc", ".docx"}
    | {".py", ".ipynb", ".sh", ".ini", ".log", ".cache", ".xmp", ".aae"}
)
# The formats that can list items.
_LIST_SUFFIXES = frozenset(
    {"", ".txt", ".lst", ".list", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml"}
    | {".parquet", ".arrow", ".avro", ".xls", ".xlsx", ".npy", ".npz", ".mat", ".pkl"}
)
# The words that may accompany a split in the name of its list, as in val_image_ids.txt.
_LIST_WORD = re.compile(r"(list|id|idx|index|indice|file|filename|name|image|set|label)s?|")
_SPLIT_LIST_WORDS = ("split", "splits", "fold", "folds")
# "labels" is absent, because a file of that name often lists only the class names.
_ANNOTATION_WORD = re.compile(
    r"(?<![a-z])(gt|ground[-_ ]?truth|annotations?|b?box(es)?|keypoints?)(?![a-z])"
)
_CELL_SEPARATOR = re.compile(r"""[\x00-\x1f,;"'<>|{}]""")
# This many stems in a file are no coincidence. Numbers need more, since any table has some.
_CONCLUSIVE_STEM_COUNT = 20
_CONCLUSIVE_NUMBER_COUNT = 1000

_SCHEMA_SQL = """
    CREATE TABLE items (file_name TEXT PRIMARY KEY, stem TEXT, name TEXT) WITHOUT ROWID;
    CREATE INDEX items_by_stem ON items (stem);
"""


def may_be_annotation(file: FileReference) -> bool:
    """Returns whether the unused `file` needs a check by `UnusedFileChecker`."""
    return bool(file.size) and _split_file_name(file)[1].lower() not in _INERT_SUFFIXES


def select_item_names(item_names: Iterable[str], files: Iterable[FileReference]) -> Iterator[str]:
    """Yields a subset of `item_names` with which the check of `files` has the same outcome."""
    candidates: set[str] = set()
    with InputFileReader() as reader:
        for file in files:
            stem, suffix = _split_file_name(file)
            candidates.add(stem)
            if suffix.lower() in _LIST_SUFFIXES:
                candidates.update(*map(_list_candidates, _read_head(file, reader).splitlines()))
    first_names: set[str] = set()  # The thresholds depend on the number of items up to this bound.
    for name in item_names:
        file_name = _get_file_name(name)
        if len(first_names) < 2 * _CONCLUSIVE_NUMBER_COUNT:
            first_names.add(file_name)
            yield name
        elif file_name in candidates or file_name.rpartition(".")[0] in candidates:
            yield name


class UnusedFileChecker:
    """Compares unused files with the names of the items, which it keeps on disk."""

    def __init__(self, item_names: Iterable[str]) -> None:
        """Indexes `item_names`, the paths of the files that are items."""
        self._database = create_scratch_database(_SCHEMA_SQL)
        names = ((normalize_name(name), _get_file_name(name)) for name in item_names)
        self._item_count = self._database.executemany(
            "INSERT OR IGNORE INTO items VALUES (?, ?, ?)",
            ((file_name, posixpath.splitext(file_name)[0], name) for name, file_name in names),
        ).rowcount

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def check_files(self, files: Iterable[FileReference]) -> None:
        """Raises `ConversionError` for the first of `files` that looks like an annotation."""
        with InputFileReader() as reader:
            for file in files:
                self._check_file(file, reader)

    def _check_file(self, file: FileReference, reader: InputFileReader) -> None:
        stem, suffix = _split_file_name(file)
        # a.json and a.jpg.json both belong to a.jpg.
        if item := self._find_item("stem", stem) or self._find_item("file_name", stem):
            pattern = posixpath.join(posixpath.dirname(file.name), f"*{suffix}")
            is_item_suffix = item.lower().endswith(suffix.lower())
            is_beside_item = posixpath.dirname(item) == posixpath.dirname(file.name)
            raise _create_error(
                file,
                f"shares its name with the item {item}",
                file.name if is_item_suffix and is_beside_item else pattern,
            )
        if suffix.lower() not in _LIST_SUFFIXES:
            return
        if _is_split_list_name(stem):
            raise _create_error(file, "is named like the list of a split", file.name)
        if self._item_count <= 0:
            return
        if item := self._find_named_item(_read_head(file, reader)):
            raise _create_error(file, f"names items such as {item}", file.name)
        if _ANNOTATION_WORD.search(file.name.lower()):
            raise _create_error(file, "is named like annotations", file.name)

    def _find_named_item(self, text: str) -> str | None:
        """Returns an item that `text` refers to by its file name, or in a list of stems."""
        lines = [_list_candidates(line) for line in text.splitlines() if line.strip()]
        candidates = dict.fromkeys(candidate for line in lines for candidate in line)
        if items := self._find_items("file_name", candidates):
            return items[0]
        half_item_count = max(2, self._item_count / 2)
        stems = (candidate for candidate in candidates if not candidate.isdigit())
        items = self._find_items("stem", stems)
        if len(items) >= min(_CONCLUSIVE_STEM_COUNT, max(2, len(lines) / 2)):
            return items[0]
        numbers = dict.fromkeys(line[0] for line in lines if line and line[0].isdigit())
        items = self._find_items("stem", numbers)
        return items[0] if len(items) >= min(_CONCLUSIVE_NUMBER_COUNT, half_item_count) else None

    def _find_items(self, column: str, values: Iterable[str]) -> list[str]:
        return [item for value in values if (item := self._find_item(column, value))]

    def _find_item(self, column: str, value: str) -> str | None:
        query = f"SELECT name FROM items WHERE {column} = ? LIMIT 1"
        row = self._database.execute(query, [value]).fetchone()
        return row[0] if row else None


def _list_candidates(line: str) -> list[str]:
    """Returns the file names that the cells of `line` could be, or could start or end with.

    A name in the middle of a sentence is a mention and not a reference, so it is omitted.
    """
    candidates: list[str] = []
    for cell in _CELL_SEPARATOR.split(line):
        if words := cell.split():
            candidates += map(_get_file_name, (words[0], words[-1], cell.strip()))
    return candidates


def _is_split_list_name(stem: str) -> bool:
    words = [word for word in re.split(r"[\W\d_]+", stem.lower()) if not _LIST_WORD.fullmatch(word)]
    other_words = [word for word in words if word not in _SPLIT_LIST_WORDS]
    return bool(words) and all(map(find_split_mention, other_words))


def _read_head(file: FileReference, reader: InputFileReader) -> str:
    """Returns the start of `file` as text. An unused file that is corrupt does not fail the run."""
    with suppress(ConversionError), report_corruption(file.source):
        stream = reader.open(file) if file.content is None else io.BytesIO(file.content)
        codec = detect_archive_codec(stream.read(HEAD_BYTES))
        stream.seek(0)
        head = wrap_decompressor(stream, codec or "none").read(MAX_SCANNED_BYTES)
        return decode_text(head, errors="replace")
    return ""


def _split_file_name(file: FileReference) -> tuple[str, str]:
    return posixpath.splitext(strip_compression_suffix(_get_file_name(file.name)))


def _get_file_name(path: str) -> str:
    return normalize_name(path.replace("\\", "/").rpartition("/")[2])


def _create_error(file: FileReference, evidence: str, pattern: str) -> ConversionError:
    return ConversionError(
        f"{file.source} is not used, but it {evidence}, so it may hold labels, geometry or splits. "
        f"Select a --format that reads it, or leave it out with --exclude '{pattern}'."
    )
