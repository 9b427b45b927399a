"""The base class of the sources that read recordings."""

import ctypes
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

from tfr_dataset.concurrency import get_default_thread_count, map_concurrently
from tfr_dataset.format.input_usage import InputUsage
from transforms.core.batch import UNIT_BYTES, Batch, FileValue, Reject
from transforms.core.errors import InvalidItemError, UsageError
from transforms.sources.base import SourceContext
from transforms.sources.media.item import Item
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.options import RecordingOptions
from transforms.sources.media.recordings.clip_spool import ClipSpool, get_clip_size
from transforms.sources.media.recordings.codec import RecordingCodec
from transforms.sources.media.recordings.local_files import LocalFile, open_local_files
from transforms.sources.media.source import BATCH_BYTES, ItemSource, build_reject, locate_file_value
from transforms.sources.media.work_units import ItemUnit


class _DecodedItem(NamedTuple):
    """An item with `clip_count` clips in its file's spool, which are invalid if it has an error."""

    item: Item
    clip_count: int
    counters: Counter[str]
    file_value: FileValue | None


class RecordingSource[O: RecordingOptions](ItemSource[O]):
    """Converts each item to one or more clips. A subclass also implements `schema`.

    A file may prove to be corrupt only at its end, so its clips wait in a spool.
    """

    @abstractmethod
    def create_codec(self, run: SourceContext[O]) -> RecordingCodec:
        """Returns the codec that converts the files of one work unit of `run`."""

    @staticmethod
    @abstractmethod
    def list_notices(counters: Counter[str]) -> Iterator[str]:
        """Yields a line of the summary for each kind of change that the codec's `counters` show."""

    def get_input_usage(self, run: SourceContext[O], counters: Counter[str]) -> InputUsage:
        """Adds notices on the `counters` of `run` to the unused input."""
        notices = tuple(self.list_notices(counters))
        return super().get_input_usage(run, counters) + InputUsage(notices=notices)

    def units(self, run: SourceContext[O]) -> list[ItemUnit]:
        """Returns the work units of `run`.

        Raises:
            UsageError: If `--clip_seconds` would give each clip the transcription of all clips.
        """
        if run.options.clip_seconds and "text" in run.get_result(ItemIndex).present_fields:
            raise UsageError(
                "--clip_seconds cannot divide the transcriptions of the input. Omit it, and "
                "give each part a manifest row with an offset and a duration."
            )
        return super().units(run)

    def read(self, run: SourceContext[O], unit: ItemUnit) -> Iterator[Batch | Reject]:
        """Yields the batches of the valid items of `unit`, and a reject for each other item."""
        index, codec = run.get_result(ItemIndex), self.create_codec(run)
        builders = self.create_builders(run, codec.measured_keys)
        # A unit that cannot be divided, such as a large .tar.gz, decodes on all cores.
        is_stream = len(unit.chunks) > 1
        thread_count = get_default_thread_count() if is_stream else get_cores_per_unit(index)
        stored_bytes = 0
        for decoded_item, spool in _decode_unit(codec, unit, thread_count):
            item, clip_count, counters, file_value = decoded_item
            try:
                if item.error:
                    raise item.error
                builders[item.split].validate_item(item)
            except InvalidItemError as error:
                for _ in range(clip_count):
                    spool.pop_clip()
                yield build_reject(item, error, index.vocabularies)
                continue
            if counters:
                builders[item.split].counters.update(counters)
            for clip_index in range(clip_count):
                clip = spool.pop_clip()
                stored_bytes += get_clip_size(clip) * len(item.captions or [""])
                builders[item.split].add_rows(
                    item, clip, file_value=file_value, is_new_item=clip_index == 0
                )
                del clip  # The batch has a copy, so this frees it before the batch is encoded.
                if stored_bytes > BATCH_BYTES:
                    for batch in builders.flush():
                        if stored_bytes > UNIT_BYTES:
                            _release_free_memory()
                        yield batch
                        del batch
                    stored_bytes = 0
        yield from builders.flush()


def get_cores_per_unit(index: ItemIndex) -> int:
    """Returns each unit's share of the cores: 1, unless `index` has fewer units than cores."""
    return max(get_default_thread_count() // len(index.units), 1)


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], thread_count: int
) -> Iterator[R]:
    """Maps `function` over `items` in order, in the calling thread if `thread_count` is 1."""
    if thread_count == 1:
        return map(function, items)
    return map_concurrently(
        function, items, thread_count=thread_count, max_pending=thread_count + 1
    )


def _release_free_memory() -> None:
    """Returns what the decoder and a large clip's frames left in glibc's heap to the system.

    The copies that the writer makes of that clip are too large to be allocated there.
    """
    if trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim_heap(0)


def _decode_unit(
    codec: RecordingCodec, unit: ItemUnit, thread_count: int
) -> Iterator[tuple[_DecodedItem, ClipSpool]]:
    """Yields each item of `unit` with the spool of its file, which is open until the next one."""
    decode_file = partial(_decode_file, codec)
    with open_local_files(unit.read_items()) as files:
        for decoded_items, spool in map_in_threads(decode_file, files, thread_count):
            with closing(spool):
                for decoded_item in decoded_items:
                    yield decoded_item, spool


def _decode_file(codec: RecordingCodec, file: LocalFile) -> tuple[list[_DecodedItem], ClipSpool]:
    spool, decoded_items = ClipSpool(), []
    with ExitStack() as stack:
        if file.is_copy:
            stack.callback(file.delete_copy)
        path = ""
        for item in file.items:
            clip_count, counters, file_value = 0, Counter[str](), None
            try:
                clips: Iterable[dict[str, Any]]
                if item.error:
                    clips = ()
                elif stored_clip := codec.read_stored_clip(item, file.path):
                    clips = (stored_clip.values,)
                    file_value = locate_file_value(item.file, stored_clip.key)
                else:
                    path = path or stack.enter_context(codec.prepare_file(file.path))
                    clips = codec.decode_clips(item, path, counters)
                for clip in clips:
                    spool.add_clip(clip)
                    clip_count += 1
                    del clip  # It may be in the spool's file, and the next one as large.
            except InvalidItemError as error:
                # A copy has no traceback, whose frames would keep the decoded data in memory.
                item = item._replace(error=InvalidItemError(error.reason, error.detail))
            decoded_items.append(_DecodedItem(item, clip_count, counters, file_value))
    return decoded_items, spool
