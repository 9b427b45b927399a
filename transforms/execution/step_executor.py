"""Calls a step's methods with checkpoints, the output lock and failure handling.

The task list, each task's result and the step's result are work files that are written atomically.
A bundle can therefore run twice, and a rerun skips finished work.
"""

import functools
import typing
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from types import NoneType
from typing import Any

from tfr_dataset import storage
from transforms.core.logging import report_progress
from transforms.execution.checkpoint import load_checkpoint, save_checkpoint, serialize_value
from transforms.execution.retries import run_unless_done
from transforms.execution.run_context import RunContext
from transforms.execution.stage_state import StageState, capture_failure, failed_attempts
from transforms.execution.step import Step
from transforms.execution.step_results import StepResults
from transforms.execution.task_results import TaskResults

type AnyStep = Step[Any, Any, Any, Any]


@dataclass(frozen=True)
class Task[T]:
    """A Beam element that stands for one task of a step.

    Attributes:
        state: The state of the run before the step.
        index: The position of the task.
        task_count: The number of tasks in the step.
        load: Returns the task's input. It is called only if the task has work to do. It is None
            in the placeholder that carries `state` through a step without tasks.
    """

    state: StageState
    index: int = 0
    task_count: int = 0
    load: Callable[[], T] | None = None


@dataclass(frozen=True)
class StepExecutor:
    """The functions that Beam runs for one step.

    Attributes:
        step_type: The class of the step.
        constants: The values of its fields that are known when the graph is built.
        suffix: Distinguishes the uses of a class that occurs several times in the graph.
    """

    step_type: type[AnyStep]
    constants: Mapping[str, object] = field(default_factory=dict, compare=False)
    suffix: str = ""

    @property
    def name(self) -> str:
        """The name of the step's transforms and of its checkpoint directory."""
        return self.step_type.__name__ + self.suffix

    @property
    def is_parallel(self) -> bool:
        """Whether the step defines tasks."""
        return self.step_type.list_tasks is not Step.list_tasks

    def create_step(self, results: StepResults) -> AnyStep:
        """Returns the step, with its constants and those of the earlier `results` that it needs."""
        return _create_step(self, results)

    def has_result(self, state: StageState) -> bool:
        """Returns whether the step has finished in the run of `state`."""
        return storage.stat(self._get_checkpoint_path(state, "result")) is not None

    def has_task_result(self, task: Task[Any]) -> bool:
        """Returns whether `task` has a checkpoint."""
        return self._get_task_results(task).has_result(task.index)

    def run_serially(self, state: StageState) -> StageState:
        """Runs a step that is not parallel, and returns the state that follows `state`."""
        return self.merge_results([Task(state)])

    def list_tasks(self, state: StageState) -> list[Task[Any]]:
        """Returns the step's tasks, or one placeholder if there is nothing to process."""
        tasks: list[Task[Any]] = []

        def load_tasks() -> None:
            if self.has_result(state):
                return
            path = self._get_checkpoint_path(state, "task_locations")
            with state.output_lock.hold():
                run_unless_done(lambda: self._save_tasks(state, path), lambda: storage.stat(path))
            locations = load_checkpoint(path)
            for index, location in enumerate(locations):
                load = functools.partial(load_checkpoint, *location)
                tasks.append(Task(state, index, len(locations), load))

        next_state = capture_failure(state, load_tasks) if state.is_active else state
        return tasks or [Task(next_state)]

    def process_task(
        self,
        task: Task[Any],
        process: Callable[[Any, int, Any], object] | None = None,
        is_done: Callable[[Task[Any]], bool] | None = None,
    ) -> list[Task[None]]:
        """Processes `task`, unless another try has done so.

        Args:
            task: An element from `list_tasks`, or from upstream.
            process: Called in place of the step's `process_task`, with the step first.
            is_done: Returns whether there is nothing to do. The default is `has_task_result`.

        Returns:
            The elements that `merge_results` needs: the task with its new state if it is the first
            or has failed, and otherwise none.
        """
        state, load = task.state, task.load
        if load is None:
            return [task]
        process_input = process or self.step_type.process_task
        is_task_done = is_done or self.has_task_result

        def save_result() -> None:
            result = process_input(self.create_step(state.results), task.index, load())
            saved_result = [result] if self.step_type.batches_results else result
            self._get_task_results(task).save_result(task.index, saved_result)

        def run_task() -> None:
            _raise_malloc_thresholds()
            with state.output_lock.hold():
                run_unless_done(save_result, lambda: is_task_done(task))
                self._get_task_results(task).combine_ancestors(task.index)
            report_progress(self.step_type.title, task.task_count)

        failure = failed_attempts.get(state.attempt_id) or capture_failure(state, run_task).failure
        if failure or task.index == 0:
            return [Task(replace(state, failure=failure), task.index, task.task_count)]
        return []

    def merge_results(self, tasks: Iterable[Task[None]]) -> StageState:
        """Returns the state after the step, given every element from `process_task`.

        If several tasks failed, the state has the failure of the first.
        """
        first_task = min(tasks, key=lambda task: (task.state.is_active, task.index))
        state = first_task.state

        def merge() -> StageState:
            step, path = self.create_step(state.results), self._get_checkpoint_path(state, "result")

            def save_result() -> None:
                results = self._get_task_results(first_task).load_results()
                if step.batches_results:
                    results = chain.from_iterable(results)
                save_checkpoint(path, step.merge_results(results))

            with state.output_lock.hold():
                run_unless_done(save_result, lambda: self.has_result(state))
                if not state.runner.groups_on_disk:  # Otherwise `Commit` deletes them in parallel.
                    for directory in step.list_temporary_paths():
                        storage.remove_tree(directory)
            return replace(state, results=state.results.add_checkpoint(path))

        return capture_failure(state, merge) if state.is_active else state

    def _save_tasks(self, state: StageState, locations_path: str) -> None:
        """Saves the tasks' descriptions, and the path, offset and size of each."""
        locations = []
        # Two tries need not pickle to the same bytes, so each writes a file of its own.
        path, offset = self._get_checkpoint_path(state, f"tasks-{uuid.uuid4().hex}"), 0
        with storage.create(path) as stream:
            for task in self.create_step(state.results).list_tasks():
                size = stream.write(serialize_value(task))
                locations.append((path, offset, size))
                offset += size
        save_checkpoint(locations_path, locations)

    def _get_task_results(self, task: Task[Any]) -> TaskResults:
        step_type = self.step_type

        def combine(results: Any) -> object:
            if step_type.batches_results:
                return list(chain.from_iterable(results))
            return self.create_step(task.state.results).combine_results(results)

        can_combine = (
            step_type.batches_results or step_type.combine_results is not Step.combine_results
        )
        directory = self._get_checkpoint_path(task.state, "task_results")
        return TaskResults(directory, task.task_count, combine if can_combine else None)

    def _get_checkpoint_path(self, state: StageState, name: str) -> str:
        return state.run.get_work_path("checkpoints", self.name, name)


@functools.cache
def _raise_malloc_thresholds() -> None:
    """Keeps glibc from returning each batch's buffers to the kernel, which then zeroes them again.

    Its thresholds follow the largest block of under 32 MiB that was ever freed; see mallopt(3).
    """
    bytes((32 << 20) - (1 << 16))


@functools.lru_cache(maxsize=2)
def _create_step(executor: StepExecutor, results: StepResults) -> AnyStep:
    arguments: dict[str, Any] = {"run": results.get_result(RunContext), **executor.constants}
    for step_field in fields(executor.step_type):
        if step_field.name not in arguments:
            arguments[step_field.name] = _resolve_input(step_field.type, results)
    return executor.step_type(**arguments)


def _resolve_input(annotation: Any, results: StepResults) -> object:
    if annotation is StepResults:
        return results
    alternatives = typing.get_args(annotation)
    if NoneType in alternatives:
        return results.find_result(alternatives[0])
    return results.get_result(annotation)
