"""The end of a run: publishes the staged dataset or reports the failure, and cleans up.

Each function is idempotent: another try of its bundle may have run before, or may be running now.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from tfr_dataset import storage
from transforms.core.errors import ConversionError, OutputConflictError, StorageError
from transforms.core.flag_inheritance import find_manifest
from transforms.core.logging import logger
from transforms.execution.stage_state import StageState, capture_failure
from transforms.sink import output_files, work_files
from transforms.sink.failure_report import delete_failure_report, write_failure_report
from transforms.sink.input_snapshot import check_files_unchanged, read_input_snapshot
from transforms.sink.parts.item_selection import NothingToAppend
from transforms.sink.publication import StagedDataset, commit_dataset, finish_commit


class RunOutcome(NamedTuple):
    """A run that is published or reported, and still has its lock and its work files.

    Attributes:
        state: The state before the commit.
        failure: The error to fail the job with, if any.
        deletes_work_files: Whether neither the dataset nor a resumed run needs the work files.
    """

    state: StageState
    failure: ConversionError | None
    deletes_work_files: bool


def finalize_run(state: StageState) -> str:
    """Runs `publish_or_report` and then `release_output` for `state`."""
    return release_output(publish_or_report(state))


def commit_run(state: StageState, *, is_copied: bool = False) -> None:
    """Commits the dataset of `state` unless that is done, with `is_copied` for `commit_dataset`."""
    if state.is_active and not is_committed(state):
        commit_dataset(
            state.results.get_result(StagedDataset), state.output_lock, is_copied=is_copied
        )


def publish_or_report(state: StageState, *, needs_commit: bool = True) -> RunOutcome:
    """Publishes the dataset of `state`, or writes the report of its failure.

    Args:
        state: The state after the last step.
        needs_commit: False if an earlier stage has called `commit_run`.
    """
    lock = state.output_lock

    def publish() -> None:
        if state.failure and not isinstance(state.failure, NothingToAppend):
            return
        with lock.hold():
            if needs_commit:
                commit_run(state)
            finish_commit(lock)  # A run that has nothing to do still finishes a killed one.

    failure = capture_failure(state, publish).failure
    if isinstance(failure, NothingToAppend) or (failure and _is_published(state)):
        failure = None
    if failure is None:
        return RunOutcome(state, None, deletes_work_files=True)
    if state.has_started:
        failure = _find_root_cause(state, failure)
    return RunOutcome(state, failure, _report_failure(state, failure))


def release_output(outcome: RunOutcome) -> str:
    """Deletes the remaining work files, releases the lock, and returns the output directory.

    Raises:
        ConversionError: The failure of the run.
    """
    state, failure, deletes_work_files = outcome
    directory, lock = state.output_directory, state.output_lock
    try:
        if deletes_work_files:
            with suppress_cleanup_errors(failure), lock.hold():
                work_files.delete_work_directories(directory)
                storage.remove_tree(work_files.get_rows_directory(directory))
                if not failure:
                    delete_failure_report(directory)
    finally:
        is_commit_failure = failure is not None and state.is_active
        lock.release(may_retry=is_commit_failure and state.runner.retries_bundles)
    if failure:
        raise failure
    return directory


@contextmanager
def suppress_cleanup_errors(failure: ConversionError | None) -> Iterator[None]:
    """Keeps an error in its block from replacing the run's `failure`, or its success for None."""
    try:
        yield
    except (OSError, ConversionError) as error:
        if not failure and not isinstance(error, OutputConflictError):
            logger.warning(
                "The dataset is published, but deleting its work files failed: %s", error
            )


def is_committed(state: StageState) -> bool:
    """Returns whether the output directory holds the dataset of the run of `state`."""
    directory = state.output_directory
    manifest = find_manifest(directory)
    if manifest is None or manifest.run_id != state.run_id:
        return False
    if manifest.version > 1:
        return True
    # The corrupt dataset that this run replaces has the same run id.
    is_complete = output_files.find_complete_manifest(directory, state.run_id) is not None
    return is_complete and output_files.has_valid_checksums(directory, manifest)


def _is_published(state: StageState) -> bool:
    """Returns whether another try of this bundle has committed the run and finished."""
    with suppress(OSError, ConversionError):
        is_finished = state.has_started and not output_files.read_journal(state.output_directory)
        return is_finished and is_committed(state)
    return False


def _find_root_cause(state: StageState, failure: ConversionError) -> ConversionError:
    """Returns the error for an input file that changed, which may look corrupt, or else `failure`.

    Only the first batch of files is checked, because this runs on one worker.
    """
    if isinstance(failure, OutputConflictError):
        return failure
    try:
        for files in islice(read_input_snapshot(state.run), 1):
            check_files_unchanged(files)
    except ConversionError as error:
        return error
    except OSError:
        pass
    return failure


def _report_failure(state: StageState, failure: ConversionError) -> bool:
    """Writes the report and undoes any commit. Returns whether to delete the work files."""
    if isinstance(failure, OutputConflictError):
        return False  # The output directory is not this run's to change.
    with suppress_cleanup_errors(failure), state.output_lock.hold():
        with suppress_cleanup_errors(failure):
            write_failure_report(state, failure)
        if not isinstance(failure, StorageError):  # That one is resumable.
            finish_commit(state.output_lock)
            return state.has_started
    return False
