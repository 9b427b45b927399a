"""The jobs that show how a large conversion scales with cores and with its input."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.cases import BenchmarkCase
from benchmarks.jobs import TableRows
from benchmarks.measurement import measure_command
from benchmarks.runner import (
    BenchmarkRunner,
    Command,
    build_command,
    get_directory_bytes,
    list_files,
)

_PY_SPY = Path(sys.executable).parent / "py-spy"
_SAMPLES_PER_SECOND = 100
_SCALE_FACTOR = 10


def measure_cores(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Compares all cores with the lower bound and with one core, and samples the GIL."""
    if item_count < case.item_counts[1]:
        return
    input_directory = runner.prepare_input(case, item_count)
    one_core = runner.measure_pipeline(case, input_directory, core_count=1)
    all_cores = runner.measure_pipeline(case, input_directory)
    output_bytes = get_directory_bytes(runner.get_output_directory("ours"))
    floor_arguments = (input_directory, output_bytes, runner.get_output_directory("floor"))
    floor = runner.measure_fastest(build_command("benchmarks.floor", *floor_arguments), "floor")
    runner.delete_outputs()
    command = runner.build_pipeline_command(case, input_directory)
    import_seconds, gil_seconds = _sample_gil(command, runner.directory)
    gil_fraction = gil_seconds / (all_cores.cpu_seconds - import_seconds)
    ratios = [f"{run.seconds / all_cores.seconds:.2f}" for run in (floor, one_core)]
    yield "cores", [case.title, f"{item_count:,}", *ratios, f"{gil_fraction:.0%}"]


def measure_scaling(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Compares the large input with `_SCALE_FACTOR` times as much."""
    if item_count < case.item_counts[1]:
        return
    input_directory = runner.prepare_input(case, item_count)
    base = runner.measure_pipeline(case, input_directory)
    runner.delete_outputs()
    scaled_directory = runner.get_output_directory("scaled_input")
    _link_copies(input_directory, scaled_directory)
    initial_disk_bytes = shutil.disk_usage(runner.directory).used
    scaled = replace(runner, min_seconds=0).measure_pipeline(case, scaled_directory)
    output_bytes = get_directory_bytes(runner.get_output_directory("ours"))
    ratios = (
        scaled.seconds / base.seconds,
        scaled.peak_memory_megabytes / base.peak_memory_megabytes,
        (scaled.peak_disk_bytes - initial_disk_bytes) / output_bytes - 1,
    )
    cells = [f"{ratio:.2f}" for ratio in ratios]
    yield "scale", [case.title, f"{item_count * _SCALE_FACTOR:,}", *cells]


def _sample_gil(command: Command, directory: Path) -> tuple[float, float]:
    """Returns the seconds for which `command` holds the GIL within imports, and outside them."""
    path = directory / "stacks.txt"
    flags = f"--gil --nonblocking --format raw --rate {_SAMPLES_PER_SECOND}".split()
    measure_command([_PY_SPY, "record", *flags, "--output", path, "--", *command], directory)
    seconds = {True: 0.0, False: 0.0}
    for line in path.read_text().splitlines():
        stack, _, sample_count = line.rpartition(" ")
        seconds["_find_and_load" in stack] += int(sample_count) / _SAMPLES_PER_SECOND
    return seconds[True], seconds[False]


def _link_copies(input_directory: Path, scaled_directory: Path) -> None:
    """Creates _SCALE_FACTOR hard links to each input file, in the same directory structure."""
    for path in list_files(input_directory):
        directory = scaled_directory / path.parent.relative_to(input_directory)
        directory.mkdir(parents=True, exist_ok=True)
        for copy_index in range(_SCALE_FACTOR):
            os.link(path, directory / f"{copy_index}-{path.name}")
