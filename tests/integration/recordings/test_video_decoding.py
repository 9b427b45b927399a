"""Decoded frames match those of the ffmpeg command, and damaged files are rejected."""

import io
from collections import Counter

import av
import numpy as np
import pytest
from PIL import Image

from tests.recording_fixtures import run_ffmpeg
from transforms.core.batch import UNIT_BYTES
from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.media.item import Item, Segment
from transforms.sources.video.codec import VideoCodec
from transforms.sources.video.options import VideoOptions

FRAME_COUNT = 12
# Four colors, so that any rotation, mirroring or color matrix changes the frame.
PATTERN = (
    "color=0xd03020:64x48:r=10:d=1.2,drawbox=32:0:32:24:0x20c040:fill,"
    "drawbox=0:24:32:24:0x3040d0:fill,drawbox=32:24:32:24:0xf0f0f0:fill"
)
MOVING_PATTERN = "testsrc2=64x48:r=10:d=1.2"


def create_video(path, *arguments, pattern=PATTERN):
    run_ffmpeg("-f", "lavfi", "-i", pattern, *arguments, path)
    return path


def decode_clip(path, segment=None, counters=None, thread_count=1, **flags):
    codec = VideoCodec(VideoOptions(jpeg_quality=100, **flags), thread_count=thread_count)
    counters = Counter() if counters is None else counters
    item = Item(FileReference(path.name, str(path), size=UNIT_BYTES), segment=segment)
    (clip,) = codec.decode_clips(item, str(path), counters)
    return clip


def decode_frames(clip):
    return np.stack([Image.open(io.BytesIO(file)) for file in clip["image/encoded"]])


def assert_matches_ffmpeg(path, *arguments, tolerance=3):
    actual = decode_frames(decode_clip(path))
    output = run_ffmpeg(
        *("-i", path, *arguments, "-fps_mode", "passthrough", "-pix_fmt", "rgb24"),
        *("-f", "rawvideo", "-"),
    )
    expected = np.frombuffer(output, np.uint8).reshape(actual.shape)
    assert np.median(np.abs(actual.astype(int) - expected).max(-1), (1, 2)).max() <= tolerance
    return actual


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    path = tmp_path / "rotated.mp4"
    with av.open(create_video(tmp_path / "a.mp4")) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    expected = np.rot90(decode_frames(decode_clip(tmp_path / "a.mp4")), degrees // 90, (1, 2))
    expected = expected[:, :, ::-1] if is_mirrored else expected
    # Some versions of the ffmpeg command ignore the mirroring.
    actual = decode_frames(decode_clip(path)) if is_mirrored else assert_matches_ffmpeg(path)
    assert np.abs(actual.astype(int) - expected).mean() < 2


@pytest.mark.parametrize(
    "arguments",
    [
        "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p",
        "-pix_fmt yuvj420p",
        "-vf scale=out_range=pc -color_range pc -pix_fmt yuv420p10le",
        "-vf format=rgb24,scale=63:47 -c:v png",
        "-pix_fmt gray -c:v ffv1",
    ],
)
def test_color_matrix_and_range_are_applied(tmp_path, arguments):
    assert_matches_ffmpeg(create_video(tmp_path / "a.mkv", *arguments.split()))


def test_hdr_is_tone_mapped(tmp_path):
    tags = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"
    path = create_video(tmp_path / "a.mp4", *tags.split(), pattern="color=0x404040:64x48:d=0.1")
    counters = Counter()
    level = decode_frames(decode_clip(path, counters=counters)).mean()
    assert 20 < level < 55  # PQ encodes 5 nits as 0x40, which is darker than 0x40 is in SDR.
    assert counters["tone-mapped"] == 1


def test_pixels_become_square_before_max_side(tmp_path):
    path = create_video(tmp_path / "a.mp4", "-vf", "setsar=3/2")
    assert assert_matches_ffmpeg(path, "-vf", "scale=96:48").shape == (FRAME_COUNT, 48, 96, 3)
    for side, size in ((50, (25, 50)), (3, (2, 3)), (1, (1, 1))):
        assert decode_frames(decode_clip(path, max_side=side)).shape[1:3] == size


def test_variable_rate_keeps_its_timestamps(tmp_path):
    arguments = ("-vf", r"select=lt(n\,2)+gt(n\,9)", "-fps_mode", "vfr")
    path = create_video(tmp_path / "a.mkv", *arguments, pattern=MOVING_PATTERN)
    clip = decode_clip(path)
    assert clip["image/timestamp"] == [0, 100_000, 1_000_000, 1_100_000]
    files = decode_clip(path, frame_rate=2)["image/encoded"]
    assert files == [clip["image/encoded"][index] for index in (0, 1, 2)]


def test_change_of_size_is_scaled_and_counted(tmp_path):
    first = create_video(tmp_path / "1.ts", "-c:v", "libx264").read_bytes()
    arguments = ("-c:v", "libx264", "-s", "32x24", "-mpegts_flags", "initial_discontinuity")
    (tmp_path / "a.ts").write_bytes(
        first + create_video(tmp_path / "2.ts", *arguments).read_bytes()
    )
    counters = Counter()
    clip = decode_clip(tmp_path / "a.ts", counters=counters)
    assert decode_frames(clip).shape == (2 * FRAME_COUNT, 48, 64, 3)
    assert clip["image/timestamp"] == list(range(0, 2_400_000, 100_000))
    assert counters["frames of another size"] == FRAME_COUNT


@pytest.mark.parametrize(
    "name_and_arguments",
    [
        "a.mp4 -g 4",
        "a.mp4 -movflags faststart",
        "a.mp4 -movflags frag_keyframe+empty_moov+skip_trailer -g 4",
        "a.mkv -g 4",
        "a.webm -live 1 -c:v libvpx",
        "a.avi -c:v mpeg4 -bf 2",
        "a.avi -c:v libx264",
        "a.flv",
        "a.ogv",
        "a.ts -c:v libx264",
        "a.mpg -c:v mpeg2video -q:v 1",
    ],
)
def test_container_is_read_and_no_cut_loses_a_frame(tmp_path, name_and_arguments):
    name, *arguments = name_and_arguments.split()
    path = create_video(tmp_path / name, *arguments, pattern=MOVING_PATTERN)
    clip = decode_clip(path)
    assert clip["image/timestamp"] == list(range(0, 1_200_000, 100_000))
    assert (clip["clip/end/timestamp"], clip["image/frame_rate"]) == (1_200_000, 10)
    assert decode_clip(path, Segment(0.5, 0.9))["image/encoded"] == clip["image/encoded"][5:9]
    content = path.read_bytes()
    for size in range(601, len(content), len(content) // 23):
        path.write_bytes(content[:size])
        try:
            files = decode_clip(path)["image/encoded"]
        except InvalidItemError as error:
            reason = error.reason
        else:
            reason = "complete" if files == clip["image/encoded"] else f"lost frames at {size}"
        assert reason in ("cut short", "corrupt", "complete")


def test_damaged_frame_is_rejected(tmp_path):
    path = create_video(tmp_path / "a.mp4", pattern=MOVING_PATTERN)
    content = bytearray(path.read_bytes())
    content[1200:1700] = bytes(500)
    path.write_bytes(content)
    with pytest.raises(InvalidItemError, match="corrupt"):
        decode_clip(path)


def test_playlist_and_sound_file_are_rejected(tmp_path):
    create_video(tmp_path / "a.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(InvalidItemError, match="unsupported format"):
        decode_clip(tmp_path / "list.mp4")
    with pytest.raises(InvalidItemError, match="no video stream"):
        decode_clip(create_video(tmp_path / "sound.mp4", pattern="sine=d=0.1"))


@pytest.mark.parametrize("flags", [{}, {"frame_rate": 25, "max_side": 32}])
def test_encoding_threads_do_not_change_the_clip(tmp_path, flags):
    path = create_video(tmp_path / "a.mp4", pattern=MOVING_PATTERN)
    assert decode_clip(path, thread_count=4, **flags) == decode_clip(path, **flags)
