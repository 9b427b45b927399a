"""TFRecord framing: an 8-byte length and its CRC, then the payload and its CRC."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfr_dataset.errors import RecordError
from tfr_dataset.format.blocks import FOOTER_BYTES, FRAMING_BYTES, HEADER_BYTES
from tfr_dataset.format.checksum import build_crc_table, load_native_crc32c, mask_crc
from tfr_dataset.format.jit import Array, as_readonly, compute_offsets, gather_spans, kernel
from tfr_dataset.format.wire_format import read_little_endian, write_little_endian

MAX_RECORD_BYTES = 2**31 - 1  # the limit of protobuf
CORRUPT_PAYLOAD_PROBLEM = "is corrupt: its data does not match its CRC"

# The C library computes the CRCs of payloads. Those of lengths are computed inline with this table.
_CRC_TABLE = np.array(build_crc_table(), np.int64)
_mask_crc = kernel(mask_crc)


@dataclass(frozen=True)
class Records:
    """Consecutive framed records in one buffer.

    Attributes:
        data: The uint8 bytes, exactly as a TFRecord file holds them.
        offsets: The start of each record in `data`, then `len(data)`.
    """

    data: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def payload_starts(self) -> Array:
        """The offset of each payload in `data`."""
        return self.offsets[:-1] + HEADER_BYTES

    @property
    def payload_stops(self) -> Array:
        """The exclusive end of each payload in `data`."""
        return self.offsets[1:] - FOOTER_BYTES

    def iter_payloads(self) -> Iterator[memoryview]:
        """Returns a view of each payload, without copying."""
        spans = map(slice, self.payload_starts.tolist(), self.payload_stops.tolist())
        return map(self.data.data.__getitem__, spans)

    def slice(self, start: int, stop: int) -> "Records":
        """Returns a view of the records from index `start` up to `stop`."""
        offsets = self.offsets[start : stop + 1]
        return Records(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, indices: Array) -> "Records":
        """Returns a copy of the records at `indices`, in that order."""
        return Records(*gather_spans(self.data, self.offsets[indices], self.offsets[indices + 1]))

    @classmethod
    def concatenate(cls, parts: Sequence["Records"]) -> "Records":
        """Returns the records of all `parts`, of which there must be at least one."""
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([part.data for part in parts]), compute_offsets(sizes))

    @classmethod
    def allocate(cls, payload_lengths: Array) -> Self:
        """Returns uninitialized records. Fill in the payloads, then call `write_framing`."""
        offsets = compute_offsets(payload_lengths + FRAMING_BYTES)
        return cls(np.empty(offsets[-1], np.uint8), offsets)

    @classmethod
    def from_payloads(cls, payloads: Sequence[bytes]) -> Self:
        """Returns framed copies of `payloads`."""
        records = cls.allocate(np.array([len(payload) for payload in payloads], np.int64))
        for target, payload in zip(records.iter_payloads(), payloads, strict=True):
            target[:] = payload
        return records.write_framing()

    def write_framing(self) -> Self:
        """Writes the header and footer of each payload in place, and returns `self`."""
        _write_framing(self.data, self.offsets, self._compute_payload_crcs(), _CRC_TABLE)
        return self

    def verify_checksums(self) -> None:
        """Checks each payload against its CRC.

        Raises:
            RecordError: For the first payload that does not match.
        """
        is_corrupt = self.mark_corrupt()
        if is_corrupt.any():
            raise RecordError(int(is_corrupt.argmax()), CORRUPT_PAYLOAD_PROBLEM)

    def mark_corrupt(self) -> Array:
        """Returns whether each payload differs from its CRC."""
        is_corrupt = np.empty(len(self), np.bool_)
        _compare_crcs(
            as_readonly(self.data), self.offsets, self._compute_payload_crcs(), is_corrupt
        )
        return is_corrupt

    def _compute_payload_crcs(self) -> Array:
        crcs = np.empty(len(self), np.int64)
        _compute_crcs(load_native_crc32c(), self.data.ctypes.data, self.offsets, crcs)
        return crcs


def split_records(data: Array) -> tuple[Records, int]:
    """Finds the complete records at the start of a buffer. It checks lengths, but not payloads.

    Args:
        data: uint8 bytes that start at a record boundary.

    Returns:
        A view of the complete records, and the number of bytes needed to read the next one: its
        framed size, `HEADER_BYTES` if its header is incomplete, or -1 if its length is corrupt.
    """
    offsets = np.empty(len(data) // FRAMING_BYTES + 1, np.int64)
    record_count, next_record_bytes = _find_offsets(as_readonly(data), offsets, _CRC_TABLE)
    records = Records(data[: offsets[record_count]], offsets[: record_count + 1].copy())
    return records, next_record_bytes


def find_header(data: Array) -> int:
    """Returns the first offset in the uint8 `data` with a length that matches its CRC, or -1."""
    return _find_header(as_readonly(data), _CRC_TABLE)


@kernel
def _compute_crcs(
    native_crc32c: Callable[[int, int], int], address: int, offsets: Array, crcs: Array
) -> None:
    for row in range(len(crcs)):
        payload_length = offsets[row + 1] - offsets[row] - FRAMING_BYTES
        crcs[row] = native_crc32c(address + offsets[row] + HEADER_BYTES, payload_length)


@kernel
def _compute_length_crc(length: int, crc_table: Array) -> int:
    """Returns the masked CRC of the 8 little-endian bytes of `length`."""
    crc = 0xFFFFFFFF
    for shift in range(0, 64, 8):
        crc = crc_table[(crc ^ (length >> shift)) & 0xFF] ^ (crc >> 8)
    return _mask_crc(crc ^ 0xFFFFFFFF)


@kernel
def _write_framing(data: Array, offsets: Array, crcs: Array, crc_table: Array) -> None:
    for row in range(len(crcs)):
        start, stop = offsets[row], offsets[row + 1]
        length = stop - start - FRAMING_BYTES
        write_little_endian(data, start, 8, length)
        write_little_endian(data, start + 8, 4, _compute_length_crc(length, crc_table))
        write_little_endian(data, stop - FOOTER_BYTES, 4, _mask_crc(crcs[row]))


@kernel
def _compare_crcs(data: Array, offsets: Array, crcs: Array, is_corrupt: Array) -> None:
    for row in range(len(crcs)):
        stored_crc = read_little_endian(data, offsets[row + 1] - FOOTER_BYTES, 4)
        is_corrupt[row] = stored_crc != _mask_crc(crcs[row])


@kernel
def _find_header(data: Array, crc_table: Array) -> int:
    for position in range(len(data) - HEADER_BYTES + 1):
        length = read_little_endian(data, position, 8)
        if 0 <= length <= MAX_RECORD_BYTES:
            stored_crc = read_little_endian(data, position + 8, 4)
            if stored_crc == _compute_length_crc(length, crc_table):
                return position
    return -1


@kernel
def _find_offsets(data: Array, offsets: Array, crc_table: Array) -> tuple[int, int]:
    """Fills `offsets`. Returns the record count, and the second result of `split_records`."""
    record_count = position = 0
    while True:
        offsets[record_count] = position
        if position + HEADER_BYTES > len(data):
            return record_count, HEADER_BYTES
        length = read_little_endian(data, position, 8)
        if read_little_endian(data, position + 8, 4) != _compute_length_crc(length, crc_table):
            return record_count, -1
        if not 0 <= length <= MAX_RECORD_BYTES:
            return record_count, -1
        if position + length + FRAMING_BYTES > len(data):
            return record_count, length + FRAMING_BYTES
        position += length + FRAMING_BYTES
        record_count += 1
