"""The writing side of the record shuffle."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from tfr_dataset import storage
from tfr_dataset.format.framing import Records
from transforms.core.batch import FileValue
from transforms.core.options import Options
from transforms.execution.shuffle.record_order import draw_buckets
from transforms.execution.shuffle.record_references import replace_with_references
from transforms.execution.shuffle.record_spills import write_record_spill
from transforms.execution.shuffle.spill_files import WINDOW_BYTES
from transforms.execution.shuffle.spilled_records import SpilledSplit


class RecordSpiller:
    """Buffers the records of one work unit, and writes them as spills of bounded size."""

    def __init__(self, directory: str, unit_index: int, options: Options) -> None:
        """Creates an empty buffer.

        Args:
            directory: Receives a subdirectory of spills for each split.
            unit_index: The position of the unit in the input, which seeds its records' buckets.
            options: Supplies `seed` and `no_shuffle`.
        """
        self._directory = directory
        self._unit_index = unit_index
        self._options = options
        self._spilled = defaultdict[str, SpilledSplit](SpilledSplit)
        self._buffers = defaultdict[str, list[Records]](list)
        # The size of each split's buffered records, whether or not references replace them.
        self._buffered_bytes = Counter[str]()

    def add_records(self, split: str, records: Records, values: Mapping[int, FileValue]) -> None:
        """Appends `records` to `split`, as references if their indices are in `values`."""
        if not len(records):
            return
        self._buffers[split].append(replace_with_references(records, values) if values else records)
        self._buffered_bytes[split] += len(records.data)
        if self._buffered_bytes.total() >= WINDOW_BYTES:
            self._flush_buffers()

    def finish(self) -> dict[str, SpilledSplit]:
        """Writes the remaining records, and returns the spills of each split."""
        self._flush_buffers()
        return dict(self._spilled)

    def _flush_buffers(self) -> None:
        while self._buffers:
            split, parts = self._buffers.popitem()
            spilled, records = self._spilled[split], Records.concatenate(parts)
            parts.clear()  # Frees the parts before the spill makes its sorted copy.
            unit_index, spill_index = self._unit_index, len(spilled.spills)
            buckets = draw_buckets(len(records), self._options, split, unit_index, spill_index)
            path = storage.join(self._directory, f"split-{split}", f"{unit_index}-{spill_index}")
            spill = write_record_spill(path, records, buckets)
            spilled.add_spill(spill, buckets, self._buffered_bytes.pop(split))
