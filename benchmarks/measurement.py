"""Measures the time, memory and disk use of one run of a command."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_ENVIRONMENT = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}
_SAMPLE_INTERVAL_SECONDS = 0.25


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_memory_megabytes: float  # resident, of the process and its descendants together
    peak_disk_bytes: int  # in use on the whole file system
    stdout: str


def measure_command(
    command: Sequence[str | Path], directory: Path, core_count: int | None = None
) -> Measurement:
    """Runs `command` once.

    Args:
        command: The program and its arguments.
        directory: A directory on the file system whose usage is sampled.
        core_count: The number of cores that the command may use; by default, all.

    Raises:
        subprocess.SubprocessError: The command failed.
    """

    def set_cpu_affinity() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])

    os.sync()  # so that the previous run's pending writes do not slow this one
    with (
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
        ThreadPoolExecutor(1) as sampler,
    ):
        has_exited = threading.Event()
        environment = os.environ | _ENVIRONMENT
        start_time = time.perf_counter()
        process = psutil.Popen(
            command, stdout=stdout, stderr=stderr, env=environment, preexec_fn=set_cpu_affinity
        )
        peaks = sampler.submit(_sample_peak_usage, process, directory, has_exited)
        try:
            _, exit_status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start_time
        finally:
            has_exited.set()
        stdout.seek(0)
        stderr.seek(0)
        if exit_status:
            raise subprocess.SubprocessError(f"{command} failed:\n{stderr.read()[-2000:]}")
        # ru_maxrss is the exact peak of the largest process; the samples include the others.
        sampled_memory_bytes, disk_bytes = peaks.result()
        memory_bytes = max(sampled_memory_bytes, usage.ru_maxrss * 1024)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Measurement(seconds, cpu_seconds, memory_bytes / 1e6, disk_bytes, stdout.read())


def _sample_peak_usage(
    process: psutil.Process, directory: Path, has_exited: threading.Event
) -> tuple[int, int]:
    """Returns the largest memory and disk use, in bytes, sampled until `has_exited` is set."""
    memory_bytes = disk_bytes = 0
    while not has_exited.wait(_SAMPLE_INTERVAL_SECONDS):
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            resident_bytes = sum(member.memory_info().rss for member in processes)
            memory_bytes = max(memory_bytes, resident_bytes)
            disk_bytes = max(disk_bytes, shutil.disk_usage(directory).used)
    return memory_bytes, disk_bytes
