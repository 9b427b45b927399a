"""Reads an input through its manifests, and accounts for the media files that they omit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain, repeat

from transforms.core.errors import ConversionError, InvalidItemError
from transforms.core.split_names import TRAIN, find_split_mention
from transforms.core.split_paths import PathSplits
from transforms.sources.media.item import Item
from transforms.sources.media.layouts.base import FormatMatch, Layout
from transforms.sources.media.layouts.class_directories import (
    get_directory_labels,
    read_directory_items,
)
from transforms.sources.media.layouts.directory_roles import DirectoryLabels
from transforms.sources.media.layouts.directory_splits import find_directory_splits
from transforms.sources.media.layouts.manifest.discovery import DiscoveredManifest, find_manifests
from transforms.sources.media.layouts.manifest.items import ManifestItemReader
from transforms.sources.media.layouts.manifest.listed_rows import ListedRows
from transforms.sources.media.layouts.manifest.split_columns import infer_manifest_splits
from transforms.sources.media.layouts.manifest.split_lists import IndexedItem, apply_split_lists


class ManifestLayout(Layout):
    """Reads CSV, JSON Lines, Parquet and plain lists that name or contain media files."""

    title = "a manifest"
    reads_partitions = True

    def detect_format(self) -> FormatMatch | None:
        """Returns the input's first manifest, if it has one."""
        manifest = next(self.find_manifests(), None)
        return FormatMatch(manifest.file) if manifest else None

    def find_manifests(self) -> Iterator[DiscoveredManifest]:
        """Returns the manifests to read. The layout of a particular corpus overrides it."""
        return find_manifests(self.context)

    def read_items(self) -> Iterator[Item]:
        """Declares the columns of every manifest, and returns the items of their rows."""
        context, media_type = self.context, self.context.media_type
        readers = [ManifestItemReader(context, manifest) for manifest in self.find_manifests()]
        if not readers:
            raise ConversionError(
                f"{context.files.path} contains no CSV, JSON Lines or Parquet file that refers to "
                f"{media_type.plural_noun}. Pass the manifest as --input, and its column of paths "
                f"as --{media_type.column_flag}."
            )
        names = [reader.file.name for reader in readers]
        other_names = context.files.list_other_manifests(names)
        readers = self._skip_union_lists(readers)
        is_regression = any(reader.has_regression_target() for reader in readers)
        one_hot_columns = {name for reader in readers for name in reader.one_hot_columns}
        is_one_hot = not any(reader.contradicts_one_hot(one_hot_columns) for reader in readers)
        for reader in readers:
            reader.declare_columns(is_regression=is_regression, is_one_hot=is_one_hot)
            if reader.roles.label:
                context.files.record_decision("whether the labels are numbers", is_regression)
            context.files.record_decision("whether rows state splits", bool(reader.roles.split))
        context.files.record_decision("the columns of classes", (one_hot_columns, is_one_hot))
        self._assign_splits(readers, other_names)
        return self._read_manifests(readers)

    def _skip_union_lists(self, readers: list[ManifestItemReader]) -> list[ManifestItemReader]:
        """Omits trainval, if its parts have manifests of their own."""
        splits = {reader.split for reader in readers}
        if "trainval" in splits:
            self.context.files.require_whole_input("a manifest may repeat the rows of others")
        if TRAIN not in splits or splits.isdisjoint(("val", "valid", "validation")):
            return readers
        for reader in readers:
            if reader.split == "trainval":
                self.context.mark_skipped(reader.file)
        return [reader for reader in readers if reader.split != "trainval"]

    def _assign_splits(self, readers: list[ManifestItemReader], other_names: list[str]) -> None:
        """Decides the splits that manifests' names state, by comparing them and `other_names`."""
        context = self.context
        if context.files.split or context.options.label_file:
            return
        readers = [reader for reader in readers if not reader.roles.split]
        if [reader.file.source for reader in readers] == [context.files.path]:
            for notice in PathSplits.infer([readers[0].file.name], context.files.path).notices:
                context.add_notice(notice)
            return
        lists = [reader for reader in readers if reader.is_path_list]
        tables = [reader for reader in readers if not reader.is_path_list]
        # A list that names no split only repeats the files of the other manifests.
        named_lists = [reader for reader in lists if find_split_mention(reader.file.name)]
        for group in (tables, named_lists if tables else lists):
            names = [reader.file.name for reader in group]
            if names:
                names = sorted(names + other_names)
            splits = dict(zip(names, infer_manifest_splits(context, names), strict=True))
            for reader in group:
                reader.split = splits[reader.file.name]

    def _read_manifests(self, readers: list[ManifestItemReader]) -> Iterator[Item]:
        """Yields the items of the rows, and then those of the input's other media files."""
        context = self.context
        listed_splits: set[str | None] = set()
        item_counts, copy_counts = Counter[int](), Counter[int]()
        with closing(ListedRows([reader.file for reader in readers])) as listed_rows:
            for index, row in _read_rows(readers):
                item = row
                directory = context.files.get_media_directory(row.file) if row.file.path else None
                if directory is not None:
                    listed_splits.add(self._directory_labels[directory].split)
                    item = self._apply_directory(row, directory, readers[index])
                if not item.file.path or listed_rows.add_row(item, index):
                    item_counts[index] += 1
                    yield item
                else:
                    copy_counts[index] += 1
            for index, reader in enumerate(readers):
                self._declare_usage(reader, item_counts[index], copy_counts[index])
            if context.files.media_counts:
                yield from self._read_unlisted_files(readers, listed_splits, listed_rows)

    def _declare_usage(self, reader: ManifestItemReader, item_count: int, copy_count: int) -> None:
        context = self.context
        if copy_count and not item_count:
            context.mark_skipped(reader.file)
        else:
            context.mark_used(reader.file)
        if copy_count:
            context.add_notice(
                f"{reader.file.source} repeats {copy_count:,} rows of another manifest, which "
                "were stored once."
            )

    def _apply_directory(self, item: Item, directory: str, reader: ManifestItemReader) -> Item:
        """Adds the split of the item's directory and, for a list of paths, its class.

        Raises:
            ConversionError: If the row contradicts one of several class directories.
        """
        context, labels = self.context, self._directory_labels[directory]
        is_class = bool(labels.label) and item.labels == labels.label
        directory_split = None if is_class else self._directory_splits[directory]
        item = item._replace(split=item.split or labels.split or directory_split)
        if context.options.format or not labels.label or is_class or reader.describes_files:
            return item
        if len(self._classes_by_split[labels.split]) < 2:
            return item
        if reader.is_path_list:
            return item._replace(labels=labels.label)
        raise ConversionError(
            f"{context.files.path} has both class directories and a manifest, and they disagree "
            f"on the class of {item.file.name}. Choose one with --format folders or "
            "--format manifest."
        )

    def _read_unlisted_files(
        self, readers: list[ManifestItemReader], listed_splits: set[str | None], rows: ListedRows
    ) -> Iterator[Item]:
        """Yields the media files that no row refers to.

        A split without rows is read by its directory structure, and so is what remains beside
        lists of evaluation data. Any other such file is rejected.
        """
        context, media_type = self.context, self.context.media_type
        is_remainder_train = all(
            reader.is_path_list and reader.split not in (None, TRAIN, "trainval")
            for reader in readers
        )
        error = InvalidItemError(
            "not in the manifest",
            f"no row refers to it. Add a row; or, to ignore such {media_type.plural_noun}, pass "
            f"the manifest as --input and this directory as --{media_type.directory_flag}.",
        )
        for item in read_directory_items(context, skipped_splits=listed_splits):
            if not rows.has_file(item.file):
                yield item
        for file, directory in context.files.iter_media_files():
            split = self._directory_labels[directory].split
            if split not in listed_splits or rows.has_file(file):
                continue
            if is_remainder_train and split in (None, TRAIN):
                yield self._apply_directory(Item(file), directory, readers[0])
            else:
                yield Item(file, split, error=error)

    @cached_property
    def _directory_labels(self) -> dict[str, DirectoryLabels]:
        return get_directory_labels(self.context)

    @cached_property
    def _directory_splits(self) -> dict[str, str | None]:
        return find_directory_splits(self.context.files)

    @cached_property
    def _classes_by_split(self) -> dict[str | None, set[str]]:
        classes = defaultdict[str | None, set[str]](set)
        for split, label, _ in self._directory_labels.values():
            if label:
                classes[split].add(label)
        return classes


def _read_rows(readers: list[ManifestItemReader]) -> Iterator[IndexedItem]:
    """Returns all rows. Beside manifests that describe the files, lists only state splits."""
    lists: list[Iterator[IndexedItem]] = []
    tables: list[Iterator[IndexedItem]] = []
    for index, reader in enumerate(readers):
        (lists if reader.is_path_list else tables).append(zip(repeat(index), reader.read_items()))
    if lists and tables:
        return apply_split_lists(chain(*tables), lists)
    return chain(*lists, *tables)
