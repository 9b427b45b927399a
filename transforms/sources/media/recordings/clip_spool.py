"""Holds the clips of a file until all of it has been decoded."""

import pickle
from collections import deque
from tempfile import TemporaryFile
from typing import IO, Any

MAX_MEMORY_BYTES = 16 << 20
_CLIP_OVERHEAD_BYTES = 1024


def get_clip_size(clip: dict[str, Any]) -> int:
    """Returns the approximate size of the values of `clip`, which the encoded files dominate."""
    size = _CLIP_OVERHEAD_BYTES
    for value in clip.values():
        if isinstance(value, bytes):
            size += len(value)
        elif isinstance(value, list) and value and isinstance(value[0], bytes):
            size += sum(map(len, value))
    return size


class ClipSpool:
    """A queue that is filled and then emptied. Clips past `MAX_MEMORY_BYTES` go to a file."""

    def __init__(self) -> None:
        self._clips = deque[dict[str, Any]]()
        self._byte_count = 0
        self._file: IO[bytes] | None = None
        self._is_reading_file = False

    def add_clip(self, clip: dict[str, Any]) -> None:
        """Appends `clip`."""
        self._byte_count += get_clip_size(clip)
        if self._byte_count <= MAX_MEMORY_BYTES:
            self._clips.append(clip)
        else:
            self._file = self._file or TemporaryFile()  # noqa: SIM115 (`close` closes it)
            pickle.dump(clip, self._file)

    def pop_clip(self) -> dict[str, Any]:
        """Removes and returns the oldest clip."""
        if self._clips or not self._file:
            return self._clips.popleft()
        if not self._is_reading_file:
            self._file.seek(0)
            self._is_reading_file = True
        clip: dict[str, Any] = pickle.load(self._file)
        return clip

    def close(self) -> None:
        """Deletes the temporary file."""
        if self._file:
            self._file.close()
