"""Reads the listed inputs of a run through their layouts, and accounts for every file."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import batched, chain, filterfalse

from tfr_dataset import storage
from transforms.core.errors import ConversionError
from transforms.core.split_names import TRAIN, find_split_mention
from transforms.execution.run_context import RunContext
from transforms.io.file_names import is_archive
from transforms.io.input_file import FileReference
from transforms.sink.parts.item_selection import select_new_items
from transforms.sources.accounting import UsageLedger
from transforms.sources.media import path_rules
from transforms.sources.media.class_declarations import ClassDeclarations
from transforms.sources.media.companions.conventions import (
    UNUSED_RESERVATION,
    load_companion_conventions,
)
from transforms.sources.media.companions.pairing import CompanionSet, attach_companions
from transforms.sources.media.companions.spool import CompanionSpool
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.inputs import InputRoot, list_flag_paths
from transforms.sources.media.item import EXCLUDED_ERROR, Item, unpack_annotation
from transforms.sources.media.item_index import ItemIndexBuilder
from transforms.sources.media.layout_registry import DIRECTORY_FORMATS
from transforms.sources.media.layouts.base import Layout
from transforms.sources.media.layouts.context import FormatContext
from transforms.sources.media.layouts.selection import select_layout
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.path_resolver import PathResolver
from transforms.sources.media.path_suffix_index import PathSuffixIndex

_BATCH_SIZE = 256


def is_evaluation_input(split: str | None) -> bool:
    """Returns whether an input of `split` is read after train, whose classes help to read it."""
    return split not in (None, TRAIN)


class InputReader:
    """Passes the items of all inputs, with their companions, to a builder. Close it after use."""

    def __init__(
        self,
        run: RunContext[MediaOptions],
        indexed_roots: Sequence[tuple[InputRoot, FileIndex]],
        builder: ItemIndexBuilder,
        ledger: UsageLedger,
        work_directory: str,
    ) -> None:
        """Prepares to read the inputs.

        Args:
            run: The context of the run.
            indexed_roots: The results of `resolve_input_roots`, each with its files.
            builder: Receives the items and the layouts' declarations.
            ledger: Receives the use of every file and field.
            work_directory: A directory for items and derived files, until the run ends.
        """
        self._run = run
        self._options = options = run.options
        self._builder = builder
        self._ledger = ledger
        self._work_directory = work_directory
        self._conventions = load_companion_conventions(options)
        self._inputs = sorted(
            indexed_roots[: len(options.input)], key=lambda pair: is_evaluation_input(pair[1].split)
        )
        other_roots = indexed_roots[len(options.input) :]
        self._media_indexes = [files for root, files in other_roots if not root.companion_name]
        self._item_indexes = [files for _, files in self._inputs] + self._media_indexes
        self._companion_inputs = [
            (root.companion_name, files) for root, files in other_roots if root.companion_name
        ]
        self._exit_stack = ExitStack()
        self._resolver = self._exit_stack.enter_context(closing(PathResolver(options)))
        self._spool = CompanionSpool(storage.join(work_directory, "companions"))
        self._exit_stack.enter_context(closing(self._spool))

    def close(self) -> None:
        """Deletes the temporary databases."""
        self._exit_stack.close()

    def read_inputs(self) -> None:
        """Adds all items to the builder, and all files to the ledger.

        Raises:
            ConversionError: If an input cannot be read.
        """
        companion_sets = self._find_companions()
        contexts = [self._create_context(*pair, companion_sets) for pair in self._inputs]
        layouts = [select_layout(context) for context in contexts]
        # Every layout is opened before any item is read, because the passthrough columns of all
        # manifests share their types.
        item_lists = map(_require_items, layouts, [layout.read_items() for layout in layouts])
        if companion_sets:
            items = attach_companions(item_lists, companion_sets, self._conventions)
        else:
            items = chain.from_iterable(item_lists)
        is_complete = not companion_sets and all(layout.yields_every_file for layout in layouts)
        if not is_complete:
            items = self._record_files(items)
        items = select_new_items(self._run, items, _describe_item)
        self._builder.add_items(items, self._work_directory)
        self._check_companion_inputs()
        self._spool.write_files()
        for context in contexts:
            self._conventions.declare_metadata(context, self._builder.companion_names)
        self._list_media_files(skips_inputs=is_complete)
        self._list_metadata_files()

    def _find_companions(self) -> list[CompanionSet]:
        """Reserves the companions that lie among the items' files, and returns all companions."""
        companion_sets = [
            CompanionSet(name, files, files.split) for name, files in self._companion_inputs
        ]
        flagged_names = {companions.name for companions in companion_sets}
        if companion_sets:
            self._reserve_companion_inputs()
        if self._options.format in DIRECTORY_FORMATS:
            return companion_sets
        for index, files in enumerate(self._item_indexes):
            input_index = index if index < len(self._inputs) else None
            companion_sets += [
                CompanionSet(name, files, input_index=input_index)
                for name in self._conventions.discover_companions(files)
                if name not in flagged_names
            ]
        return companion_sets

    def _reserve_companion_inputs(self) -> None:
        """A directory of companions may lie inside an input, whose listing then repeats it."""
        sources = (
            ([ascii(file.source)], True)
            for _, files in self._companion_inputs
            for file in files.iter_reserved_files(None)
        )
        with closing(PathSuffixIndex[bool](sources)) as index:

            def get_reservation(file: FileReference) -> str | None:
                return UNUSED_RESERVATION if any(index.find_equal([ascii(file.source)])) else None

            for files in self._item_indexes:
                files.reserve_files(get_reservation)
        for name, files in self._companion_inputs:
            self._conventions.reserve_input(name, files)

    def _check_companion_inputs(self) -> None:
        for name, files in self._companion_inputs:
            if name not in self._builder.companion_names:
                raise ConversionError(
                    f"{files.path} is given for the {name} files, but none of its files has the "
                    f"name of an item. Give the files of each sample the same name, or list them "
                    "in the columns of a manifest."
                )

    def _create_context(
        self, root: InputRoot, files: FileIndex, companion_sets: list[CompanionSet]
    ) -> FormatContext:
        builder = self._builder
        return FormatContext(
            options=self._options,
            files=files,
            named_file=root.named_file,
            media_indexes=self._media_indexes,
            companion_inputs=self._companion_inputs,
            has_companions=bool(companion_sets),
            conventions=self._conventions,
            work_directory=self._work_directory,
            resolver=self._resolver,
            ledger=self._ledger,
            item_classes=ClassDeclarations(builder.vocabularies.item_classes),
            object_classes=ClassDeclarations(builder.vocabularies.object_classes),
            passthrough_columns=builder.passthrough_columns,
            companion_metadata=builder.companion_metadata,
        )

    def _record_files(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yields the `items` that are not excluded, and marks their files as used."""
        for batch in batched(items, _BATCH_SIZE, strict=False):
            self._ledger.mark_used(
                file for item in batch for file in (item.file, *(item.companions or {}).values())
            )
            for item in batch:
                if item.error and item.error.reason == EXCLUDED_ERROR.reason:
                    continue
                if item.companions and not item.error:
                    files = map(self._spool.add_file, item.companions.values())
                    yield item._replace(companions=dict(zip(item.companions, files, strict=True)))
                else:
                    yield item

    def _list_media_files(self, *, skips_inputs: bool) -> None:
        """Declares the media files. One that no item refers to is counted, and is no error."""
        indexes = self._media_indexes + [files for _, files in self._companion_inputs]
        if not skips_inputs:
            indexes += [files for _, files in self._inputs]
        for files in indexes:
            self._list_unused_files(files.iter_all_media_files())

    def _list_metadata_files(self) -> None:
        ledger = self._ledger
        ledger.mark_used(FileReference(path, path) for path in list_flag_paths(self._options))
        for _, files in self._inputs:
            self._list_unused_files(files.iter_metadata_files(), self._is_redundant)
            ledger.mark_redundant(self._list_cache_files(files))
        # The flag of such a directory asks for its media files only.
        for files in self._media_indexes + [files for _, files in self._companion_inputs]:
            self._list_unused_files(files.iter_metadata_files())

    def _list_unused_files(
        self,
        files: Iterable[FileReference],
        is_redundant: Callable[[FileReference], bool] = lambda file: True,
    ) -> None:
        """Declares those of `files` that are not used, which are usually few."""
        for batch in batched(filterfalse(self._ledger.is_used, files), _BATCH_SIZE, strict=False):
            self._ledger.add_listed_files(batch)
            self._ledger.mark_redundant(filter(is_redundant, batch))

    def _list_cache_files(self, files: FileIndex) -> Iterator[FileReference]:
        for cache_suffix, marker_suffix in self._options.media_type.cache_suffixes:
            if any(files.iter_metadata_files(marker_suffix)):
                for file in files.iter_metadata_files(cache_suffix):
                    if files.has_media_file_with_stem(posixpath.splitext(file.name)[0]):
                        yield file

    def _is_redundant(self, file: FileReference) -> bool:
        """`--format` chooses among the readings, but an annotated input still has split lists."""
        format_name = self._options.format
        if format_name in DIRECTORY_FORMATS or is_archive(file.name):
            return True
        if format_name:
            is_text = path_rules.get_suffix(file.name) == ".txt"
            return not (is_text and find_split_mention(posixpath.basename(file.name)))
        return path_rules.is_submission_template(file.name)


def _describe_item(item: Item) -> tuple[FileReference, object]:
    """Leaves out the key for `--splits`, which depends on how the input was named."""
    item = item._replace(annotation=unpack_annotation(item.annotation))
    return item.file, item.error or item._asdict() | {"file": None, "split_key": None}


def _require_items(layout: Layout, items: Iterator[Item]) -> Iterator[Item]:
    """Returns `items`, after reading the first one."""
    if first_item := next(items, None):
        return chain([first_item], items)
    context = layout.context
    raise ConversionError(
        f"{context.files.path} yields no {context.media_type.plural_noun}. "
        "Check the path and --format."
    )
