"""Converts the files of video items to the values of their records."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import Any

from transforms.core.batch import UNIT_BYTES
from transforms.core.errors import UsageError
from transforms.sources.images.codec.encoding import ImageEncoding
from transforms.sources.media.item import Item, Segment
from transforms.sources.video import keys
from transforms.sources.video.decoding import open_video
from transforms.sources.video.frame_files import FrameFileReader
from transforms.sources.video.options import VideoOptions
from transforms.sources.video.timeline import (
    TimedFrame,
    VideoClip,
    divide_into_clips,
    encode_frames,
    select_frames,
)

# The rate at which the frames of a directory are taken if no flag states one. No time is stored.
_PLACEHOLDER_FRAME_RATE = 30


@dataclass(frozen=True)
class VideoCodec:
    """The `RecordingCodec` of video.

    Attributes:
        options: The run's options.
        has_times: False if the input has directories of frames whose rate no flag states.
        thread_count: The number of threads that encode the frames of one large video file.
    """

    options: VideoOptions
    has_times: bool = True
    thread_count: int = 1

    measured_keys = (keys.HEIGHT_KEY, keys.WIDTH_KEY)

    def read_stored_clip(self, item: Item, path: str) -> None:
        """Returns None: a record stores frames, and never a video file."""

    def prepare_file(self, path: str) -> AbstractContextManager[str]:
        """Provides `path`. The check of a video's structure is fast enough for each segment."""
        return nullcontext(path)

    def decode_clips(
        self, item: Item, path: str, counters: Counter[str]
    ) -> Iterator[dict[str, Any]]:
        """Yields the values of each clip of `item` at `path`, and counts changes in `counters`."""
        options, segment = self.options, item.segment or Segment()
        with self._open_frames(item, path, segment, counters) as frames:
            selected_frames = select_frames(frames, segment, options.frame_rate, counters)
            encoded_frames = encode_frames(selected_frames, self._choose_thread_count(item))
            clips = divide_into_clips(encoded_frames, segment.start, options.clip_seconds)
            yield from map(self._build_values, clips)

    def _choose_thread_count(self, item: Item) -> int:
        """Small files are parallel to each other, and frame files must be checked in order."""
        if item.companions or self.options.media_type.estimate_record_bytes(item) < UNIT_BYTES:
            return 1
        return self.thread_count

    def _open_frames(
        self, item: Item, path: str, segment: Segment, counters: Counter[str]
    ) -> AbstractContextManager[Iterator[TimedFrame]]:
        options = self.options
        encoding = ImageEncoding(max_side=options.max_side, jpeg_quality=options.jpeg_quality)
        if not item.companions:
            if not self.has_times:
                raise UsageError(
                    f"The input has both directories of frames and the video {item.file.source}. "
                    "Pass the rate of those frames as --input_frame_rate."
                )
            return open_video(path, segment.start, encoding, counters)
        frame_rate = options.directory_frame_rate or _PLACEHOLDER_FRAME_RATE
        reader = FrameFileReader(encoding, counters)
        return closing(reader.read_frames(list(item.companions.values()), frame_rate))

    def _build_values(self, clip: VideoClip) -> dict[str, Any]:
        starts, (width, height) = clip.starts, clip.frames[0].size
        period = (clip.end - starts[0]) / len(starts)
        return {
            keys.FRAMES_KEY: [frame.file for frame in clip.frames],
            keys.HEIGHT_KEY: height,
            keys.WIDTH_KEY: width,
            keys.TIMESTAMPS_KEY: [round(start * 1e6) for start in starts],
            keys.START_KEY: round(starts[0] * 1e6),
            keys.END_KEY: round(clip.end * 1e6),
            keys.FRAME_RATE_KEY: self.options.frame_rate or round(1 / period, 3),
        }
