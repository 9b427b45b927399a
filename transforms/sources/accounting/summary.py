"""`UsageSummary`: the declarations of the ledgers of several tasks, before their check."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from tfr_dataset.format.input_usage import MAX_EXAMPLE_FILES, FileCount, InputUsage
from transforms.io.file_names import normalize_name
from transforms.io.input_file import FileReference
from transforms.sources.accounting.unused_files import UnusedFileChecker, select_item_names


@dataclass(frozen=True)
class UsageSummary:
    """What ledgers of different files have collected.

    Attributes:
        usage: Their declarations. The unused files are counted, and have no examples.
        example_files: The first unused files, in stored order.
        unchecked_files: The unused files that may be annotations.
    """

    usage: InputUsage
    example_files: list[FileReference]
    unchecked_files: list[FileReference]

    def __add__(self, other: "UsageSummary") -> "UsageSummary":
        files = sorted(
            self.example_files + other.example_files, key=lambda file: (file.path, file.order)
        )
        return UsageSummary(
            self.usage + other.usage,
            files[:MAX_EXAMPLE_FILES],
            self.unchecked_files + other.unchecked_files,
        )

    def check_files(self, item_names: Iterable[str]) -> InputUsage:
        """Does what `UsageLedger.check_remainder` does, for the `item_names` of all ledgers."""
        if files := self.unchecked_files:
            with closing(UnusedFileChecker(select_item_names(item_names, files))) as checker:
                checker.check_files(files)
        examples = tuple(normalize_name(file.source) for file in self.example_files)
        return replace(
            self.usage,
            unused_files=FileCount(self.usage.unused_files.count, examples),
            unused_fields=dict(sorted(self.usage.unused_fields.items())),
        )
