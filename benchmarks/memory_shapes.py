"""Measures peak memory on extreme inputs at two sizes, and updates docs/performance.md."""

import argparse
import re
from pathlib import Path

from benchmarks.cases import BenchmarkCase
from benchmarks.performance_page import update_row
from benchmarks.runner import BenchmarkRunner


def _define_case(
    title: str, input_name: str, item_count: int, flags: str = "", pipeline: str = "sequences"
) -> BenchmarkCase:
    item_counts = (item_count // 10, item_count)
    return BenchmarkCase(pipeline, title, input_name, item_counts, "", f"--input {{}} {flags}")


CASES = [
    _define_case("a 15 MB list among short rows", "long_row", 100_000),
    _define_case(
        "a 15 MB text among short rows", "long_text_row", 100_000, "--tokenize text=words"
    ),
    _define_case("Parquet of a repeated 10 kB text", "repeated_parquet", 100_000),
    _define_case("Arrow dictionary of 10 kB texts", "repeated_arrow", 100_000),
    _define_case("Avro of a repeated 10 kB text", "repeated_avro", 100_000),
    _define_case(".npz of 1,000 zeros a row", "zeros_npz", 100_000),
    _define_case("gzip of one digit a row", "repeated_gzip", 10_000_000),
    _define_case("rejected rows", "rejects", 2_000_000, "--max_rejected 0.99"),
    _define_case("classes of five rows", "classes", 100_000, "--classes label"),
    _define_case("JSON with 3 of 3,000 keys a row", "sparse_json", 40_000),
    _define_case("IDX into one shard", "idx", 6_000_000, "--num_shards 1", pipeline="mnist"),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory_shapes", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="selects inputs by title")
    parser.add_argument(
        "--directory", type=Path, default="output/benchmarks", help="caches the generated inputs"
    )
    arguments = parser.parse_args()
    runner = BenchmarkRunner(arguments.directory.absolute(), min_seconds=0)
    for case in CASES:
        if not re.search(arguments.only, case.title):
            continue
        cells = [case.title, f"{case.item_counts[1]:,}"]
        for item_count in case.item_counts:
            measurement = runner.measure_pipeline(case, runner.prepare_input(case, item_count))
            cells.append(f"{measurement.peak_memory_megabytes:,.0f}")
            runner.delete_outputs()
        print(" | ".join(cells), flush=True)
        update_row("memory", cells)


if __name__ == "__main__":
    main()
