"""Reads a run of blocks with TensorFlow ops, and verifies it against the manifest.

Only one op can seek: TFRecordDatasetV2, in an uncompressed file. It checks each record's CRC and
returns the payloads, which are then compared with the payload index. A gzip shard is read from its
start, but only the requested blocks are verified and decompressed.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfr_dataset import storage
from tfr_dataset.errors import DatasetError
from tfr_dataset.features.array_ops import Tensor
from tfr_dataset.format.blocks import FRAMING_BYTES, HEADER_BYTES
from tfr_dataset.format.index import BlockIndex, StoredShard
from tfr_dataset.format.manifest import RESTORE_HINT
from tfr_dataset.tf_backend.array_ops import TENSORFLOW_INDEX_OPS

# `batch` moves the strings of equal shapes, where `padded_batch` and `concat` would copy them. So
# payloads are returned in rows of this size, with empty strings after the last.
ROW_SIZE = 32

_FAILURE_MESSAGE = (
    ": the shard is missing, unreadable or corrupt, or is not the one in the manifest. "
    + RESTORE_HINT
)
# A larger buffer would leave the processor's cache before it is parsed.
_MAX_LOCAL_BUFFER_BYTES = 256 << 10


class BlockReader:
    """Adds the ops that read blocks to the current graph.

    Attributes:
        is_remote: Whether some shard is in a bucket.
        record_bounds: `BlockIndex.block_record_bounds`, as a tensor.
    """

    def __init__(self, index: BlockIndex) -> None:
        """Reads the payload indexes, and copies them and `index` into constants.

        Raises:
            DatasetError: A payload index does not match the manifest, or a shard is in a
                requester-pays bucket.
        """
        shards = index.shards
        for shard in shards:
            _check_has_no_billing_project(shard)
        self.is_remote = any(storage.is_remote(shard.path) for shard in shards)
        self.record_bounds = tf.constant(index.block_record_bounds)
        self._byte_bounds = tf.constant(index.block_byte_bounds)
        self._shard_block_bounds = tf.constant(index.shard_block_bounds)
        self._shard_byte_bounds = tf.constant(index.block_byte_bounds[index.shard_block_bounds])
        location_count = max(len(shard.locations) for shard in shards)
        self._locations = tf.constant(
            [(shard.locations * location_count)[:location_count] for shard in shards]
        )
        self._messages = tf.constant([shard.path + _FAILURE_MESSAGE for shard in shards])
        self._fingerprints = tf.constant(_read_expected_fingerprints(index).view(np.int64))
        self._is_gzip = np.array([shard.is_gzip for shard in shards])
        if self._is_gzip.any():
            self._record_lengths = tf.constant(index.record_lengths)

    def read_blocks(self, start_block: Tensor, stop_block: Tensor) -> Tensor:
        """Returns the payloads of all records in consecutive blocks of one shard.

        The result has the shape [`count_rows(record_count)`, `ROW_SIZE`].
        Running the ops raises `tf.errors.OpError` if the shard does not match the manifest.
        """
        shard = TENSORFLOW_INDEX_OPS.locate(self._shard_block_bounds, start_block[None])[0]
        byte_bounds = self._byte_bounds[start_block : stop_block + 1]
        byte_bounds -= tf.gather(self._shard_byte_bounds, shard)
        record_bounds = self.record_bounds[start_block : stop_block + 1]
        expected = self._fingerprints[start_block:stop_block]
        arguments = shard, byte_bounds, record_bounds, expected
        if not self._is_gzip.any():
            return self._read_payloads(*arguments)
        if self._is_gzip.all():
            return self._read_gzip_members(*arguments)
        return tf.cond(
            tf.gather(self._is_gzip, shard),
            lambda: self._read_gzip_members(*arguments),
            lambda: self._read_payloads(*arguments),
        )

    def _read_payloads(
        self, shard: Tensor, byte_bounds: Tensor, record_bounds: Tensor, expected: Tensor
    ) -> Tensor:
        record_count = record_bounds[-1] - record_bounds[0]
        padded_count = count_rows(record_count) * ROW_SIZE
        buffer_size = byte_bounds[-1] - byte_bounds[0]
        if not self.is_remote:  # Equal parts, so that the last one does not read past the blocks.
            buffer_size = buffer_size // (buffer_size // _MAX_LOCAL_BUFFER_BYTES + 1) + 1

        def read_file(path: Tensor) -> tf.data.Dataset:
            records = _wrap_strings(
                tf.raw_ops.TFRecordDatasetV2(
                    filenames=path,
                    compression_type="",
                    buffer_size=buffer_size,
                    byte_offsets=byte_bounds[0],
                )
            )
            padding = tf.data.Dataset.from_tensors("").repeat(padded_count - record_count)
            return records.take(record_count).concatenate(padding).batch(padded_count)

        payloads = _try_read(read_file, tf.gather(self._locations, shard))
        record_indices = tf.range(tf.size(payloads, tf.int64)) + record_bounds[0]
        block_indices = TENSORFLOW_INDEX_OPS.locate(record_bounds[:-1], record_indices)
        blocks = tf.strings.unsorted_segment_join(payloads, block_indices, tf.size(expected))
        is_complete = tf.equal(tf.size(payloads, tf.int64), padded_count)
        # A shard without a payload index has the expected fingerprint 0.
        matches = _match_fingerprints(blocks, expected) | tf.equal(expected, 0)
        payloads = self._check_read(shard, is_complete & tf.reduce_all(matches), payloads)
        return tf.reshape(payloads, [-1, ROW_SIZE])

    def _read_gzip_members(
        self, shard: Tensor, byte_bounds: Tensor, record_bounds: Tensor, expected: Tensor
    ) -> Tensor:
        start, stop = byte_bounds[0], byte_bounds[-1]
        file_bounds = tf.gather(self._shard_byte_bounds, [shard, shard + 1])

        def read_file(path: Tensor) -> tf.data.Dataset:
            ranges = tf.raw_ops.FixedLengthRecordDataset(
                filenames=path,
                header_bytes=start,
                record_bytes=stop - start,
                footer_bytes=file_bounds[1] - file_bounds[0] - stop,
                buffer_size=0,
            )
            return _wrap_strings(ranges).batch(1)

        data = tf.strings.reduce_join(_try_read(read_file, tf.gather(self._locations, shard)))
        byte_bounds = tf.minimum(byte_bounds - start, tf.cast(tf.strings.length(data), tf.int64))
        members = tf.strings.substr(data, byte_bounds[:-1], byte_bounds[1:] - byte_bounds[:-1])
        is_valid = tf.reduce_all(_match_fingerprints(members, expected))
        members = self._check_read(shard, is_valid, members)
        content = tf.strings.reduce_join(tf.io.decode_compressed(members, "GZIP"))
        lengths = tf.cast(self._record_lengths[record_bounds[0] : record_bounds[-1]], tf.int64)
        starts = tf.cumsum(lengths + FRAMING_BYTES, exclusive=True) + HEADER_BYTES
        padding = [[0, -tf.size(lengths) % ROW_SIZE]]
        payloads = tf.strings.substr(content, tf.pad(starts, padding), tf.pad(lengths, padding))
        return tf.reshape(payloads, [-1, ROW_SIZE])

    def _check_read(self, shard: Tensor, is_valid: Tensor, values: Tensor) -> Tensor:
        """Returns `values` after an assertion that names the shard."""
        assertion = tf.raw_ops.Assert(condition=is_valid, data=[tf.gather(self._messages, shard)])
        with tf.control_dependencies([assertion]):
            return tf.identity(values)


def count_rows(record_count: Tensor) -> Tensor:
    """Returns the number of rows of `ROW_SIZE` payloads that hold `record_count` records."""
    return (record_count + (ROW_SIZE - 1)) // ROW_SIZE


def _wrap_strings(variant: Tensor) -> tf.data.Dataset:
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))


def _try_read(read_file: Callable[[Tensor], tf.data.Dataset], locations: Tensor) -> Tensor:
    """Returns the first vector of strings from the first location that can be read, or no strings.

    TensorFlow's errors do not name the file, so the first is logged and the caller raises its own.
    """
    # `ignore_errors` would open a missing file again indefinitely, so each attempt is zipped with
    # this single element.
    once = tf.data.Dataset.from_tensors(0)
    results = tf.data.Dataset.from_tensors((0, tf.constant([], tf.string)))
    for index, path in reversed(list(enumerate(tf.unstack(locations)))):
        attempt = tf.data.Dataset.zip(once, read_file(path))
        results = attempt.ignore_errors(log_warning=index == 0).concatenate(results)
    _, result = results.take(1).get_single_element()
    return result


def _match_fingerprints(blocks: Tensor, expected: Tensor) -> Tensor:
    blocks = tf.ensure_shape(blocks, [None])
    return tf.equal(tf.bitcast(tf.fingerprint(blocks), tf.int64), expected)


def _read_expected_fingerprints(index: BlockIndex) -> np.ndarray:
    """Returns the fingerprint of each stored gzip member, and of each other block's payloads."""
    stored = np.split(index.block_fingerprints, index.shard_block_bounds[1:-1])

    def read_fingerprints(shard_index: int) -> np.ndarray:
        shard = index.shards[shard_index]
        return stored[shard_index] if shard.is_gzip else shard.read_payload_index()

    directory = index.shards[0].directory
    arrays = storage.map_concurrently(directory, read_fingerprints, range(len(index.shards)))
    return np.concatenate(list(arrays))


def _check_has_no_billing_project(shard: StoredShard) -> None:
    if storage.get_billing_project(shard.path):
        raise DatasetError(
            f"{shard.path}: TensorFlow's file system cannot name a billing project, so tf_data "
            "cannot read a requester-pays bucket. Use numpy or source, or copy the dataset to "
            "another bucket."
        )
