"""Turns checked records into batches, and rejects those that do not fit the schema."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfr_dataset.errors import RecordError
from tfr_dataset.features.audio import AudioType
from tfr_dataset.features.wav import WavHeader
from tfr_dataset.format.example_parser import MALFORMED_PROBLEM, ExampleParser, ParsedColumn
from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array
from tfr_dataset.format.wire_format import DTYPE_BY_LIST_FIELD, LIST_FIELD_BY_DTYPE
from tfr_dataset.loading.fields import FieldCatalog
from tfr_dataset.schema import Feature, Schema
from transforms.core.arrow_lists import FlattenedList
from transforms.core.batch import Batch, Reject
from transforms.core.errors import InvalidItemError
from transforms.core.example_encoder import FRAMED_RECORDS_COLUMN
from transforms.features.registry import list_analyzers
from transforms.io.example_entries import NO_KIND, list_entries
from transforms.io.example_projection import project_records
from transforms.io.tfrecord_arrow import build_binary_array, convert_column
from transforms.io.tfrecord_scanner import RecordChunk
from transforms.sources.tfrecords.byte_values import (
    BIT_DEPTH,
    CHANNELS,
    HEIGHT,
    mark_text,
    read_image_headers,
)
from transforms.sources.tfrecords.foreign_features import IMAGE_FILE_MEANINGS
from transforms.sources.tfrecords.media_validation import VALIDATOR_BY_MEANING
from transforms.sources.tfrecords.segments import FileSegment
from transforms.tables.column_selection import ColumnSelection
from transforms.validation.shard_verification import find_invalid_rows, find_violations

_REMEDY = "Correct it, or drop the key with --columns."


class _Problem(NamedTuple):
    """Why the records at `rows` are rejected."""

    rows: Array
    reason: str
    detail: str


class RecordConverter:
    """Converts the segments of one run.

    Args:
        schema: The schema of the output.
        columns: The entries of `--columns`, if it is given.
    """

    def __init__(self, schema: Schema, columns: tuple[str, ...] | None) -> None:
        self._selection = ColumnSelection(columns) if columns else None
        # The writer measures what records lack, so that is no reason for a reject.
        features = tuple(map(_allow_missing_values, schema.features))
        self._features = {feature.key: feature for feature in features}
        self._analyzers = list_analyzers(replace(schema, features=features))
        # The loader stacks the coordinates of boxes and points.
        self._coordinate_pairs = [
            (first.key, second.key)
            for field in FieldCatalog(schema).values()
            for first, second in pairwise(field.stored_features)
        ]
        self._parser = ExampleParser(features, strict=True)

    def convert_segment(self, segment: FileSegment) -> Iterator[Batch | Reject]:
        """Yields the records of `segment` as batches and rejects."""
        for large_chunk in segment.read_chunks():
            for chunk in large_chunk.divide(self._parser.max_batch_size):
                yield from self._convert_chunk(segment, chunk)

    def _convert_chunk(self, segment: FileSegment, chunk: RecordChunk) -> Iterator[Batch | Reject]:
        records, problems = chunk.records, []
        if self._selection:
            entries = list_entries(records)
            problems.append(_describe_malformed(entries.malformed_rows))
            new_keys = [self._selection.get_output_name(key) for key in entries.keys]
            records = project_records(records, entries, new_keys)
        rows = np.arange(len(records))
        try:
            columns = self._parser.parse(records)
        except RecordError:
            problems += self._find_unparsable(records)
            rows = _remove_rows(rows, problems)
            columns = self._parser.parse(records.take(rows))
        problems += (
            _Problem(rows[invalid_rows], "invalid value", f"it {problem}. {_REMEDY}")
            for invalid_rows, problem in self._check_values(columns, segment)
        )
        if not segment.file.shard:
            problems += self._find_invalid_files(columns, rows, _remove_rows(rows, problems))
        valid_rows = _remove_rows(rows, problems)
        if len(valid_rows) < len(records):
            records = records.take(valid_rows)
            columns = self._parser.parse(records)

        def locate(row: int) -> str:
            offset = chunk.offset + int(chunk.records.offsets[row])
            return segment.format_location(chunk.first_index + row, offset)

        yield from _list_rejects(problems, locate, segment.file.split)
        table = self._build_table(records, columns)
        ranges = dict(self._measure_audio(columns))
        yield Batch(
            table, segment.file.split, lambda row: locate(int(valid_rows[row])), ranges=ranges
        )

    def _find_unparsable(self, records: Records) -> Iterator[_Problem]:
        entries = list_entries(records)
        yield _describe_malformed(entries.malformed_rows)
        features = [self._features.get(key) for key in entries.keys]
        kinds = np.array([LIST_FIELD_BY_DTYPE[f.dtype] if f else NO_KIND for f in features], int)
        is_list = np.array([f.feature_list if f else -1 for f in features], int)
        is_invalid = entries.is_list != is_list[entries.key_ids]
        is_invalid |= (entries.kinds != kinds[entries.key_ids]) & (entries.kinds != NO_KIND)
        for index in np.flatnonzero(is_invalid).tolist():
            key_id = entries.key_ids[index]
            actual = _format_type(int(entries.kinds[index]), is_list=entries.is_list[index])
            expected = "no such key"
            if feature := features[key_id]:
                expected = _format_type(kinds[key_id], is_list=feature.feature_list)
            detail = f"{entries.keys[key_id]!r} has {actual}, but the schema has {expected}."
            yield _Problem(entries.rows[index : index + 1], "other type", f"{detail} {_REMEDY}")

    def _check_values(
        self, columns: Mapping[str, ParsedColumn], segment: FileSegment
    ) -> Iterator[tuple[Array, str]]:
        yield from find_violations(columns, self._analyzers)
        if segment.file.shard:
            return
        for first_key, second_key in self._coordinate_pairs:
            is_invalid = columns[first_key].counts != columns[second_key].counts
            problem = f"has different numbers of values in {first_key!r} and {second_key!r}"
            yield from find_invalid_rows(is_invalid, problem)
        # A declared type, or that of a reference, may not be what these values would give.
        for analyzer in self._analyzers:
            feature = analyzer.feature
            column = columns[feature.key]
            if feature.meaning in IMAGE_FILE_MEANINGS:
                checks = _check_images(feature, read_image_headers(column.data, column.values))
            elif analyzer.is_text and feature.dtype == "bytes":
                checks = {"bytes that are not UTF-8 text": ~mark_text(column.data, column.values)}
            else:
                continue
            for subject, is_invalid in checks.items():
                problem = f"has {subject} in {feature.key!r}"
                yield from find_invalid_rows(is_invalid, problem, column.counts, column.steps)

    def _find_invalid_files(
        self, columns: Mapping[str, ParsedColumn], rows: Array, unchecked_rows: Array
    ) -> Iterator[_Problem]:
        """Decodes the media of `unchecked_rows`, which are among the `rows` that `columns` has."""
        for analyzer in self._analyzers:
            feature = analyzer.feature
            if not (validate_file := VALIDATOR_BY_MEANING.get(feature.meaning)):
                continue
            column = columns[feature.key]
            value_rows = np.repeat(rows, column.count_values_per_record())
            is_unchecked = np.isin(value_rows, unchecked_rows).tolist()
            for index, file in compress(enumerate(column.iter_bytes()), is_unchecked):
                try:
                    validate_file(file, feature, analyzer.vocabulary)
                except InvalidItemError as error:
                    detail = f"in {feature.key!r}, {error.detail}"
                    yield _Problem(value_rows[index : index + 1], error.reason, detail)

    def _measure_audio(
        self, columns: Mapping[str, ParsedColumn]
    ) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yields the key and the range of sample counts of each audio feature that has values."""
        for key, feature in self._features.items():
            if feature.meaning == AudioType.meaning and len((column := columns[key]).values):
                files = (column.data.data[start:stop] for start, stop in column.values.tolist())
                sample_counts = [WavHeader.parse(file).sample_count for file in files]
                yield key, (min(sample_counts), max(sample_counts))

    def _build_table(self, records: Records, columns: Mapping[str, ParsedColumn]) -> pa.Table:
        arrays = {}
        for analyzer in self._analyzers:
            feature = analyzer.feature
            array = convert_column(columns[feature.key], feature)
            # Rules and `--split_by` then see the same values as in the other pipelines.
            if analyzer.is_text and feature.dtype == "bytes":
                flattened = FlattenedList.from_column(array)
                array = flattened.with_values(flattened.values.view(pa.large_string()))
            arrays[feature.key] = array
        arrays[FRAMED_RECORDS_COLUMN] = build_binary_array(records.data, records.offsets)
        return pa.table(arrays)


def _allow_missing_values(feature: Feature) -> Feature:
    has_fixed_steps = feature.feature_list and None not in feature.shape[1:]
    return replace(feature, optional=True, gaps=has_fixed_steps)


def _check_images(feature: Feature, headers: Array) -> dict[str, Array]:
    """Returns whether each image is invalid, for each description of a problem."""
    checks = {"bytes that are not a JPEG or PNG file": headers[:, HEIGHT] == 0}
    if feature.image_shape and feature.image_shape[-1] == 1:
        checks["a color image, where the schema has grayscale,"] = headers[:, CHANNELS] > 1
    if feature.pixel_dtype == "uint16":
        checks["an 8-bit image, where the schema has 16 bits,"] = headers[:, BIT_DEPTH] == 8
    return checks


def _describe_malformed(rows: Array) -> _Problem:
    return _Problem(rows, "not an Example", f"it {MALFORMED_PROBLEM}. Correct its writer.")


def _format_type(kind: int, *, is_list: bool) -> str:
    dtype = DTYPE_BY_LIST_FIELD.get(kind, "no" if kind == NO_KIND else "mixed")
    return f"a feature list of {dtype} values" if is_list else f"{dtype} values"


def _remove_rows(rows: Array, problems: list[_Problem]) -> Array:
    if not problems:
        return rows
    return rows[~np.isin(rows, np.concatenate([problem.rows for problem in problems]))]


def _list_rejects(
    problems: list[_Problem], locate: Callable[[int], str], split: str | None
) -> Iterator[Reject]:
    """Yields one reject for each row of `problems`, in order, with the first of its problems."""
    first_problems = {row: problem for problem in problems[::-1] for row in problem.rows.tolist()}
    for row, (_, reason, detail) in sorted(first_problems.items()):
        yield Reject(locate(row), reason, detail, split)
