"""The interface that every layout implements."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from transforms.core.flag_parsers import InputSpec
from transforms.io.input_file import FileReference
from transforms.sources.media.document_scans import DocumentParser
from transforms.sources.media.file_index import SidecarParser
from transforms.sources.media.item import Item
from transforms.sources.media.layout_registry import LayoutRegistration
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.options import MediaOptions

DETECTION_SAMPLE_SIZE = 64  # The number of files, or of lines, that detection inspects.


class FormatMatch(NamedTuple):
    """The evidence that an input has a layout.

    Attributes:
        file: A file that only this layout explains.
        is_conclusive: Whether it overrides the matches of other layouts of the same priority.
    """

    file: FileReference
    is_conclusive: bool = False


class ExpandedInput(NamedTuple):
    """What is listed for one `--input`.

    Attributes:
        input_spec: The input itself, or the directory that it stands for.
        media_input: A further directory that contains the media files that it refers to.
    """

    input_spec: InputSpec
    media_input: InputSpec | None = None


class Layout(ABC):
    """Turns the files of one input into items.

    A layout affects the run only through the items that it returns and through the declarations
    that its context accepts. It marks each file that it reads, unless an item holds that file.

    Attributes:
        title: A noun phrase that names the layout in messages.
        yields_every_file: Whether each media file of the input becomes an item, and no other file
            does. The files then need no accounting one by one.
        reads_partitions: Whether it gives the same items for each range of the input's names as for
            the whole input, unless it calls `FileIndex.require_whole_input`. Tasks then read it.
        sidecar_parser: Parses the files that it passes to `FileIndex.parse_sidecars`. Tasks apply
            it in parallel, before the layout is chosen.
        document_parser: Likewise for the files that each annotate many media files.
        context: The input to read.
    """

    title: ClassVar[str]
    yields_every_file: ClassVar[bool] = False
    reads_partitions: ClassVar[bool] = False
    sidecar_parser: ClassVar[SidecarParser[Any] | None] = None
    document_parser: ClassVar[DocumentParser[Any] | None] = None

    def __init__(self, context: FormatContext) -> None:
        self.context = context

    @classmethod
    def expand_input(cls, input_spec: InputSpec, options: MediaOptions) -> ExpandedInput | None:
        """Adds the files that a single-file input implies. It is called before any listing.

        Args:
            input_spec: An `--input` that is an existing file.
            options: The run's options.

        Returns:
            What to list for the input, or None if this layout does not recognize the file.
        """
        return None

    @classmethod
    def list_external_files(cls, input_spec: InputSpec, options: MediaOptions) -> Iterable[str]:
        """Returns the storage paths outside `input_spec` that a run with `options` may read."""
        return ()

    def detect_format(self) -> FormatMatch | None:
        """Returns the evidence that the input has this layout, or None. It declares nothing."""
        return None

    def describe_format(self, format_name: str) -> tuple[str, str]:
        """Returns the title and the `--format` of the input, given the layout's `format_name`."""
        return self.title, format_name

    @abstractmethod
    def read_items(self) -> Iterator[Item]:
        """Returns every item of the input. An invalid item has its `error` set.

        It is called for all inputs before any result is iterated. Passthrough columns must
        therefore be declared by the call itself, and not during iteration.

        Raises:
            ConversionError: If the input as a whole cannot be read in this layout.
        """


def load_layout(registration: LayoutRegistration) -> type[Layout]:
    """Imports and returns the class that `registration` names."""
    layout_class: type[Layout] = pkgutil.resolve_name(registration.class_path)
    return layout_class
