"""The generated reader needs only TensorFlow, and returns what the loader returns."""

import re

import numpy as np
import pytest

from schemas.snippet import generate_reader_code
from tests.reader_fixtures import create_dataset, get_directory
from tfr_dataset.schema import Feature, Schema


def assert_snippet_matches_loader(dataset):
    code = generate_reader_code(get_directory(dataset))
    assert re.findall(r"(?m)^(?:import|from) (\w+)", code) == ["json", "tensorflow"]
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    actual = next(namespace["load"]("train").as_numpy_iterator())
    options = {"image_size": (224, 224)} if "image/encoded" in dataset.schema else {}
    expected = next(dataset.numpy("train", **options))
    optional_suffixes = ("_present", "_length") if dataset.schema.packed_keys else "_present"
    assert {name for name in expected if not name.endswith(optional_suffixes)} <= set(actual)
    for name, value in actual.items():
        if name == "image":
            assert np.abs(value.astype(int) - expected[name]).mean() < 2
        else:
            np.testing.assert_array_equal(value, expected[name], name)


@pytest.mark.parametrize("kind", ["mnist", "tagging", "packed", "detection"])
def test_snippet_matches_loader(kind, request):
    assert_snippet_matches_loader(request.getfixturevalue(f"{kind}_dataset"))


@pytest.mark.parametrize("split", ["train", "test"])
def test_snippet_decodes_dense_features(unlabeled_dense_dataset, split):
    namespace = {"__name__": "reader"}
    exec(generate_reader_code(get_directory(unlabeled_dense_dataset)), namespace)
    actual = next(namespace["load"](split).as_numpy_iterator())
    expected = next(unlabeled_dense_dataset.numpy(split, image_size=(224, 224)))
    expected["bands"] = next(unlabeled_dense_dataset.numpy(split, x="bands"))  # of a fixed size
    np.testing.assert_allclose(actual.pop("depth").astype(int), expected["depth"], atol=1)
    assert {"mask_ids", "instance_masks", "keypoints", "corners", "bands", "pages"} <= set(actual)
    for name, value in actual.items():
        is_length = name.endswith("_length")  # The snippet's lengths are int32.
        np.testing.assert_array_equal(value, expected[name], name, strict=not is_length)


def test_snippet_flags_missing_values(missing_values_dataset):
    assert_snippet_matches_loader(missing_values_dataset)


@pytest.mark.parametrize("is_feature_list", [False, True])
def test_snippet_pads_with_the_padding_id(tmp_path, is_feature_list):
    feature = Feature(
        "ids", "int64", "token", (None,), feature_list=is_feature_list, vocabulary="v"
    )
    record_type = "sequence_example" if is_feature_list else "example"
    settings = {"vocabularies": {"v": {"pad": 2}}}
    schema = Schema(record_type, (feature,), {"v": ["a", "b", "<pad>"]}, settings=settings)
    assert_snippet_matches_loader(create_dataset(tmp_path, schema, {"ids": [[0, 1, 0], [1], []]}))
