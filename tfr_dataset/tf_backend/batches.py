"""Builds a tf.data.Dataset of batches."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfr_dataset.features.array_ops import Tensor
from tfr_dataset.loading.batch_formatter import BatchFormatter, TensorDict
from tfr_dataset.loading.bucketing import LengthBucketer
from tfr_dataset.loading.options import ReadOptions
from tfr_dataset.loading.read_ahead import READ_AHEAD_VARIABLE, get_read_ahead_bytes
from tfr_dataset.loading.read_plan import ReadPlan
from tfr_dataset.loading.schedule import ReadSchedule
from tfr_dataset.loading.split_index import WeightedSplit, index_splits
from tfr_dataset.schema import Schema
from tfr_dataset.tf_backend.array_ops import TENSORFLOW_INDEX_OPS, TENSORFLOW_OPS, get_size
from tfr_dataset.tf_backend.autograph import disable_autograph
from tfr_dataset.tf_backend.decoding import parse_fields
from tfr_dataset.tf_backend.record_reader import read_pools
from tfr_dataset.tf_backend.record_steps import PARALLEL_CALL_COUNT, SEED_KEY, apply_record_steps

_TAKE_ALL = -1

_logger = logging.getLogger(__name__)


def create_dataset(
    splits: Sequence[WeightedSplit], schema: Schema, options: ReadOptions, replica_count: int = 1
) -> tf.data.Dataset:
    """Builds one host's input pipeline.

    Args:
        splits: The splits to draw from.
        schema: The dataset's schema.
        options: The reader's options.
        replica_count: The number of replicas on this host. Each takes one batch per step.

    Returns:
        A dataset of batches, with known cardinality.

    Raises:
        DatasetError: A shard or its index does not match the manifest.
        ValueError: An option is invalid for this dataset.
    """
    plan = ReadPlan(schema, options)
    serialized, schedule = _read_serialized_batches(splits, plan, replica_count)
    dataset = _decode_batches(serialized, plan)
    specs = tf.nest.flatten(dataset.element_spec)
    if options.static_shapes and not all(spec.shape.is_fully_defined() for spec in specs):
        raise ValueError(
            "static_shapes=True requires a fixed shape for every field that map returns, got "
            f"{dataset.element_spec}. Pass image_size, or call tf.ensure_shape in the function."
        )
    if schedule.padding_batch_count:
        padding = _create_zero_batches(dataset.element_spec, schedule.padding_batch_count)
        dataset = dataset.concatenate(padding)
    batch_count = schedule.batch_count
    cardinality = tf.data.INFINITE_CARDINALITY if batch_count is None else batch_count
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(cardinality))
    # A distribution strategy must neither shard a part again nor search the graph for file names.
    policies = tf.data.experimental.AutoShardPolicy
    dataset_options = tf.data.Options()
    dataset_options.experimental_distribute.auto_shard_policy = (
        policies.OFF if options.part else policies.DATA
    )
    return dataset.prefetch(tf.data.AUTOTUNE).with_options(dataset_options)


def create_distributed_dataset(
    strategy: tf.distribute.Strategy,
    splits: Sequence[WeightedSplit],
    schema: Schema,
    options: ReadOptions,
) -> tf.distribute.DistributedDataset:
    """Builds an input pipeline on each host of a strategy, for that host's part of each step.

    Args:
        strategy: The distribution strategy.
        splits: The splits to draw from.
        schema: The dataset's schema.
        options: The reader's options, with the global batch size.

    Returns:
        The distributed dataset.

    Raises:
        TypeError: `options.part` is set.
    """
    if options.part:
        raise TypeError(
            f"distribute does not accept part={options.part}: the strategy determines each host's "
            "part."
        )

    def create_host_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
        host_options = replace(
            options,
            part=(context.input_pipeline_id, context.num_input_pipelines),
            batch_size=context.get_per_replica_batch_size(options.batch_size),
        )
        replica_count = context.num_replicas_in_sync // context.num_input_pipelines
        return create_dataset(splits, schema, host_options, replica_count)

    return strategy.distribute_datasets_from_function(create_host_dataset)


def _read_serialized_batches(
    splits: Sequence[WeightedSplit], plan: ReadPlan, replica_count: int
) -> tuple[tf.data.Dataset, ReadSchedule]:
    """Returns each batch's serialized records and sample ids, and the schedule of the batches."""
    options, read_ahead_bytes = plan.options, get_read_ahead_bytes(splits)
    if options.shuffle and read_ahead_bytes:
        _logger.warning(
            "TensorFlow fetches %d MiB for every read from a bucket, so tf_data shuffles coarsely "
            "and may not have the order of numpy. Set %s=0 on every host before Python starts.",
            read_ahead_bytes >> 20,
            READ_AHEAD_VARIABLE,
        )
    index, components = index_splits(splits, read_ahead_bytes // 2)
    schedule = ReadSchedule(components, options, replica_count)
    if schedule.data_batch_count == 0:
        no_records = tf.constant([], tf.string), tf.constant([], tf.int64)
        return tf.data.Dataset.from_tensor_slices(no_records).batch(1), schedule
    batches = read_pools(index, schedule, options.advances_epochs, read_ahead_bytes)
    if options.bucket_by:
        bucketer = LengthBucketer(plan, options.bucket_by)

        @disable_autograph
        def sort_pool(records: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
            parsed, size = parse_fields([bucketer.field], records), get_size(samples, 0)
            rows = bucketer.order_pool(TENSORFLOW_INDEX_OPS, parsed, samples, size)
            return tf.gather(records, rows), tf.gather(samples, rows)

        batches = batches.map(sort_pool, PARALLEL_CALL_COUNT).rebatch(options.batch_size)
    batch_count = _TAKE_ALL if schedule.data_batch_count is None else schedule.data_batch_count
    return batches.skip(schedule.skipped_batch_count).take(batch_count), schedule


def _decode_batches(serialized: tf.data.Dataset, plan: ReadPlan) -> tf.data.Dataset:
    formatter, options = BatchFormatter(TENSORFLOW_OPS, plan), plan.options

    def build_columns(records: Tensor, samples: Tensor) -> TensorDict:
        columns = formatter.build_columns(parse_fields(plan.fields.values(), records))
        if options.is_augmented and formatter.needs_record_steps:
            columns[SEED_KEY] = formatter.compute_seeds(samples)
        return columns

    def finalize_batch(batch: TensorDict) -> Any:
        if options.drop_remainder:
            batch = {
                name: tf.ensure_shape(value, [options.batch_size, *value.shape[1:]])
                for name, value in batch.items()
            }
        return formatter.finalize_batch(batch)

    if formatter.needs_record_steps:
        # The optimizer must see the record steps, to fuse their `map` and `batch`.
        columns = _hide_from_optimizer(serialized.map(disable_autograph(build_columns)))
        batches = apply_record_steps(columns, formatter, options.batch_size)
        return batches.map(disable_autograph(finalize_batch))
    decode_batch = disable_autograph(lambda *batch: finalize_batch(build_columns(*batch)))
    return _hide_from_optimizer(serialized.map(decode_batch, PARALLEL_CALL_COUNT))


def _hide_from_optimizer(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Nests `dataset` in a tensor, which tf.data does not rewrite whenever it starts an iterator.

    Unlike an option that disables the rewrites, this leaves them on for the caller's own stages.
    """
    return tf.data.Dataset.from_tensors(dataset).flat_map(disable_autograph(lambda inner: inner))


def _create_zero_batches(element_spec: object, batch_count: int) -> tf.data.Dataset:
    @disable_autograph
    def create_zeros(_: Tensor) -> Any:
        return tf.nest.map_structure(lambda spec: tf.zeros(spec.shape, spec.dtype), element_spec)

    return tf.data.Dataset.range(batch_count).map(create_zeros)
