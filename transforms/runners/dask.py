"""Runs the conversion on a Dask cluster that the user has started."""

import importlib
import os
from typing import TYPE_CHECKING, override

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from tfr_dataset import storage
from transforms.core.errors import ConversionError, StorageError, UsageError
from transforms.core.extras import require_extra
from transforms.execution.output_lock import get_lock_path
from transforms.execution.start_attempt import INITIAL_PARTITION_COUNT
from transforms.runners.base import Launcher, wait_for_job
from transforms.runners.run_identity import compute_code_version

if TYPE_CHECKING:
    from distributed import Client

_RUNNER_MODULE = "apache_beam.runners.dask.dask_runner"


class DaskLauncher(Launcher):
    """The launcher for `--runner=DaskRunner`. It checks the workers before it starts the job."""

    @classmethod
    @override
    def import_runner(cls) -> None:
        require_extra("dask", "--runner=DaskRunner")
        importlib.import_module(_RUNNER_MODULE)

    @override
    def configure_options(self) -> None:
        self.pipeline_options.view_as(StandardOptions).runner = f"{_RUNNER_MODULE}.DaskRunner"
        dask_options = _get_dask_options(self.pipeline_options)
        if not dask_options.address and not dask_options.scheduler_file:
            raise UsageError(
                "--runner=DaskRunner requires --dask_client_address, such as "
                "tcp://127.0.0.1:8786. On one machine, omit --runner: the default uses every core."
            )

    @override
    def run_pipeline(self, pipeline: beam.Pipeline) -> bool:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        dask_options = _get_dask_options(pipeline.options)
        with _connect_to_scheduler(dask_options) as client:
            thread_count = _count_worker_threads(client)
            _check_code_versions(client)
            self._check_output_is_shared(client)
        if not dask_options.npartitions and not dask_options.partition_size:
            dask_options.npartitions = _choose_partition_count(thread_count)
        job = pipeline.run(test_runner_api=False)
        try:
            wait_for_job(job)
        except (KilledWorker, FutureCancelledError) as error:
            raise StorageError(
                f"The Dask cluster aborted the job ({error}). See its logs, and run the same "
                "command again to resume."
            ) from None
        finally:
            job.client.close()
        return True

    def _check_output_is_shared(self, client: "Client") -> None:
        """Checks that every worker sees the lock file that this process has created."""
        output_directory = self.options.output
        if storage.is_remote(output_directory):
            return
        lock_path = get_lock_path(output_directory)
        exists_by_worker = client.run(os.path.exists, lock_path)
        failed_workers = [worker for worker, exists in exists_by_worker.items() if not exists]
        if failed_workers:
            raise UsageError(
                f"The Dask worker {failed_workers[0]} cannot access --output {output_directory}. "
                "Use a directory that every machine mounts at the same path, or a gs:// URL. For "
                "--dry_run, set TMPDIR to such a directory."
            )


def _get_dask_options(options: PipelineOptions) -> PipelineOptions:
    return options.view_as(importlib.import_module(_RUNNER_MODULE).DaskOptions)


def _connect_to_scheduler(dask_options: PipelineOptions) -> "Client":
    from distributed import Client

    arguments = {"scheduler_file": dask_options.scheduler_file}
    if isinstance(dask_options.timeout, int):
        arguments["timeout"] = dask_options.timeout
    try:
        return Client(dask_options.address, **arguments)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConversionError(
            "Cannot connect to a Dask scheduler at "
            f"{dask_options.address or dask_options.scheduler_file} ({error}). "
            "Start one with `dask scheduler`, or correct the address."
        ) from None


def _count_worker_threads(client: "Client") -> int:
    thread_count: int = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
    if thread_count == 0:
        assert client.scheduler
        raise ConversionError(
            f"The Dask scheduler has no workers. Start one: dask worker {client.scheduler.address}"
        )
    return thread_count


def _check_code_versions(client: "Client") -> None:
    # The worker looks the function up by name. If the package is not installed there, it then
    # returns the ImportError and does not fail while unpickling.
    module_name, function_name = compute_code_version.__module__, compute_code_version.__name__
    version_by_worker = client.run(
        lambda: getattr(importlib.import_module(module_name), function_name)(), on_error="return"
    )
    expected_version = compute_code_version()
    mismatched_workers = [
        worker for worker, version in version_by_worker.items() if version != expected_version
    ]
    if mismatched_workers:
        raise ConversionError(
            f"The Dask worker {mismatched_workers[0]} lacks tfrecord-etl, or has another version "
            "of it. Install the same version on every machine, and restart the workers."
        )


def _choose_partition_count(thread_count: int) -> int:
    """Returns a power of two that is at least twice `thread_count`, up to a limit.

    Tasks are distributed unevenly, so there must be more partitions than threads, but Dask's
    overhead grows with the square of the partition count.
    """
    return min(INITIAL_PARTITION_COUNT, 1 << (2 * thread_count - 1).bit_length())
