"""Runs the step that indexes media inputs, without a pipeline and without decoding any file."""

import pickle
import posixpath
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import pytest

from pipelines.cli.flags import format_arguments, parse_arguments
from tests.image_fixtures import write_files
from transforms.core.errors import ConversionError
from transforms.execution.checkpoint import serialize_value
from transforms.sources.images.options import ImageOptions
from transforms.sources.media import input_listing, listing_segments, partitions
from transforms.sources.media.index_stage import IndexInputs
from transforms.sources.media.item import Item
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.scan_stage import ScanInputs


def run_step(step):
    """Returns the result of `step`. Its tasks' results are pickled, as between workers."""
    results = map(step.process_task, count(), list(step.list_tasks()))
    return step.merge_results(map(pickle.loads, map(serialize_value, results)))


def build_item_index(run):
    """Returns the `ItemIndex` of `run`, and checks that small partitions give the same one."""
    with (
        mock.patch.object(listing_segments, "SEGMENT_FILES", 1),
        mock.patch.object(input_listing, "MIN_TEXT_TABLE_BYTES", 0),  # Tasks parse every table.
    ):
        step = IndexInputs(run, run_step(ScanInputs(run)))
    outcomes = []
    for partition_files in (partitions.PARTITION_FILES, 1):
        with mock.patch.object(partitions, "PARTITION_FILES", partition_files):
            try:
                index = run_step(step)
            except ConversionError as error:
                outcomes.append((error, str(error)))
            else:
                units = [ascii(list(unit.read_items())) for unit in index.units]
                outcomes.append((index, replace(index, units=units)))
    (result, expected), (_, actual) = outcomes
    assert actual == expected
    if isinstance(result, ConversionError):
        raise result
    return result


class IndexedItems(NamedTuple):
    """The `items` of the `index` of an input, in the order of its work units."""

    items: list[Item]
    index: ItemIndex

    @property
    def unused_files(self):
        """The sorted base names of the files that are counted as unused."""
        sources = self.index.input_usage.unused_files.examples
        return sorted(posixpath.basename(source.replace(":", "/")) for source in sources)

    def tabulate(self, *fields):
        """Returns the name of each item with its reject reason, or else with its `fields`."""
        return [
            (item.file.name, item.error.reason)
            if item.error
            else (item.file.name, *(getattr(item, field) for field in fields))
            for item in self.items
        ]

    def list_companions(self):
        """Returns the reject reason of each item, or else the names of its companion files."""
        return {
            item.file.name: item.error.reason
            if item.error
            else {name: file.name for name, file in (item.companions or {}).items()}
            for item in self.items
        }


@pytest.fixture
def index_items(tmp_path):
    """A function that writes `files` to a new directory, and returns their `IndexedItems`.

    In `input_path` and in flag values, "@" stands for that directory.
    """
    call_indices = count()

    def index(files, input_path="@", options_type=ImageOptions, **flags):
        directory = tmp_path / f"call{next(call_indices)}"
        write_files(directory / "input", files)
        flags |= {"input": input_path, "output": str(directory / "output")}
        arguments = [
            argument.replace("@", f"{directory}/input/")
            for argument in format_arguments(ImageOptions, flags)
        ]
        options, _ = parse_arguments(options_type, arguments, program_name="test", description="")
        run = SimpleNamespace(
            options=options.resolve(),
            reference=None,
            get_work_path=lambda *names: str(directory.joinpath("work", *map(str, names))),
        )
        item_index = build_item_index(run)
        items = [item for unit in item_index.units for item in unit.read_items()]
        return IndexedItems(items, item_index)

    return index
