"""Mixes, resamples and quantizes samples, and encodes them as WAV files."""

import io
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soxr

from tfr_dataset.features.wav import HEADER_BYTES, PCM_16, PCM_24, SampleType, WavHeader
from tfr_dataset.format.jit import Array
from transforms.core.errors import InvalidItemError
from transforms.sources.audio.audio_feature import AudioFormat, EncodedAudio
from transforms.sources.audio.notices import (
    CLIPPED_FILES_COUNTER,
    CLIPPED_SAMPLES_COUNTER,
    DEEP_COUNTER,
    MIXED_COUNTER,
    RESAMPLED_COUNTER,
)
from transforms.sources.audio.options import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from transforms.sources.media.recordings.codec import check_clip_size

BLOCK_VALUES = 1 << 18


class SampleStream(NamedTuple):
    """A decoded recording.

    Attributes:
        format: Its sample rate and channel count.
        sample_type: The type in which it is stored.
        blocks: Arrays of [samples, channels]. Integers use the full range of their dtype.
    """

    format: AudioFormat
    sample_type: SampleType
    blocks: Iterable[Array]


def encode_clips(
    stream: SampleStream,
    output_format: AudioFormat,
    counters: Counter[str],
    clip_seconds: float | None = None,
) -> Iterator[EncodedAudio]:
    """Converts a recording to WAV files.

    Args:
        stream: The recording.
        output_format: The format of the files.
        counters: Receives the counts that `list_notices` reports.
        clip_seconds: The duration of each file but the last, or None for one file.

    Raises:
        InvalidItemError: If the recording is empty or too large, or cannot be converted.
    """
    sample_type = stream.sample_type
    clip_length = round((clip_seconds or 0) * output_format.sample_rate) or sys.maxsize
    writer, clip_count = _WavWriter(output_format, sample_type), 0
    for block in _convert_blocks(stream, output_format, counters):
        samples = _quantize_block(block, sample_type, counters)
        while len(samples) >= (missing_count := clip_length - writer.sample_count):
            writer.write_samples(samples[:missing_count])
            yield writer.finish_file()
            samples, clip_count = samples[missing_count:], clip_count + 1
        writer.write_samples(samples)
    if writer.sample_count:
        yield writer.finish_file()
    elif not clip_count:
        raise InvalidItemError("no samples", "it has no samples. Remove it.")
    if sample_type != PCM_16:
        counters[DEEP_COUNTER] += 1


class _WavWriter:
    """Writes WAV files in memory, one after another. Finishing a file does not copy it."""

    def __init__(self, audio_format: AudioFormat, sample_type: SampleType) -> None:
        self._format = audio_format
        self._sample_type = sample_type
        self._start_file()

    def write_samples(self, samples: Array) -> None:
        """Appends a result of `_quantize_block`."""
        data_size = self._file.tell() - HEADER_BYTES + samples.nbytes
        check_clip_size(data_size, "--sample_rate or --channels")
        self._file.write(np.ascontiguousarray(samples).data)
        self.sample_count += len(samples)

    def finish_file(self) -> EncodedAudio:
        """Returns the file so far, and starts the next one."""
        file, sample_count = self._file, self.sample_count
        self._start_file()
        file.write(bytes(file.tell() % 2))
        file.seek(0)
        file.write(WavHeader(*self._format, self._sample_type, sample_count).encode_header())
        with file:
            return EncodedAudio(file.getvalue(), self._format, sample_count)

    def _start_file(self) -> None:
        self._file = io.BytesIO()
        self._file.seek(HEADER_BYTES)
        self.sample_count = 0


def _convert_blocks(
    stream: SampleStream, output_format: AudioFormat, counters: Counter[str]
) -> Iterable[Array]:
    if stream.format == output_format:
        return stream.blocks
    # float32 has the precision of 24 bits, and rounding errors would change the last of them.
    dtype = "float32" if stream.sample_type == PCM_16 else "float64"
    blocks: Iterable[Array] = (_convert_to_float(block, dtype) for block in stream.blocks)
    (input_rate, input_channels), (output_rate, output_channels) = stream.format, output_format
    if input_channels != output_channels:
        if 1 not in (input_channels, output_channels):
            raise InvalidItemError(
                "other channels",
                f"its {input_channels} channels cannot be mixed to {output_channels} without a "
                "speaker layout. Convert the file, or pass --channels 1.",
            )
        weights = np.full((input_channels, output_channels), 1 / input_channels, dtype)
        blocks = (block @ weights for block in blocks)
        counters[MIXED_COUNTER] += 1
    if input_rate != output_rate:
        if not MIN_SAMPLE_RATE <= input_rate <= MAX_SAMPLE_RATE:
            raise InvalidItemError(
                "unsupported format",
                f"its sample rate is {input_rate} Hz, and resampling requires {MIN_SAMPLE_RATE} to "
                f"{MAX_SAMPLE_RATE} Hz. Correct its header, or remove it.",
            )
        blocks = _resample_blocks(blocks, input_rate, output_format, dtype)
        counters[RESAMPLED_COUNTER] += 1
    return blocks


def _convert_to_float(block: Array, dtype: str) -> Array:
    if block.dtype.kind == "f":
        return block.astype(dtype, copy=False)
    floats: Array = np.multiply(block, 2.0 ** (1 - 8 * block.itemsize), dtype=dtype)
    return floats


def _resample_blocks(
    blocks: Iterable[Array], input_rate: int, output_format: AudioFormat, dtype: str
) -> Iterator[Array]:
    quality = "HQ" if dtype == "float32" else "VHQ"
    resampler = soxr.ResampleStream(input_rate, *output_format, dtype, quality)
    step = max(BLOCK_VALUES * input_rate // output_format.sample_rate, 1)  # Bounds each output.
    for block in blocks:
        for start in range(0, len(block), step):
            yield resampler.resample_chunk(np.ascontiguousarray(block[start : start + step]))
    yield resampler.resample_chunk(np.empty((0, output_format.channel_count), dtype), last=True)


def _quantize_block(block: Array, sample_type: SampleType, counters: Counter[str]) -> Array:
    """Returns the rows of `block` as stored. Integers saturate at full scale, which is counted."""
    if sample_type.is_float:
        if not np.isfinite(block).all():
            raise InvalidItemError(
                "not finite", "it has NaN or infinite samples. Repair it, or remove it."
            )
        return block.astype(f"<f{sample_type.byte_count}", copy=False)
    if block.dtype.kind == "f":
        limit = 2.0 ** (8 * sample_type.byte_count - 1)
        block = np.rint(block * limit)
        if block.max(initial=0) >= limit or block.min(initial=0) < -limit:
            counters[CLIPPED_SAMPLES_COUNTER] += int(((block >= limit) | (block < -limit)).sum())
            counters[CLIPPED_FILES_COUNTER] = 1
            block = block.clip(-limit, limit - 1)
    elif sample_type == PCM_24:
        block = block >> 8
    if sample_type == PCM_24:
        return block.astype("<i4")[..., None].view(np.uint8)[..., :3]
    return block.astype(f"<i{sample_type.byte_count}", copy=False)
