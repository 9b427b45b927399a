"""References: records that pass through the shuffle without the bytes that an input file holds.

A reference is framed like a record. Its payload is `_HEADER`, the file's path, and the framed
record without the value. The record's own CRC shows whether the file still holds that value.
"""

import os
import struct
from collections.abc import Mapping

import numpy as np

from tfr_dataset import storage
from tfr_dataset.format.example_parser import ExampleParser
from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array, compute_offsets
from tfr_dataset.schema import Feature
from transforms.core.batch import FileValue
from transforms.core.errors import InputChangedError
from transforms.execution.shuffle.spill_files import allocate_window

# A zero byte, with which no protobuf message starts. Then the sizes of the record, of its part
# before the value, of the value and of the path, and the value's offset in the file.
_HEADER = struct.Struct("<x5Q")


def replace_with_references(records: Records, values: Mapping[int, FileValue]) -> Records:
    """Returns `records`, with a reference in place of each one whose index is in `values`."""
    features = [Feature(key, "bytes") for key in {value.key for value in values.values()}]
    columns = ExampleParser(features).parse(records)
    value_indices = {key: compute_offsets(column.counts) for key, column in columns.items()}
    data, payloads = records.data.data, []
    for row, value in values.items():
        start, stop = records.offsets[row : row + 2].tolist()
        value_start, value_stop = columns[value.key].values[value_indices[value.key][row]].tolist()
        path = os.fsencode(value.path)
        sizes = (stop - start, value_start - start, value_stop - value_start, len(path))
        header = _HEADER.pack(*sizes, value.offset)
        payloads.append(header + path + data[start:value_start] + data[value_stop:stop])
    other_rows = np.delete(np.arange(len(records)), list(values))
    entries = Records.concatenate([Records.from_payloads(payloads), records.take(other_rows)])
    return entries.take(np.argsort([*values, *other_rows]))


def resolve_references(entries: Records) -> Records:
    """Returns `entries`, with each reference replaced by its record.

    Raises:
        InputChangedError: A file no longer holds the value that was read from it.
    """
    starts, stops = entries.payload_starts, entries.payload_stops
    rows = np.flatnonzero((entries.data[starts] == 0) & (starts < stops)).tolist()
    if not rows:
        return entries
    payloads = [entries.data.data[starts[row] : stops[row]] for row in rows]
    sizes = np.diff(entries.offsets)
    sizes[rows] = [_HEADER.unpack_from(payload)[0] for payload in payloads]
    offsets = compute_offsets(sizes)
    records = Records(allocate_window(int(offsets[-1])), offsets)
    for start, stop in zip([-1, *rows], [*rows, len(entries)], strict=True):
        if start + 1 < stop:  # These records lie between two references.
            records.slice(start + 1, stop).data[:] = entries.slice(start + 1, stop).data
    paths = {
        row: _restore_record(payload, records.data[offsets[row] : offsets[row + 1]])
        for row, payload in zip(rows, payloads, strict=True)
    }
    for row in np.flatnonzero(records.mark_corrupt()).tolist():
        if row in paths:
            raise InputChangedError.from_path(paths[row])
    return records


def _restore_record(reference: memoryview, record: Array) -> str:
    """Fills `record` from the payload of its `reference`, and returns the path that it read."""
    _, value_start, value_size, path_size, file_offset = _HEADER.unpack_from(reference)
    path_stop, value_stop, target = _HEADER.size + path_size, value_start + value_size, record.data
    path, remainder = os.fsdecode(bytes(reference[_HEADER.size : path_stop])), reference[path_stop:]
    try:
        storage.read_into(path, file_offset, target[value_start:value_stop])
    except OSError:
        file = storage.stat(path)
        if file is None or file.size < file_offset + value_size:
            raise InputChangedError.from_path(path) from None
        raise
    target[:value_start], target[value_stop:] = remainder[:value_start], remainder[value_start:]
    return path
