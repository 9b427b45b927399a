"""A media file together with everything that the input states about it."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.vocabulary.labels import Label

# The error of an item whose file `--exclude` matches. Such an item is dropped, and not rejected.
EXCLUDED_ERROR = InvalidItemError("excluded", "--exclude matches the file.")


class Annotation(Protocol):
    """The labelled objects within one media file. Each medium defines its own picklable type."""

    @property
    def labels(self) -> Sequence[Label]:
        """The class of each object."""


class PackedAnnotation(NamedTuple):
    """An `Annotation` with its `labels`, whose other `content` the join need not deserialize."""

    labels: Sequence[Label]
    content: bytes


def pack_annotation(annotation: Annotation) -> PackedAnnotation:
    """Returns `annotation` in the form that is cheap to store. A work unit yields the original."""
    if isinstance(annotation, PackedAnnotation):
        return annotation
    return PackedAnnotation(annotation.labels, pickle.dumps(annotation))


def unpack_annotation(annotation: Annotation | None) -> Annotation | None:
    """Returns the original of `annotation` if it is packed, and otherwise `annotation` itself."""
    if isinstance(annotation, PackedAnnotation):
        original: Annotation = pickle.loads(annotation.content)
        return original
    return annotation


class Segment(NamedTuple):
    """A time range within a recording.

    Attributes:
        start: The seconds from the start of the file.
        end: Likewise, or None for the end of the file.
    """

    start: float = 0.0
    end: float | None = None


class Item(NamedTuple):
    """One media file, which becomes one record, or one record for each of its captions.

    A field is None if the input does not provide it.

    Attributes:
        file: The media file.
        split: The split that the input states. `ItemIndexBuilder` replaces it with the final one.
        labels: The class, or a tuple of classes in a multi-label dataset.
        annotation: The objects within the file.
        captions: The captions.
        text: The transcription.
        source_id: The id that an annotation file gives the item.
        passthrough_values: The values of the manifest's passthrough columns, by record key.
        split_key: The value that `--splits` hashes, where the file's name is not suitable.
        error: Why the item is rejected, if that is known before the file is read.
        companions: The further files of the sample, by name.
        segment: The part of the file that the item consists of, if it is not the entire file.
    """

    file: FileReference
    split: str | None = None
    labels: Label | tuple[Label, ...] | None = None
    annotation: Annotation | None = None
    captions: tuple[str, ...] | None = None
    text: str | None = None
    source_id: str | None = None
    passthrough_values: dict[str, Any] | None = None
    split_key: str | None = None
    error: InvalidItemError | None = None
    companions: dict[str, FileReference] | None = None
    segment: Segment | None = None

    @property
    def byte_count(self) -> int:
        """The total size of `file` and `companions`."""
        if not self.companions:
            return self.file.size
        return self.file.size + sum(file.size for file in self.companions.values())

    @property
    def label_tuple(self) -> tuple[Label, ...]:
        """`labels` as a tuple, whether there are none, one or several."""
        return (self.labels,) if isinstance(self.labels, Label) else self.labels or ()
