"""The graph of `tf_data` is self-contained, so a TPU host or a tf.data service worker can run it.

TensorFlow's own file system cannot use the emulator, so a graph with gs:// paths is never iterated.
"""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfr_dataset
from tests.integration.cloud.workloads import PIPELINES, run_pipeline, write_input
from tests.reader_fixtures import ID_FEATURE, concatenate_field, create_dataset, read_batches
from tfr_dataset import storage
from tfr_dataset.loading.read_ahead import READ_AHEAD_VARIABLE
from tfr_dataset.schema import Schema

ID_SCHEMA = Schema("example", (ID_FEATURE,))
RECORD_COUNT = 30_001
PRINT_IDS_SCRIPT = """
import sys
import tensorflow as tf
variant = tf.raw_ops.DatasetFromGraph(graph_def=sys.stdin.buffer.read())
for ids in tf.data.experimental.from_variant(variant, tf.TensorSpec([None], tf.int64)):
    print(*ids.numpy())
"""


def serialize_graph(batches):
    variant = tf.data.experimental.to_variant(batches)
    return tf.raw_ops.DatasetToGraphV2(input_dataset=variant).numpy()


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_graph_on_cloud_storage_has_no_python_callback(gcs, pipeline, tmp_path):
    run_pipeline(pipeline, write_input(pipeline, tmp_path), "gs://bucket/out")
    options = {"image_size": (8, 8)} if pipeline == "images_to_tfr" else {}
    batches = tfr_dataset.open("gs://bucket/out").tf_data("train", shuffle=True, **options)
    serialized_graph = serialize_graph(batches)
    assert b"gs://bucket/out/data-train.tfrecord-00000" in serialized_graph
    assert b"Fingerprint" in serialized_graph
    assert b"PyFunc" not in serialized_graph  # also matches EagerPyFunc and PyFuncStateless


def test_remote_graph_gives_the_numpy_order_in_another_process(tmp_path, monkeypatch):
    monkeypatch.setenv(READ_AHEAD_VARIABLE, "0")
    dataset = create_dataset(tmp_path, ID_SCHEMA, {"id": range(RECORD_COUNT)}, num_shards=11)
    options = {"batch_size": 500, "shuffle": True, "seed": 1, "part": (1, 3), "x": "id"}
    expected_ids = np.concatenate(read_batches(dataset, "numpy", **options)).tolist()
    local_store = storage.get_store(str(tmp_path))
    monkeypatch.setattr(storage, "is_remote", lambda path: True)
    monkeypatch.setattr(storage, "get_store", lambda path: local_store)
    serialized_graph = serialize_graph(dataset.tf_data("train", **options))
    process = subprocess.run(
        [sys.executable, "-c", PRINT_IDS_SCRIPT],
        input=serialized_graph,
        stdout=subprocess.PIPE,
        check=True,
    )
    assert list(map(int, process.stdout.split())) == expected_ids


def test_default_read_ahead_gives_each_host_one_long_run(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv(READ_AHEAD_VARIABLE, raising=False)
    dataset = create_dataset(tmp_path, ID_SCHEMA, {"id": range(30_000)})
    local_store = storage.get_store(str(tmp_path))
    monkeypatch.setattr(storage, "is_remote", lambda path: True)
    monkeypatch.setattr(storage, "get_store", lambda path: local_store)
    options = {"batch_size": 500, "shuffle": True, "part": (1, 3), "x": "id"}
    ids = np.sort(np.concatenate(read_batches(dataset, "tf_data", **options)))
    assert len(ids) == 10_000
    assert np.count_nonzero(np.diff(ids) != 1) <= 1  # The run may wrap around the split's end.
    assert f"{READ_AHEAD_VARIABLE}=0" in caplog.text


def test_requester_pays_path_is_refused_with_the_remedy(gcs):
    dataset = create_dataset("gs://my-project@bucket/out", ID_SCHEMA, {"id": range(3)})
    with pytest.raises(tfr_dataset.DatasetError, match=r"cannot name a billing project.*numpy"):
        dataset.tf_data("train")
    assert concatenate_field(read_batches(dataset, "numpy"), "id") == [0, 1, 2]
