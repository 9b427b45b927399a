"""The pipelines on a Dask scheduler and workers that run as separate processes."""

import threading
from functools import wraps

import pytest

from tests.integration.cloud.workloads import (
    ALL_PIPELINES,
    list_relative_paths,
    read_shards,
    run_pipeline,
    write_input,
)
from transforms.core.errors import ConversionError, UsageError
from transforms.runners import dask

pytestmark = pytest.mark.slow

MNIST = "mnist_to_tfr"


@pytest.fixture
def dask_flags(dask_cluster):
    return dask_cluster.flags


@pytest.mark.parametrize("pipeline", ALL_PIPELINES)
def test_shards_match_the_local_runner(dask_flags, get_local_shards, pipeline, tmp_path):
    input_directory = write_input(pipeline, tmp_path / "in")
    manifest = run_pipeline(pipeline, input_directory, tmp_path / "out", **dask_flags)
    assert read_shards(tmp_path / "out") == get_local_shards(pipeline)
    assert list_relative_paths(tmp_path / "out") == {"manifest.json", *manifest.checksums}


def test_too_many_rejects_fail_the_command(dask_flags, tmp_path):
    input_directory = write_input(MNIST, tmp_path / "in")
    (tmp_path / "classes.txt").write_text("zero\none\n")
    flags = {"class_names": tmp_path / "classes.txt", **dask_flags}
    with pytest.raises(ConversionError, match=r"^240 of the 300 items"):
        run_pipeline(MNIST, input_directory, tmp_path / "out", **flags)
    assert all(path.startswith("_failed/") for path in list_relative_paths(tmp_path / "out"))


def test_scheduler_address_is_required(tmp_path):
    with pytest.raises(UsageError, match="requires --dask_client_address"):
        run_pipeline(MNIST, tmp_path / "in", tmp_path / "out", runner="DaskRunner")


def test_workers_must_share_the_output_directory(dask_flags, tmp_path, monkeypatch):
    monkeypatch.setattr(dask, "get_lock_path", lambda directory: str(tmp_path / "unshared"))
    with pytest.raises(UsageError, match="cannot access --output"):
        run_pipeline(MNIST, tmp_path / "in", tmp_path / "out", **dask_flags)


def test_workers_must_have_the_same_code_version(dask_flags, tmp_path, monkeypatch):
    compute_other_version = wraps(dask.compute_code_version)(lambda: "edited")
    monkeypatch.setattr(dask, "compute_code_version", compute_other_version)
    with pytest.raises(ConversionError, match="another version"):
        run_pipeline(MNIST, tmp_path / "in", tmp_path / "out", **dask_flags)


def test_job_recovers_from_a_worker_killed_while_writing_shards(
    dask_cluster, dask_flags, gcs, get_local_shards
):
    first_read = threading.Semaphore()

    def kill_first_spill_reader(method, target):
        is_spill_read = "EncodeRecords%2Fsplit-" in target and "alt=media" in target
        if is_spill_read and first_read.acquire(blocking=False):
            dask_cluster.kill_busy_worker()

    input_directory = write_input(MNIST, "gs://bucket/in")
    gcs.before_request = kill_first_spill_reader
    manifest = run_pipeline(MNIST, input_directory, "gs://bucket/out", **dask_flags)
    assert len(dask_cluster.client.nthreads()) == 1
    assert read_shards("gs://bucket/out") == get_local_shards(MNIST)
    assert list_relative_paths("gs://bucket/out") == {"manifest.json", *manifest.checksums}
