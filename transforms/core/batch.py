"""`Batch` and `Reject`: the only values that pass from a source to the writer."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from tfr_dataset.format.jit import Array

# The target size of a work unit's encoded records, and the maximum size of a batch. The shuffle
# order depends on the units, so their size must not depend on the machine, runner or storage.
UNIT_BYTES = 24 << 20
# A smaller value is cheaper to copy through the shuffle than to read again from its file.
MIN_FILE_VALUE_BYTES = 16 << 10


class FileValue(NamedTuple):
    """States that a row's one bytes value of the feature `key` lies in `path`, from `offset`."""

    key: str
    path: str
    offset: int


@dataclass(frozen=True)
class Reject:
    """An input item that is not written.

    Attributes:
        source: The item's file and its position in that file.
        reason: A short constant phrase. Rejects are grouped by it.
        detail: The cause and the remedy for this item.
        split: The item's split. If None, `--splits` assigns one by hashing `source`.
        label: The item's class id, which lets the writer detect a class that lost every record.
    """

    source: str
    reason: str
    detail: str
    split: str | None = None
    label: int | None = None


@dataclass(frozen=True)
class Batch:
    """Rows to write, one for each record.

    Attributes:
        table: The rows, with a column for each feature key of the schema.
        split: The rows' split. If None, they are training data that `--splits` divides by their
            content or by `--split_by`.
        get_source_location: Returns the file and position that the row at an index came from.
        item_count: The number of input items that these rows complete. If None, one for each row.
        counters: Named counts, which are summed for each split and stored in the statistics.
        ranges: Named (minimum, maximum) measurements, such as image heights. They are merged over
            the whole input and passed to `Source.refine_schema`.
        file_values: Empty, or an entry for each row: its value of at least `MIN_FILE_VALUE_BYTES`
            that a local file holds unchanged, if it has one. The shuffle may then carry a
            reference in place of that value. The records are the same either way.
    """

    table: pa.Table
    split: str | None = None
    get_source_location: Callable[[int], str] = "row {}".format
    item_count: int | None = None
    counters: Counter[str] = field(default_factory=Counter)
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    file_values: Sequence[FileValue | None] = ()

    def take_rows(self, indices: Array) -> "Batch":
        """Returns a batch of the rows at `indices`, which keep their source locations."""
        get_source_location = self.get_source_location
        return replace(
            self,
            table=self.table.take(indices),
            get_source_location=lambda row: get_source_location(int(indices[row])),
            file_values=self.file_values and [self.file_values[index] for index in indices],
        )
