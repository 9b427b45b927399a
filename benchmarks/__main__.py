"""Times this project and its peers, and writes each result into docs/performance.md."""

import argparse
import re
from pathlib import Path

from benchmarks import jobs, reader_jobs, scaling_jobs
from benchmarks.cases import FORMATS, WORKLOADS
from benchmarks.performance_page import update_row
from benchmarks.runner import BenchmarkRunner

JOBS = {
    "convert": jobs.measure_conversion,
    "read": reader_jobs.measure_readers,
    "loaders": reader_jobs.measure_loaders,
    "tools": jobs.measure_tools,
    "cores": scaling_jobs.measure_cores,
    "scale": scaling_jobs.measure_scaling,
}
SIZES = ["small", "large"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="selects inputs by title")
    parser.add_argument(
        "--peers", default="", type=re.compile, metavar="REGEX", help="selects converters by name"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument(
        "--directory", type=Path, default="output/benchmarks", help="caches the generated inputs"
    )
    parser.add_argument(
        "--min_seconds", type=float, default=6, help="repeat a command until it has run this long"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    runner = BenchmarkRunner(arguments.directory.absolute(), arguments.min_seconds, arguments.peers)
    cases = [case for case in WORKLOADS + FORMATS if re.search(arguments.only, case.title)]
    for case in cases:
        job_names = [name for name in arguments.jobs if name == "convert" or case in WORKLOADS]
        for size in arguments.sizes:
            runner.delete_outputs()
            item_count = case.item_counts[SIZES.index(size)]
            for job_name in job_names:
                for table_name, cells in JOBS[job_name](runner, case, item_count):
                    print(" | ".join(cells), flush=True)
                    update_row(table_name, cells)
    runner.delete_outputs()


if __name__ == "__main__":
    main()
