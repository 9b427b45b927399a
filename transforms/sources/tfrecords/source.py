"""Copies TFRecord files and datasets into one dataset, with every record's bytes unchanged."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, override

from tfr_dataset.format.input_usage import InputUsage
from tfr_dataset.schema import Feature, Schema
from transforms.core.batch import Batch, Reject
from transforms.core.input_summary import InputSummary
from transforms.execution.step import Step
from transforms.io.listing import InputFile
from transforms.sources.base import Source, SourceContext
from transforms.sources.tfrecords.dataset_schema import read_extra_files
from transforms.sources.tfrecords.flag_stage import CopyFlags
from transforms.sources.tfrecords.framing_stage import CheckFraming, RecordUnits
from transforms.sources.tfrecords.key_stage import ProfileKeys
from transforms.sources.tfrecords.list_stage import ListRecordFiles, RecordInputs, list_record_input
from transforms.sources.tfrecords.options import TFRecordOptions
from transforms.sources.tfrecords.record_converter import RecordConverter
from transforms.sources.tfrecords.schema_stage import InferSchema, RecordSchema
from transforms.sources.tfrecords.segments import WorkUnit

type _Context = SourceContext[TFRecordOptions]


class TFRecordSource(Source[TFRecordOptions]):
    """Reads Examples and SequenceExamples from TFRecord files, and from our own datasets."""

    selects_new_items = True

    @override
    def identity(self, options: TFRecordOptions) -> Iterator[InputFile]:
        for input_spec in options.input:
            yield from list_record_input(input_spec, options)

    @override
    def steps(self, options: TFRecordOptions) -> list[type[Step[TFRecordOptions, Any, Any, Any]]]:
        return [ListRecordFiles, CopyFlags, CheckFraming, ProfileKeys, InferSchema]

    @override
    def schema(self, run: _Context) -> Schema:
        return run.get_result(RecordSchema).schema

    @override
    def units(self, run: _Context) -> list[WorkUnit]:
        return run.get_result(RecordUnits).units

    @override
    def read(self, run: _Context, unit: WorkUnit) -> Iterator[Batch | Reject]:
        converter = RecordConverter(self.schema(run), run.options.columns)
        for element in unit:
            if isinstance(element, Reject):
                yield element
            else:
                yield from converter.convert_segment(element)

    @override
    def refine_schema(self, run: _Context, summary: InputSummary) -> Schema:
        features = tuple(_set_max_length(feature, summary) for feature in summary.schema.features)
        return replace(summary.schema, features=features)

    @override
    def get_input_usage(self, run: _Context, counters: Counter[str]) -> InputUsage:
        return run.get_result(RecordInputs).usage + run.get_result(RecordSchema).usage

    @override
    def get_extra_files(self, run: _Context) -> Mapping[str, bytes]:
        datasets = run.get_result(RecordInputs).datasets
        if not datasets and run.reference and not run.reference.schema.has_transform:
            datasets = [run.reference]
        return read_extra_files(datasets, self.schema(run))

    @override
    def list_temporary_paths(self, run: _Context) -> list[str]:
        return [run.get_result(RecordUnits).directory]


def _set_max_length(feature: Feature, summary: InputSummary) -> Feature:
    if feature.key in summary.ranges:  # the sample counts of audio
        return replace(feature, max_length=summary.ranges[feature.key][1])
    # The writer has measured a flat list of values, and `max_length` is the first dimension.
    if feature.feature_list or not feature.max_length:
        return feature
    row_size = math.prod(size or 1 for size in feature.shape[1:])
    return replace(feature, max_length=feature.max_length // row_size)
