"""WebDataset shards, and directories like them: sidecar files of the same name describe a file."""

import heapq
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from itertools import batched, islice, pairwise
from operator import attrgetter
from typing import NamedTuple

from transforms.core.errors import InvalidItemError
from transforms.io.file_names import is_non_data_file
from transforms.io.input_file import FileReference
from transforms.sources.media import path_rules
from transforms.sources.media.file_index import EXCLUDED_RESERVATION
from transforms.sources.media.item import Item
from transforms.sources.media.layouts.base import DETECTION_SAMPLE_SIZE, FormatMatch, Layout
from transforms.sources.media.layouts.directory_splits import find_directory_splits
from transforms.sources.media.layouts.sample_fields import SampleFieldParser

_READ_BATCH_SIZE = 256
_MAX_KEY_REPETITIONS = 1000


class _Sample(NamedTuple):
    """The sidecars that have a media file's name, and why they cannot be its own, if so."""

    sidecars: list[FileReference]
    error: InvalidItemError | None = None


class WebDatasetLayout(Layout):
    """Reads labels, captions and transcriptions from `.cls`, `.txt` and `.json` sidecars."""

    title = "files with label or text sidecars"
    reads_partitions = True

    def detect_format(self) -> FormatMatch | None:
        """Returns a sidecar of one of the first media files, if any has one."""
        files, parser = self.context.files, SampleFieldParser(self.context)
        for media_file, _ in islice(files.iter_media_files(), DETECTION_SAMPLE_SIZE):
            sidecars = self._find_sample(media_file).sidecars
            for sidecar, content in files.read_metadata_files(sidecars):
                if parser.has_known_field(sidecar, content):
                    # The tables beside a set of shards only repeat the shards' sidecars.
                    is_shard = bool(sidecar.layers or self._find_shard_tables(sidecar))
                    return FormatMatch(sidecar, is_conclusive=is_shard)
        return None

    def read_items(self) -> Iterator[Item]:
        """Returns an item for each media file and an invalid one for each orphaned sidecar."""
        return heapq.merge(
            self._read_samples(), self._read_orphaned_sidecars(), key=attrgetter("file.name")
        )

    def _read_samples(self) -> Iterator[Item]:
        context, files = self.context, self.context.files
        parser = SampleFieldParser(context)
        directory_splits = find_directory_splits(files)
        for batch in batched(files.iter_media_files(), _READ_BATCH_SIZE, strict=False):
            samples = [self._find_sample(file) for file, _ in batch]
            sidecars = [sidecar for sample in samples for sidecar in sample.sidecars]
            context.ledger.mark_used(sidecars)
            for file in {file.name.rpartition("/")[0]: file for file, _ in batch}.values():
                context.ledger.mark_redundant(self._find_shard_tables(file))
            contents = files.read_metadata_files(sidecars)
            for (file, directory), sample in zip(batch, samples, strict=True):
                item = Item(file, files.split or directory_splits[directory], error=sample.error)
                sample_contents = list(islice(contents, len(sample.sidecars)))
                yield item if item.error else parser.apply_sidecars(item, sample_contents)

    def _find_shard_tables(self, member: FileReference) -> list[FileReference]:
        """Returns the table and the download statistics that lie beside a shard, in its name."""
        files, shard = self.context.files, posixpath.dirname(member.name)
        tables = map(files.get_file, (f"{shard}.parquet", f"{shard}_stats.json"))
        return list(filter(None, tables))

    def _find_sample(self, media_file: FileReference) -> _Sample:
        files = self.context.files
        stem = path_rules.strip_media_suffix(media_file.name, self.context.media_type)
        key = path_rules.get_sample_key(media_file.name)
        for sidecar_stem in dict.fromkeys(
            [stem, f"{stem}.gt", media_file.name, key, f"{key}.output"]
        ):
            sidecars = [
                file
                for file in files.find_metadata_files(sidecar_stem)
                if path_rules.get_suffix(file.name) in path_rules.SAMPLE_SIDECAR_SUFFIXES
            ]
            if sidecars:
                owners = self._list_owners(media_file, sidecar_stem, stem, key)
                if media_file in owners:
                    return _divide_sidecars(media_file, owners, sidecars)
        detail = (
            "no .cls, .txt or .json file has the same name. Add one, or remove the "
            f"{self.context.media_type.noun}."
        )
        return _Sample([], InvalidItemError("no label", detail))

    def _list_owners(
        self, media_file: FileReference, sidecar_stem: str, stem: str, key: str
    ) -> list[FileReference]:
        """Returns the media files that the sidecars of `sidecar_stem` fit most closely."""
        files = self.context.files
        if sidecar_stem == media_file.name:
            return [
                file for file in files.find_media_files_by_stem(stem) if file.name == sidecar_stem
            ]
        if sidecar_stem in (stem, f"{stem}.gt"):
            return files.find_media_files_by_stem(stem)
        return files.find_media_files_by_stem(key) or list(
            islice(files.iter_media_files_with_key(key), _MAX_KEY_REPETITIONS)
        )

    def _read_orphaned_sidecars(self) -> Iterator[Item]:
        context, files, media_type = self.context, self.context.files, self.context.media_type
        for file in files.iter_metadata_files(*path_rules.SAMPLE_SIDECAR_SUFFIXES):
            key = path_rules.get_sample_key(file.name)
            if files.has_media_file_with_key(key) or is_non_data_file(file.name):
                continue
            suffix = path_rules.get_suffix(file.name)
            if files.has_media_file_with_key(key, EXCLUDED_RESERVATION) or (
                context.resolver.is_excluded_stem(key)
            ):
                context.mark_skipped(file)
            # Outside an archive, a text file may be unrelated to the samples.
            elif suffix == ".cls" or (suffix == ".txt" and file.layers):
                error = InvalidItemError(
                    media_type.missing_file_reason,
                    f"no {media_type.noun} has the same name. Add one, or remove this file.",
                )
                yield Item(file, context.find_split_in_name(file), error=error)


def _divide_sidecars(
    media_file: FileReference, owners: list[FileReference], sidecars: list[FileReference]
) -> _Sample:
    """Returns the sample of `media_file`, one of the `owners` that have the name of `sidecars`.

    A key may repeat within an archive, as when shards are concatenated. Its members then form
    several samples, provided that each is complete and they do not interleave.
    """
    copies_by_name = defaultdict[str, list[FileReference]](list)
    for file in (*owners, *sidecars):
        copies_by_name[file.name].append(file)
    if rival := next((file for file in owners if file.name != media_file.name), None):
        detail = (
            f"{sidecars[0].source} fits both this file and {rival.source}. Rename one, or leave "
            "one out with --exclude."
        )
        return _Sample(sidecars, InvalidItemError("ambiguous annotation", detail))
    if len({len(copies) for copies in copies_by_name.values()}) == 1:
        samples = list(zip(*copies_by_name.values(), strict=True))
        orders = [[file.order for file in sample] for sample in samples]
        if all(max(previous) < min(current) for previous, current in pairwise(orders)):
            return _Sample(list(samples[owners.index(media_file)][1:]))
    detail = (
        "its key repeats in the archive, and the members do not form complete samples. Give each "
        "sample its own key."
    )
    return _Sample(sidecars, InvalidItemError("repeated key", detail))
