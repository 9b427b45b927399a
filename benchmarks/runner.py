"""Builds and repeats the timed commands, and manages their input and output directories."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import BenchmarkCase
from benchmarks.measurement import Measurement, measure_command

MAX_RUN_COUNT = 5
# The readers and peers that cannot run in this environment, and the variables that name theirs.
_INTERPRETER_VARIABLES = {
    "datasets": "TFR_TRANSFORMERS_PYTHON",
    "source": "TFR_TORCH_PYTHON",
    "tfdv": "TFR_TFDV_PYTHON",
    "tfrecord": "TFR_TORCH_PYTHON",
}

Command = list[str | Path]


def build_command(module: str, *arguments: object, python: str = sys.executable) -> Command:
    return [python, "-m", module, *map(str, arguments)]


def find_interpreter(name: str) -> str | None:
    """Returns the interpreter for the reader or peer `name`, or None if it is not configured."""
    if name in _INTERPRETER_VARIABLES:
        return os.environ.get(_INTERPRETER_VARIABLES[name]) or None
    return sys.executable


def list_files(directory: Path) -> list[Path]:
    return [path for path in directory.rglob("*") if path.is_file()]


def get_directory_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in list_files(directory))


@dataclass(frozen=True)
class BenchmarkRunner:
    """Runs benchmark commands.

    Attributes:
        directory: Holds the generated inputs, which are kept, and the outputs, which are not.
        min_seconds: A command is repeated, up to MAX_RUN_COUNT times, until it has run this long.
        peer_pattern: Selects the peers of a conversion by name.
    """

    directory: Path
    min_seconds: float
    peer_pattern: re.Pattern[str] = re.compile("")

    def prepare_input(self, case: BenchmarkCase, item_count: int) -> Path:
        """Returns the input directory of `case`, generating it on first use."""
        input_directory = self.directory / "inputs" / f"{case.input_name}-{item_count}"
        if not input_directory.exists():
            partial_directory = self.directory / "partial"
            shutil.rmtree(partial_directory, ignore_errors=True)
            arguments = (case.input_name, item_count, partial_directory)
            subprocess.run(build_command("benchmarks.inputs", *arguments), check=True)
            input_directory.parent.mkdir(exist_ok=True)
            partial_directory.rename(input_directory)
        for path in list_files(input_directory):
            path.read_bytes()  # otherwise the first command would fill the page cache for the rest
        return input_directory

    def get_output_directory(self, name: str) -> Path:
        return self.directory / "outputs" / name

    def build_pipeline_command(self, case: BenchmarkCase, input_directory: Path) -> Command:
        """Returns this project's command, which writes to the output directory "ours"."""
        output_directory = self.get_output_directory("ours")
        if case.module:
            return build_command(case.module, input_directory, output_directory)
        flags = [flag.format(input_directory) for flag in case.flags.split()]
        module = f"pipelines.{case.pipeline}_to_tfr"
        return build_command(module, *flags, f"--output={output_directory}")

    def measure_pipeline(
        self, case: BenchmarkCase, input_directory: Path, core_count: int | None = None
    ) -> Measurement:
        """Times this project's pipeline."""
        return self.measure_fastest(
            self.build_pipeline_command(case, input_directory), "ours", core_count
        )

    def measure_peer(
        self, peer: str, case: BenchmarkCase, input_directory: Path
    ) -> Measurement | None:
        """Times the conversion by `peer`. Returns None if its interpreter is not configured."""
        python = find_interpreter(peer)
        if python is None:
            return None
        directories = (input_directory, self.get_output_directory(peer))
        arguments: tuple[object, ...]
        if peer in case.other_peers:
            module, *leading_arguments = case.other_peers[peer].split()
            arguments = (*leading_arguments, *directories)
        else:
            converter, *extra_arguments = case.peer_arguments.split()
            module, arguments = "convert", (peer, converter, *directories, *extra_arguments)
        command = build_command(f"benchmarks.peers.{module}", *arguments, python=python)
        return self.measure_fastest(command, peer)

    def measure_fastest(
        self, command: Command, output_name: str | None = None, core_count: int | None = None
    ) -> Measurement:
        """Repeats `command` and returns its fastest run.

        Args:
            command: The program and its arguments.
            output_name: The output directory to delete before each run, if any.
            core_count: The number of cores that the command may use; by default, all.
        """
        runs: list[Measurement] = []
        while len(runs) < MAX_RUN_COUNT:
            if output_name:
                output_directory = self.get_output_directory(output_name)
                shutil.rmtree(output_directory, ignore_errors=True)
                output_directory.parent.mkdir(parents=True, exist_ok=True)
            runs.append(measure_command(command, self.directory, core_count))
            if sum(run.seconds for run in runs) >= self.min_seconds:
                break
        return min(runs, key=lambda run: run.seconds)

    def delete_outputs(self) -> None:
        shutil.rmtree(self.directory / "outputs", ignore_errors=True)
