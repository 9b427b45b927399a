"""Converts videos or directories of frames, with classes or captions, into a TFRecord dataset."""

from typing import TYPE_CHECKING

from pipelines.cli.command import Command
from transforms.core.extras import require_extra
from transforms.sources.video.options import VideoOptions

if TYPE_CHECKING:
    from transforms.sources.base import Source


def _create_source() -> "Source[VideoOptions]":
    require_extra("video", "Converting video")
    # Imported here so that `--help` does not load Arrow or numba.
    from transforms.sources.video.source import VideoSource

    return VideoSource()


command = Command("pipelines.video_to_tfr", __doc__, VideoOptions, _create_source)
run = command.run

if __name__ == "__main__":
    command.main()
