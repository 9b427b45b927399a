"""Parses serialized Example and SequenceExample records into columns, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfr_dataset.errors import RecordError
from tfr_dataset.format.blocks import FOOTER_BYTES, HEADER_BYTES
from tfr_dataset.format.feature import Feature
from tfr_dataset.format.feature_spec import Dtype
from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array, as_readonly, compute_offsets, gather_spans, kernel
from tfr_dataset.format.wire_format import (
    BYTES_LIST,
    CONTEXT,
    DTYPE_BY_LIST_FIELD,
    FEATURE_LISTS,
    FIELD_1_TAG,
    FIELD_2_TAG,
    FLOAT_LIST,
    INT64_LIST,
    LIST_FIELD_BY_DTYPE,
    MALFORMED,
    decode_feature,
    decode_id_steps,
    read_field,
    read_map_entry,
    starts_with_section,
)

MALFORMED_PROBLEM = "is not a valid Example or SequenceExample"
_MAX_PARSED_CELLS = 1 << 22  # records times features


@dataclass(frozen=True)
class ParsedColumn:
    """One feature of a batch of records.

    Attributes:
        values: All values in order. For bytes, each row holds a start and a stop in `data`.
        counts: The number of values in each record or, for a feature list, in each step.
        present: Whether each record has the feature.
        steps: The number of steps in each record for a feature list, otherwise None.
        data: The buffer of the parsed records.
    """

    values: Array
    counts: Array
    present: Array
    steps: Array | None
    data: Array

    def iter_bytes(self) -> Iterator[bytes]:
        """Returns a copy of each value of a bytes feature."""
        view = self.data.data
        return (bytes(view[start:stop]) for start, stop in self.values.tolist())

    def concatenate_bytes(self) -> tuple[Array, Array]:
        """Returns the values of a bytes feature in one uint8 array, and their offsets in it."""
        return gather_spans(self.data, self.values[:, 0], self.values[:, 1])

    def count_values_per_record(self) -> Array:
        """Returns the number of values in each record, summed over its steps."""
        if self.steps is None:
            return self.counts
        has_one_value_per_step = len(self.values) == len(self.counts) and self.counts.all()
        if has_one_value_per_step:
            return self.steps
        return np.diff(compute_offsets(self.counts)[compute_offsets(self.steps)])


class UnknownKeyError(RecordError):
    """A record has a key that a strict parser does not know.

    Attributes:
        key: The key, which need not be valid UTF-8.
        feature_list: Whether it is the key of a feature list.
    """

    def __init__(self, index: int, key: bytes, *, feature_list: bool) -> None:
        noun = "feature list" if feature_list else "feature"
        name = key.decode(errors="backslashreplace")
        super().__init__(index, f"has the {noun} {name!r}, which is not in the schema")
        self.key = key
        self.feature_list = feature_list


class WrongDtypeError(RecordError):
    """A record stores a feature with a dtype other than the expected one.

    Attributes:
        key: The key of the feature.
        actual_dtype: The dtype in the record.
    """

    def __init__(self, index: int, feature: Feature, actual_dtype: Dtype) -> None:
        problem = f"has {actual_dtype} values in {feature.key!r}, not {feature.dtype}"
        super().__init__(index, problem)
        self.key = feature.key
        self.actual_dtype = actual_dtype


class ExampleParser:
    """Parses a fixed set of features from batches of records.

    Args:
        features: The features to parse.
        strict: Whether any other key, or a message of another type, is an error.
            By default other keys are skipped.
    """

    def __init__(self, features: Sequence[Feature], *, strict: bool = False) -> None:
        # The encoder writes keys in this order, so each lookup succeeds on its first comparison.
        self._features = sorted(
            features, key=lambda feature: (feature.feature_list, feature.key.encode())
        )
        keys = [feature.key.encode() for feature in self._features]
        self._keys = np.frombuffer(b"".join(keys), np.uint8)
        self._key_offsets = compute_offsets(np.array([len(key) for key in keys], np.int64))
        self._sections = np.array(
            [FEATURE_LISTS if feature.feature_list else CONTEXT for feature in self._features],
            np.int64,
        )
        self._strict = strict

    @property
    def max_batch_size(self) -> int:
        """The number of records in a batch up to which many sparse features fit in memory."""
        return _MAX_PARSED_CELLS // max(len(self._features), 1)

    def parse(self, records: Records) -> dict[str, ParsedColumn]:
        """Parses a batch.

        Args:
            records: The records. Their CRCs are not checked here.

        Returns:
            A column for each feature, by key. Bytes values refer to the buffer of `records`.

        Raises:
            UnknownKeyError: The parser is strict, and a record has another key.
            WrongDtypeError: A record stores a feature with another dtype.
            RecordError: A record is not a valid protobuf message.
        """
        data = as_readonly(records.data)
        spans = np.zeros((len(self._features), len(records), 2), np.int64)
        error_row, section, key_start, key_stop = _locate_features(
            data,
            records.offsets,
            self._keys,
            self._key_offsets,
            self._sections,
            self._strict,
            spans,
        )
        if error_row >= 0 and section == MALFORMED:
            raise RecordError(error_row, MALFORMED_PROBLEM)
        if error_row >= 0:
            key = data[key_start:key_stop].tobytes()
            raise UnknownKeyError(error_row, key, feature_list=section == FEATURE_LISTS)
        return {
            feature.key: _parse_column(data, feature_spans, feature)
            for feature, feature_spans in zip(self._features, spans, strict=True)
        }


def _parse_column(data: Array, spans: Array, feature: Feature) -> ParsedColumn:
    """Parses the Feature or FeatureList message that `spans` locates in each record."""
    list_field = LIST_FIELD_BY_DTYPE[feature.dtype]
    row_count = len(spans)
    encoded_bytes = int((spans[:, 1] - spans[:, 0]).sum())
    steps = np.zeros(row_count, np.int64)
    present = np.zeros(row_count, np.bool_)
    # An encoded step takes at least two bytes.
    counts = np.empty(encoded_bytes // 2 if feature.feature_list else row_count, np.int32)
    capacity = _estimate_word_count(feature, encoded_bytes, row_count)
    while True:  # runs a second time, with the exact capacity, if the estimate was too low
        values: Array = np.empty(capacity, np.int64)
        error_row, actual_field, word_count = _decode_column(
            data, spans, list_field, feature.feature_list, values, counts, steps, present
        )
        if error_row >= 0 and actual_field == MALFORMED:
            raise RecordError(error_row, MALFORMED_PROBLEM)
        if error_row >= 0:
            raise WrongDtypeError(error_row, feature, DTYPE_BY_LIST_FIELD[actual_field])
        if word_count <= capacity:
            break
        capacity = word_count
    values = values[:word_count]
    if list_field == FLOAT_LIST:
        values = values.astype(np.uint32).view(np.float32)
    elif list_field == BYTES_LIST:
        values = values.reshape(-1, 2)
    if feature.feature_list:
        return ParsedColumn(values, counts[: steps.sum()], present, steps, data)
    return ParsedColumn(values, counts, present, None, data)


def _estimate_word_count(feature: Feature, encoded_bytes: int, row_count: int) -> int:
    """Estimates the int64 words of a decoded column: one for a number, two for a bytes value."""
    if feature.dtype == "bytes":
        return 2 * row_count
    if feature.dtype == "float32":
        return encoded_bytes // 4
    return encoded_bytes // 6 if feature.feature_list else encoded_bytes


@kernel
def _are_bytes_equal(left: Array, right: Array) -> bool:
    if len(left) != len(right):
        return False
    differing_bits = 0
    for i in range(len(left)):
        differing_bits |= left[i] ^ right[i]
    return differing_bits == 0


@kernel
def _locate_features(
    data: Array,
    offsets: Array,
    keys: Array,
    key_offsets: Array,
    sections: Array,
    strict: bool,
    spans: Array,
) -> tuple[int, int, int, int]:
    """Fills `spans[feature, row]` with the start and stop of each feature's message.

    Returns the row of the first error (-1 for none), its section or `MALFORMED`, and the start
    and stop of the unknown key.
    """
    column = 0
    for row in range(len(offsets) - 1):
        position, stop = offsets[row] + HEADER_BYTES, offsets[row + 1] - FOOTER_BYTES
        if strict and not starts_with_section(data, position, stop):
            return row, MALFORMED, 0, 0
        while position < stop:
            tag, entry_position, position = read_field(data, position, stop)
            if position > stop:
                return row, MALFORMED, 0, 0
            section = tag >> 3
            while tag in (FIELD_1_TAG, FIELD_2_TAG) and entry_position < position:
                entry_tag, entry_start, entry_position = read_field(data, entry_position, position)
                if entry_position > position:
                    return row, MALFORMED, 0, 0
                if entry_tag != FIELD_1_TAG:
                    continue
                key_start, key_stop, value_start, value_stop = read_map_entry(
                    data, entry_start, entry_position
                )
                if key_start < 0:
                    return row, MALFORMED, 0, 0
                # The search is circular, and starts after the column that matched last.
                is_match = False
                for _ in range(len(sections)):
                    column_key = keys[key_offsets[column] : key_offsets[column + 1]]
                    is_match = sections[column] == section and _are_bytes_equal(
                        column_key, data[key_start:key_stop]
                    )
                    if is_match:
                        spans[column, row, 0], spans[column, row, 1] = value_start, value_stop
                    column = column + 1 if column + 1 < len(sections) else 0
                    if is_match:
                        break
                if strict and not is_match:
                    return row, section, key_start, key_stop
    return -1, 0, 0, 0


@kernel
def _decode_column(
    data: Array,
    spans: Array,
    expected_field: int,
    feature_list: bool,
    values: Array,
    counts: Array,
    steps: Array,
    present: Array,
) -> tuple[int, int, int]:
    """Fills `values`, `counts`, `steps` and `present`. A plain feature is treated as one step.

    Returns the row of the first error (-1 for none), its list field or `MALFORMED`, and the
    number of words that `values` needs.
    """
    word_count = step = 0
    log2_words_per_value = 1 if expected_field == BYTES_LIST else 0
    for row in range(len(spans)):
        position, stop, first_step = spans[row, 0], spans[row, 1], step
        present[row] = feature_list and stop > 0
        if feature_list and expected_field == INT64_LIST:
            previous_word_count = word_count
            position, word_count = decode_id_steps(data, position, stop, values, word_count)
            step += word_count - previous_word_count
            counts[first_step:step] = 1
        while position < stop or (step == first_step and not feature_list):
            if feature_list:
                tag, start, position = read_field(data, position, stop)
            else:
                tag, start, position = FIELD_1_TAG, position, stop
            if position > stop:
                return row, MALFORMED, word_count
            if tag == FIELD_1_TAG:
                previous_word_count = word_count
                actual_field, word_count = decode_feature(
                    data, start, position, expected_field, values, word_count
                )
                if actual_field != expected_field and actual_field != 0:
                    return row, actual_field, word_count
                present[row] |= actual_field != 0
                counts[np.uint64(step)] = (word_count - previous_word_count) >> log2_words_per_value
                step += 1
        steps[row] = step - first_step
    return -1, 0, word_count
