"""The plain text reader: one row for each line, or for each paragraph of continuous text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, as_readonly, gather_spans, kernel
from transforms.core.arrow_lists import build_text_array
from transforms.core.errors import ConversionError
from transforms.tables.ascii_codes import CR, LF, SPACE
from transforms.tables.readers.base import (
    ColumnFilter,
    FilePart,
    ReaderOptions,
    RowBatch,
    TableReader,
)
from transforms.tables.readers.conll.detection import has_sentence_blocks
from transforms.tables.readers.documents import DocumentReader
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.registry import get_suffix
from transforms.tables.readers.text_blocks import ParsedBlock, TextFormatReader

_COLUMN_NAME = "text"
_SUFFIXES = (".txt", ".text", ".md", ".raw", ".tokens", "")
# A paragraph that reaches these sizes is split at the next line end, space or character.
_SPLIT_AT_LINE_BYTES = 1 << 12
_SPLIT_AT_SPACE_BYTES = 1 << 14
_SPLIT_AT_CHARACTER_BYTES = 1 << 18


def is_plain_text_file(file: FileHeadCache, options: ReaderOptions) -> bool:
    """Returns whether `file`, which matches no other format, has the suffix of a text file.

    Raises:
        ConversionError: The file may also be CoNLL, and `options` do not declare it as text.
    """
    is_declared = options.is_continuous_text or _COLUMN_NAME in options.text_columns
    if not is_declared and has_sentence_blocks(file):
        raise ConversionError(
            f"{file.source}: the lines have equally many words and form blocks, but the last word "
            "is no known kind of tag. For one token and its tags on each line add --format conll, "
            "and for one row of text on each line --format text."
        )
    return get_suffix(file.path) in _SUFFIXES


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns a reader of `file`: by document, paragraph or line, as `options` say.

    Raises:
        ConversionError: `options.header` has several names.
    """
    bom_size, _ = file.read_text_head()
    column_name, *other_names = options.header or [_COLUMN_NAME]
    if other_names:
        raise ConversionError(
            f"{file.source}: plain text has one column, but --header has {len(options.header)} "
            "names. Remove --header, or add --format csv."
        )
    if options.is_documents:
        return DocumentReader(column_name)
    reader_class = ParagraphReader if options.is_continuous_text else LineReader
    return reader_class(data_offset=bom_size, column_name=column_name)


@dataclass(frozen=True)
class LineReader(TextFormatReader):
    """Reads each non-blank line as one row of the column `column_name`."""

    column_name: str = _COLUMN_NAME

    def parse_rows(
        self, data: Array, starts: Array, stops: Array, column_filter: ColumnFilter
    ) -> ParsedBlock:
        columns = {}
        if column_filter(self.column_name):
            columns[self.column_name] = self._build_texts(*gather_spans(data, starts, stops))
        return ParsedBlock(
            len(starts), pa.table(columns), text_columns=frozenset([self.column_name])
        )

    def _build_texts(self, content: Array, offsets: Array) -> pa.Array:
        return build_text_array(content, offsets)


@dataclass(frozen=True)
class ParagraphReader(LineReader):
    """Reads each paragraph as one row, keeping all whitespace.

    A row starts with the whitespace before its paragraph, which is also where tokenizers split.

    Attributes:
        is_file_continued: Whether the file goes on after the parts of this reader.
    """

    is_file_continued: bool = False
    can_skip_lines = False
    is_concatenable = False

    def adapt_to_block(self, block: bytes, is_final: bool) -> Self:
        return replace(self, is_file_continued=not is_final)

    def read_parts(
        self, parts: Sequence[FilePart], column_filter: ColumnFilter
    ) -> Iterator[RowBatch]:
        batches = list(super().read_parts(parts, column_filter))
        for index, batch in enumerate(batches):
            next_files = (later.locations["file"][0] for later in batches[index + 1 :] if later)
            next_file = next(next_files, None)
            is_continued = self.is_file_continued
            if batch and next_file is not None:
                is_continued = next_file.as_py() == batch.locations["file"][-1].as_py()
            yield replace(batch, is_paragraphs=True, is_file_continued=is_continued)

    def find_rows(self, data: Array, line_ends: Array, is_final: bool) -> tuple[Array, Array]:
        # A paragraph has at least three bytes: one character and two line breaks.
        boundaries = np.zeros(len(data) // 3 + 2, np.int64)
        count = _find_paragraph_boundaries(as_readonly(data), boundaries)
        if is_final and len(data):
            boundaries[count] = len(data)
            count += 1
        return boundaries[: count - 1], boundaries[1:count]

    def _build_texts(self, content: Array, offsets: Array) -> pa.Array:
        texts = build_text_array(content, offsets)
        if CR in content:
            return pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")
        return texts


@kernel
def _find_paragraph_boundaries(data: Array, boundaries: Array) -> int:
    """Writes the start offset of each paragraph to `boundaries`, and returns their count.

    A boundary depends only on the text since the previous one, so the result is independent of
    how the file was split into parts.
    """
    count = 1
    paragraph_size = 0
    line_break_count = 0  # In the current run of whitespace.
    whitespace_start = 0
    for index in range(len(data)):
        byte = data[np.uint64(index)]
        if byte <= SPACE:
            if byte != LF or index == 0 or data[index - 1] != CR:  # CR LF counts once.
                paragraph_size += 1
                line_break_count += byte in (LF, CR)
            if paragraph_size >= _SPLIT_AT_CHARACTER_BYTES and byte != LF:
                boundaries[count] = index
                count += 1
                paragraph_size, line_break_count, whitespace_start = 0, 0, index
            continue
        ends_paragraph = (
            line_break_count > 1
            or (line_break_count and paragraph_size >= _SPLIT_AT_LINE_BYTES)
            or (whitespace_start < index and paragraph_size >= _SPLIT_AT_SPACE_BYTES)
        )
        if ends_paragraph and whitespace_start > boundaries[count - 1]:
            boundaries[count] = whitespace_start
            count += 1
            paragraph_size = 0
        elif paragraph_size >= _SPLIT_AT_CHARACTER_BYTES and byte & 0xC0 != 0x80:
            # 10xxxxxx continues a UTF-8 character, which must not be split.
            boundaries[count] = index
            count += 1
            paragraph_size = 0
        paragraph_size += 1
        line_break_count, whitespace_start = 0, index + 1
    return count
