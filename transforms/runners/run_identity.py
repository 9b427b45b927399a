"""The run id, which decides whether a command repeats, resumes or replaces an earlier run."""

import hashlib
from collections.abc import Callable
from typing import Any

from tfr_dataset import storage
from transforms.core.options import Options
from transforms.core.project import PROJECT_ROOT
from transforms.core.reference_dataset import ReferenceDataset
from transforms.preprocessing.user_function import UserFunction
from transforms.runners.source_fingerprint import compute_source_fingerprint
from transforms.sink.input_snapshot import SourceIdentity
from transforms.sources.base import Source

_VERSIONED_PACKAGES = ("transforms", "schemas", "tfr_dataset")


def compute_run_id(
    source: Source[Any],
    source_fingerprint: str,
    options: Options,
    function: UserFunction | None,
    reference: ReferenceDataset | None,
    record_value: Callable[[object], None],
) -> str:
    """Returns 32 hexadecimal digits that change whenever the output could.

    Args:
        source: Supplies the identity of the input.
        source_fingerprint: The hash of the source's code and arguments.
        options: Supplies the flags that affect the output, and the rules file.
        function: The `--preprocessing_fn`, with the text of its modules.
        reference: The dataset that `--schema_from` names.
        record_value: Called with each value of the source's identity, and with the
            `SourceIdentity` of an append.
    """
    configuration = (source_fingerprint, options.get_output_affecting_flags(), function)
    digest = hashlib.sha256(repr(configuration).encode())
    digest.update(compute_code_version().encode())
    if options.expect:
        digest.update(storage.read(options.expect))
    # A dataset may be its own reference. Repeating that run must give the same id.
    if reference and (reference.directory != options.output or options.append_to):
        digest.update(reference.manifest.run_id.encode())
    if options.append:
        record_value(_identify_source(source, source_fingerprint))
    for value in source.identity(options):
        digest.update(ascii(value).encode())
        record_value(value)
    return digest.hexdigest()[:32]


def _identify_source(source: Source[Any], fingerprint: str) -> SourceIdentity:
    if type(source).__module__.partition(".")[0] in _VERSIONED_PACKAGES:
        return SourceIdentity(source.selects_new_items)  # An upgrade does not make an input new.
    arguments = compute_source_fingerprint(source.__getstate__())
    return SourceIdentity(source.selects_new_items, arguments, fingerprint)


def compute_code_version() -> str:
    """Returns a hash of this project's source code, so that no run resumes across an edit."""
    digest = hashlib.sha256()
    for package in _VERSIONED_PACKAGES:
        for module_path in sorted((PROJECT_ROOT / package).rglob("*.py")):
            digest.update(module_path.read_bytes())
    return digest.hexdigest()
