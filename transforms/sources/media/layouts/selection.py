"""Selects the layout of an input, from `--format` or from its files."""

from transforms.core.errors import ConversionError
from transforms.core.logging import logger
from transforms.sources.media.layout_registry import (
    CLASS_DIRECTORIES_FORMAT,
    DIRECTORY_FORMATS,
    MANIFEST_FORMAT,
)
from transforms.sources.media.layouts.base import FormatMatch, Layout, load_layout
from transforms.sources.media.layouts.context import FormatContext


def select_layout(context: FormatContext) -> Layout:
    """Returns the layout that reads the input of `context`, and logs the choice.

    Raises:
        ConversionError: If several layouts match and `--format` does not choose one.
    """
    options = context.options
    layouts = {
        registration.name: load_layout(registration)(context)
        for registration in context.media_type.layouts
    }
    if options.label_file and options.format in (None, *DIRECTORY_FORMATS):
        # A label file is read as a manifest, by the input whose split it belongs to.
        has_label_file = layouts[MANIFEST_FORMAT].detect_format() is not None
        format_name = MANIFEST_FORMAT if has_label_file else CLASS_DIRECTORIES_FORMAT
    else:
        format_name = options.format or _detect_format_name(context, layouts)
    layout = layouts[format_name]
    title, format_name = layout.describe_format(format_name)
    if not layout.reads_partitions:
        context.files.require_whole_input(f"it has {title}")
    context.files.record_decision(f"the format of {context.files.path}", format_name)
    logger.info("Reading %s as %s (--format %s).", context.files.path, title, format_name)
    context.ledger.add_format(format_name)
    return layout


def _detect_format_name(context: FormatContext, layouts: dict[str, Layout]) -> str:
    registrations = context.media_type.layouts
    for priority in sorted({entry.priority for entry in registrations}, reverse=True):
        matches: dict[str, FormatMatch] = {}
        for entry in registrations:
            if entry.priority == priority and (match := layouts[entry.name].detect_format()):
                matches[entry.name] = match
        conclusive_names = [name for name, match in matches.items() if match.is_conclusive]
        names = conclusive_names or list(matches)
        if len(names) > 1:
            readings = [f"{layouts[name].title} ({matches[name].file.name})" for name in names]
            flags = [f"--format {name}" for name in names]
            raise ConversionError(
                f"{context.files.path} matches several formats: {', or '.join(readings)}. "
                f"Choose one with {' or '.join(flags)}."
            )
        if names:
            return names[0]
    return CLASS_DIRECTORIES_FORMAT
