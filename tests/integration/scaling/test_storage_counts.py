"""Storage requests, and the busiest worker's share of them, grow no faster than the input."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ITEM_COUNTS = (40, 400)
# Sidecars, an archive, a manifest, embedded images and a table. The benchmark has further kinds.
KINDS = ("voc", "webdataset", "manifest", "parquet", "csv")
# The run id depends on the files that these list, so one worker reads them, but no image.
DOCUMENT_KINDS = ("manifest",)
# It reads up to 256 records of each split for the report, a limit that these inputs barely reach.
SAMPLING_STAGE = "VerifyShards merge_results"
# Their tasks are not full at the smaller size.
SCAN_STAGES = ("ScanInputs process_task", "IndexInputs process_task", "SplitFiles process_task")


@pytest.fixture(scope="module")
def counts_by_kind():
    """The counts at both sizes. Tasks are small, so that even these inputs have many."""
    command = [sys.executable, "-m", "benchmarks.storage_counts", "--json", "--shrink=512"]
    output = subprocess.run(
        [*command, "--kinds", *KINDS, "--items", *map(str, ITEM_COUNTS)],
        cwd=Path(__file__).parents[3],
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    results = [json.loads(line) for line in output.splitlines()]
    return {kind: [result for result in results if result["kind"] == kind] for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_counts_grow_no_faster_than_the_input(counts_by_kind, kind):
    small, large = counts_by_kind[kind]
    assert large["records"] == 10 * small["records"] > 0
    growth = max(10, large["input_size"] / small["input_size"])
    for scope in ("total", "busiest"):
        for name in ("requests", "bytes"):
            assert large[scope][name] <= growth * small[scope][name], (scope, name)


@pytest.mark.parametrize("kind", KINDS)
def test_no_worker_makes_a_request_for_each_item(counts_by_kind, kind):
    """The tasks that scan and encode do, but each has a bounded number of items."""
    small, large = counts_by_kind[kind]
    for stage, summary in large["stages"].items():
        if "process_task" not in stage and stage in small["stages"] and stage != SAMPLING_STAGE:
            added_count = summary["busiest"]["reads"] - small["stages"][stage]["busiest"]["reads"]
            assert added_count < (ITEM_COUNTS[1] - ITEM_COUNTS[0]) / 2, stage


@pytest.mark.parametrize("kind", KINDS)
def test_only_tasks_write_and_delete_more_files_for_more_input(counts_by_kind, kind):
    small, large = (
        sum(
            summary["total"]["writes"] + summary["total"]["deletes"]
            for stage, summary in run["stages"].items()
            if "process_task" not in stage
        )
        for run in counts_by_kind[kind]
    )
    assert large < 1.1 * small


@pytest.mark.parametrize("kind", KINDS)
def test_input_is_read_by_many_tasks(counts_by_kind, kind):
    _, large = counts_by_kind[kind]
    serial_bytes = sum(
        summary["total"]["input_bytes"]
        for stage, summary in large["stages"].items()
        if "process_task" not in stage
    )
    assert serial_bytes < large["input_size"] * (0.7 if kind in DOCUMENT_KINDS else 0.2)
    assert large["busiest"]["input_bytes"] < 0.7 * large["input_size"]


@pytest.mark.parametrize("kind", KINDS)
def test_requests_of_a_task_do_not_grow(counts_by_kind, kind):
    """A stage whose tasks each read every earlier task's file would be quadratic."""
    small, large = (
        {stage: each["total"]["reads"] / each["workers"] for stage, each in run["stages"].items()}
        for run in counts_by_kind[kind]
    )
    for stage in small.keys() & large.keys() - set(SCAN_STAGES):
        if "process_task" in stage:
            assert large[stage] < 1.5 * small[stage] + 6, stage
