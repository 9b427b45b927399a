"""The CoNLL and CoNLL-U reader: one line for each token, and a blank line after each sentence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, as_readonly, compute_offsets, gather_spans, kernel
from transforms.core.arrow_lists import (
    build_list_array,
    build_text_array,
    expand_ranges,
    null_where_false,
    to_numpy_mask,
)
from transforms.core.errors import ConversionError
from transforms.tables.ascii_codes import CR, HASH, MINUS, NINE, POINT, SPACE, TAB, ZERO
from transforms.tables.readers.base import (
    ColumnFilter,
    ReaderOptions,
    TableReader,
    check_column_count,
)
from transforms.tables.readers.conll.detection import (
    DOCUMENT_MARKER,
    ENTITY_TAG_PATTERN,
    sample_lines,
)
from transforms.tables.readers.file_head import FileHeadCache
from transforms.tables.readers.lines import find_line_ends, find_line_spans
from transforms.tables.readers.text_blocks import ParsedBlock, TextFormatReader
from transforms.tables.row_errors import RowError

# The first field, the token's index, has no name and is not stored.
_CONLLU_COLUMNS = ("", "tokens", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_HEAD_INDEX = _CONLLU_COLUMNS.index("head")
_CONLL_2003_COLUMNS = ("tokens", "pos", "chunks", "labels")
_DOCUMENT_MARKER_ARRAY = np.frombuffer(DOCUMENT_MARKER, np.uint8)
_METADATA_COMMENT_PATTERN = r"^# (?:[\w.]+ ?= |id[ \t][^\t ]{4})|^#(?:begin|end) document"
# Not a lone # or a hashtag, which may be a token that lacks its tag.
_COMMENT_PATTERN = r"^# |^#\t+[^\t]|^#[\w.]+=|^##+[ \t]|^#\w+:?( [^ \t]+){3}"


def create_reader(file: FileHeadCache, options: ReaderOptions) -> TableReader:
    """Returns a reader of `file`, with the column names in `options.header` or the usual ones.

    Raises:
        ConversionError: `options.header` does not have one name for each field.
    """
    bom_size, _ = file.read_text_head()
    sample = sample_lines(file)
    field_count = sample.field_count
    check_column_count(file.source, field_count)
    if options.header and len(options.header) != field_count:
        raise ConversionError(
            f"{file.source}: most lines have {field_count} fields, but --header has "
            f"{len(options.header)} names. Pass one name for each field."
        )
    token_field = int(sample.has_token_indices)
    default_names = ("",) * token_field + _get_default_column_names(field_count - token_field)
    return ConllReader(
        data_offset=bom_size,
        column_names=options.header or (_CONLLU_COLUMNS if sample.is_conllu else default_names),
        token_field=token_field,
        is_tab_separated=sample.is_tab_separated,
        is_conllu=sample.is_conllu,
        has_entity_tags=sample.has_entity_tags,
    )


class _ClassifiedLines(NamedTuple):
    starts: Array
    stops: Array
    is_token: Array
    is_in_sentence: Array  # Also true for comments, which do not end a sentence.


@dataclass(frozen=True)
class ConllReader(TextFormatReader):
    """Reads each sentence as one row, with one list column for each field.

    Attributes:
        column_names: The name of each field, or "" to skip it.
        token_field: The index of the token's field: 1 if the first field counts the tokens.
        has_entity_tags: Whether the last field has tags such as B-PER, which a comment lacks.
        is_tab_separated: Whether fields are separated by single tabs, or else by any whitespace.
        is_conllu: Whether the file is CoNLL-U, whose token ranges and empty nodes are skipped.
    """

    column_names: tuple[str, ...] = ()
    token_field: int = 0
    has_entity_tags: bool = False
    is_tab_separated: bool = True
    is_conllu: bool = False
    can_skip_lines = False
    oversized_row_hint = "Put a blank line after each sentence."

    def find_rows(self, data: Array, line_ends: Array, is_final: bool) -> tuple[Array, Array]:
        lines = self._classify_lines(data, line_ends, is_final)
        transitions = np.flatnonzero(np.diff(lines.is_in_sentence, prepend=False, append=False))
        first_lines, stop_lines = transitions[::2], transitions[1::2]
        if not is_final:  # The last sentence may continue in the next block.
            stop_lines = stop_lines[stop_lines < len(lines.starts)]
            first_lines = first_lines[: len(stop_lines)]
        token_offsets = compute_offsets(lines.is_token)
        has_tokens = token_offsets[first_lines] < token_offsets[stop_lines]
        return lines.starts[first_lines[has_tokens]], lines.stops[stop_lines[has_tokens] - 1]

    def parse_rows(
        self, data: Array, starts: Array, stops: Array, column_filter: ColumnFilter
    ) -> ParsedBlock:
        data = data[:-1]
        lines = self._classify_lines(data, find_line_ends(data, self.cr_ends_line), is_final=True)
        token_starts, token_stops = lines.starts[lines.is_token], lines.stops[lines.is_token]
        field_spans = np.zeros((2, len(self.column_names), len(token_starts)), np.int64)
        field_counts = np.empty_like(token_starts)
        _split_fields(
            as_readonly(data),
            token_starts,
            token_stops,
            self.is_tab_separated,
            field_spans,
            field_counts,
        )
        first_tokens = np.searchsorted(token_starts, starts)
        stop_tokens = np.searchsorted(token_starts, stops)
        row_errors = self._check_field_counts(field_counts, first_tokens, stop_tokens)
        sentence_lengths = np.delete(stop_tokens - first_tokens, list(row_errors))
        tokens = expand_ranges(np.delete(first_tokens, list(row_errors)), sentence_lengths)

        columns = {}
        for index, name in enumerate(self.column_names):
            if not name or not column_filter(name):
                continue
            field_starts, field_stops = field_spans[0, index][tokens], field_spans[1, index][tokens]
            texts = build_text_array(*gather_spans(data, field_starts, field_stops))
            if self.is_conllu and index == _CONLLU_HEAD_INDEX:
                texts = null_where_false(texts, to_numpy_mask(pc.not_equal(texts, "_")))
            columns[name] = build_list_array(compute_offsets(sentence_lengths), texts)
        return ParsedBlock(
            len(starts), pa.table(columns), row_errors, text_columns=self._get_text_columns()
        )

    def _get_text_columns(self) -> frozenset[str]:
        """Returns the token column, or in CoNLL-U every stored column except the numeric head."""
        names = self.column_names
        if self.is_conllu:
            return frozenset(names[1:_CONLLU_HEAD_INDEX] + names[_CONLLU_HEAD_INDEX + 1 :])
        return frozenset([names[self.token_field]])

    def _check_field_counts(
        self, field_counts: Array, first_tokens: Array, stop_tokens: Array
    ) -> dict[int, RowError]:
        """Returns an error for each sentence that has a token with the wrong number of fields."""
        expected_count = len(self.column_names)
        # The appended sentinel is the result for sentences after the last invalid token.
        invalid_tokens = np.append(
            np.flatnonzero(field_counts != expected_count), len(field_counts)
        )
        next_invalid_tokens = invalid_tokens[np.searchsorted(invalid_tokens, first_tokens)]
        row_errors = {}
        for row in np.flatnonzero(next_invalid_tokens < stop_tokens).tolist():
            token = next_invalid_tokens[row]
            row_errors[row] = RowError(
                "wrong number of fields",
                f"token {token - first_tokens[row] + 1} of the sentence has {field_counts[token]} "
                f"fields, expected {expected_count}. Correct it.",
            )
        return row_errors

    def _classify_lines(self, data: Array, line_ends: Array, is_final: bool) -> _ClassifiedLines:
        starts, stops = find_line_spans(data, line_ends, is_final)
        is_in_sentence, may_be_non_token = np.empty((2, len(starts)), np.bool_)
        _scan_line_prefixes(
            as_readonly(data), starts, stops, self.is_conllu, is_in_sentence, may_be_non_token
        )
        non_token_lines = np.flatnonzero(may_be_non_token)
        if not self.is_conllu:
            texts = build_text_array(
                *gather_spans(data, starts[non_token_lines], stops[non_token_lines])
            )
            non_token_lines = non_token_lines[self._find_comments(texts.view(pa.large_binary()))]
        is_token = is_in_sentence.copy()
        is_token[non_token_lines] = False
        return _ClassifiedLines(starts, stops, is_token, is_in_sentence)

    def _find_comments(self, lines: pa.Array) -> Array:
        """Returns a mask of the comments among `lines`, which all start with #.

        In plain CoNLL, # can also be a token. Its line then has the usual fields.
        """

        def match_lines(pattern: str) -> Array:
            return to_numpy_mask(pc.match_substring_regex(lines, pattern))

        if self.token_field:
            return np.ones(len(lines), np.bool_)
        separator = r"\t" if self.is_tab_separated else r"[ \t]+"
        texts = pc.replace_substring_regex(lines, r"\s+$", "")
        field_counts = np.asarray(pc.count_substring_regex(texts, separator)) + 1
        is_token = field_counts == len(self.column_names)
        if self.has_entity_tags:
            is_token &= match_lines(rf"[ \t]({ENTITY_TAG_PATTERN})\s*$")
        is_metadata = match_lines(_METADATA_COMMENT_PATTERN)
        is_comment: Array = is_metadata | (match_lines(_COMMENT_PATTERN) & ~is_token)
        return is_comment


def _get_default_column_names(field_count: int) -> tuple[str, ...]:
    if field_count == 1:
        return ("tokens",)
    if field_count == len(_CONLL_2003_COLUMNS):
        return _CONLL_2003_COLUMNS
    return ("tokens", *(f"column_{number}" for number in range(2, field_count)), "labels")


@kernel
def _scan_line_prefixes(
    data: Array,
    starts: Array,
    stops: Array,
    is_conllu: bool,
    is_in_sentence: Array,
    may_be_non_token: Array,
) -> None:
    """Writes two flags for each line.

    A line is in a sentence unless it is blank or a document marker. It may be a non-token if it
    starts with #, or in CoNLL-U with a range such as 3-4 or an empty node such as 8.1.
    """
    marker_size = len(_DOCUMENT_MARKER_ARRAY)
    for line in range(len(starts)):
        start, stop = starts[line], stops[line]
        position = start
        while position < stop and data[position] <= SPACE:
            position += 1
        matched_size = 0
        while (
            matched_size < min(marker_size, stop - start)
            and data[start + matched_size] == _DOCUMENT_MARKER_ARRAY[matched_size]
        ):
            matched_size += 1
        is_in_sentence[line] = position < stop and matched_size < marker_size
        while is_conllu and position < stop and ZERO <= data[position] <= NINE:
            position += 1
        has_compound_id = is_conllu and start < position < stop and data[position] in (MINUS, POINT)
        may_be_non_token[line] = is_in_sentence[line] and (data[start] == HASH or has_compound_id)


@kernel
def _split_fields(
    data: Array,
    starts: Array,
    stops: Array,
    is_tab_separated: bool,
    field_spans: Array,
    field_counts: Array,
) -> None:
    """Writes each line's field count, and `field_spans[0 or 1, field, line]`: start or stop."""
    for line in range(len(starts)):
        position, stop = starts[line], stops[line]
        while data[stop - 1] <= SPACE:
            stop -= 1
        field = 0
        while position < stop:
            while not is_tab_separated and data[position] <= SPACE:
                position += 1
            field_start = position
            while (
                position < stop
                and data[np.uint64(position)] != TAB
                and (is_tab_separated or data[np.uint64(position)] != SPACE)
            ):
                position += 1
            if field < field_spans.shape[1]:
                has_trailing_cr = position > field_start and data[position - 1] == CR
                field_spans[0, field, line] = field_start
                field_spans[1, field, line] = position - has_trailing_cr
            field += 1
            position += 1
        field_counts[line] = field
