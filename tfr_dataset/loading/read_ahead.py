"""The read-ahead of TensorFlow's Cloud Storage file system. This module does not import TensorFlow.

That file system extends every shorter read to its buffer size, 64 MiB by default, where the shared
order reads spans of 256 KiB. It takes the size from the environment once, when TensorFlow is
imported. No op or API changes it afterwards, or for one file.
"""

import os
import sys
from collections.abc import Sequence

from tfr_dataset import storage
from tfr_dataset.loading.split_index import WeightedSplit

READ_AHEAD_VARIABLE = "GCS_READ_CACHE_BLOCK_SIZE_MB"
_DEFAULT_READ_AHEAD_MEBIBYTES = 64


def disable_read_ahead(splits: Sequence[WeightedSplit]) -> None:
    """Disables it if `splits` are in a bucket, unless it is set or TensorFlow is imported."""
    if "tensorflow" not in sys.modules and _has_remote_shard(splits):
        os.environ.setdefault(READ_AHEAD_VARIABLE, "0")


def get_read_ahead_bytes(splits: Sequence[WeightedSplit]) -> int:
    """Returns the number of bytes that TensorFlow fetches for any read of these shards."""
    if not _has_remote_shard(splits):
        return 0
    value = os.environ.get(READ_AHEAD_VARIABLE, "")
    return (int(value) if value.isdecimal() else _DEFAULT_READ_AHEAD_MEBIBYTES) << 20


def _has_remote_shard(splits: Sequence[WeightedSplit]) -> bool:
    return any(storage.is_remote(shard.path) for split in splits for shard in split.shards)
