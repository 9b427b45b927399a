"""Converts audio files, with their classes, transcriptions or captions, into a TFRecord dataset."""

from typing import TYPE_CHECKING

from pipelines.cli.command import Command
from transforms.core.extras import require_extra
from transforms.sources.audio.options import AudioOptions

if TYPE_CHECKING:
    from transforms.sources.base import Source


def _create_source() -> "Source[AudioOptions]":
    require_extra("audio", "Converting audio")
    # Imported here so that `--help` does not load Arrow or numba.
    from transforms.sources.audio.source import AudioSource

    return AudioSource()


command = Command("pipelines.audio_to_tfr", __doc__, AudioOptions, _create_source)
run = command.run

if __name__ == "__main__":
    command.main()
