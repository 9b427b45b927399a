"""Selects frames by their times, and divides them into clips. Times are in seconds."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from transforms.core.errors import InvalidItemError
from transforms.sources.media.item import Segment
from transforms.sources.media.recordings.codec import (
    END_TOLERANCE_SECONDS,
    check_clip_size,
    create_segment_error,
)
from transforms.sources.media.recordings.source import map_in_threads
from transforms.sources.video.notices import REPEATED_FRAMES_COUNTER

MAX_SECONDS = 24 * 3600
# Matroska rounds times to milliseconds. Times that are this close are the same.
_TIME_TOLERANCE = 0.0006


class EncodedFrame(NamedTuple):
    """A JPEG `file`, with its width and height as `size`."""

    file: bytes
    size: tuple[int, int]


class TimedFrame(NamedTuple):
    """A frame that is on display from `start` to `end`. Only a selected one is encoded."""

    start: float
    end: float
    encode: Callable[[], EncodedFrame]


class SelectedFrame(NamedTuple):
    """A frame to store from `start` to `end`. One without `encode` repeats the previous one."""

    start: float
    end: float
    encode: Callable[[], EncodedFrame] | None


class VideoClip(NamedTuple):
    """The frames of one record, and the time at which each starts and the last ends."""

    frames: list[EncodedFrame]
    starts: list[float]
    end: float


def select_frames(
    frames: Iterable[TimedFrame], segment: Segment, frame_rate: float | None, counters: Counter[str]
) -> Iterator[SelectedFrame]:
    """Yields the frames to store.

    Args:
        frames: Consecutive frames, from one at or before the start of `segment`.
        segment: The part of the video to keep.
        frame_rate: If set, the frame that is on display at each multiple of its period is
            selected. Otherwise every frame is.
        counters: Receives the number of frames that are repeated to reach `frame_rate`.

    Raises:
        InvalidItemError: If the video is too long, or does not contain `segment`.
    """
    stop = math.inf if segment.end is None else segment.end
    selected_count, duration = 0, 0.0
    for frame in frames:
        if frame.start + _TIME_TOLERANCE >= stop:
            return
        duration = frame.end
        if duration > MAX_SECONDS:
            raise InvalidItemError(
                "too long", f"it lasts over {MAX_SECONDS // 3600} hours. Divide the file."
            )
        if not frame_rate:
            if frame.start >= segment.start or frame.end - _TIME_TOLERANCE > segment.start:
                selected_count += 1
                start = max(frame.start, segment.start)
                yield SelectedFrame(start, min(frame.end, stop), frame.encode)
            continue
        is_repeated, end = False, min(frame.end, stop) - _TIME_TOLERANCE
        while (time := segment.start + selected_count / frame_rate) < end:
            counters[REPEATED_FRAMES_COUNTER] += is_repeated
            selected_count += 1
            encode = None if is_repeated else frame.encode
            yield SelectedFrame(time, min(time + 1 / frame_rate, stop), encode)
            is_repeated = True
    if not selected_count or (segment.end or 0) > duration + END_TOLERANCE_SECONDS:
        raise create_segment_error(segment, duration)


def encode_frames(
    frames: Iterable[SelectedFrame], thread_count: int
) -> Iterator[tuple[float, float, EncodedFrame]]:
    """Yields the start, end and content of each of `frames`, encoded in `thread_count` threads."""

    def encode_frame(frame: SelectedFrame) -> tuple[float, float, EncodedFrame | None]:
        return frame.start, frame.end, frame.encode() if frame.encode else None

    current_frame = None
    for start, end, encoded_frame in map_in_threads(encode_frame, frames, thread_count):
        current_frame = encoded_frame or current_frame
        assert current_frame, "the first frame repeats none"
        yield start, end, current_frame


def divide_into_clips(
    frames: Iterable[tuple[float, float, EncodedFrame]], start: float, clip_seconds: float | None
) -> Iterator[VideoClip]:
    """Groups the result of `encode_frames` into intervals of `clip_seconds` from `start`.

    Raises:
        InvalidItemError: If a clip is too large for a record.
    """

    def get_clip_index(frame: tuple[float, float, EncodedFrame]) -> float:
        return (frame[0] - start + _TIME_TOLERANCE) // (clip_seconds or math.inf)

    for _, clip_frames in groupby(frames, get_clip_index):
        encoded_frames, starts, end, byte_count = [], [], 0.0, 0
        for frame_start, frame_end, encoded_frame in clip_frames:
            byte_count += len(encoded_frame.file)
            check_clip_size(byte_count, "--frame_rate or --max_side")
            encoded_frames.append(encoded_frame)
            starts.append(frame_start)
            end = frame_end
        yield VideoClip(encoded_frames, starts, end)
