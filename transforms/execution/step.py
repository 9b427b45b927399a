"""The shape of every stage: list tasks, process them in parallel, and merge their results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from transforms.core.options import Options
from transforms.execution.run_context import RunContext


@dataclass(frozen=True)
class Step[O: Options, TaskT, TaskResultT, ResultT]:
    """A stage of a conversion, as a plain dataclass that can be tested without Beam.

    A subclass declares each earlier result that it needs as a field of that result's type, or of
    `ResultType | None` if the result may be absent. `RunSteps` fills in the fields and calls the
    methods on the workers. It checkpoints every return value, so a rerun skips finished work. A
    `ConversionError` from any method fails the run with that message, and so does an `OSError` that
    persists when the call is retried.

    The type parameters are the options class, a task, a task's result, and the step's result.

    Attributes:
        title: The label of the progress bar.
        batches_results: Whether the workers concatenate the tasks' results as a tree, so that the
            merge gets each result from at most 64 files. It replaces `combine_results` in a step
            whose results all fit in memory.
        has_local_tasks: If False, it has tasks only on a runner whose GroupByKey is on disk.
            Elsewhere the merge gets no results and does their work, which saves two Beam stages.
        run: The options and the reference dataset.
    """

    title: ClassVar[str] = "Processing"
    batches_results: ClassVar[bool] = False
    has_local_tasks: ClassVar[bool] = True
    run: RunContext[O]

    def list_tasks(self) -> Iterable[TaskT]:
        """Returns picklable descriptions of the work to do in parallel. The default is none."""
        return ()

    def process_task(self, index: int, task: TaskT) -> TaskResultT:
        """Processes one task. It must be idempotent, even if two calls overlap.

        Args:
            index: The position of the task in `list_tasks`.
            task: The task's description.

        Returns:
            A small picklable value. Large data belongs in a file at `get_work_path`.
        """
        raise NotImplementedError

    def combine_results(self, results: Iterator[TaskResultT]) -> TaskResultT:
        """Returns one result that stands for several. It is optional, and must be associative.

        If it is defined and there are many tasks, the workers apply it as a tree, so that none of
        them reads every result. The tree's shape depends only on the number of tasks.

        Args:
            results: The results of consecutive tasks, or combinations of those, in task order.
        """
        raise NotImplementedError

    def merge_results(self, results: Iterator[TaskResultT]) -> ResultT:
        """Returns the step's result, which replaces any earlier result of the same type.

        Args:
            results: The results of the tasks, or their combinations, in the order of `list_tasks`.
        """
        raise NotImplementedError

    def list_temporary_paths(self) -> Iterable[str]:
        """Returns the work directories that may be deleted once this step has finished."""
        return ()

    def get_work_path(self, *names: str | int) -> str:
        """Returns the path of `names`, joined, under this step's own work directory."""
        return self.run.get_work_path(type(self).__name__, *names)
