"""The Beam transforms of a conversion, and the classes that a custom source needs."""

import importlib

# Each name is imported on first use, so that `--help` and the `tfr` commands do not import Beam.
_MODULE_BY_NAME = {
    "Batch": "core.batch",
    "ConversionError": "core.errors",
    "FileReference": "io.input_file",
    "FileValue": "core.batch",
    "Options": "core.options",
    "ReadFromTFRecordDataset": "runners.read_dataset",
    "ReadSource": "sources.read_source",
    "Reject": "core.batch",
    "Source": "sources.base",
    "SourceContext": "sources.base",
    "Step": "execution.step",
    "UsageError": "core.errors",
    "WriteDataset": "runners.write_dataset",
    "WriteRecords": "sink.write_records",
    "WriteToTFRecordDataset": "runners.write_rows",
    "convert": "runners.launch",
    "select_new_items": "sink.parts.item_selection",
    "write_dataset": "runners.write_rows",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
