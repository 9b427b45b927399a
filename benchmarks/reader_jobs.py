"""The benchmark jobs of the readers. Each yields rows for docs/performance.md."""

import shutil
from dataclasses import dataclass, replace

from benchmarks.cases import BenchmarkCase
from benchmarks.jobs import TableRows, prepare_dataset
from benchmarks.runner import BenchmarkRunner, build_command, find_interpreter, list_files

_FAST_IMAGE_FLAGS = ("--min_side 256", "--min_side 256 --image_encoding raw")
# For each peer, the converter whose output it reads, and the readers that it is compared with.
_LOADER_PEERS = {"tfds": ("tfds", ["tf_data", "numpy"]), "tfrecord": ("ours", ["source"])}


def measure_readers(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Compares `tf_data`, `numpy` and their floors with a tuned tf.data pipeline."""
    timer = _EpochTimer(runner, case, item_count)
    peer_rate = timer.measure_rate("peers.read", "tuned", "script")

    def measure_rows(timer: _EpochTimer, input_title: str) -> TableRows:
        for reader in ("tf_data", "numpy"):
            modules = {f"`{reader}`": "read"}
            if reader == "tf_data" or case.pipeline == "images":
                modules[f"floor of `{reader}`"] = "read_floor"
            for title, module in modules.items():
                rate = timer.measure_rate(module, reader, "ours")
                yield (
                    "readers",
                    timer.format_row(f"{title}, {input_title}", rate, "tuned", peer_rate),
                )

    yield from measure_rows(timer, case.title)
    if case.pipeline == "images":  # The peer still reads the original JPEGs.
        output_directory = runner.get_output_directory("ours")
        for flags in _FAST_IMAGE_FLAGS:
            shutil.rmtree(output_directory)
            variant = replace(timer, case=replace(case, flags=f"{case.flags} {flags}"))
            yield from measure_rows(variant, f"{case.title}, `{flags}`")
        shutil.rmtree(output_directory)


def measure_loaders(runner: BenchmarkRunner, case: BenchmarkCase, item_count: int) -> TableRows:
    """Compares each reader with the loader of another library."""
    timer = _EpochTimer(runner, case, item_count)
    for peer, (writer, readers) in _LOADER_PEERS.items():
        if find_interpreter(peer):
            peer_rate = timer.measure_rate("peers.read", peer, writer)
            for reader in readers:
                rate = timer.measure_rate("read", reader, "ours")
                title = f"`{reader}`, {case.title}"
                yield "loaders", timer.format_row(title, rate, peer, peer_rate)


@dataclass(frozen=True)
class _EpochTimer:
    """Times readers on one input."""

    runner: BenchmarkRunner
    case: BenchmarkCase
    item_count: int

    def measure_rate(self, module: str, reader: str, writer: str) -> float:
        """Returns the records per second of `reader` in `module`, on the output of `writer`."""
        directory = prepare_dataset(self.runner, self.case, self.item_count, writer)
        for path in list_files(directory):
            path.read_bytes()  # fills the page cache
        arguments = (reader, self.case.input_name, directory)
        command = build_command(f"benchmarks.{module}", *arguments, python=find_interpreter(reader))
        # The command repeats the epoch itself, so that it imports its libraries only once.
        return float(replace(self.runner, min_seconds=0).measure_fastest(command).stdout)

    def format_row(self, title: str, rate: float, peer: str, peer_rate: float) -> list[str]:
        comparison = f"{peer} {peer_rate:,.0f} (**{rate / peer_rate:.2f}x**)"
        return [title, f"{self.item_count:,}", f"{rate:,.0f}", comparison]
