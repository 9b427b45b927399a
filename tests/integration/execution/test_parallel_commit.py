"""Tasks copy the staged files and delete the work files, on a runner like Dataflow."""

import errno
from pathlib import Path

import pytest

from pipelines.inspection import verify
from tests.integration.execution.sources import build_pipeline
from tests.oracles import read_shard_bytes
from tests.runner_fixtures import InProcessDataflowRunner
from tfr_dataset import storage
from tfr_dataset.format import layout
from transforms import ConversionError
from transforms.core.errors import StorageError
from transforms.execution.output_lock import file_lock
from transforms.sink import commit, finalization, publication


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(commit, "FILES_PER_TASK", 3)
    monkeypatch.setattr(file_lock, "IDLE_TIMEOUT_SECONDS", 0.05)


def run_pipeline(directory, **flags):
    build_pipeline(InProcessDataflowRunner, directory, **flags).run()


def call_before(monkeypatch, module, name, callback):
    function = getattr(module, name)

    def call_function(*arguments, **options):
        callback(*arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, call_function)


def list_files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_tasks_do_the_work_of_the_serial_stages(tmp_path, monkeypatch, expected_shards):
    serial_copies, remaining_files = [], set()

    def record_serial_copies(state):
        assert not (tmp_path / layout.TFDS_INFO).exists()
        call_before(monkeypatch, storage, "copy", lambda _, path: serial_copies.append(path))

    def record_remaining_files(outcome):
        remaining_files.update(list_files(tmp_path / "_work"))

    call_before(monkeypatch, finalization, "commit_run", record_serial_copies)
    call_before(monkeypatch, finalization, "release_output", record_remaining_files)
    run_pipeline(tmp_path)
    assert serial_copies == [str(tmp_path / layout.TFDS_INFO)]
    assert remaining_files == {"lock"}
    assert read_shard_bytes(tmp_path) == expected_shards
    assert not (tmp_path / "_work").exists()


def test_tasks_delete_the_work_files_of_a_failed_run(tmp_path, monkeypatch):
    listings = []
    call_before(
        monkeypatch, finalization, "release_output", lambda _: listings.append(list_files(tmp_path))
    )
    with pytest.raises(ConversionError, match="--max_rejected"):
        run_pipeline(tmp_path, max_rejected=0)
    assert listings[0] == {"_work/lock", "_failed/rejects.jsonl", "_failed/report.html"}
    assert len((tmp_path / "_failed/rejects.jsonl").read_text().splitlines()) == 10


def test_copies_that_another_try_has_undone_are_repeated(tmp_path, monkeypatch, expected_shards):
    def undo_commit(state):
        publication.finish_commit(state.output_lock)
        assert not list(tmp_path.glob("*.tfrecord*"))

    call_before(monkeypatch, finalization, "commit_run", undo_commit)
    run_pipeline(tmp_path)
    assert read_shard_bytes(tmp_path) == expected_shards


def test_a_missing_staged_file_undoes_the_copies_of_other_tasks(tmp_path, monkeypatch):
    def delete_last_shard(source, target):
        if "00002-of" in target:
            Path(source).unlink(missing_ok=True)

    call_before(monkeypatch, storage, "copy", delete_last_shard)
    with pytest.raises(ConversionError, match="this file is missing"):
        run_pipeline(tmp_path)
    assert list_files(tmp_path) == {"_failed/rejects.jsonl", "_failed/report.html"}


def test_a_job_that_failed_while_copying_is_resumed(tmp_path, monkeypatch, expected_shards):
    def fail_on_last_shard(source, target):
        if "00002-of" in target:
            raise OSError(errno.EIO, "The request failed", target)

    with monkeypatch.context() as patch:
        call_before(patch, storage, "copy", fail_on_last_shard)
        with pytest.raises(StorageError):
            run_pipeline(tmp_path)
    assert not (tmp_path / "manifest.json").exists()
    run_pipeline(tmp_path)
    assert read_shard_bytes(tmp_path) == expected_shards


def record_stage_calls(monkeypatch):
    """Returns a list that receives the function and the arguments of each bundle."""
    calls = []
    names = ("_list_tasks", "_process_task", "_commit", "_publish")
    for name in (*names, "_list_deletions", "_delete_files"):

        def record_call(*arguments, function=getattr(commit, name)):  # noqa: B008
            key, values = arguments[-1]
            calls.append((function, (*arguments[:-1], (key, list(values)))))
            return function(*calls[-1][1])

        # Beam pickles a stage's function by value, unless a module has it.
        record_call.__module__, record_call.__qualname__ = commit.__name__, name
        monkeypatch.setattr(commit, name, record_call)
    return calls


def test_tasks_overwrite_a_dataset_and_their_duplicates_change_nothing(
    tmp_path, monkeypatch, expected_shards
):
    run_pipeline(tmp_path, seed=1)
    old_files = list_files(tmp_path)
    calls, serial_names = record_stage_calls(monkeypatch), set()

    def record_change(*paths):
        if calls and calls[-1][0].__name__ != "_process_task" and Path(paths[-1]).is_file():
            serial_names.add(str(Path(paths[-1]).relative_to(tmp_path)))

    for name in ("copy", "remove"):
        call_before(monkeypatch, storage, name, record_change)
    run_pipeline(tmp_path, overwrite=True)
    assert read_shard_bytes(tmp_path) == expected_shards
    run_pipeline(tmp_path, overwrite=True, name="other")
    assert not [name for name in list_files(tmp_path) & old_files if ".tfrecord" in name]
    assert serial_names & old_files == {layout.TFDS_INFO}

    expected = {name: (tmp_path / name).read_bytes() for name in list_files(tmp_path)}
    for function, arguments in list(calls):
        list(function(*arguments))
    assert {name: (tmp_path / name).read_bytes() for name in list_files(tmp_path)} == expected


@pytest.mark.parametrize("operation", ["copy", "remove"])
def test_a_job_that_failed_after_its_commit_is_finished(tmp_path, monkeypatch, operation):
    run_pipeline(tmp_path, seed=1, num_shards=3 if operation == "copy" else 4)

    def fail_on_last_shard(*paths):
        if "00002-of" in paths[-1] and Path(paths[-1]).parent == tmp_path:
            raise OSError(errno.EIO, "The request failed", paths[-1])

    with monkeypatch.context() as patch:
        call_before(patch, storage, operation, fail_on_last_shard)
        with pytest.raises(StorageError):
            run_pipeline(tmp_path, overwrite=True)
    assert verify.run_command([str(tmp_path)]).is_ok
    run_pipeline(tmp_path, overwrite=True)
    assert verify.run_command([str(tmp_path)]).is_ok
    assert {path.name[-5:] for path in tmp_path.glob("*.tfrecord*")} == {"00003"}
    assert not (tmp_path / "_work").exists()
