"""The base class of the formats in which one file annotates many images."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any, ClassVar

from transforms.core import split_names
from transforms.core.errors import ConversionError
from transforms.core.flag_parsers import InputSpec
from transforms.core.split_paths import PathSplits
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.annotated_images import AnnotatedImages
from transforms.sources.media import path_rules
from transforms.sources.media.document_scans import DocumentParser
from transforms.sources.media.item import EXCLUDED_ERROR, Item
from transforms.sources.media.layouts.base import (
    DETECTION_SAMPLE_SIZE,
    ExpandedInput,
    FormatMatch,
    Layout,
)
from transforms.sources.media.options import MediaOptions

# The file of an item that a document describes, until `bind_item`.
NO_FILE = FileReference("", "")

type DocumentSplits = dict[FileReference, str | None]
# An item, and the position of its annotation as messages name it.
type LocatedItem = tuple[Item, str]


def bind_item(parsed_item: Item, image: Item) -> Item:
    """Returns `parsed_item` with the file and split of `image`, whose error takes precedence."""
    error = image.error or parsed_item.error
    return parsed_item._replace(file=image.file, split=image.split, error=error)


class DocumentLayout(Layout):
    """Finds the annotation files, gives each its split, and reads each image once."""

    document_parser: ClassVar[DocumentParser[Any]]

    @classmethod
    def expand_input(cls, input_spec: InputSpec, options: MediaOptions) -> ExpandedInput | None:
        """Adds the images beside the annotation file `input_spec`, unless `--images` is given."""
        path = input_spec.path
        if path_rules.get_suffix(path) != cls.document_parser.suffix or options.media_inputs:
            return None
        if not cls.document_parser.is_document(FileReference("", path, path)):
            return None
        return ExpandedInput(input_spec, input_spec._replace(path=posixpath.dirname(path)))

    def detect_format(self) -> FormatMatch | None:
        """Returns one of the first files that starts like an annotation file, if any does."""
        files = islice(self._iter_candidates(), DETECTION_SAMPLE_SIZE)
        file = next(filter(self._is_document, files), None)
        return FormatMatch(file) if file else None

    def read_items(self) -> Iterator[Item]:
        """Yields an item for each image that an annotation file lists."""
        files = list(filter(self._is_document, self._iter_candidates()))
        with closing(AnnotatedImages(self.context)) as images:
            for item, location in self.read_documents(self._infer_splits(files)):
                if item.error is not EXCLUDED_ERROR:
                    images.add_item(item, location)
            yield from images.iter_items()

    @abstractmethod
    def read_documents(self, documents: DocumentSplits) -> Iterator[LocatedItem]:
        """Yields the items of `documents`, the annotation files with the splits that they state."""

    def get_set_name(self, file: FileReference) -> str:
        """Returns the path from which the split of the annotation `file` is inferred."""
        return file.name

    def resolve_image(
        self, path: str, document: FileReference, location: str, split: str | None
    ) -> Item:
        """Like `FormatContext.resolve_item`, but the image's directory may give the split.

        It does so where the name of `document` mentions none, as in a single file for all splits.
        """
        item = self.context.resolve_item(path, document, location, split)
        if split or item.error or split_names.find_split_mention(document.name):
            return item
        return item._replace(split=self.context.find_split_in_directory(item.file))

    def read_records(self, document: FileReference) -> Iterable[Any]:
        """Returns what `document_parser` yields for `document`."""
        return self.document_parser.read_records(document, self.context.files, self.context.options)

    def _iter_candidates(self) -> Iterator[FileReference]:
        return self.context.files.iter_metadata_files(self.document_parser.suffix)

    def _is_document(self, file: FileReference) -> bool:
        parser = self.document_parser
        is_scanned = self.context.files.find_scan(file, parser.name) is not None
        return is_scanned or parser.is_document(file)

    def _infer_splits(self, files: list[FileReference]) -> DocumentSplits:
        context = self.context
        for file in files:
            context.mark_used(file)
        if not files:
            raise ConversionError(
                f"{context.files.path} contains no {self.document_parser.suffix} file with "
                f"{self.title}. Check --format."
            )
        set_count = len(set(map(self.get_set_name, files)))
        if context.files.split or (set_count == 1 and files[0].source != context.files.path):
            return {file: context.find_split_in_name(file) for file in files}
        splits = PathSplits.infer(map(self.get_set_name, files), context.files.path)
        for notice in splits.notices:
            context.add_notice(notice)
        return {file: splits.get_split(self.get_set_name(file)) for file in files}
