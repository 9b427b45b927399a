"""The step that checks the framing of the input, and divides it into work units."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, override

from tfr_dataset import storage
from tfr_dataset.format.checksum import Checksum, compute_file_checksum
from transforms.core import batch
from transforms.core.batch import Reject
from transforms.core.errors import ConversionError
from transforms.core.formatting import format_count
from transforms.execution.step import Step
from transforms.io.compression import DECOMPRESSION_ERRORS, wrap_decompressor
from transforms.io.deflate_recovery import recover_content
from transforms.io.file_names import normalize_name
from transforms.io.tfrecord_ranges import ScannedRange, join_ranges, scan_range
from transforms.io.tfrecord_scanner import CHUNK_BYTES
from transforms.sources.tfrecords.list_stage import RecordInputs, SourceFile
from transforms.sources.tfrecords.options import TFRecordOptions
from transforms.sources.tfrecords.segments import FileSegment, WorkUnit, group_by_size

_DAMAGE_REASON = "damaged data"
_DAMAGE_REMEDY = "Copy the file again, or pass --salvage to keep the records that are intact."


class _ScanJob(NamedTuple):
    """Work on one file: to scan `byte_range` or, if that is None, to handle the file as a whole."""

    file_index: int
    file: SourceFile
    byte_range: range | None

    @property
    def size(self) -> int:
        return self.file.file.size if self.byte_range is None else len(self.byte_range)


@dataclass
class _FileScan:
    """The results of the scans of one file.

    Attributes:
        ranges: The scanned ranges of the uncompressed content, in order.
        lost_ranges: The compressed bytes that could not be decompressed.
        is_other_shard: Whether the file differs from its entry in a manifest.
    """

    ranges: list[ScannedRange] = field(default_factory=list)
    lost_ranges: list[range] = field(default_factory=list)
    is_other_shard: bool = False


type _ScansByFile = dict[int, _FileScan]


@dataclass(frozen=True)
class RecordUnits:
    """The result of `CheckFraming`: the work `units`, and the `directory` of decompressed files."""

    units: list[WorkUnit]
    directory: str


@dataclass(frozen=True)
class CheckFraming(Step[TFRecordOptions, list[_ScanJob], _ScansByFile, RecordUnits]):
    """Checks every CRC, and finds the record boundaries at which a large file is divided.

    A compressed file can only be read from its start, so one task decompresses it to a work file.
    """

    title = "Checking input"
    inputs: RecordInputs

    @override
    def list_tasks(self) -> Iterator[list[_ScanJob]]:
        return group_by_size(self._list_jobs(), lambda job: job.size)

    @override
    def process_task(self, index: int, task: list[_ScanJob]) -> _ScansByFile:
        return self.combine_results({job.file_index: self._run_scan(job)} for job in task)

    @override
    def combine_results(self, results: Iterator[_ScansByFile]) -> _ScansByFile:
        merged: _ScansByFile = defaultdict(_FileScan)
        for result in results:
            for file_index, scan in result.items():
                merged[file_index].ranges += scan.ranges
                merged[file_index].lost_ranges += scan.lost_ranges
                merged[file_index].is_other_shard |= scan.is_other_shard
        return merged

    @override
    def merge_results(self, results: Iterator[_ScansByFile]) -> RecordUnits:
        scans = self.combine_results(results)
        elements = (
            element
            for file_index, file in enumerate(self.inputs.files)
            for element in self._list_elements(file_index, file, scans[file_index])
        )
        units = group_by_size(
            elements, lambda item: item.size if isinstance(item, FileSegment) else 0
        )
        return RecordUnits(list(units), self.get_work_path())

    def _list_jobs(self) -> Iterator[_ScanJob]:
        for file_index, file in enumerate(self.inputs.files):
            is_compressed = file.file.compression != "none"
            if is_compressed or file.shard:
                yield _ScanJob(file_index, file, None)
            if not is_compressed:
                yield from (
                    _ScanJob(file_index, file, part) for part in _divide_size(file.file.size)
                )

    def _run_scan(self, job: _ScanJob) -> _FileScan:
        (path, size, compression), shard = job.file.file, job.file.shard
        if job.byte_range is not None:
            return _FileScan([scan_range(path, size, job.byte_range)])
        scan = _FileScan() if compression == "none" else self._scan_compressed_file(job)
        if shard:
            expected = Checksum(shard.bytes, shard.crc32c)
            scan.is_other_shard = size != shard.bytes or compute_file_checksum(path) != expected
        return scan

    def _scan_compressed_file(self, job: _ScanJob) -> _FileScan:
        path, size, compression = job.file.file
        assert compression != "none"
        content_path, lost_ranges = self.get_work_path(job.file_index), []
        try:
            with storage.open(path) as stream, storage.create(content_path) as output:
                shutil.copyfileobj(wrap_decompressor(stream, compression), output, CHUNK_BYTES)
        except DECOMPRESSION_ERRORS:
            with storage.open(path) as stream, storage.create(content_path) as output:
                lost_ranges = list(recover_content(stream, size, compression, output))
        content = storage.stat(content_path)
        content_size = content.size if content else 0
        parts = _divide_size(content_size)
        return _FileScan([scan_range(content_path, content_size, p) for p in parts], lost_ranges)

    def _list_elements(
        self, file_index: int, file: SourceFile, scan: _FileScan
    ) -> Iterator[FileSegment | Reject]:
        """Yields the valid records of `file`, and a reject for each loss."""
        path, _, compression = file.file
        name, is_damaged = normalize_name(path), bool(scan.lost_ranges)
        for lost in scan.lost_ranges:
            problem = "is corrupt" if lost or lost.start < file.file.size else "is truncated"
            location = f"{name}: the {compression} data at offset {lost.start}"
            yield self._report_damage(file, location, problem, lost if lost else None)
        content_path = path if compression == "none" else self.get_work_path(file_index)
        content_size, record_count = scan.ranges[-1].stop if scan.ranges else 0, 0
        for span in join_ranges(content_path, content_size, scan.ranges):
            segment = FileSegment(file, content_path, span, record_count)
            record_count += span.record_count
            if span.problem:
                location, is_damaged = segment.format_location(0, 0), True
                yield self._report_damage(file, location, span.problem, range(*span[:2]))
            else:
                yield segment
        if file.shard and scan.is_other_shard and not is_damaged:
            if record_count >= file.shard.records:
                raise ConversionError(
                    f"{name}: the checksum is not the manifest's, so this is another shard, "
                    "perhaps of another dataset. Copy it again, or leave it out with --exclude."
                )
            problem = (
                f"is missing or truncated: it has {record_count:,} of the manifest's "
                f"{format_count(file.shard.records, 'record')}"
            )
            yield self._report_damage(file, f"{name}: the shard", problem, None)

    def _report_damage(
        self, file: SourceFile, location: str, problem: str, lost: range | None
    ) -> Reject:
        if not self.run.options.salvage:
            raise ConversionError(f"{location} {problem}. {_DAMAGE_REMEDY}")
        loss = (
            f" Lost {len(lost):,} bytes, from offset {lost.start} to {lost.stop}." if lost else ""
        )
        return Reject(location, _DAMAGE_REASON, f"it {problem}.{loss}", file.split)


def _divide_size(size: int) -> Iterable[range]:
    step = batch.UNIT_BYTES
    return (range(start, min(start + step, size)) for start in range(0, size, step))
