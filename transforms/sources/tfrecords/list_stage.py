"""The step that finds the TFRecord files and the datasets of the input, and their splits."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, override

from tfr_dataset import storage
from tfr_dataset.errors import DatasetError
from tfr_dataset.format import layout
from tfr_dataset.format.input_usage import FileCount, InputUsage
from tfr_dataset.format.manifest import Shard
from transforms.core.errors import ConversionError
from transforms.core.flag_parsers import InputSpec
from transforms.core.options import Options
from transforms.core.reference_dataset import ReferenceDataset
from transforms.core.split_names import TRAIN
from transforms.core.split_paths import PathSplits
from transforms.execution.step import Step
from transforms.io.exclusion import ExclusionFilter
from transforms.io.file_names import is_archive, is_non_data_file, normalize_name
from transforms.io.input_file import FileReference
from transforms.io.listing import InputFile, list_input
from transforms.io.tfrecord_files import RecordFile, detect_record_file
from transforms.sink.output_files import list_owned_files
from transforms.sink.parts.item_selection import select_new_items
from transforms.sources.tfrecords.options import TFRecordOptions

_DATASET_MARKERS = (layout.MANIFEST, layout.SCHEMA_PBTXT)


class SourceFile(NamedTuple):
    """A TFRecord file to convert.

    Attributes:
        file: Its path, size and compression.
        split: The split of its records, or None for training data.
        shard: Its entry in the manifest, if it is a shard of one of our datasets.
    """

    file: RecordFile
    split: str | None
    shard: Shard | None = None


@dataclass(frozen=True)
class RecordInputs:
    """The result of `ListRecordFiles`.

    Attributes:
        files: The files to convert, in input order.
        datasets: The datasets among the inputs.
        usage: The files that are not used, and the notices about splits.
    """

    files: list[SourceFile]
    datasets: list[ReferenceDataset]
    usage: InputUsage


@dataclass(frozen=True)
class ListRecordFiles(Step[TFRecordOptions, None, None, RecordInputs]):
    """Lists the input. It reads the manifests of datasets, and the first header of other files."""

    @override
    def merge_results(self, results: Iterator[None]) -> RecordInputs:
        options = self.run.options
        files: dict[str, SourceFile] = {}
        datasets: dict[str, ReferenceDataset] = {}
        usage, exclusions = InputUsage(), ExclusionFilter(options.exclude)
        for input_spec in options.input:
            listed = {file.path: file for file in list_record_input(input_spec, options)}
            input_files: list[SourceFile] = []
            directories = _find_datasets(listed)
            for directory in directories:
                datasets[directory] = _load_dataset(directory)
                input_files += _list_shards(
                    datasets[directory], listed, input_spec.split, exclusions
                )
                usage += _count_unowned_files(datasets[directory], listed)
            prefixes = tuple(f"{directory}/" for directory in directories)
            others = [file for path, file in listed.items() if not path.startswith(prefixes)]
            foreign_files, foreign_usage = _detect_files(others, input_spec)
            usage += foreign_usage
            if not input_files and not foreign_files:
                raise ConversionError(
                    f"{input_spec.path} contains no TFRecord files. Check the path."
                )
            for file in input_files + foreign_files:
                if files.setdefault(file.file.path, file).split != file.split:
                    raise ConversionError(
                        f"{file.file.path} is in the inputs of two splits. Pass it once."
                    )
        new_files = select_new_items(self.run, files.values(), _describe_file)
        return RecordInputs(list(new_files), list(datasets.values()), usage)


def list_record_input(input_spec: InputSpec, options: Options) -> Iterator[InputFile]:
    """Yields the files of one input, as `list_input` does, which skips datasets in subdirectories.

    Raises:
        ConversionError: The input has no files. The message says if it has such datasets.
    """
    try:
        yield from list_input(input_spec, options.output, options.exclude)
    except ConversionError:
        pattern = storage.join(input_spec.path, "*")
        if options.exclude or not storage.glob(storage.join(pattern, layout.MANIFEST)):
            raise
        raise ConversionError(
            f"{input_spec.path} has only datasets in subdirectories, which are skipped as earlier "
            f"output. To merge them, pass --input '{pattern}'."
        ) from None


def _find_datasets(paths: Iterable[str]) -> list[str]:
    """Returns the directories that have both files which mark a dataset among `paths`."""
    markers = {path for path in paths if posixpath.basename(path) in _DATASET_MARKERS}
    return [
        directory
        for directory in sorted(set(map(posixpath.dirname, markers)))
        if all(storage.join(directory, name) in markers for name in _DATASET_MARKERS)
    ]


def _load_dataset(directory: str) -> ReferenceDataset:
    try:
        return ReferenceDataset.load(directory)
    except DatasetError as error:
        raise ConversionError(
            f"{error} To read the shards without their schema, pass --input "
            f"'{directory}/*.tfrecord-*'."
        ) from None


def _list_shards(
    dataset: ReferenceDataset,
    listed: dict[str, InputFile],
    input_split: str | None,
    exclusions: ExclusionFilter,
) -> Iterator[SourceFile]:
    """Yields the shards that are not excluded. One that is missing is yielded as empty."""
    root = listed[storage.join(dataset.directory, layout.MANIFEST)].root
    for name, split in dataset.manifest.splits.items():
        for shard in split.shards:
            path = storage.join(dataset.directory, shard.path)
            if exclusions.matches(path.removeprefix(root), root):
                continue
            # The shards of an unfinished commit are in the work directory, which is not listed.
            if status := listed.get(path) or storage.stat(path):
                file = RecordFile(path, status.size, dataset.manifest.compression)
            else:
                file = RecordFile(path, 0, "none")
            yield SourceFile(file, input_split or (None if name == TRAIN else name), shard)


def _count_unowned_files(dataset: ReferenceDataset, paths: Iterable[str]) -> InputUsage:
    """Counts as unused those of `paths` that are in `dataset`, and that it does not own."""
    prefix = f"{dataset.directory}/"
    owned_names = list_owned_files(dataset.directory, dataset.manifest)
    unowned_paths = [
        normalize_name(path)
        for path in paths
        if path.startswith(prefix)
        and path.removeprefix(prefix) not in owned_names
        and not is_non_data_file(path)
    ]
    return InputUsage(unused_files=FileCount.from_sources(unowned_paths))


def _detect_files(
    candidates: Sequence[InputFile], input_spec: InputSpec
) -> tuple[list[SourceFile], InputUsage]:
    """Returns the TFRecord files among the `candidates` of one input, and counts the others."""

    def detect_file(file: InputFile) -> RecordFile | None:
        if is_archive(file.name):
            raise ConversionError(
                f"{file.path}: this pipeline does not read archives. Extract it, or leave it out "
                "with --exclude."
            )
        status = storage.FileStatus(file.path, file.size, file.version)
        return detect_record_file(status, is_named=file.path == input_spec.path)

    detected = storage.map_concurrently(input_spec.path, detect_file, candidates)
    files, unused_paths = {}, []
    for candidate, file in zip(candidates, detected, strict=True):
        if file:
            files[candidate.name] = file
        elif not is_non_data_file(candidate.name):
            unused_paths.append(normalize_name(candidate.path))
    path_splits = PathSplits.infer(() if input_spec.split else files, input_spec.path)
    source_files = []
    for name, file in files.items():
        split = path_splits.get_split(name)
        source_files.append(
            SourceFile(file, input_spec.split or (None if split == TRAIN else split))
        )
    unused_files = FileCount.from_sources(unused_paths)
    return source_files, InputUsage(unused_files=unused_files, notices=path_splits.notices)


def _describe_file(file: SourceFile) -> tuple[FileReference, str | None]:
    path = file.file.path
    return FileReference(path, path, path), file.split
