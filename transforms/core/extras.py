"""Checks that an optional dependency is installed, before the work that needs it starts."""

from importlib.util import find_spec

from transforms.core.errors import UsageError

# Top-level modules only: finding a submodule would import its parent.
_MODULES_BY_EXTRA = {
    "audio": ("soundfile", "soxr"),
    "dask": ("dask", "distributed"),
    "export": ("array_record",),
    "text": ("tokenizers", "huggingface_hub"),
    "video": ("av",),
}


def has_extra(extra: str) -> bool:
    """Returns whether the packages of the package's `extra` are installed."""
    return all(map(find_spec, _MODULES_BY_EXTRA[extra]))


def require_extra(extra: str, subject: str) -> None:
    """Raises `create_extra_error(extra, subject)` unless the packages of `extra` are installed."""
    if not has_extra(extra):
        raise create_extra_error(extra, subject)


def create_extra_error(extra: str, subject: str) -> UsageError:
    """Returns the error that `subject`, such as "Converting audio", needs the package's `extra`."""
    return UsageError(
        f"{subject} requires the extra `{extra}`: pip install 'tfrecord-etl[{extra}]'"
    )
