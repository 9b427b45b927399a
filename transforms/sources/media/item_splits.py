"""Chooses the key by which `--splits` divides media items."""

from collections.abc import Iterable, Mapping

from transforms.core.errors import ConversionError, UsageError
from transforms.core.reference_dataset import ReferenceDataset
from transforms.core.split_assignment import SplitAssigner
from transforms.core.split_names import MAX_SPLITS, TRAIN
from transforms.sources.media.item import Item
from transforms.sources.media.options import MediaOptions


class ItemSplitter:
    """Gives each item its split before its file is read, so that all its records share it.

    Attributes:
        splits: The splits so far.
    """

    def __init__(
        self,
        options: MediaOptions,
        declared_names: Mapping[int, str],
        reference: ReferenceDataset | None,
    ) -> None:
        """Prepares to assign splits.

        Args:
            options: Supplies `--splits` and `--split_by`.
            declared_names: The name of each declared class id. Layouts add to it as they read.
            reference: The dataset whose split assignment is kept, if any.
        """
        self._options = options
        self._declared_names = declared_names
        self._assigner = SplitAssigner.create(options, reference)
        self._uses_hash = bool(options.splits) and not options.stratify
        self.splits: set[str] = set()

    def assign_split(self, item: Item) -> str:
        """Returns the evaluation split that the input gave `item`, or else that of `--splits`.

        With `--stratify` the latter is train, which the selection steps divide.

        Raises:
            ConversionError: If the items have more than MAX_SPLITS splits.
            UsageError: If `item` has no single value for `--split_by`.
        """
        if self._uses_hash and item.split in (None, TRAIN):
            split = self._assigner.assign_key(self._get_split_key(item))
        else:
            split = item.split or TRAIN
        if split not in self.splits:
            self.add_splits([split])
        return split

    def add_splits(self, splits: Iterable[str]) -> None:
        """Adds `splits`, and raises ConversionError if there are more than MAX_SPLITS in all."""
        self.splits.update(splits)
        if len(self.splits) > MAX_SPLITS:
            raise ConversionError(
                f"The input has more than {MAX_SPLITS} splits. Check --split_column."
            )

    def _get_split_key(self, item: Item) -> object:
        split_by = self._options.split_by
        if not split_by or item.error:
            return item.split_key or item.file.name
        field_values = get_field_values(item, self._options, self._declared_names)
        if split_by not in field_values or isinstance(field_values[split_by], tuple | list):
            raise create_field_error(f"--split_by {split_by}", item, self._options)
        return field_values[split_by]


def get_field_values(
    item: Item, options: MediaOptions, class_names: Mapping[int, str]
) -> dict[str, object]:
    """Returns the values of `item` under each name that `--split_by` and `--stratify` accept.

    Args:
        item: The item.
        options: Supplies the record keys.
        class_names: The names by which class ids are replaced.
    """
    keys = options.media_type.keys
    label: object = item.labels
    if isinstance(label, int):
        label = class_names.get(label, label)
    values = {
        "label": label,
        keys.class_id: label,
        keys.class_name: label,
        keys.filename: item.file.name,
        keys.source_id: item.source_id,
        keys.text: item.text,
    }
    present_values = {name: value for name, value in values.items() if value is not None}
    return {**present_values, **(item.passthrough_values or {})}


def create_field_error(argument: str, item: Item, options: MediaOptions) -> UsageError:
    """Returns the error for an `argument`, such as "--split_by user", that does not fit `item`."""
    return UsageError(
        f"{argument}: expected a field with one value for each {options.media_type.noun}. "
        f"{item.file.source} has the fields {', '.join(get_field_values(item, options, {}))}."
    )
