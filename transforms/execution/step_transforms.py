"""Steps as Beam transforms.

All the serial work between two parallel phases shares one ParDo, because each ParDo costs Beam
about 15 ms to build and start, which is most of the time of a small run.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, override

import apache_beam as beam

from transforms.execution.runner_capabilities import get_runner_capabilities
from transforms.execution.shuffle.block_shuffle import ProcessShuffledTasks
from transforms.execution.shuffle.regroup import RegroupSpills
from transforms.execution.shuffle.shuffle_step import ShuffleStep
from transforms.execution.stage_state import StageState
from transforms.execution.step_executor import AnyStep, StepExecutor, Task

_KEYED_TASK = tuple[int, Any]

# A step with constant fields is given as its executor. A function runs without a checkpoint.
type StepSpec = type[AnyStep] | StepExecutor | Callable[[StageState], StageState]
type _Function = Callable[[Any], Any]
type _TaskGroup = tuple[int, Iterable[Task[Any]]]


class RunSteps(beam.PTransform):
    """Takes a PCollection of one `StageState`, and returns it with the steps' results added."""

    def __init__(self, *steps: StepSpec) -> None:
        """Runs `steps` in order."""
        super().__init__()
        self.steps = steps

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        """Runs the steps for the one element of `states`."""
        return _Chain(states).add_steps(self.steps).map_elements("Finish")


class DistributeTasks(beam.PTransform):
    """Takes a PCollection of one `StageState`, and returns a step's `Task`s, redistributed."""

    def __init__(
        self,
        step_type: type[AnyStep],
        map_task: Callable[[Task[Any]], Task[Any]],
        preceding_steps: Sequence[StepSpec] = (),
    ) -> None:
        """Runs `preceding_steps`, lists the tasks of `step_type`, and applies `map_task`."""
        super().__init__(step_type.__name__)
        self.executor = StepExecutor(step_type)
        self.map_task = map_task
        self.preceding_steps = preceding_steps

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        """Lists the tasks for the one element of `states`."""
        chain = _Chain(states).add_steps(self.preceding_steps).distribute_tasks(self.executor)
        return chain.add_functions(self.map_task).map_elements("Open")


class ProcessTasks(beam.PTransform):
    """Takes a PCollection of `Task`s, and returns one `StageState` with a step's result."""

    def __init__(self, step_type: type[AnyStep], following_steps: Sequence[StepSpec] = ()) -> None:
        """Gives the upstream tasks to `step_type`, then runs `following_steps`."""
        super().__init__(step_type.__name__)
        self.executor = StepExecutor(step_type)
        self.following_steps = following_steps

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        """Processes `tasks` in parallel and merges their results."""
        chain = _Chain(tasks).add_functions(self.executor.process_task)
        chain = chain.merge_tasks(self.executor, "Process")
        return chain.add_steps(self.following_steps).map_elements("Finish")


class MergeTasks(beam.PTransform):
    """Takes the elements that `StepExecutor.process_task` returned, and returns the next state."""

    def __init__(self, step_type: type[AnyStep], following_steps: Sequence[StepSpec] = ()) -> None:
        """Merges the results of `step_type`, then runs `following_steps`."""
        super().__init__(f"Merge{step_type.__name__}")
        self.executor = StepExecutor(step_type)
        self.following_steps = following_steps

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        """Waits for all of `tasks`, and merges their results."""
        chain = _Chain(tasks, (_wrap_in_list,)).merge_tasks(self.executor, "AddKey")
        return chain.add_steps(self.following_steps).map_elements("Finish")


@dataclass(frozen=True)
class _Chain:
    """A PCollection, and the functions that the next ParDo must first apply to its elements."""

    elements: beam.PCollection
    functions: tuple[_Function, ...] = ()

    def add_functions(self, *functions: _Function) -> "_Chain":
        return _Chain(self.elements, (*self.functions, *functions))

    def add_steps(self, steps: Iterable[StepSpec]) -> "_Chain":
        chain = self
        for step in steps:
            if isinstance(step, type | StepExecutor):
                chain = chain._add_step(StepExecutor(step) if isinstance(step, type) else step)
            else:
                chain = chain.add_functions(step)
        return chain

    def distribute_tasks(self, executor: StepExecutor) -> "_Chain":
        chain = self.add_functions(executor.list_tasks, _key_by_index)
        groups = chain._group(f"{executor.name}/List", f"{executor.name}/Distribute")
        return _Chain(groups, (_get_only_task,))

    def merge_tasks(self, executor: StepExecutor, label: str) -> "_Chain":
        """Merges the lists of processed tasks that `functions` return, in the ParDo `label`."""
        chain = self.add_functions(_key_by_constant)
        groups = chain._group(f"{executor.name}/{label}", f"{executor.name}/Gather")
        return _Chain(groups, (_get_tasks, executor.merge_results))

    def map_elements(self, label: str) -> beam.PCollection:
        apply_functions = beam.ParDo(_ApplyFunctions((*self.functions, _wrap_in_list)))
        return self.elements | label >> apply_functions.with_output_types(Any)

    def _add_step(self, executor: StepExecutor) -> "_Chain":
        groups_on_disk = get_runner_capabilities(self.elements.pipeline).groups_on_disk
        if not executor.is_parallel or not (groups_on_disk or executor.step_type.has_local_tasks):
            return self.add_functions(executor.run_serially)
        chain = self
        if issubclass(executor.step_type, ShuffleStep):
            if groups_on_disk:
                states = self.map_elements(f"{executor.name}/Start")
                tasks = (states,) | ProcessShuffledTasks(executor)
                return _Chain(tasks, (_wrap_in_list,)).merge_tasks(executor, "AddKey")
            regroup = StepExecutor(RegroupSpills, {"consumer": executor}, f"For{executor.name}")
            chain = chain._add_step(regroup)
        chain = chain.distribute_tasks(executor).add_functions(executor.process_task)
        return chain.merge_tasks(executor, "Process")

    def _group(self, map_label: str, group_label: str) -> beam.PCollection:
        emit_keyed_tasks = beam.ParDo(_ApplyFunctions(self.functions)).with_output_types(
            _KEYED_TASK
        )
        return self.elements | map_label >> emit_keyed_tasks | group_label >> beam.GroupByKey()


class _ApplyFunctions(beam.DoFn):
    """Applies functions from left to right. The last one returns the output elements."""

    def __init__(self, functions: Sequence[_Function]) -> None:
        super().__init__()
        self._functions = functions

    @override
    def __dir__(self) -> list[str]:
        """Lists no inherited method, since Beam inspects each listed one dozens of times."""
        return ["process"]

    @override
    def process(self, element: Any) -> Any:
        for function in self._functions:
            element = function(element)
        return element


def _wrap_in_list[T](element: T) -> list[T]:
    return [element]


def _key_by_index(tasks: Iterable[Task[Any]]) -> list[tuple[int, Task[Any]]]:
    return [(task.index, task) for task in tasks]


def _key_by_constant(tasks: Iterable[Task[Any]]) -> list[tuple[int, Task[Any]]]:
    return [(0, task) for task in tasks]


def _get_tasks(group: _TaskGroup) -> Iterable[Task[Any]]:
    return group[1]


def _get_only_task(group: _TaskGroup) -> Task[Any]:
    return next(iter(group[1]))
