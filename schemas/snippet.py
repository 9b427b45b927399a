"""Generates a script that reads a dataset with only TensorFlow, under the loader's field names."""

from collections.abc import Iterator
from textwrap import indent

import tfr_dataset
from schemas.parse_spec import format_feature_spec, format_spec_dict
from tfr_dataset.features import get_feature_type
from tfr_dataset.features.field import Field
from tfr_dataset.format.parse_spec import ParseSpecKind, classify_feature
from tfr_dataset.loading.fields import FieldCatalog, list_stored_features
from tfr_dataset.schema import Feature

_SHUFFLE_BUFFER_SIZE = 10_000
_ENCODED_SHUFFLE_BUFFER_SIZE = 1_000  # Records that hold files are large.
_SLICE_BY_ROLE = {"inputs": "[:, :-1]", "targets": "[:, 1:]"}

_SCRIPT_TEMPLATE = """\
import json

import tensorflow as tf

DIRECTORY = {directory!r}
{spec_definitions}
{decode_functions}
def parse(records):
    {parser_call}
    return {{
{field_entries}
    }}


def load(split, batch_size=32, shuffle=False):
    with tf.io.gfile.GFile(f"{{DIRECTORY}}/manifest.json") as manifest:
        shards = json.load(manifest)["splits"][split]["shards"]
    paths = tf.constant([DIRECTORY + "/" + shard["path"] for shard in shards], tf.string)
    files = tf.data.Dataset.from_tensor_slices(paths)
    if shuffle:
        files = files.shuffle(max(len(shards), 1))
    records = files.interleave(
        lambda path: tf.data.TFRecordDataset(path{compression}), cycle_length=8 if shuffle else 1
    )
    if shuffle:
        records = records.shuffle({shuffle_buffer_size:_})
    return records.batch(batch_size).map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


if __name__ == "__main__":
    for name, value in next(iter(load({example_split!r}))).items():
        print(name, value.dtype.name, value.shape)
"""
_EXAMPLE_PARSER_CALL = "row = tf.io.parse_example(records, FEATURES)"
_SEQUENCE_EXAMPLE_PARSER_CALL = """\
context, lists, lengths = tf.io.parse_sequence_example(records, FEATURES, LISTS)
    row = {**context, **lists}"""


def generate_reader_code(directory: str) -> str:
    """Generates the output of `tfr snippet`.

    Args:
        directory: The dataset directory.

    Returns:
        The source of a module whose `load(split, batch_size, shuffle)` returns a tf.data.Dataset.

    Raises:
        DatasetError: The directory holds no valid dataset.
    """
    dataset = tfr_dataset.open(directory)
    ((absolute_directory, manifest),) = dataset.manifests.items()
    fields = [field for field in FieldCatalog(dataset.schema).values() if field.is_default]
    features = list_stored_features(fields)
    context_features = [feature for feature in features if not feature.feature_list]
    spec_definitions = f"FEATURES = {format_spec_dict(context_features, _format_spec)}\n"
    parser_call = _EXAMPLE_PARSER_CALL
    if manifest.record_type == "sequence_example":
        feature_lists = [feature for feature in features if feature.feature_list]
        spec_definitions += f"LISTS = {format_spec_dict(feature_lists, _format_spec)}\n"
        parser_call = _SEQUENCE_EXAMPLE_PARSER_CALL
    functions: dict[str, str] = {}
    for field in fields:
        functions |= get_feature_type(field.meaning).get_snippet_functions(field)
    entries = [entry for field in fields for entry in _format_field_entries(field)]
    has_files = any(field.is_encoded for field in fields)
    return _SCRIPT_TEMPLATE.format(
        directory=absolute_directory,
        spec_definitions=spec_definitions,
        decode_functions="".join(f"\n{code}\n" for code in functions.values()),
        parser_call=parser_call,
        field_entries=indent("\n".join(entries), " " * 8),
        compression=', "GZIP"' if manifest.compression == "gzip" else "",
        shuffle_buffer_size=_ENCODED_SHUFFLE_BUFFER_SIZE if has_files else _SHUFFLE_BUFFER_SIZE,
        example_split=max(dataset.splits, key=lambda name: dataset.splits[name].records),
    )


def _format_spec(feature: Feature) -> str:
    return format_feature_spec(feature, allow_missing=True, partition_vectors=True)


def _is_ragged(feature: Feature) -> bool:
    ragged_kinds = (ParseSpecKind.VARIABLE_LENGTH, ParseSpecKind.VARIABLE_LENGTH_STEPS)
    return classify_feature(feature) in ragged_kinds


def _format_field_entries(field: Field) -> Iterator[str]:
    """Yields the entries of the dict that `parse` returns for one field and its length."""
    feature = field.stored_features[0]
    parsed = f"row[{feature.key!r}]"
    if field.role == "present":
        if feature.gaps:
            yield f"{field.name!r}: {parsed}.row_lengths(axis=2).to_tensor() > 0,"
        elif not field.feature.shape:
            yield f"{field.name!r}: {parsed}.row_lengths() > 0,"
        return
    components = [
        _format_dense_tensor(feature, field.fill_value) for feature in field.stored_features
    ]
    dense = components[0]
    if len(components) > 1:
        lines = "".join(f"    {component},\n" for component in components)
        dense = f"tf.stack([\n{lines}], axis=-1)"
    decoded = get_feature_type(field.meaning).get_snippet_expression(field, dense)
    yield f"{field.name!r}: {decoded}{_SLICE_BY_ROLE.get(field.role, '')},"
    if field.is_stored_list and field.shape[0] is None and field.role == "value":
        length = f"{parsed}.row_lengths()" if _is_ragged(feature) else f"lengths[{feature.key!r}]"
        yield f"{field.length_name!r}: {length},"
    elif field.length_feature:
        yield f"{field.length_name!r}: {_format_dense_tensor(field.length_feature)},"


def _format_dense_tensor(feature: Feature, fill_value: int | bytes = 0) -> str:
    """Returns an expression for the parsed values of `feature`, padded with `fill_value`."""
    parsed = f"row[{feature.key!r}]"
    if fill_value and classify_feature(feature) is ParseSpecKind.FIXED_LENGTH_STEPS:
        # The parser has padded the steps with 0, and takes no other value.
        ragged = f"tf.RaggedTensor.from_tensor({parsed}, lengths[{feature.key!r}])"
        return f"{ragged}.to_tensor({fill_value!r}, shape={[None, *feature.shape]})"
    if not _is_ragged(feature):
        return parsed
    item_shape = feature.shape[1:] if feature.feature_list else feature.shape
    default = f"{fill_value!r}, " if fill_value else ""
    if not item_shape:  # A scalar that can be missing is parsed as a list of zero or one values.
        return f"{parsed}.to_tensor({default}shape={[None, *feature.shape, 1]})[..., 0]"
    return f"{parsed}.to_tensor({default}shape={[None, *feature.shape]})"
