"""The class of each kind of media column."""

import pkgutil
from typing import Any

from tfr_dataset.schema import Schema
from transforms.core.extras import require_extra
from transforms.sources.rows.media_columns.base import MediaColumn
from transforms.sources.rows.options import MEDIA_KINDS, RowOptions

type AnyMediaColumn = MediaColumn[Any, Any]

# Each is imported on first use, since most rows have no media.
_CLASS_BY_KIND = {
    "image": "image:ImageColumn",
    "mask": "mask:MaskColumn",
    "audio": "audio:AudioColumn",
}


def create_media_columns(
    options: RowOptions, reference_schema: Schema | None = None
) -> list[AnyMediaColumn]:
    """Returns the media columns of `options`, with the images before the mask that needs them."""
    if "audio" in options.media_kinds.values():
        require_extra("audio", "An audio column")
    return [
        pkgutil.resolve_name(f"{__package__}.{_CLASS_BY_KIND[kind]}")(
            name, options, reference_schema
        )
        for kind in MEDIA_KINDS
        for name, declared_kind in options.media_kinds.items()
        if declared_kind == kind
    ]
