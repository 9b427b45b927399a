"""A directory for each class, or a flat directory, with or without split directories above."""

from collections.abc import Container, Iterator

from transforms.core.errors import ConversionError, InvalidItemError
from transforms.sources.media.item import Item
from transforms.sources.media.layout_registry import CLASS_DIRECTORIES_FORMAT, FLAT_FORMAT
from transforms.sources.media.layouts.base import Layout
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.directory_checks import (
    check_companion_directories,
    check_evaluation_directories,
)
from transforms.sources.media.layouts.directory_roles import DirectoryLabels, infer_directory_labels
from transforms.sources.media.layouts.directory_splits import find_directory_splits
from transforms.sources.media.layouts.frame_sequences import find_frame_directories

_UNASSIGNED_ERROR = InvalidItemError(
    "outside the folders", "the file is in no class or split directory. Move it into one."
)


class DirectoryLayout(Layout):
    """Takes splits and classes from directory names. It applies if no other layout matches."""

    title = "class directories"
    yields_every_file = True
    reads_partitions = True

    def describe_format(self, format_name: str) -> tuple[str, str]:
        """Returns the description of the structure that was found, whatever `format_name` is."""
        if any(labels.label for labels in get_directory_labels(self.context).values()):
            return self.title, CLASS_DIRECTORIES_FORMAT
        return "a flat directory", FLAT_FORMAT

    def read_items(self) -> Iterator[Item]:
        """Returns an item for each media file.

        Raises:
            ConversionError: If a directory may be a split, or may hold companions.
        """
        context = self.context
        directory_labels = get_directory_labels(context)
        if not context.files.split:
            check_evaluation_directories(context.files, directory_labels)
        if not context.options.format and not context.has_companions:
            check_companion_directories(context.files, directory_labels, context.media_type)
        elif not context.options.format and len(directory_labels) > len(
            set(directory_labels.values())
        ):
            context.add_notice(
                f"The directories of {context.files.path} were not read as classes. If they are "
                "classes, pass --format folders, and the further files with their own flags."
            )
        return read_directory_items(context)


def get_directory_labels(context: FormatContext) -> dict[str, DirectoryLabels]:
    """Returns the split and class of each directory of `context` that contains media files.

    Raises:
        ConversionError: If there are no media files, or the directory names are ambiguous.
    """
    files = context.files
    if not files.media_counts:
        raise ConversionError(
            f"{files.path} contains no {context.media_type.plural_noun}, and no annotations or "
            "manifest that refer to any. Check the path, or specify the layout with --format."
        )
    format_name = context.options.format
    if format_name == FLAT_FORMAT or (
        context.has_companions and format_name != CLASS_DIRECTORIES_FORMAT
    ):
        return {
            directory: DirectoryLabels(files.split or split)
            for directory, split in find_directory_splits(files).items()
        }
    return infer_directory_labels(files, context.media_type, context.item_classes.get_known_names())


def read_directory_items(
    context: FormatContext, skipped_splits: Container[str | None] = ()
) -> Iterator[Item]:
    """Yields the media files of `context` with the splits and classes of their directories.

    Args:
        context: The input.
        skipped_splits: The splits whose files another layout reads.
    """
    directory_labels = get_directory_labels(context)
    if any(
        labels.label and labels.split not in skipped_splits for labels in directory_labels.values()
    ):
        context.item_classes.declare_directory_labels()
    frame_directories = find_frame_directories(context, directory_labels)
    for file, directory in context.files.iter_media_files():
        split, label, is_unassigned = directory_labels[directory]
        if split not in skipped_splits:
            split_key = directory if directory in frame_directories else None
            error = _UNASSIGNED_ERROR if is_unassigned else None
            yield Item(file, split, label, split_key=split_key, error=error)
