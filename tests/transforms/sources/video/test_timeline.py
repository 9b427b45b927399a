"""The selection of frames by time, and their division into clips."""

from collections import Counter
from itertools import pairwise

import pytest

from transforms.core.errors import InvalidItemError
from transforms.sources.media.item import Segment
from transforms.sources.media.recordings import codec
from transforms.sources.video.timeline import (
    EncodedFrame,
    TimedFrame,
    divide_into_clips,
    encode_frames,
    select_frames,
)

ENTIRE_FILE = Segment()
MILLISECOND_TIMES = [round(index / 30, 3) for index in range(10)]


def list_clips(times, frame_rate=None, segment=ENTIRE_FILE, clip_seconds=None):
    """Returns the indices of each clip's frames. `times` has each start, and then the end."""
    frames = (
        TimedFrame(start, end, lambda index=index: EncodedFrame(bytes([index]), (1, 1)))
        for index, (start, end) in enumerate(pairwise(times))
    )
    selected_frames = select_frames(frames, segment, frame_rate, Counter())
    clips = divide_into_clips(encode_frames(selected_frames, 2), segment.start, clip_seconds)
    return [[frame.file[0] for frame in clip.frames] for clip in clips]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"frame_rate": 30}, [list(range(9))]),
        ({"frame_rate": 15}, [[0, 2, 4, 6, 8]]),
        ({"frame_rate": 0.1}, [[0]]),
        ({"clip_seconds": 4 / 30}, [[0, 1, 2, 3], [4, 5, 6, 7], [8]]),
        ({"segment": Segment(2 / 30, 4 / 30)}, [[2, 3]]),
        ({"segment": Segment(0.05, 0.35), "frame_rate": 10, "clip_seconds": 0.2}, [[1, 4], [7]]),
    ],
)
def test_rounded_times_select_exact_frames(arguments, expected):
    assert list_clips(MILLISECOND_TIMES, **arguments) == expected


def test_variable_rate_repeats_the_frame_on_display():
    assert list_clips([0, 0.01, 0.02, 0.35, 0.5], frame_rate=10) == [[0, 2, 2, 2, 3]]


@pytest.mark.parametrize("segment", [Segment(0.3), Segment(0, 1)])
def test_segment_beyond_the_end_is_rejected(segment):
    with pytest.raises(InvalidItemError, match=r"the file lasts 0\.3 s"):
        list_clips(MILLISECOND_TIMES, segment=segment)


def test_limits_are_enforced(monkeypatch):
    with pytest.raises(InvalidItemError, match="over 24 hours"):
        list_clips([0, 1e9], frame_rate=30)
    monkeypatch.setattr(codec, "MAX_CLIP_BYTES", 5)
    assert len(list_clips(MILLISECOND_TIMES, clip_seconds=0.1)) == 3
    with pytest.raises(InvalidItemError, match="--clip_seconds"):
        list_clips(MILLISECOND_TIMES)
