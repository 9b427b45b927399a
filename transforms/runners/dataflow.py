"""Runs the conversion on Google Cloud Dataflow."""

import importlib
import logging
import tempfile
from pathlib import Path
from typing import override

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    SetupOptions,
    StandardOptions,
    TestOptions,
)
from apache_beam.runners.runner import PipelineResult, PipelineState

from tfr_dataset import storage
from tfr_dataset.errors import DatasetError
from tfr_dataset.format import layout
from transforms.core.errors import ConversionError, UsageError
from transforms.core.extras import create_extra_error
from transforms.core.logging import logger
from transforms.core.reference_dataset import ReferenceDataset
from transforms.execution.beam_errors import has_traceback, parse_worker_traceback
from transforms.runners.base import Launcher, wait_for_job
from transforms.runners.local_paths import list_local_paths
from transforms.runners.packaging import build_wheel
from transforms.sources.media.options import MediaOptions

# The name starts with a dot so that input listings skip the directory.
_DEFAULT_TEMP_DIRECTORY = ".dataflow"
_EXAMPLE_BY_REQUIRED_OPTION = {"project": "my-project", "region": "us-central1"}
# Beam exports DataflowJobAlreadyExistsError from no public module. The Dataflow tests provoke
# that error, so they fail if a release of Beam moves it.
_API_CLIENT_MODULE = "apache_beam.runners.dataflow.internal.apiclient"


class DataflowLauncher(Launcher):
    """The launcher for `--runner=DataflowRunner`. It validates the options before submitting."""

    filtered_logger_names = ("apache_beam.runners.dataflow.dataflow_runner",)

    @classmethod
    @override
    def import_runner(cls) -> None:
        try:
            importlib.import_module(_API_CLIENT_MODULE)
        except ImportError:
            raise create_extra_error("gcp", "--runner=DataflowRunner") from None

    @override
    def configure_options(self) -> None:
        cloud_options = self.pipeline_options.view_as(GoogleCloudOptions)
        for name, example in _EXAMPLE_BY_REQUIRED_OPTION.items():
            if not getattr(cloud_options, name):
                raise UsageError(f"Dataflow requires --{name}, such as --{name}={example}.")
        self._check_paths_are_remote(cloud_options)
        output_directory = self.options.output
        bucket_url = "/".join(output_directory.split("/")[:3])
        cloud_options.temp_location = (
            cloud_options.temp_location
            or cloud_options.staging_location
            or storage.join(bucket_url, _DEFAULT_TEMP_DIRECTORY)
        )
        # On Dataflow, Beam treats an unset save_main_session as True.
        setup_options = self.pipeline_options.view_as(SetupOptions)
        setup_options.save_main_session = bool(setup_options.save_main_session)
        if not self.pipeline_options.view_as(TestOptions).dry_run:
            # Fails with a clear message if there are no credentials. Beam would continue
            # anonymously.
            storage.stat(storage.join(output_directory, layout.MANIFEST))

    @property
    @override
    def is_template(self) -> bool:
        return bool(self.pipeline_options.view_as(GoogleCloudOptions).template_location)

    @override
    def should_log_record(self, record: logging.LogRecord) -> bool:
        """Drops the traceback of each failed try, and a second link to the job's page."""
        message = record.getMessage()
        return not has_traceback(message) and not message.startswith("Console URL")

    @override
    def run_pipeline(self, pipeline: beam.Pipeline) -> bool:
        from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException

        job = self._submit_job(pipeline)
        cloud_options = pipeline.options.view_as(GoogleCloudOptions)
        if self.is_template or pipeline.options.view_as(TestOptions).dry_run:
            logger.info("The job was built and not submitted.")
            return False
        job_url = (
            f"https://console.cloud.google.com/dataflow/jobs/{cloud_options.region}/"
            f"{job.job_id()}?project={cloud_options.project}"
        )
        logger.info("Submitted the job: %s", job_url)
        if pipeline.options.view_as(StandardOptions).no_wait_until_finish:
            return False
        try:
            wait_for_job(job)
        except DataflowRuntimeException as error:
            raise parse_worker_traceback(str(error), job_url) from None
        if job.state != PipelineState.DONE:
            raise ConversionError(f"The job ended in state {job.state}. Run it again to resume.")
        return True

    def _check_paths_are_remote(self, cloud_options: GoogleCloudOptions) -> None:
        local_paths = list(list_local_paths(self.options))
        for name in ("temp_location", "staging_location"):
            path = getattr(cloud_options, name)
            if path and not storage.is_remote(path):
                local_paths.append((f"--{name}", path))
        if local_paths:
            flags = ", ".join(f"{flag} {path}" for flag, path in local_paths)
            raise UsageError(
                f"Dataflow's workers cannot access this machine's files: {flags}. Copy the inputs "
                "to Cloud Storage, and pass every path as gs://BUCKET/PATH."
            )

    def _submit_job(self, pipeline: beam.Pipeline) -> PipelineResult:
        """Stages this package for the workers, and submits the job."""
        from google.api_core.exceptions import GoogleAPIError

        api_client = importlib.import_module(_API_CLIENT_MODULE)
        setup_options = pipeline.options.view_as(SetupOptions)
        with tempfile.TemporaryDirectory() as wheel_directory:
            wheel_path = build_wheel(Path(wheel_directory), self._select_extras())
            setup_options.extra_packages = [str(wheel_path), *(setup_options.extra_packages or ())]
            try:
                return pipeline.run(test_runner_api=False)
            except (GoogleAPIError, api_client.DataflowJobAlreadyExistsError) as error:
                raise ConversionError(f"Google Cloud rejected the job: {error}") from None

    def _select_extras(self) -> set[str]:
        """Includes TensorFlow only for a job that needs it, since it takes minutes to install."""
        extras = {"gcp", "text"}
        if self.options.preprocessing_fn or self._has_reference_transform():
            extras |= {"tensorflow", "transform"}
        if isinstance(self.options, MediaOptions) and (extra := self.options.media_type.extra):
            extras.add(extra)
        return extras

    def _has_reference_transform(self) -> bool:
        reference_directory = self.options.schema_from
        if not reference_directory:
            return False
        try:
            return ReferenceDataset.load(reference_directory).schema.has_transform
        except DatasetError as error:
            raise ConversionError(str(error)) from None
