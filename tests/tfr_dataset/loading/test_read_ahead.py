"""The read-ahead variable is set only while TensorFlow can still see it."""

import os
import sys

import pytest

from tfr_dataset import storage
from tfr_dataset.loading.read_ahead import READ_AHEAD_VARIABLE, disable_read_ahead


@pytest.mark.parametrize(
    ("is_remote", "is_imported", "initial_value", "expected_value"),
    [
        (True, False, None, "0"),
        (True, False, "16", "16"),
        (True, True, None, None),
        (False, False, None, None),
    ],
)
def test_variable_is_set_only_for_a_bucket_before_the_import(
    tagging_dataset, monkeypatch, is_remote, is_imported, initial_value, expected_value
):
    splits = tagging_dataset.list_weighted_splits("train")
    monkeypatch.setattr(storage, "is_remote", lambda path: is_remote)
    environment = {READ_AHEAD_VARIABLE: initial_value} if initial_value else {}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    if not is_imported:
        del sys.modules["tensorflow"]
    disable_read_ahead(splits)
    assert environment.get(READ_AHEAD_VARIABLE) == expected_value
