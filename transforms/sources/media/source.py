"""The base classes of the sources that read media files."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from tfr_dataset.format.input_usage import InputUsage
from tfr_dataset.resources import get_core_count
from transforms.core.batch import MIN_FILE_VALUE_BYTES, UNIT_BYTES, Batch, FileValue, Reject
from transforms.core.errors import InvalidItemError
from transforms.core.flag_parsers import InputSpec
from transforms.execution.selection import SelectionSettings
from transforms.execution.step import Step
from transforms.io.input_file import MAX_FILE_BYTES, FileReference, find_local_offset
from transforms.sources.base import Source, SourceContext
from transforms.sources.media.batch_builder import MediaBatchBuilder, SplitBuilders
from transforms.sources.media.codec import MediaCodec
from transforms.sources.media.index_stage import IndexInputs
from transforms.sources.media.inputs import list_dependencies, resolve_input_roots
from transforms.sources.media.item import Item
from transforms.sources.media.item_files import ItemData, ItemFileReader
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.item_vocabularies import ItemVocabularies
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.scan_stage import ScanInputs
from transforms.sources.media.selection_stage import list_selection_steps
from transforms.sources.media.work_units import ItemUnit
from transforms.vocabulary.labels import NO_LABEL_ID

BATCH_BYTES = 8 << 20
_RECORD_OVERHEAD_BYTES = 4096


class ItemSource[O: MediaOptions](Source[O]):
    """Indexes the inputs as items. A subclass reads them."""

    selects_new_items = True

    def identity(self, options: O) -> Iterable[object]:
        """Returns the size and version of every file that a run with `options` reads."""
        return list_dependencies(options)

    def steps(self, options: O) -> Sequence[type[Step[O, Any, Any, Any]]]:
        """Returns the steps that build the `ItemIndex` for `options`."""
        return [ScanInputs, IndexInputs, *list_selection_steps(options)]

    def get_record_selection(self, options: O) -> SelectionSettings:
        """Returns nothing: the steps select items for `options` before any file is decoded."""
        return SelectionSettings()

    def list_input_specs(self, options: O) -> list[InputSpec]:
        """Returns the inputs of `options`, and the directories of their media and companions."""
        return [root.input_spec for root in resolve_input_roots(options)]

    def get_input_usage(self, run: SourceContext[O], counters: Counter[str]) -> InputUsage:
        """Returns what the layouts of `run` did not use, whatever the `counters`."""
        return run.get_result(ItemIndex).input_usage

    def units(self, run: SourceContext[O]) -> list[ItemUnit]:
        """Returns the work units of the `ItemIndex` of `run`."""
        return run.get_result(ItemIndex).units

    def create_builders(
        self, run: SourceContext[O], measured_keys: tuple[str, ...]
    ) -> SplitBuilders:
        """Returns empty batch builders for `run`, which measure the ranges of `measured_keys`."""
        schema, index = self.schema(run), run.get_result(ItemIndex)
        return SplitBuilders(
            lambda split: MediaBatchBuilder(
                schema=schema,
                index=index,
                options=run.options,
                measured_keys=measured_keys,
                split=split,
            )
        )


class MediaSource[O: MediaOptions, Content](ItemSource[O]):
    """Converts items whose files are read into memory.

    A subclass implements `create_codec`, and `schema` by calling `build_media_schema` with
    `run.get_result(ItemIndex)`. `Content` is its codec's type for a validated file.
    """

    @abstractmethod
    def create_codec(self, run: SourceContext[O]) -> MediaCodec[Content]:
        """Returns the codec that converts the files of one work unit of `run`."""

    def read(self, run: SourceContext[O], unit: ItemUnit) -> Iterator[Batch | Reject]:
        """Yields the batches of the valid items of `unit`, and a reject for each other item."""
        index = run.get_result(ItemIndex)
        codec = self.create_codec(run)
        normalize_item = partial(_normalize_item, codec)
        builders = self.create_builders(run, codec.measured_keys)
        with ItemFileReader() as reader, ThreadPoolExecutor(get_core_count()) as pool:
            # A unit that cannot be divided, such as a large .tar.gz, decodes on all cores.
            map_items = pool.map if len(unit.chunks) > 1 else map
            for items in _group_into_batches(unit.read_items()):
                stored_bytes = 0
                item_data = list(reader.read_items(items))
                contents = map_items(normalize_item, items, item_data)
                for item, (data, _), content in zip(items, item_data, contents, strict=True):
                    builder = builders[item.split]
                    if isinstance(content, InvalidItemError):
                        yield build_reject(item, content, index.vocabularies)
                        continue
                    try:
                        builder.validate_item(item)
                        values = codec.build_values(item, content, builder.counters)
                        file_value = _find_file_value(item.file, data, values)
                        builder.add_rows(item, values, file_value=file_value)
                    except InvalidItemError as error:
                        yield build_reject(item, error, index.vocabularies)
                    stored_bytes += codec.get_stored_size(content)
                    if stored_bytes > UNIT_BYTES:  # Decoding has expanded the files.
                        yield from builders.flush()
                        stored_bytes = 0
                yield from builders.flush()


def _group_into_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    batch_bytes = 0
    for item in items:
        batch.append(item)
        record_count = len(item.captions) if item.captions else 1
        batch_bytes += (item.byte_count + _RECORD_OVERHEAD_BYTES) * record_count
        if batch_bytes >= BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _normalize_item[Content](
    codec: MediaCodec[Content], item: Item, data: ItemData
) -> Content | InvalidItemError:
    if item.error:
        return item.error
    for file in (item.file, *item.companions.values()) if item.companions else (item.file,):
        if file.size > MAX_FILE_BYTES:
            return InvalidItemError(
                "too large",
                f"{file.name} is larger than {MAX_FILE_BYTES >> 20} MiB. Reduce its size, or "
                "remove it.",
            )
    try:
        return codec.normalize_files(item, *data)
    except InvalidItemError as error:
        # A copy has no traceback, whose frames would keep the decoded data in memory.
        return InvalidItemError(error.reason, error.detail)


def _find_file_value(file: FileReference, data: bytes, values: dict[str, Any]) -> FileValue | None:
    """Returns the location of `data`, the content of `file`, if it is one of `values`."""
    for key, value in values.items():
        if value is data:
            return locate_file_value(file, key)
    return None


def locate_file_value(file: FileReference, key: str) -> FileValue | None:
    """Returns the entry of `Batch.file_values` for a value of `key` that is the whole `file`."""
    if file.size < MIN_FILE_VALUE_BYTES or (offset := find_local_offset(file)) is None:
        return None
    return FileValue(key, file.path, offset)


def build_reject(item: Item, error: InvalidItemError, vocabularies: ItemVocabularies) -> Reject:
    """Returns the reject of `item` for `error`, with a class id from `vocabularies`."""
    class_id = _find_rarest_class_id(item, vocabularies)
    return Reject(item.file.source, error.reason, error.detail, item.split, class_id)


def _find_rarest_class_id(item: Item, vocabularies: ItemVocabularies) -> int | None:
    """A reject carries one class id, and the rarest class is the likeliest to lose all records."""
    if vocabularies.item_classes:
        classes, labels = vocabularies.item_classes, item.label_tuple
    elif vocabularies.object_classes and item.annotation is not None:
        classes, labels = vocabularies.object_classes, tuple(item.annotation.labels)
    else:
        return None
    labels = tuple(label for label in labels if classes.ids[label] != NO_LABEL_ID)
    return classes.ids[min(labels, key=classes.use_counts.__getitem__)] if labels else None
