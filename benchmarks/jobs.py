"""The benchmark jobs. Each yields rows for docs/performance.md, as a table name and cells."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.cases import BenchmarkCase
from benchmarks.runner import (
    BenchmarkRunner,
    build_command,
    find_interpreter,
)

TableRows = Iterator[tuple[str, list[str]]]

_TFR = Path(sys.executable).parent / "tfr"
_TOOL_PEERS = {"verify": "tf.data", "inspect": "tf.data", "stats": "tfdv", "diff": "tfdv"}


def measure_conversion(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Times the pipeline and each peer converter."""
    input_directory = runner.prepare_input(case, item_count)
    ours = runner.measure_pipeline(case, input_directory)
    comparisons = []
    for peer in filter(runner.peer_pattern.search, case.peer_names):
        if measurement := runner.measure_peer(peer, case, input_directory):
            comparisons.append(_format_comparison(peer, measurement.seconds, ours.seconds))
    cells = [f"{ours.seconds:.1f} s", f"{ours.peak_memory_megabytes:.0f}", ", ".join(comparisons)]
    table_name = "workloads" if case.framework_peers else "formats"
    yield table_name, [case.title, f"{item_count:,}", *cells]


def measure_tools(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Times each `tfr` subcommand and its peer."""
    directory = prepare_dataset(runner, case, item_count, "ours")
    is_small = item_count == case.item_counts[0]
    # `stats` gets the shards without the manifest, so that it must compute the statistics.
    tool_arguments = {"diff": [directory, directory], "stats": [directory / "*.tfrecord-*"]}
    for tool, peer in _TOOL_PEERS.items():
        arguments = tool_arguments.get(tool, [directory])
        seconds = runner.measure_fastest([_TFR, tool, *arguments]).seconds
        python = find_interpreter(peer)
        comparison = ""
        # The tfdv peer of the conversion already shows how long TFDV takes on the large input.
        if python and (is_small or tool != "stats"):
            command = build_command("benchmarks.peers.tools", tool, directory, python=python)
            comparison = _format_comparison(peer, runner.measure_fastest(command).seconds, seconds)
        title = f"`tfr {tool}`, {case.title}"
        yield "tools", [title, f"{item_count:,}", f"{seconds:.2f} s", comparison]
    if case.pipeline == "sequences" and is_small:
        constant_time_commands = {
            "`tfr snippet`": [_TFR, "snippet", directory],
            "`tfr --help`": [_TFR, "--help"],
            "a pipeline's `--help`": build_command("pipelines.sequences_to_tfr", "--help"),
        }
        for title, command in constant_time_commands.items():
            yield "tools", [title, "", f"{runner.measure_fastest(command).seconds:.2f} s", ""]


def _format_comparison(peer: str, peer_seconds: float, our_seconds: float) -> str:
    return f"{peer} {peer_seconds:.1f} s (**{peer_seconds / our_seconds:.1f}x**)"


def prepare_dataset(
    runner: BenchmarkRunner, case: BenchmarkCase, item_count: int, writer: str
) -> Path:
    """Returns the output directory of `writer`, running its conversion once if it is missing."""
    output_directory = runner.get_output_directory(writer)
    if not output_directory.exists():
        input_directory = runner.prepare_input(case, item_count)
        single_run = replace(runner, min_seconds=0)
        if writer == "ours":
            single_run.measure_pipeline(case, input_directory)
        else:
            single_run.measure_peer(writer, case, input_directory)
    return output_directory
