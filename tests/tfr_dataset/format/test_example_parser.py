"""Edge cases of the Example parser. test_example_encoder.py has its round-trip properties."""

import pyarrow as pa
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from tests import oracles
from tfr_dataset.errors import RecordError
from tfr_dataset.format.example_parser import ExampleParser, UnknownKeyError, WrongDtypeError
from tfr_dataset.format.framing import Records
from tfr_dataset.schema import Feature, Schema
from transforms.core.example_encoder import encode_examples

IDS = Feature("ids", "int64", shape=(None,), feature_list=True)


def encode_float_record():
    example = tf.train.Example()
    example.features.feature["a"].float_list.value.append(1.5)
    return Records.from_payloads([example.SerializeToString()])


def test_unpacked_numbers_are_parsed():
    payload = b"\x0a\x0d\x0a\x0b\x0a\x01a\x12\x06\x1a\x04\x08\x05\x08\x07"
    parser = ExampleParser([Feature("a", "int64", shape=(None,))], strict=True)
    column = parser.parse(Records.from_payloads([payload]))["a"]
    assert column.values.tolist() == oracles.parse_record(payload)["a"] == [5, 7]
    assert column.counts.tolist() == [2]


def encode_ids(ids):
    example = tf.train.SequenceExample()
    example.context.SetInParent()
    for value in ids:
        example.feature_lists.feature_list["ids"].feature.add().int64_list.value.append(value)
    return example.SerializeToString()


@pytest.mark.parametrize("bits", [0, 7, 14, 21, 28, 62])
def test_id_steps_at_each_varint_size_match_protobuf(bits):
    ids = [5, (1 << bits) - 1, 1 << bits, 300, -1, 70_000, 0]
    records = encode_examples(pa.table({"ids": [ids]}), Schema("sequence_example", (IDS,)))
    assert list(map(bytes, records.iter_payloads())) == [encode_ids(ids)]
    column = ExampleParser([IDS]).parse(records)["ids"]
    assert (column.values.tolist(), column.counts.tolist()) == (ids, [1] * len(ids))


@pytest.mark.parametrize("byte", [0x00, 0x01, 0x02, 0x05, 0x7F, 0x80, 0xFF])
def test_id_steps_with_a_changed_byte_parse_as_in_protobuf_or_fail(byte):
    original = encode_ids([1, 300, 70_000])
    parsed_count = 0
    for offset in range(original.index(b"ids") + 5, len(original)):
        payload = original[:offset] + bytes([byte]) + original[offset + 1 :]
        try:
            column = ExampleParser([IDS]).parse(Records.from_payloads([payload]))["ids"]
        except RecordError:
            continue
        try:
            steps = tf.train.SequenceExample.FromString(payload).feature_lists.feature_list["ids"]
        except DecodeError:
            pytest.fail(f"parsed the invalid payload {payload!r}")
        expected = [value for step in steps.feature for value in step.int64_list.value]
        assert column.values.tolist() == expected
        parsed_count += 1
    assert parsed_count


def test_wrong_dtype_is_rejected():
    with pytest.raises(WrongDtypeError, match="float32 values in 'a', not int64"):
        ExampleParser([Feature("a", "int64")]).parse(encode_float_record())


def test_unknown_key_is_rejected_only_in_strict_mode():
    features = [Feature("b", "int64")]
    assert ExampleParser(features).parse(encode_float_record())["b"].present.tolist() == [False]
    with pytest.raises(UnknownKeyError, match="record 0 has the feature 'a'"):
        ExampleParser(features, strict=True).parse(encode_float_record())
