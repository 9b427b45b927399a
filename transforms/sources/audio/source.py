"""The source of the audio pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfr_dataset.schema import Feature, Schema
from transforms.core.input_summary import InputSummary
from transforms.execution.step import Step
from transforms.sources.audio.codec import START_KEY, AudioCodec
from transforms.sources.audio.format_stage import AudioPlan, ResolveAudioFormat
from transforms.sources.audio.notices import list_notices
from transforms.sources.audio.options import AudioOptions
from transforms.sources.base import SourceContext
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.recordings.source import RecordingSource
from transforms.sources.media.schema import build_media_schema


class AudioSource(RecordingSource[AudioOptions]):
    """Reads audio files with their classes, transcriptions or captions."""

    list_notices = staticmethod(list_notices)

    def steps(self, options: AudioOptions) -> Sequence[type[Step[AudioOptions, Any, Any, Any]]]:
        """Returns the steps that build the `ItemIndex` and the `AudioPlan`."""
        return [*super().steps(options), ResolveAudioFormat]

    def create_codec(self, run: SourceContext[AudioOptions]) -> AudioCodec:
        """Returns the audio codec for the plan and options of `run`."""
        return AudioCodec(run.get_result(AudioPlan), run.options.clip_seconds)

    def schema(self, run: SourceContext[AudioOptions]) -> Schema:
        """Returns the schema of the items of `run`."""
        features = run.get_result(AudioPlan).feature.build_features()
        if run.options.clip_seconds:
            features.append(Feature(START_KEY, "int64"))
        return build_media_schema(run.get_result(ItemIndex), run.options.media_type.keys, features)

    def refine_schema(self, run: SourceContext[AudioOptions], summary: InputSummary) -> Schema:
        """Returns `summary.schema` with the length of the longest clip of `run`."""
        audio, *others = summary.schema.features
        audio = run.get_result(AudioPlan).feature.refine_feature(audio, summary.ranges)
        return replace(summary.schema, features=(audio, *others))
