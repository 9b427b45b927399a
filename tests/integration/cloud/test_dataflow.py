"""The pipelines as Dataflow jobs, submitted to a fake service."""

import re
import subprocess
import zipfile
from http import HTTPStatus

import pytest
from apache_beam.portability.api import beam_runner_api_pb2
from google.cloud import dataflow_v1beta3 as api

from pipelines import audio_to_tfr
from tests.integration.cloud.fake_dataflow import read_staged_graph, read_wheel_requirements
from tests.integration.cloud.workloads import (
    ALL_PIPELINES,
    PIPELINES,
    list_relative_paths,
    read_shards,
    run_pipeline,
    write_input,
)
from tests.runner_fixtures import IN_PROCESS_DATAFLOW, MAX_BUNDLE_TRIES
from tfr_dataset import storage
from transforms.core.errors import ConversionError, StorageError, UsageError
from transforms.runners.packaging import build_wheel

INPUT_URL = "gs://bucket/in"
OUTPUT_URL = "gs://bucket/out"
SPILL_TARGET = re.compile(r"EncodeRecords(/|%2F)split-|RegroupSpills")
MNIST = "mnist_to_tfr"
GROUP_BY_KEY_URN = "beam:transform:group_by_key:v1"


@pytest.mark.parametrize("pipeline", ALL_PIPELINES)
def test_shards_match_the_local_runner(dataflow, gcs, get_local_shards, pipeline):
    write_input(pipeline, INPUT_URL)
    manifest = run_pipeline(pipeline, INPUT_URL, OUTPUT_URL, **dataflow.flags)
    assert read_shards(OUTPUT_URL) == get_local_shards(pipeline)
    assert list_relative_paths(OUTPUT_URL) == {"manifest.json", *manifest.checksums}
    assert not [target for _, target in gcs.requests if SPILL_TARGET.search(target)]


@pytest.mark.transform
def test_workers_receive_the_preprocessing_function(dataflow, tmp_path):
    (tmp_path / "for_dataflow.py").write_text(
        "import tensorflow_transform as tft\n"
        "def scale_label(inputs):\n"
        "    return {'label': inputs['label'], 'z': tft.scale_to_0_1(inputs['label'])}\n"
    )
    spec = f"{tmp_path}/for_dataflow.py:scale_label"
    write_input(MNIST, INPUT_URL)
    run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, preprocessing_fn=spec, **dataflow.flags)
    run_pipeline(MNIST, INPUT_URL, tmp_path / "out", preprocessing_fn=spec)
    assert read_shards(OUTPUT_URL) == read_shards(tmp_path / "out") != {}


def test_too_many_rejects_fail_the_job_with_the_original_message(dataflow, caplog):
    write_input(MNIST, INPUT_URL)
    storage.write("gs://bucket/classes.txt", b"zero\none\n")
    flags = {"class_names": "gs://bucket/classes.txt", **dataflow.flags}
    with pytest.raises(ConversionError, match=r"^240 of the 300 items") as error_info:
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, **flags)
    assert str(error_info.value).endswith("raise --max_rejected.")
    assert "Traceback" in dataflow.worker_error
    assert "Traceback" not in caplog.text
    output_paths = list_relative_paths(OUTPUT_URL)
    assert "_failed/rejects.jsonl" in output_paths
    assert all(path.startswith("_failed/") for path in output_paths)


def test_lasting_storage_error_fails_the_job_which_then_resumes(dataflow, gcs, get_local_shards):
    write_input(MNIST, INPUT_URL)
    denied_targets = []

    def deny_moving_a_shard(method, target):
        if "test.tfrecord-00001-of-00003/rewriteTo" not in target:
            return None
        denied_targets.append(target)
        return HTTPStatus.FORBIDDEN.value

    gcs.before_request = deny_moving_a_shard
    with pytest.raises(StorageError, match=r"denied access.*run the same command again\.$"):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, **dataflow.flags)
    assert len(denied_targets) == MAX_BUNDLE_TRIES
    assert "_work/lock" not in list_relative_paths(OUTPUT_URL)
    gcs.reset()
    run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, runner=IN_PROCESS_DATAFLOW)
    assert not [target for _, target in gcs.requests if re.search("/o/in%2F.*media", target)]
    assert read_shards(OUTPUT_URL) == get_local_shards(MNIST)


def test_duplicate_job_name_is_reported(dataflow):
    dataflow.has_duplicate_job = True
    with pytest.raises(ConversionError, match="rejected the job: There is already active job"):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, **dataflow.flags)


def list_fused_producers(transform, producer_by_output):
    """Returns the names of the transforms between `transform` and the GroupByKey before it."""
    names = []
    while True:
        (input_id,) = transform.inputs.values()
        transform = producer_by_output[input_id]
        if transform.spec.urn == GROUP_BY_KEY_URN:
            return names
        names.append(transform.unique_name)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_submission_reads_no_input_and_stages_a_small_parallel_graph(dataflow, gcs, pipeline):
    flags = {"no_wait_until_finish": True, **dataflow.flags}
    assert run_pipeline(pipeline, INPUT_URL, OUTPUT_URL, **flags) is None
    assert not [target for _, target in gcs.requests if "/o/in" in target or "prefix=" in target]
    assert not list_relative_paths(OUTPUT_URL)
    (request,) = dataflow.job_requests
    graph = read_staged_graph(api.Job.from_json(request))
    assert len(request) < 20_000
    assert len(graph) < 500_000

    # Dataflow fuses adjacent transforms, so the tasks of a step run in parallel only if there is
    # a GroupByKey between listing them and processing them.
    transforms = beam_runner_api_pb2.Pipeline.FromString(graph).components.transforms.values()
    producer_by_output = {
        output_id: transform
        for transform in transforms
        if not transform.subtransforms
        for output_id in transform.outputs.values()
    }
    processors = [
        transform for transform in transforms if transform.unique_name.endswith("/Process")
    ]
    assert len(processors) >= 4
    for processor in processors:
        fused_names = list_fused_producers(processor, producer_by_output)
        assert not any(name.endswith("/List") for name in fused_names)


@pytest.mark.parametrize(
    ("flag_overrides", "expected_message"),
    [
        ({"project": None}, "requires --project"),
        ({"region": None}, "requires --region"),
        ({"input": "photos"}, "--input /.*photos"),
        ({"output": "out"}, "--output /.*out"),
        ({"schema_from": "old"}, "--schema_from /.*old"),
        ({"class_names": "names.txt"}, "--class_names /.*names.txt"),
        ({"temp_location": "/tmp"}, "--temp_location /tmp"),
        ({"dataflow_endpoint": None, "dry_run": "True", "job_name": "Invalid_Name"}, "job_name"),
    ],
)
def test_invalid_flags_fail_before_any_request(dataflow, gcs, flag_overrides, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, **(dataflow.flags | flag_overrides))
    assert dataflow.job_requests == gcs.requests == []


def test_local_tokenizer_is_refused_before_any_request(dataflow, gcs, tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    flags = {"tokenize": f"text=hf:{tmp_path}/tokenizer.json", **dataflow.flags}
    with pytest.raises(UsageError, match=f"--tokenize {tmp_path}/tokenizer.json"):
        run_pipeline("sequences_to_tfr", INPUT_URL, OUTPUT_URL, **flags)
    assert dataflow.job_requests == gcs.requests == []


def test_workers_get_the_decoders_of_the_medium(dataflow, tmp_path):
    flags = {"no_wait_until_finish": True, **dataflow.flags}
    audio_to_tfr.run(input=INPUT_URL, output=OUTPUT_URL, **flags)
    (wheel,) = (file for file in storage.walk("gs://bucket") if file.path.endswith(".whl"))
    (tmp_path / "staged.whl").write_bytes(storage.read(wheel.path))
    names = {pin.partition("==")[0] for pin in read_wheel_requirements(tmp_path / "staged.whl")}
    assert "soundfile" in names
    assert "av" not in names


def test_dry_run_builds_the_job_and_submits_nothing(dataflow, gcs):
    assert run_pipeline(MNIST, INPUT_URL, OUTPUT_URL, dry_run=True, **dataflow.flags) is None
    assert dataflow.job_requests == gcs.requests == []


def read_archive(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_installed_package_builds_the_same_wheel_as_a_checkout(dataflow, tmp_path):
    checkout_wheel = build_wheel(tmp_path, ["gcp", "text"])
    requirements = read_wheel_requirements(checkout_wheel)
    assert all("==" in requirement for requirement in requirements)
    assert not any(requirement.startswith("tensorflow==") for requirement in requirements)
    rebuild_directory = tmp_path / "rebuilt"
    rebuild_directory.mkdir()
    script = (
        "from pathlib import Path\n"
        "from transforms.runners.packaging import build_wheel\n"
        "build_wheel(Path.cwd(), ['gcp'])"
    )
    python = dataflow.install_wheel(checkout_wheel)
    subprocess.run([python, "-I", "-c", script], cwd=rebuild_directory, check=True)
    assert read_archive(rebuild_directory / checkout_wheel.name) == read_archive(checkout_wheel)
