"""Indexes an input without running a pipeline."""

from typing import NamedTuple

import pytest

from tests.image_fixtures import write_files
from tests.index_fixtures import build_item_index
from tests.transforms.sources.images.annotations.tool_exports import add_images
from tfr_dataset.format.input_usage import InputUsage
from transforms.core.flag_parsers import InputSpec
from transforms.execution.run_context import RunContext
from transforms.sources.images.options import ImageOptions
from transforms.sources.media.item import Item
from transforms.sources.media.item_index import ItemIndex


class IndexedInput(NamedTuple):
    """The `items` of an input by file name, with its `index` and `usage`."""

    items: dict[str, Item]
    index: ItemIndex
    usage: InputUsage

    def tabulate(self):
        """Returns each item's reject reason, or else its split and the names of its objects."""
        return {
            name: item.error.reason if item.error else (item.split, self._get_names(item))
            for name, item in self.items.items()
        }

    def get_boxes(self, name):
        assert self.items[name].error is None
        return self.items[name].annotation.boxes

    def _get_names(self, item):
        classes = self.index.vocabularies.object_classes
        if item.annotation is None:
            return None
        return [classes.names[classes.ids[label]] for label in item.annotation.labels]


@pytest.fixture
def index_files(tmp_path):
    """A function that writes `files`, in which None is an image, and returns an IndexedInput.

    In `input_paths` and `images`, "@" stands for their directory.
    """
    directory = tmp_path / "input"

    def parse_specs(paths):
        return tuple(InputSpec.parse(path.replace("@", f"{directory}/")) for path in paths)

    def index(files, *input_paths, images=(), **flags):
        write_files(directory, add_images(files))
        options = ImageOptions(
            input=parse_specs(input_paths or ["@"]),
            images=parse_specs(images),
            output=str(tmp_path / "output"),
            **flags,
        )
        item_index = build_item_index(RunContext("id", options))
        items = [item for unit in item_index.units for item in unit.read_items()]
        items_by_name = {item.file.name: item for item in items}
        assert len(items_by_name) == len(items)
        return IndexedInput(items_by_name, item_index, item_index.input_usage)

    return index
