"""Writes one shard and its two indexes."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv
from isal import igzip

from tfr_dataset import storage
from tfr_dataset.format import blocks, layout
from tfr_dataset.format.checksum import Checksum, ChecksumStream
from tfr_dataset.format.framing import Records
from tfr_dataset.format.jit import Array
from tfr_dataset.format.manifest import Compression, Shard
from tfr_dataset.format.payload_index import encode_payload_index

_RECORD_INDEX_FORMAT = pa.csv.WriteOptions(include_header=False, delimiter=" ")


def write_shard(
    directory: str, name: str, windows: Iterable[Records], compression: Compression
) -> tuple[Shard, dict[str, Checksum]]:
    """Writes a shard, its block index and, if it is uncompressed, its other two indexes.

    The files may not have reached the disk yet; `VerifyShards` syncs them while it reads them.

    Args:
        directory: The directory of the staged dataset.
        name: The shard's file name.
        windows: The records, in order.
        compression: The compression of the shard.

    Returns:
        The shard's manifest entry, and the checksums of its indexes by relative path.
    """
    block_index_path = layout.get_block_index_path(name)
    record_count, block_entries, payload_entries = 0, [], []
    with ExitStack() as stack:

        def create_file(path: str) -> ChecksumStream:
            stream = stack.enter_context(storage.create(storage.join(directory, path)))
            return ChecksumStream(stream)

        shard_stream, block_index = create_file(name), create_file(block_index_path)
        indexes, record_index = {block_index_path: block_index}, None
        if compression == "none":
            record_index_path = layout.get_record_index_path(name)
            record_index = indexes[record_index_path] = create_file(record_index_path)
        for records in windows:
            sizes = np.diff(records.offsets)
            stored_bytes, entries = _encode_blocks(records, compression)
            if record_index:
                payload_entries.append(encode_payload_index(records, entries[:, 1]))
                offsets = records.offsets[:-1] + shard_stream.checksum.bytes
                record_index.write(_format_record_index(offsets, sizes))
            shard_stream.write(stored_bytes)
            block_index.write((sizes - blocks.FRAMING_BYTES).astype(blocks.LENGTH_DTYPE).tobytes())
            block_entries.append(entries)
            record_count += len(records)
        block_table = np.concatenate(block_entries)
        block_index.write(block_table.tobytes())
        payloads_fingerprint = None
        if payload_index := b"".join(payload_entries):
            payload_index_path = layout.get_payload_index_path(name)
            indexes[payload_index_path] = create_file(payload_index_path)
            indexes[payload_index_path].write(payload_index)
            payloads_fingerprint = f"{blocks.compute_fingerprint(payload_index):016x}"
    storage.start_flush(storage.join(directory, name))
    block_index_content = storage.read(storage.join(directory, block_index_path))
    shard = Shard(
        path=name,
        records=record_count,
        bytes=shard_stream.checksum.bytes,
        crc32c=shard_stream.checksum.crc32c,
        blocks=len(block_table),
        blocks_fingerprint=f"{blocks.compute_fingerprint(block_index_content):016x}",
        payloads_fingerprint=payloads_fingerprint,
    )
    return shard, {path: stream.checksum for path, stream in indexes.items()}


def _encode_blocks(records: Records, compression: Compression) -> tuple[bytes | memoryview, Array]:
    """Returns the bytes to store for `records`, and their entries of the block index."""
    block_numbers = records.offsets[:-1] // blocks.BLOCK_BYTES[compression]
    record_bounds = np.append(np.flatnonzero(np.diff(block_numbers, prepend=-1)), len(records))
    data: bytes | memoryview = records.data.data
    byte_bounds = records.offsets[record_bounds].tolist()
    contents = [data[start:stop] for start, stop in pairwise(byte_bounds)]
    if compression == "gzip":
        contents = [igzip.compress(content, compresslevel=1, mtime=0) for content in contents]
        data = b"".join(contents)
    columns = (
        [len(content) for content in contents],
        np.diff(record_bounds),
        [blocks.compute_fingerprint(content) for content in contents],
    )
    return data, np.column_stack([np.array(column, blocks.ENTRY_DTYPE) for column in columns])


def _format_record_index(offsets: Array, sizes: Array) -> memoryview:
    """Returns an `offset length` line for each record, as DALI reads them."""
    sink = pa.BufferOutputStream()
    pa.csv.write_csv(pa.table([offsets, sizes], ["offset", "length"]), sink, _RECORD_INDEX_FORMAT)
    return memoryview(sink.getvalue()).cast("B")
