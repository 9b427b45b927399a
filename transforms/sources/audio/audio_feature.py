"""The features that store one audio clip of each record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from tfr_dataset.features.audio import AudioType, get_sample_count_key
from tfr_dataset.schema import Feature, Schema
from transforms.core.errors import ConversionError


class AudioFormat(NamedTuple):
    """What all clips under one record key have in common."""

    sample_rate: int
    channel_count: int


class EncodedAudio(NamedTuple):
    """A clip as it is stored in a record: a WAV file with `sample_count` samples per channel."""

    data: bytes
    format: AudioFormat
    sample_count: int


@dataclass(frozen=True)
class AudioFeature:
    """Measures the clips under one key prefix, and describes them in the schema.

    Attributes:
        name: The prefix of the keys, and the loader's name for the clip.
        format: The format of the clips, if it is known before they are decoded.
    """

    name: str
    format: AudioFormat | None = None

    @classmethod
    def from_reference(cls, name: str, reference_schema: Schema | None) -> Self | None:
        """Returns the audio called `name` in `reference_schema`, if there is one."""
        key = cls(name).key
        if reference_schema is None or key not in reference_schema:
            return None
        feature = reference_schema[key]
        if not (feature.sample_rate and feature.channel_count):
            return None
        return cls(name, AudioFormat(feature.sample_rate, feature.channel_count))

    @cached_property
    def key(self) -> str:
        """The key of the WAV file."""
        return f"{self.name}/encoded"

    @cached_property
    def measured_keys(self) -> tuple[str, ...]:
        """The keys of `build_values` whose ranges `refine_feature` needs."""
        name = self.name
        return f"{name}/sample_rate", f"{name}/num_channels", get_sample_count_key(self.key)

    def build_features(self) -> list[Feature]:
        """Returns the features of the WAV file and of its measurements."""
        feature = Feature(self.key, "bytes", AudioType.meaning, alias=self.name)
        measurements = (Feature(key, "int64", "size") for key in self.measured_keys)
        return [self.refine_feature(feature, {}), *measurements]

    def build_values(self, audio: EncodedAudio) -> dict[str, Any]:
        """Returns the record values of `audio`, by key."""
        values = (audio.data, *audio.format, audio.sample_count)
        return dict(zip((self.key, *self.measured_keys), values, strict=True))

    def refine_feature(self, feature: Feature, ranges: Mapping[str, tuple[int, int]]) -> Feature:
        """Returns `feature` with the format and the longest length in `ranges`.

        Raises:
            ConversionError: If the clips differ in sample rate or channel count.
        """
        rates, channel_counts, sample_counts = map(ranges.get, self.measured_keys)
        if not (rates and channel_counts and sample_counts):
            sample_rate, channel_count = self.format or (None, None)
            return replace(feature, sample_rate=sample_rate, channel_count=channel_count)
        for noun, (minimum, maximum) in (("sample rate", rates), ("channels", channel_counts)):
            if minimum != maximum:
                raise ConversionError(
                    f"The clips of {self.name!r} differ in their {noun}, from {minimum} to "
                    f"{maximum}. Convert them to one."
                )
        return replace(
            feature,
            sample_rate=rates[0],
            channel_count=channel_counts[0],
            max_length=sample_counts[1],
        )
