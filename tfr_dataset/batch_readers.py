"""The readers and the schema methods that a dataset and a mixture have in common."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, SupportsInt

from tfr_dataset.loading.detokenizer import Detokenizer, resolve_vocabulary_name
from tfr_dataset.loading.options import ReadOptions
from tfr_dataset.schema import Schema
from tfr_dataset.schema_compatibility import check_checkpoint_schema, save_checkpoint_schema

if TYPE_CHECKING:
    import tensorflow as tf

    from tfr_dataset.loading.split_index import WeightedSplit
    from tfr_dataset.numpy_backend.batches import BatchIterable

PathLike = str | os.PathLike[str]


class BatchReaders(ABC):
    """The base class of `Dataset` and `Mixture`.

    The readers' modules are imported on first use, which keeps `open` fast and TensorFlow optional.

    Attributes:
        schema: The schema that describes all records.
        fingerprint: The fingerprint of `schema`.
    """

    def __init__(
        self, schema: Schema, first_directory: str, read_file: Callable[[str], bytes]
    ) -> None:
        """Takes the schema, the directory that errors name, and a reader of its metadata files."""
        self.schema = schema
        self.fingerprint = schema.fingerprint
        self._first_directory = first_directory
        self._detokenizer = Detokenizer(schema, read_file)
        self._reader_counts: Counter[object] = Counter()

    @abstractmethod
    def list_weighted_splits(self, split: str) -> list["WeightedSplit"]:
        """Returns the shards that the readers of `split` draw from, and their weights."""

    def tf_data(self, split: str, batch_size: int = 32, **options: Any) -> "tf.data.Dataset":
        """Reads a split as batches of tensors.

        Args:
            split: The name of the split.
            batch_size: The number of records in a batch.
            **options: The attributes of `ReadOptions`.

        Returns:
            A dataset with known cardinality. Without `repeat`, each iteration is the next epoch.

        Raises:
            DatasetError: The split does not exist, or a shard does not match the manifest.
            ValueError: An option is invalid for this dataset.
        """
        from tfr_dataset.loading.read_ahead import disable_read_ahead

        splits = self.list_weighted_splits(split)
        read_options = self._create_options(split, batch_size, options)
        if read_options.shuffle:
            disable_read_ahead(splits)  # It must precede the import of TensorFlow.
        from tfr_dataset.tf_backend.batches import create_dataset

        return create_dataset(splits, self.schema, read_options)

    def distribute(
        self, strategy: "tf.distribute.Strategy", split: str, batch_size: int = 32, **options: Any
    ) -> "tf.distribute.DistributedDataset":
        """Reads a split in static shapes, and sends each record to exactly one replica.

        Args:
            strategy: The distribution strategy.
            split: The name of the split.
            batch_size: The global batch size, over all replicas.
            **options: The attributes of `ReadOptions`, except `part`.

        Returns:
            A distributed dataset with the same number of steps on every host.

        Raises:
            DatasetError: The split does not exist, or a shard does not match the manifest.
            TypeError: `part` is set.
            ValueError: An option is invalid for this dataset.
        """
        from tfr_dataset.tf_backend.batches import create_distributed_dataset

        read_options = self._create_options(split, batch_size, options | {"static_shapes": True})
        splits = self.list_weighted_splits(split)
        return create_distributed_dataset(strategy, splits, self.schema, read_options)

    def numpy(self, split: str, batch_size: int = 32, **options: Any) -> "BatchIterable":
        """Reads a split as batches of NumPy arrays, without TensorFlow.

        Args:
            split: The name of the split.
            batch_size: The number of records in a batch.
            **options: The attributes of `ReadOptions`.

        Returns:
            An iterable of batches. Without `repeat`, each iteration is the next epoch.

        Raises:
            DatasetError: The split does not exist, or a shard does not match the manifest.
            ValueError: An option is invalid for this dataset.
        """
        from tfr_dataset.numpy_backend.batches import BatchIterable

        splits = self.list_weighted_splits(split)
        return BatchIterable(splits, self.schema, self._create_options(split, batch_size, options))

    def vocabulary(self, name: str) -> list[str]:
        """Returns a vocabulary's entries, indexed by id.

        Args:
            name: The name of the vocabulary, or of a field that uses it.

        Raises:
            DatasetError: The name refers to no vocabulary.
        """
        return list(self.schema.vocabularies[resolve_vocabulary_name(self.schema, name)])

    def text(self, name: str, ids: Iterable[SupportsInt]) -> str:
        """Converts one row of ids back to text.

        Args:
            name: The name of a vocabulary, or of a field that uses one.
            ids: The ids, which may include padding.

        Returns:
            The text without padding, start and end tokens.

        Raises:
            DatasetError: The name refers to no vocabulary.
            ValueError: An id is outside the vocabulary.
        """
        return self._detokenizer.decode_ids(name, [int(token_id) for token_id in ids])

    def save_schema(self, directory: PathLike) -> None:
        """Stores the schema and vocabularies for `check_schema`.

        Args:
            directory: The checkpoint directory.
        """
        save_checkpoint_schema(self.schema, os.fspath(directory))

    def check_schema(self, directory: PathLike) -> None:
        """Checks that a checkpoint was trained on a dataset with this schema.

        Args:
            directory: A directory that was passed to `save_schema`.

        Raises:
            DatasetError: The saved schema is missing or different. The message lists the
                differences.
        """
        check_checkpoint_schema(self.schema, os.fspath(directory), self._first_directory)

    def _create_options(
        self, split: str, batch_size: int, options: Mapping[str, Any]
    ) -> ReadOptions:
        read_options = ReadOptions(batch_size=batch_size, **options)
        if read_options.is_random and read_options.seed is None:
            # A counter changes the order for a training loop that creates a reader in each epoch.
            # Hosts must agree on it, so a reader of another split or part does not advance it.
            key = (split, *(read_options.part or ()), read_options.static_shapes)
            read_options = replace(read_options, seed=self._reader_counts[key])
            self._reader_counts[key] += 1
        return read_options
