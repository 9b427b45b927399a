"""Determines the splits that YOLO's settings files and lists declare."""

import posixpath
from collections.abc import Iterable

from transforms.core import split_names
from transforms.core.split_names import TRAIN
from transforms.io.input_file import FileReference
from transforms.sources.images.annotations.split_lists import SplitList, infer_list_splits
from transforms.sources.images.annotations.yolo import settings_paths
from transforms.sources.images.annotations.yolo.settings import YoloSettings
from transforms.sources.images.annotations.yolo.settings_search import SettingsSearch
from transforms.sources.media.document_scans import read_lines
from transforms.sources.media.layouts.context import FormatContext


def find_splits(
    context: FormatContext,
    search: SettingsSearch,
    datasets: Iterable[YoloSettings],
    list_files: Iterable[FileReference],
) -> tuple[list[SplitList], dict[str, str]]:
    """Returns the split lists to follow, and the split of each declared directory by its path.

    Args:
        context: The input.
        search: Resolves the paths of `datasets`.
        datasets: The settings that apply to some labels.
        list_files: The input's lists of images. One that no settings name is followed unless they
            declare its split otherwise.
    """
    splits_by_path: dict[str, str] = {}
    for settings in datasets:
        splits_by_path |= _name_split_paths(context, search, settings)
    directories = {}
    split_lists = []
    for path, split in splits_by_path.items():
        if not settings_paths.is_list_path(path):
            directories[path] = split
        elif file := context.files.get_file(search.get_name(path)):
            split_lists.append(_open_list(file, split))
        else:
            # The list is above the input, and only some of its images may be in it.
            names = (
                search.get_name(image_path)
                for image_path in settings_paths.iter_listed_paths(path)
                if settings_paths.is_within(image_path, context.files.path)
            )
            split_lists.append(SplitList(FileReference(path, path, path), split, "", names))
    declared_files = {split_list.file for split_list in split_lists}
    other_files = [file for file in list_files if file not in declared_files]
    for file, split in infer_list_splits(context, other_files):
        if any(split_names.may_be_same_split(split, other) for other in splits_by_path.values()):
            context.mark_skipped(file)
        else:
            split_lists.append(_open_list(file, split))
    return split_lists, directories


def _open_list(file: FileReference, split: str) -> SplitList:
    return SplitList(file, split, posixpath.dirname(file.name), read_lines(file))


def _name_split_paths(
    context: FormatContext, search: SettingsSearch, settings: YoloSettings
) -> dict[str, str]:
    """A path keeps its own name for an evaluation split, as in `val: valid/images`."""
    keys: dict[str, str] = {}
    for key, written_path, path in search.resolve_split_paths(settings):
        if path:
            keys.setdefault(path, key)  # Train is first, so a path for several splits is train.
        elif not context.files.split and settings_paths.is_list_path(written_path):
            context.add_notice(
                f"{settings.file.source}: the {key} list {written_path} does not exist."
            )
    splits = {}
    for path, key in keys.items():
        own_name = split_names.find_split_directory(search.get_name(path).removesuffix(".txt"))
        is_inside = settings_paths.is_within(path, context.files.path)
        is_usable = is_inside and key != TRAIN and own_name not in (TRAIN, "trainval")
        splits[path] = own_name if own_name and is_usable else key
    pairs = {(splits[path], key) for path, key in keys.items()}
    has_collision = len(pairs) > len({split for split, _ in pairs})
    return keys if has_collision else splits
