"""Finds the COCO files of an input."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.core.flag_parsers import InputSpec
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.coco.reader import CocoReader
from transforms.sources.images.annotations.coco.records import CocoRecord, parse_coco_file
from transforms.sources.images.annotations.document_layout import (
    DocumentLayout,
    DocumentSplits,
    LocatedItem,
)
from transforms.sources.media.document_scans import DocumentParser
from transforms.sources.media.options import MediaOptions

_HEAD_PATTERN = re.compile(
    # A Markdown code fence is accepted here so that parsing reports it as invalid JSON.
    rb"(\xef\xbb\xbf)?\s*(```\w*\s*)?"
    rb'\{.*"(images|annotations|categories|licenses)"\s*:\s*\[\s*[{\]]',
    re.DOTALL,
)
# The prefix that tells what a file of the COCO dataset annotates, and not which images.
_TASK_PREFIX = re.compile(r"(^|/)(instances|person_keypoints|captions|panoptic|stuff)_(?=[^/]*$)")


def _is_self_contained(file: FileReference, options: MediaOptions) -> bool:
    """Returns False if a listed directory has both instances_X.json and person_keypoints_X.json."""
    directory, name = posixpath.split(file.path)
    prefix, _, set_name = name.replace("person_keypoints_", "instances_", 1).partition("_")
    if prefix != "instances" or any(spec.path == file.path for spec in options.input):
        return True
    names = (f"instances_{set_name}", f"person_keypoints_{set_name}")
    return not all(storage.stat(storage.join(directory, name)) for name in names)


class CocoLayout(DocumentLayout):
    """Reads one COCO file for each split and directory, and the keypoints that belong to it."""

    title = "COCO annotations"
    document_parser = DocumentParser(
        "coco", ".json", _HEAD_PATTERN, parse_coco_file, _is_self_contained
    )

    @classmethod
    def list_external_files(cls, input_spec: InputSpec, options: MediaOptions) -> Iterable[str]:
        """Returns the segment maps that `input_spec` may have, if it is one panoptic file."""
        directory, suffix = posixpath.splitext(input_spec.path)
        media_paths = {spec.path for spec in options.media_inputs}
        if suffix != cls.document_parser.suffix or not media_paths or directory in media_paths:
            return ()  # The directory is listed as one of images.
        return (file.path for file in storage.walk(directory) if file.path.endswith(".png"))

    def get_set_name(self, file: FileReference) -> str:
        """Returns the name of `file` without the prefix that states its task."""
        return _TASK_PREFIX.sub(r"\1", file.name)

    def read_documents(self, documents: DocumentSplits) -> Iterator[LocatedItem]:
        """Yields an item for each entry of "images" in each of `documents`."""
        groups = defaultdict[tuple[str, str | None], list[FileReference]](list)
        for file, split in documents.items():
            groups[posixpath.dirname(file.name), split].append(file)
        for files in groups.values():
            _check_group(files)
        for (_, split), files in groups.items():
            if len(files) > 1:
                records: Iterable[CocoRecord] = parse_coco_file(
                    files[0], self.context.options, files[1]
                )
            else:
                records = self.read_records(files[0])
            reader = CocoReader(self.context, files[0], split, self.resolve_image)
            yield from reader.read_items(records)


def _check_group(files: list[FileReference]) -> None:
    """Allows one file, or instances_X.json and person_keypoints_X.json, whose ids agree."""
    first_name, *other_names = (posixpath.basename(file.name) for file in files)
    if other_names not in ([], [first_name.replace("instances_", "person_keypoints_", 1)]):
        raise ConversionError(
            f"{files[0].source} and {files[1].source} are COCO files for the same split. Pass one "
            "of them as --input and its images as --images, or leave one out with --exclude."
        )
