"""The last stages: publishing the staged dataset, or reporting the run's failure.

On a runner whose GroupByKey is on disk, a dataset may have millions of files, so tasks make
every copy and deletion. Elsewhere that would only add stages to a short run.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import Any

import apache_beam as beam

from tfr_dataset import storage
from tfr_dataset.format import layout
from transforms.core.errors import OutputConflictError
from transforms.execution.runner_capabilities import get_runner_capabilities
from transforms.execution.stage_state import StageState, capture_failure
from transforms.sink import finalization, publication, work_files
from transforms.sink.finalization import RunOutcome

FILES_PER_TASK = 1024

type _Keyed[T] = tuple[int, T]
type _Files = dict[str, str]  # Relative paths, as the functions of `publication` take them.
type _FileTask = tuple[StageState, _Files]
type _DeleteTask = tuple[RunOutcome, tuple[str, ...]]


class Commit(beam.PTransform):
    """Takes a PCollection of one `StageState`, and returns one of the output directory.

    A state that holds a failure fails the job.
    """

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        """Finalizes the run for the one element of `states`."""
        # The GroupByKey keeps a retry of these stages from repeating earlier stages, whose work
        # files may be deleted by then.
        groups = _map_and_group(states, "AddKey", lambda state: [(0, state)])
        if not get_runner_capabilities(states.pipeline).groups_on_disk:
            return groups | "Finalize" >> beam.MapTuple(_finalize_run)
        for label, function in (
            ("ListNewFiles", partial(_list_tasks, _list_new_files)),
            ("CopyNewFiles", partial(_process_task, publication.copy_staged_files)),
            ("Commit", _commit),
            ("ListReplacedFiles", partial(_list_tasks, _list_replaced_files)),
            ("ReplaceFiles", partial(_process_task, publication.replace_files)),
            ("ListObsoleteFiles", partial(_list_tasks, _list_obsolete_files)),
            ("RetireFiles", partial(_process_task, publication.retire_files)),
            ("Publish", _publish),
            ("ListDeletions", _list_deletions),
            ("DeleteFiles", _delete_files),
        ):
            groups = _map_and_group(groups, label, function)
        return groups | "Finalize" >> beam.MapTuple(_release_output)


def _map_and_group(
    elements: beam.PCollection, label: str, function: Callable[[Any], Iterable[_Keyed[Any]]]
) -> beam.PCollection:
    emit_keyed_values = beam.FlatMap(function).with_input_types(Any)
    keyed_values = elements | label >> emit_keyed_values.with_output_types(tuple[int, Any])
    return keyed_values | f"GroupAfter{label}" >> beam.GroupByKey()


def _finalize_run(key: int, states: Iterable[StageState]) -> str:
    return finalization.finalize_run(next(iter(states)))


def _list_new_files(state: StageState) -> _Files:
    if not state.is_active or finalization.is_committed(state):
        return {}
    staged = state.results.get_result(publication.StagedDataset)
    return _omit_tfds_file(publication.begin_commit(staged, state.output_lock))


def _list_replaced_files(state: StageState) -> _Files:
    return _omit_tfds_file(publication.begin_replacement(state.output_lock))


def _list_obsolete_files(state: StageState) -> _Files:
    publication.publish_staged_files(state.output_lock, is_copied=True)
    return publication.list_obsolete_files(state.output_lock)


def _omit_tfds_file(sources: _Files) -> _Files:
    """It must appear after the shards."""
    return {name: path for name, path in sources.items() if name != layout.TFDS_INFO}


def _run_locked(state: StageState, action: Callable[[], None]) -> StageState:
    """Returns `state` after `action`, which is skipped if the run has failed."""

    def run_action() -> None:
        with state.output_lock.hold():
            action()

    return state if state.failure else capture_failure(state, run_action)


def _select_state(group: _Keyed[Iterable[StageState]]) -> StageState:
    return min(group[1], key=lambda state: state.failure is None)


def _list_tasks(
    list_files: Callable[[StageState], _Files], group: _Keyed[Iterable[StageState]]
) -> Iterator[_Keyed[_FileTask]]:
    """Yields a task without files, and then the tasks for the result of `list_files`."""
    state = _select_state(group)
    files: _Files = {}
    next_state = _run_locked(state, lambda: files.update(list_files(state)))
    yield 0, (next_state, {})
    for index, batch in enumerate(batched(files.items(), FILES_PER_TASK, strict=False), 1):
        yield index, (next_state, dict(batch))


def _process_task(
    process_files: Callable[[str, _Files], None], group: _Keyed[Iterable[_FileTask]]
) -> Iterator[_Keyed[StageState]]:
    """Yields the state if this is the first task, or if it has failed."""
    state, files = next(iter(group[1]))
    if files:
        state = _run_locked(state, partial(process_files, state.output_directory, files))
    if group[0] == 0 or state.failure:
        yield 0, state


def _commit(group: _Keyed[Iterable[StageState]]) -> Iterator[_Keyed[StageState]]:
    """It is a short stage of its own, because a retry after the commit reads every shard."""
    state = _select_state(group)
    yield 0, _run_locked(state, partial(finalization.commit_run, state, is_copied=True))


def _publish(group: _Keyed[Iterable[StageState]]) -> Iterator[_Keyed[RunOutcome]]:
    yield 0, finalization.publish_or_report(_select_state(group), needs_commit=False)


def _list_deletions(group: _Keyed[Iterable[RunOutcome]]) -> Iterator[_Keyed[_DeleteTask]]:
    outcome = next(iter(group[1]))
    state = outcome.state
    yield 0, (outcome, ())
    if outcome.deletes_work_files:
        with finalization.suppress_cleanup_errors(outcome.failure), state.output_lock.hold():
            paths = work_files.discard_work_files(state.output_directory)
            for index, batch in enumerate(batched(paths, FILES_PER_TASK, strict=False), 1):
                yield index, (outcome, batch)


def _delete_files(group: _Keyed[Iterable[_DeleteTask]]) -> Iterator[_Keyed[RunOutcome]]:
    """Yields the outcome if this is the first task. `release_output` deletes what it leaves."""
    outcome, paths = next(iter(group[1]))
    if group[0] == 0:
        yield 0, outcome
        return
    state = outcome.state
    with suppress(OSError, OutputConflictError), state.output_lock.hold():
        list(storage.map_concurrently(state.output_directory, storage.remove, paths))


def _release_output(key: int, outcomes: Iterable[RunOutcome]) -> str:
    return finalization.release_output(next(iter(outcomes)))
