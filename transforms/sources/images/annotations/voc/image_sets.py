"""Reads the split lists in Pascal VOC's ImageSets directory."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.split_lists import SplitList, infer_list_splits
from transforms.sources.media.document_scans import read_lines
from transforms.sources.media.layouts.context import FormatContext

_LIST_PATH = re.compile(r"(.*?)/?ImageSets/(?:([^/]+)/)?[^/]+\.txt", re.IGNORECASE)
# A list for one class has every image of the split, and says whether the class is present.
_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")


def find_image_sets(context: FormatContext, *, is_segmentation: bool) -> Iterator[SplitList]:
    """Yields the lists of one task for each dataset in the input, and counts the others as unused.

    Args:
        context: The input.
        is_segmentation: Whether the lists in Segmentation are preferred to those in Main.
    """
    tasks = ("segmentation", "main", "") if is_segmentation else ("main", "", "segmentation")
    files_by_root = defaultdict[str, dict[str, list[FileReference]]](dict)
    for file in context.files.iter_metadata_files(".txt"):
        if match := _LIST_PATH.fullmatch(file.name):
            files_by_root[match[1]].setdefault((match[2] or "").lower(), []).append(file)
    for root, files_by_task in files_by_root.items():
        task_files = next((files_by_task[task] for task in tasks if task in files_by_task), [])
        plain_files = [file for file in task_files if not _is_class_list(file)]
        is_by_class = not any(file.size for file in plain_files)
        selected_files = task_files if is_by_class else plain_files
        for file in {file for files in files_by_task.values() for file in files} - {
            *selected_files
        }:
            context.mark_skipped(file)
        # VoTT writes only lists such as cat_train.txt and cat_val.txt.
        groups = [[file] for file in selected_files] if is_by_class else [selected_files]
        for group in groups:
            for file, split in infer_list_splits(context, group):
                paths = (
                    _CLASS_FLAG.sub("", line) if is_by_class else line for line in read_lines(file)
                )
                yield SplitList(file, split, posixpath.join(root, "JPEGImages"), paths)


def _is_class_list(file: FileReference) -> bool:
    lines = list(islice(read_lines(file), 2))
    has_class_name = "_" in posixpath.basename(file.name)
    return has_class_name and all(map(_CLASS_FLAG.search, lines))
