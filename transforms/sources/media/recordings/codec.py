"""The interface through which a medium turns a recording into clips, and the rules they share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from transforms.core.errors import InvalidItemError
from transforms.io.file_kinds import describe_file_kind
from transforms.sources.media.item import Item, Segment

MAX_CLIP_BYTES = 64 << 20
# Manifests round durations. A segment that ends this close to the end of its file ends with it.
END_TOLERANCE_SECONDS = 0.1


class StoredClip(NamedTuple):
    """The `values` of a clip, of which the one at `key` is the entire content of its file."""

    key: str
    values: dict[str, Any]


class RecordingCodec(Protocol):
    """Decodes the files of one work unit, in any thread."""

    @property
    def measured_keys(self) -> tuple[str, ...]:
        """The keys of the clips' values whose (min, max) `Source.refine_schema` receives."""

    def read_stored_clip(self, item: Item, path: str) -> StoredClip | None:
        """Returns the only clip of `item` if its file at `path` is valid and stored unchanged."""

    def prepare_file(self, path: str) -> AbstractContextManager[str]:
        """Checks the local file at `path` once for all its items, and provides the path to decode.

        Raises:
            InvalidItemError: If the items are to be rejected.
        """

    def decode_clips(
        self, item: Item, path: str, counters: Counter[str]
    ) -> Iterator[dict[str, Any]]:
        """Yields the values of the medium's own features for each of one or more clips.

        Args:
            item: The item.
            path: The result of `prepare_file`.
            counters: Receives counts for the report.

        Raises:
            InvalidItemError: If the item is to be rejected. Its earlier clips are discarded.
        """


def create_truncation_error(evidence: str) -> InvalidItemError:
    """Returns the error for an incomplete file. `evidence` is a clause that gives the position."""
    return InvalidItemError("cut short", f"the file is incomplete: {evidence}. Download it again.")


def create_corruption_error(evidence: str) -> InvalidItemError:
    """Returns the error for a damaged file. `evidence` is a clause that gives the position."""
    return InvalidItemError(
        "corrupt", f"the file is corrupt: {evidence}. Download it again, or re-encode it."
    )


def create_format_error(head: bytes, formats: str) -> InvalidItemError:
    """Returns the error for a file that starts with `head`, and is in none of `formats`."""
    if not head:
        return InvalidItemError("empty file", "the file is empty. Download it again.")
    kind = describe_file_kind(head)
    return InvalidItemError(
        "unsupported format",
        f"the file is {f'{kind}, but ' if kind else ''}not {formats}. Convert it, or leave it out "
        "with --exclude.",
    )


def create_segment_error(segment: Segment, duration: float) -> InvalidItemError:
    """Returns the error for a `segment` that exceeds a file of `duration` seconds."""
    end = "the end" if segment.end is None else f"{segment.end:g} s"
    return InvalidItemError(
        "bad segment",
        f"its row selects {segment.start:g} s to {end}, but the file lasts {duration:g} s. "
        "Correct the row.",
    )


def check_clip_size(byte_count: int, flags: str) -> None:
    """Raises InvalidItemError if `byte_count` is too much for a record. `flags` reduce it."""
    if byte_count > MAX_CLIP_BYTES:
        raise InvalidItemError(
            "too large",
            f"its record would exceed {MAX_CLIP_BYTES >> 20} MiB. Divide it with --clip_seconds, "
            f"or reduce it with {flags}.",
        )
