"""Parsed records convert to the Arrow table that encodes to the same bytes."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfr_dataset.errors import RecordError
from tfr_dataset.format.example_parser import ExampleParser
from tfr_dataset.schema import Feature, Schema
from transforms.core.example_encoder import encode_examples
from transforms.io.tfrecord_arrow import build_table

FEATURES = (
    Feature("count", "int64"),
    Feature("name", "bytes", "binary"),
    Feature("scores", "float32", shape=(None,)),
    Feature("steps", "int64", shape=(None,), feature_list=True, gaps=True),
    Feature("words", "bytes", "binary", shape=(None, None), feature_list=True),
)
SCHEMA = Schema("sequence_example", FEATURES)
INTEGERS = st.integers(-(2**63), 2**63 - 1)
ROWS = st.fixed_dictionaries(
    {
        "count": st.none() | INTEGERS,
        "name": st.none() | st.binary(max_size=4),
        "scores": st.none() | st.lists(st.floats(width=32, allow_nan=False), max_size=3),
        "steps": st.none() | st.lists(st.none() | INTEGERS, max_size=3),
        "words": st.none() | st.lists(st.lists(st.binary(max_size=3), max_size=2), max_size=3),
    }
)


@settings(max_examples=40)
@given(st.lists(ROWS, min_size=1, max_size=4))
def test_conversion_inverts_the_encoder(rows):
    records = encode_examples(pa.Table.from_pylist(rows), SCHEMA)
    assert build_table(ExampleParser(FEATURES).parse(records), FEATURES).to_pylist() == rows


def test_nan_payloads_are_kept():
    bits = np.array([0x7F800001, 0xFFC12345], np.uint32)
    features = [Feature("x", "float32")]
    table = pa.table({"x": pa.array(bits.view(np.float32))})
    records = encode_examples(table, Schema("example", tuple(features)))
    converted = build_table(ExampleParser(features).parse(records), features)
    assert converted["x"].to_numpy().view(np.uint32).tolist() == bits.tolist()


def test_list_in_scalar_feature_is_an_error_with_its_position():
    schema = Schema("example", (Feature("x", "int64", shape=(None,)),))
    records = encode_examples(pa.table({"x": [[1], [2, 3]]}), schema)
    features = [Feature("x", "int64")]
    with pytest.raises(RecordError, match=r"record 1 has values in 'x'"):
        build_table(ExampleParser(features).parse(records), features)
