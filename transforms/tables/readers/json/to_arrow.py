"""Converts JSON rows to Arrow columns. Nested keys become columns named `a/b`, also in lists."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset.format.jit import Array, as_readonly, compute_offsets, gather_spans, kernel
from transforms.core.arrow_lists import (
    TEXT_TYPE,
    build_list_array,
    build_text_array,
    expand_ranges,
)
from transforms.tables.readers.base import ColumnFilter
from transforms.tables.readers.json import parser
from transforms.tables.readers.json_columns import quote_json_columns
from transforms.tables.readers.text_blocks import ParsedBlock
from transforms.tables.row_errors import RowError

_ROOT_PATH = 0
# Each detail is a format string, which may refer to the error's byte number within the row.
_ERROR_TEMPLATES = {
    parser.INVALID_SYNTAX: RowError(
        "broken JSON", "the JSON is truncated or invalid at byte {byte_number} of the row"
    ),
    parser.NOT_OBJECT: RowError(
        "broken JSON", 'the row is not a JSON object, such as {{"tokens": [1, 2]}}'
    ),
    parser.TOO_DEEP: RowError(
        "nested too deeply", f"the row has more than {parser.MAX_DEPTH} levels of nesting"
    ),
    parser.TOO_MANY_KEYS: RowError(
        "too many keys", f"the row has more than {parser.MAX_KEYS:,} keys"
    ),
    parser.DUPLICATE_KEY: RowError(
        "repeated key", "the key at byte {byte_number} of the row is a duplicate"
    ),
}


def parse_json_rows(
    data: Array, starts: Array, stops: Array, column_filter: ColumnFilter
) -> ParsedBlock:
    """Parses one JSON object from each row.

    Args:
        data: The writable bytes. At least one byte follows each row.
        starts: The start offset of each row.
        stops: The stop offset of each row.
        column_filter: Selects the columns to return.

    Returns:
        Columns of integers or text, possibly in lists. If the rows have very many distinct keys,
        only the first `row_count` rows are consumed.
    """
    # The worst case is one value for each byte. Only the pages that are written use memory.
    capacity = int((stops - starts).sum()) + 2
    tags = np.empty(capacity, np.uint8)
    payloads = np.empty(capacity, np.int64)
    runs = np.empty((capacity, 3), np.int32)
    paths = np.empty((parser.MAX_PATHS, 4), np.int32)
    path_table = np.zeros(parser.PATH_TABLE_SIZE, np.int32)
    stack = np.empty((parser.MAX_DEPTH + 1, 3), np.int64)
    statuses = np.zeros((len(starts), 2), np.int64)
    starts, stops = as_readonly(starts), as_readonly(stops)
    row_count, run_count = parser.parse_to_tape(
        data, starts, stops, tags, payloads, runs, paths, path_table, stack, statuses
    )
    builder = _ColumnBuilder(data, tags, payloads, runs[: run_count + 1], paths, column_filter)
    columns = list(builder.build_columns(_ROOT_PATH, "")) if run_count else []
    table = pa.table([array for _, array in columns], names=[name for name, _ in columns])
    return ParsedBlock(row_count, table, _build_row_errors(statuses), builder.quoted_counts)


def parse_json_objects(
    rows: Sequence[bytes], json_columns: Collection[str], column_filter: ColumnFilter
) -> ParsedBlock:
    """Like `parse_json_rows`, but keeps the lists and objects of `json_columns` as JSON text."""
    if json_columns:
        rows = [quote_json_columns(row, json_columns) for row in rows]
    offsets = compute_offsets(np.array([len(row) + 1 for row in rows]))
    data = np.frombuffer(bytearray(b"\n").join([*rows, b""]), np.uint8)
    return parse_json_rows(data, offsets[:-1], offsets[1:] - 1, column_filter)


def _build_row_errors(statuses: Array) -> dict[int, RowError]:
    row_errors = {}
    for row in np.flatnonzero(statuses[:, parser.STATUS_CODE]).tolist():
        template = _ERROR_TEMPLATES[statuses[row, parser.STATUS_CODE]]
        cause = template.detail.format(byte_number=statuses[row, parser.STATUS_OFFSET] + 1)
        row_errors[row] = RowError(template.reason, f"{cause}. Correct it.")
    return row_errors


class _ColumnBuilder:
    """Builds Arrow columns from the tape, runs and paths that `parser` describes."""

    def __init__(
        self,
        data: Array,
        tags: Array,
        payloads: Array,
        runs: Array,
        paths: Array,
        column_filter: ColumnFilter,
    ) -> None:
        self.quoted_counts = Counter[str]()
        self._data = data
        self._tags = tags
        self._payloads = payloads
        self._paths = paths
        self._column_filter = column_filter
        self._run_containers = runs[:-1, parser.RUN_CONTAINER]
        self._run_starts = runs[:-1, parser.RUN_START].astype(np.int64)
        self._run_sizes = np.diff(runs[:, parser.RUN_START]).astype(np.int64)

        run_paths = runs[:-1, parser.RUN_PATH]
        # NumPy uses a radix sort for 16-bit keys.
        sorted_runs = np.argsort(run_paths.astype(np.uint16), kind="stable")
        path_offsets = compute_offsets(np.bincount(run_paths))
        used_paths = np.flatnonzero(np.diff(path_offsets)).tolist()
        self._runs_by_path = {
            path: sorted_runs[path_offsets[path] : path_offsets[path + 1]] for path in used_paths
        }
        self._child_paths: defaultdict[int, list[int]] = defaultdict(list)
        for path in used_paths[1:]:
            self._child_paths[paths[path, parser.PATH_PARENT]].append(path)

    def build_columns(self, path: int, name: str) -> Iterator[tuple[str, pa.Array]]:
        """Yields the name and values of each column at or below `path`, which is named `name`.

        Each array has one element for every value on `path`.
        """
        runs = self._runs_by_path[path]
        starts, sizes = self._run_starts[runs], self._run_sizes[runs]
        tags, _ = gather_spans(self._tags, starts, starts + sizes)
        child_paths = self._child_paths[path]
        if child_paths:
            tape_indices = expand_ranges(starts, sizes)
            for child in child_paths:
                # For each run of the child, the index of its container among this path's values.
                containers = self._run_containers[self._runs_by_path[child]]
                container_indices = np.searchsorted(tape_indices, containers)
                if self._paths[child, parser.PATH_KEY_START] < 0:
                    yield from self._build_list_columns(child, name, tags, container_indices)
                else:
                    prefix = "" if path == _ROOT_PATH else f"{name}/"
                    yield from self._build_key_columns(child, prefix, len(tags), container_indices)
        if path == _ROOT_PATH or not self._column_filter(name):
            return
        is_scalar = (tags > parser.NULL) & (tags < parser.LIST)
        if is_scalar.any():
            yield name, self._build_scalars(name, tags, starts, sizes)
        elif not child_paths:
            yield name, _build_empty_column(tags)

    def _build_list_columns(
        self, path: int, name: str, parent_tags: Array, container_indices: Array
    ) -> Iterator[tuple[str, pa.Array]]:
        """Yields the columns of the list elements on `path`, wrapped in their lists."""
        run_sizes = self._run_sizes[self._runs_by_path[path]]
        lengths = np.bincount(container_indices, weights=run_sizes, minlength=len(parent_tags))
        offsets = compute_offsets(lengths.astype(np.int64))
        for column_name, values in self.build_columns(path, name):
            yield column_name, build_list_array(offsets, values, parent_tags != parser.LIST)

    def _build_key_columns(
        self, path: int, prefix: str, parent_count: int, container_indices: Array
    ) -> Iterator[tuple[str, pa.Array]]:
        """Yields the columns of the object key on `path`, null where a parent lacks the key."""
        key_start, key_stop = self._paths[path, [parser.PATH_KEY_START, parser.PATH_KEY_STOP]]
        columns = self.build_columns(
            path, prefix + self._data[key_start:key_stop].tobytes().decode()
        )
        if len(container_indices) == parent_count:
            yield from columns
            return
        value_indices, has_key = np.zeros(parent_count, np.int32), np.zeros(parent_count, bool)
        value_indices[container_indices] = np.arange(len(container_indices))
        has_key[container_indices] = True
        buffers = map(pa.py_buffer, (np.packbits(has_key, bitorder="little"), value_indices))
        indices = pa.Array.from_buffers(pa.int32(), parent_count, list(buffers))
        for column_name, values in columns:
            yield column_name, values.take(indices)

    def _build_scalars(self, name: str, tags: Array, starts: Array, sizes: Array) -> pa.Array:
        """Returns int64 values if all scalars are integers, and otherwise text."""
        payloads = np.empty(len(tags), np.int64)
        _gather_payloads(self._payloads, starts, sizes, payloads)
        is_integer = tags == parser.INTEGER
        if is_integer.all():
            return pa.array(payloads)
        integers = pa.array(payloads, mask=~is_integer)
        is_text = (tags == parser.LITERAL) | (tags == parser.STRING)
        if not is_text.any():
            return integers
        self.quoted_counts[name] += int(np.count_nonzero(tags == parser.STRING))
        spans = np.where(is_text, payloads, 0)
        content, offsets = gather_spans(self._data, spans >> 32, spans & 0xFFFFFFFF)
        texts = build_text_array(content, offsets, is_text)
        return pc.coalesce(texts, integers.cast(TEXT_TYPE)) if is_integer.any() else texts


def _build_empty_column(tags: Array) -> pa.Array:
    """Returns the column of a path whose values are all null or empty containers."""
    is_list = tags == parser.LIST
    if not is_list.any():
        return pa.nulls(len(tags))
    return build_list_array(np.zeros(len(tags) + 1, np.int64), pa.nulls(0), ~is_list)


@kernel
def _gather_payloads(payloads: Array, starts: Array, sizes: Array, output: Array) -> None:
    position = 0
    for run in range(len(starts)):
        for index in range(sizes[run]):
            output[np.uint64(position + index)] = payloads[np.uint64(starts[run] + index)]
        position += sizes[run]
