"""The analyzer for audio clips."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, override

from tfr_dataset.features.wav import SampleType, WavHeader
from tfr_dataset.schema import Feature
from transforms.features.analyzer import DecodedRecord, FeatureAnalyzer, InvalidValues, KeyNamespace
from transforms.features.preview import EmbeddedMedia, Preview, PreviewSize, get_preview_text
from transforms.statistics.measurements import MeasurementAccumulator
from transforms.statistics.summary import FeatureStatistics

if TYPE_CHECKING:
    from tfr_dataset.format.example_parser import ParsedColumn
    from tfr_dataset.format.jit import Array

_NAMESPACE = KeyNamespace(
    prefix="audio/",
    filename_key="audio/filename",
    redundant_keys=("audio/class/text", "audio/num_samples"),
    repeating_keys=("audio/caption",),
)
# A preview has 8 bits at 8 to 16 kHz, so it lasts 3 to 6 seconds.
_MIN_PREVIEW_RATE = 8000
_MAX_PREVIEW_SAMPLES = 48_000
_MU_LAW_TAG = 7


class AudioAnalyzer(FeatureAnalyzer):
    """WAV files of one sample rate and channel count."""

    meaning = "audio"
    namespaces = (_NAMESPACE,)
    is_primary_content = True
    has_preview = True

    @override
    def validate_column(self, column: ParsedColumn) -> Iterator[InvalidValues]:
        import numpy as np

        feature, data = self.feature, column.data.data
        headers = (_parse_header(data[start:stop]) for start, stop in column.values.tolist())
        expected = (feature.sample_rate, feature.channel_count)
        is_invalid = [not header or header[:2] != expected for header in headers]
        problem = f"has a value in {feature.key!r} that is not a WAV file of {_describe(feature)}"
        yield InvalidValues(np.array(is_invalid, bool), problem)

    @override
    def create_accumulator(self) -> MeasurementAccumulator:
        from transforms.features.audio_statistics import AudioAccumulator

        return AudioAccumulator(self.feature)

    @override
    @classmethod
    def format_meaning(cls, feature: Feature) -> str:
        return f"audio {_describe(feature)}"

    @override
    def describe_values(
        self, statistics: FeatureStatistics, *, include_top_values: bool
    ) -> Iterator[str]:
        return iter(())  # The size in bytes would only repeat the duration.

    @override
    def format_bytes(self, value: bytes) -> str:
        if header := _parse_header(value):
            return f"<WAV {header.duration:.2f} s at {header.sample_rate} Hz, {len(value):,} bytes>"
        return super().format_bytes(value)

    @override
    def create_preview(self, record: DecodedRecord, max_size: PreviewSize) -> Preview | None:
        file = next(iter(record[self.feature.key].values), b"")
        header = _parse_header(file)
        if header is None:
            return None
        factor = max(header.sample_rate // _MIN_PREVIEW_RATE, 1)
        sample_count = min(header.sample_count // factor, _MAX_PREVIEW_SAMPLES)
        samples = header.decode_samples(file, stop=sample_count * factor)
        mono_samples = samples.reshape(sample_count, factor * header.channel_count).mean(1)
        preview_rate = header.sample_rate // factor
        caption = get_preview_text(record, "audio/caption_text", "audio/text")
        if sample_count == _MAX_PREVIEW_SAMPLES:
            caption = (
                f"First {sample_count / preview_rate:.1f} of {header.duration:.1f} s. {caption}"
            )
        return Preview(
            media=EmbeddedMedia("audio/wav", _encode_mu_law(mono_samples, preview_rate)),
            title=get_preview_text(record, "audio/filename"),
            caption=caption,
        )


def _parse_header(file: bytes | memoryview) -> WavHeader | None:
    try:
        return WavHeader.parse(file)
    except ValueError:
        return None


def _describe(feature: Feature) -> str:
    return f"{feature.sample_rate} Hz x{feature.channel_count}"


def _encode_mu_law(samples: Array, sample_rate: int) -> bytes:
    """Returns a mono G.711 WAV file, which browsers play and which needs no codec library."""
    import numpy as np

    magnitudes = np.minimum(np.abs(samples) * 8192 + 33, 8191).astype(np.int32)
    exponents = np.frexp(magnitudes)[1] - 6
    codes = (samples < 0) << 7 | exponents << 4 | magnitudes >> (exponents + 1) & 15
    data: bytes = (~codes).astype(np.uint8).tobytes()
    header = WavHeader(sample_rate, 1, SampleType(1), len(data)).encode_header(_MU_LAW_TAG)
    return header + data + bytes(len(data) % 2)
