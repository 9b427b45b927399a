"""The WAV files that records store: a 44-byte header, and then the interleaved samples."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from tfr_dataset.format.jit import Array

_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
HEADER_BYTES = _HEADER.size
_FORMAT_CHUNK_BYTES = 16
_PCM_TAG, _FLOAT_TAG = 1, 3


class SampleType(NamedTuple):
    """The encoding of one sample: a signed integer or a float of `byte_count` bytes."""

    byte_count: int
    is_float: bool = False


PCM_16, PCM_24, PCM_32 = SampleType(2), SampleType(3), SampleType(4)
FLOAT_32, FLOAT_64 = SampleType(4, is_float=True), SampleType(8, is_float=True)


class WavHeader(NamedTuple):
    """The description of a WAV file. `sample_count` counts the samples of one channel."""

    sample_rate: int
    channel_count: int
    sample_type: SampleType
    sample_count: int

    @classmethod
    def parse(cls, file: bytes | memoryview) -> Self:
        """Returns the header of `file`.

        Raises:
            ValueError: `file` is not a complete WAV file with a header that `encode_header` writes.
        """
        if len(file) >= HEADER_BYTES:
            *_, tag, channel_count, rate, _, _, bits, chunk_id, size = _HEADER.unpack_from(file)
            sample_type = SampleType(bits // 8, tag == _FLOAT_TAG)
            is_known = sample_type in (PCM_16, PCM_24, PCM_32, FLOAT_32, FLOAT_64)
            is_complete = chunk_id == b"data" and HEADER_BYTES + size <= len(file)
            if is_known and is_complete and channel_count and rate:
                sample_count = size // (channel_count * sample_type.byte_count)
                return cls(rate, channel_count, sample_type, sample_count)
        raise ValueError("The value is not a complete WAV file with a 44-byte header.")

    @property
    def duration(self) -> float:
        """The duration in seconds."""
        return self.sample_count / self.sample_rate

    def encode_header(self, format_tag: int | None = None) -> bytes:
        """Returns the start of the file. `format_tag` names an encoding other than PCM and float.

        The little-endian, interleaved samples follow it, and a zero byte if their size is odd.
        """
        sample_size = self.channel_count * self.sample_type.byte_count
        data_size = self.sample_count * sample_size
        format_tag = format_tag or (_FLOAT_TAG if self.sample_type.is_float else _PCM_TAG)
        return _HEADER.pack(
            *(b"RIFF", HEADER_BYTES - 8 + data_size + data_size % 2, b"WAVEfmt "),
            *(_FORMAT_CHUNK_BYTES, format_tag),
            *(self.channel_count, self.sample_rate, self.sample_rate * sample_size, sample_size),
            *(8 * self.sample_type.byte_count, b"data", data_size),
        )

    def decode_samples(
        self, file: bytes | memoryview, start: int = 0, stop: int = 1 << 62
    ) -> Array:
        """Returns the samples of `file` from `start` to `stop`, as float32 [samples, channels].

        Integers are scaled to [-1, 1), as `tf.audio.decode_wav` scales them.
        """
        samples = self.read_values(file, start, stop)
        floats = samples.astype("float32")
        if not self.sample_type.is_float:
            floats *= 2.0 ** (1 - 8 * samples.itemsize)
        return floats.reshape(-1, self.channel_count)

    def read_values(self, file: bytes | memoryview, start: int, stop: int) -> Array:
        """Returns the interleaved values of the samples of `file` from `start` to `stop`.

        The result is a view in the stored type, except that 24 bits are widened to the high bits
        of an int32.
        """
        import numpy as np

        size, is_float = self.sample_type
        sample_size = self.channel_count * size
        samples = memoryview(file)[HEADER_BYTES : HEADER_BYTES + self.sample_count * sample_size]
        data = samples[start * sample_size : stop * sample_size]
        if self.sample_type == PCM_24:
            words = np.zeros((len(data) // 3, 4), np.uint8)
            words[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
            data, size = words.ravel().data, 4
        return np.frombuffer(data, f"<{'f' if is_float else 'i'}{size}")
