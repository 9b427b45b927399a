"""The pipelines on Cloud Storage, with failed requests, retried bundles and concurrent runs."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import pytest

from pipelines import mnist_to_tfr
from tests.integration.cloud.workloads import (
    ALL_PIPELINES,
    PIPELINES,
    list_relative_paths,
    read_shards,
    run_pipeline,
    write_input,
)
from tfr_dataset import storage
from tfr_dataset.format.manifest import Manifest
from transforms.core.errors import ConversionError, OutputConflictError, StorageError
from transforms.execution.output_lock import lease
from transforms.execution.shuffle import regroup

pytestmark = pytest.mark.slow

INPUT_URL = "gs://bucket/in"
OUTPUT_URL = "gs://bucket/out"
LEASE_URL = f"{OUTPUT_URL}/_work/lock"
MNIST = "mnist_to_tfr"
SPILL_TARGET = re.compile(r"EncodeRecords(/|%2F)split-")
TIMEOUT_SECONDS = 100


@pytest.fixture
def fast_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.03)


def assert_contains_only_the_dataset(directory):
    assert list_relative_paths(directory) == {"manifest.json", *Manifest.load(directory).checksums}


def deny_requests(gcs, denied_method, target_pattern):
    def get_error_status(method, target):
        if method == denied_method and re.search(target_pattern, target):
            return HTTPStatus.FORBIDDEN.value
        return None

    gcs.before_request = get_error_status


@pytest.mark.parametrize("fault_rate", [0, 0.08])
@pytest.mark.parametrize("pipeline", ALL_PIPELINES)
def test_shards_match_those_on_a_local_disk(gcs, get_local_shards, pipeline, fault_rate):
    write_input(pipeline, INPUT_URL)
    gcs.fault_rate, gcs.page_size = fault_rate, 7
    run_pipeline(pipeline, INPUT_URL, OUTPUT_URL)
    gcs.fault_rate = 0
    expected_fault_kind_count = 3 if fault_rate else 0
    assert len(gcs.faults) == expected_fault_kind_count
    assert read_shards(OUTPUT_URL) == get_local_shards(pipeline)
    assert_contains_only_the_dataset(OUTPUT_URL)


def test_regrouping_spills_does_not_change_the_shards(gcs, monkeypatch, tmp_path):
    def write_train_inputs(directory):
        return [f"train={write_input(MNIST, f'{directory}/{seed}', seed)}" for seed in range(2)]

    monkeypatch.setattr(regroup, "MAX_REMOTE_SPILLS", 1)
    mnist_to_tfr.run(input=write_train_inputs(tmp_path), output=tmp_path / "out", name="data")
    mnist_to_tfr.run(input=write_train_inputs(INPUT_URL), output=OUTPUT_URL, name="data")
    assert any(re.search(r"RegroupSpills%2FWriteShards%2F\d", target) for _, target in gcs.requests)
    assert read_shards(OUTPUT_URL) == read_shards(tmp_path / "out") != {}


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_bundle_may_run_twice(gcs, get_local_shards, pipeline, tmp_path):
    for root in ("gs://bucket", tmp_path):
        input_directory = write_input(pipeline, f"{root}/in")
        run_pipeline(pipeline, input_directory, f"{root}/out", direct_runner_bundle_repeat=2)
        assert read_shards(f"{root}/out") == get_local_shards(pipeline)
        assert_contains_only_the_dataset(f"{root}/out")


def test_rerun_changes_nothing_unless_it_may_overwrite(gcs):
    write_input(MNIST, INPUT_URL)
    first_manifest = run_pipeline(MNIST, INPUT_URL, OUTPUT_URL)
    storage.write(f"{OUTPUT_URL}/notes.txt", b"a user's file")
    initial_files = list(storage.walk(OUTPUT_URL))
    assert run_pipeline(MNIST, INPUT_URL, OUTPUT_URL) == first_manifest
    write_input(MNIST, INPUT_URL)  # The same bytes, with new generation numbers.
    with pytest.raises(OutputConflictError, match="--overwrite"):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL)
    assert list(storage.walk(OUTPUT_URL)) == initial_files
    flags = {"overwrite": True, "num_shards": 1, "schema_from": OUTPUT_URL}
    new_manifest = run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, **flags)
    assert new_manifest.fingerprint == first_manifest.fingerprint
    assert list_relative_paths(OUTPUT_URL) == {
        "manifest.json",
        "notes.txt",
        *new_manifest.checksums,
    }


@pytest.mark.parametrize(
    ("method", "target_pattern"),
    [
        ("DELETE", r"/o/out%2Fdataset_info"),
        ("POST", r"test\.tfrecord-00001-of-00003/rewriteTo"),
    ],
)
def test_interrupted_commit_leaves_the_new_dataset_and_resumes(
    gcs, get_local_shards, method, target_pattern
):
    run_pipeline(MNIST, write_input(MNIST, "gs://bucket/old", seed=1), OUTPUT_URL)
    write_input(MNIST, INPUT_URL)
    deny_requests(gcs, method, target_pattern)
    with pytest.raises(StorageError, match="denied"):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, overwrite=True)
    gcs.reset()
    shards = [
        shard for split in Manifest.load(OUTPUT_URL).splits.values() for shard in split.shards
    ]
    contents = {storage.read(f"{OUTPUT_URL}/{shard.path}") for shard in shards}
    assert contents == set(get_local_shards(MNIST).values())
    run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, overwrite=True)
    input_reads = [
        target for _, target in gcs.requests if "/o/in%2F" in target and "media" in target
    ]
    assert not input_reads
    assert read_shards(OUTPUT_URL) == get_local_shards(MNIST)
    assert_contains_only_the_dataset(OUTPUT_URL)


def test_partially_deleted_work_is_not_resumed(gcs, get_local_shards):
    write_input(MNIST, INPUT_URL)
    deny_requests(gcs, "POST", "rewriteTo")
    with pytest.raises(StorageError):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL)
    # A different run deletes the first run's staged files, but fails to delete its checkpoints.
    deny_requests(gcs, "DELETE", r"%2Fcheckpoints%2F\w+%2Fresult\b")
    with pytest.raises(StorageError):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, seed=1)
    gcs.reset()
    run_pipeline(MNIST, INPUT_URL, OUTPUT_URL)
    assert read_shards(OUTPUT_URL) == get_local_shards(MNIST)


def test_second_concurrent_run_fails(gcs, get_local_shards, fast_heartbeat):
    write_input(MNIST, INPUT_URL)
    first_run_paused, resume_first_run = threading.Event(), threading.Event()

    def pause_at_spill(method, target):
        if SPILL_TARGET.search(target):
            first_run_paused.set()
            resume_first_run.wait(TIMEOUT_SECONDS)

    gcs.before_request = pause_at_spill
    with ThreadPoolExecutor(1) as executor:
        first_run = executor.submit(run_pipeline, MNIST, INPUT_URL, OUTPUT_URL)
        try:
            assert first_run_paused.wait(TIMEOUT_SECONDS)
            with pytest.raises(OutputConflictError, match="Another run is writing"):
                run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, seed=1, overwrite=True)
        finally:
            resume_first_run.set()
        first_run.result()
    assert read_shards(OUTPUT_URL) == get_local_shards(MNIST)
    assert_contains_only_the_dataset(OUTPUT_URL)


def test_exactly_one_attempt_acquires_a_free_lease_despite_lost_responses(gcs):
    attempt_ids = list("abcdefgh")
    barrier = threading.Barrier(len(attempt_ids))

    class SynchronizedLock(lease.LeaseOutputLock):
        """Makes every attempt see the lease as free before any of them writes it."""

        def _replace_lease(self, expected, attempt_id):
            barrier.wait(TIMEOUT_SECONDS)
            super()._replace_lease(expected, attempt_id)

    gcs.fault_rate = 0.3
    with ThreadPoolExecutor(len(attempt_ids)) as executor:
        futures = {
            attempt_id: executor.submit(SynchronizedLock(OUTPUT_URL, attempt_id).acquire)
            for attempt_id in attempt_ids
        }
    (holder_id,) = (
        attempt_id
        for attempt_id, future in futures.items()
        if not isinstance(future.exception(), OutputConflictError)
    )
    assert storage.read(LEASE_URL).decode() == holder_id


def test_lease_of_a_killed_run_expires(gcs, get_local_shards, fast_heartbeat, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_TIMEOUT_SECONDS", 0.1)
    storage.write(LEASE_URL, b"killed-attempt")
    run_pipeline(MNIST, write_input(MNIST, INPUT_URL), OUTPUT_URL)
    assert read_shards(OUTPUT_URL) == get_local_shards(MNIST)
    assert_contains_only_the_dataset(OUTPUT_URL)


def test_run_that_lost_its_lease_publishes_nothing(gcs):
    def take_over_lease(method, target):
        if SPILL_TARGET.search(target):
            gcs.before_request = lambda method, target: None
            storage.write(LEASE_URL, b"other-attempt")

    write_input(MNIST, INPUT_URL)
    gcs.before_request = take_over_lease
    with pytest.raises(ConversionError, match="took over"):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL)
    assert all(path.startswith("_work/") for path in list_relative_paths(OUTPUT_URL))
    assert storage.read(LEASE_URL) == b"other-attempt"
