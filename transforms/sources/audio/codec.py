"""Converts the files of audio items to the values of their records."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tfr_dataset.features.wav import HEADER_BYTES, PCM_16, WavHeader
from transforms.sources.audio.audio_feature import EncodedAudio
from transforms.sources.audio.containers import prepare_audio_file
from transforms.sources.audio.decoding import open_samples
from transforms.sources.audio.format_stage import AudioPlan
from transforms.sources.audio.samples import encode_clips
from transforms.sources.media.item import Item
from transforms.sources.media.recordings.codec import MAX_CLIP_BYTES, StoredClip

START_KEY = "audio/start/timestamp"


@dataclass(frozen=True)
class AudioCodec:
    """The `RecordingCodec` of audio.

    Attributes:
        plan: The format of the records.
        clip_seconds: The duration of each record, or None for one record for each item.
    """

    plan: AudioPlan
    clip_seconds: float | None

    prepare_file = staticmethod(prepare_audio_file)

    @property
    def measured_keys(self) -> tuple[str, ...]:
        """The keys whose ranges complete the schema."""
        return self.plan.feature.measured_keys

    def read_stored_clip(self, item: Item, path: str) -> StoredClip | None:
        """Returns the clip of `item` if the file at `path` is the WAV file of its record.

        The header then accounts for every byte, and any two bytes are a valid sample.
        """
        audio_format, file_size = self.plan.feature.format, item.file.size
        if not audio_format or item.segment or self.clip_seconds:
            return None
        sample_size = audio_format.channel_count * PCM_16.byte_count
        sample_count, remainder = divmod(file_size - HEADER_BYTES, sample_size)
        if remainder or not HEADER_BYTES < file_size <= MAX_CLIP_BYTES:
            return None
        header = WavHeader(*audio_format, PCM_16, sample_count).encode_header()
        descriptor = os.open(path, os.O_RDONLY)  # A file object doubles the system calls.
        try:
            if os.pread(descriptor, HEADER_BYTES, 0) != header:
                return None
            data = os.pread(descriptor, file_size, 0)
        finally:
            os.close(descriptor)
        if len(data) < file_size:
            return None
        feature, audio = self.plan.feature, EncodedAudio(data, audio_format, sample_count)
        return StoredClip(feature.key, feature.build_values(audio))

    def decode_clips(
        self, item: Item, path: str, counters: Counter[str]
    ) -> Iterator[dict[str, Any]]:
        """Yields the values of each clip of `item` at `path`, and counts changes in `counters`.

        Raises:
            ConversionError: If the file's format differs from the others', and no flag converts it.
        """
        start_seconds, sample_count = item.segment.start if item.segment else 0.0, 0
        with open_samples(path, item.segment) as stream:
            output_format = self.plan.select_format(stream.format, item.file.source)
            for audio in encode_clips(stream, output_format, counters, self.clip_seconds):
                start = start_seconds + sample_count / output_format.sample_rate
                yield self.plan.feature.build_values(audio) | {START_KEY: round(start * 1e6)}
                sample_count += audio.sample_count
