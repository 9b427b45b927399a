"""Everything that a layout receives to read one input."""

import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_64_hexdigest

from tfr_dataset import storage
from transforms.core import split_names
from transforms.core.errors import InvalidItemError
from transforms.io.input_file import FileReference
from transforms.sources.accounting import UsageLedger
from transforms.sources.media import path_rules
from transforms.sources.media.class_declarations import ClassDeclarations
from transforms.sources.media.companions.conventions import CompanionConventions
from transforms.sources.media.companions.metadata import CompanionMetadata
from transforms.sources.media.file_index import FileIndex
from transforms.sources.media.item import EXCLUDED_ERROR, Item
from transforms.sources.media.media_type import MediaType
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.passthrough_columns import PassthroughColumns
from transforms.sources.media.path_resolver import PathReference, PathResolver


@dataclass(frozen=True, kw_only=True)
class FormatContext:
    """One `--input`, and the interfaces through which its layout makes declarations.

    Attributes:
        options: The run's options.
        files: The files of the input.
        named_file: The storage path that `--input` gives, if that is a single file.
        media_indexes: The files of the separate directories or archives of media files.
        companion_inputs: The files of each directory of companions, after the companions' name.
        has_companions: Whether companions are paired with the items by name.
        conventions: Recognizes the medium's companions.
        work_directory: A directory for derived files, which exists until the run ends.
        resolver: Resolves the paths in metadata files.
        ledger: Accepts declarations about used and unused files and fields.
        item_classes: Accepts declarations about the classes of `Item.labels`.
        object_classes: Accepts declarations about the classes in `Item.annotation`.
        passthrough_columns: Accepts the columns that are stored as features of their own.
        companion_metadata: Accepts what the input states about all companions of one name.
    """

    options: MediaOptions
    files: FileIndex
    named_file: str | None
    media_indexes: list[FileIndex]
    companion_inputs: list[tuple[str, FileIndex]]
    has_companions: bool
    conventions: CompanionConventions[Any]
    work_directory: str
    resolver: PathResolver
    ledger: UsageLedger
    item_classes: ClassDeclarations
    object_classes: ClassDeclarations
    passthrough_columns: PassthroughColumns
    companion_metadata: CompanionMetadata

    @property
    def media_type(self) -> MediaType:
        """The description of the medium."""
        return self.options.media_type

    def mark_used(self, file: FileReference) -> None:
        """Declares that `file` was read. The files of the returned items need no declaration."""
        self.ledger.mark_used([file])

    def mark_skipped(self, file: FileReference) -> None:
        """Declares that `file` is known to add nothing, so that it is counted and is no error."""
        self.ledger.mark_redundant([file])

    def declare_unused_fields(
        self, file: FileReference, names: Iterable[str], remedies: Mapping[str, str] | None = None
    ) -> None:
        """Declares the fields `names` of `file`, as `UsageLedger.add_unused_fields` does."""
        self.ledger.add_unused_fields(file.source, names, remedies or {})

    def add_notice(self, text: str) -> None:
        """Adds the sentence `text` to the summary."""
        self.ledger.add_notice(text)

    def declare_companion_metadata(self, name: str, value: object, source: str) -> None:
        """Declares the `value` that the file `source` gives for the companions called `name`."""
        self.companion_metadata.declare_value(name, value, source)

    def get_derived_file_path(self, file: FileReference, suffix: str) -> str:
        """Returns the storage path, ending in `suffix`, for a work file derived from `file`."""
        name = xxh3_64_hexdigest(ascii(file.source).encode()) + suffix
        return storage.join(self.work_directory, name)

    def find_split_in_name(self, file: FileReference) -> str | None:
        """Returns the input's split, or else the one that the path of `file` mentions.

        The name of a file that is itself the input does not count.
        """
        if self.files.split or file.source == self.files.path:
            return self.files.split
        return split_names.find_split_mention(file.name)

    def find_split_in_directory(self, file: FileReference) -> str | None:
        """Returns the input's split, or else that of the innermost split directory of `file`."""
        return self.files.split or split_names.find_split_directory(posixpath.dirname(file.name))

    def get_media_indexes(self, split: str | None) -> list[FileIndex]:
        """Returns the indexes in which to look for the media files of `split`."""
        return _select_indexes(self.media_indexes, split) or [self.files]

    def has_media_file(self, reference: PathReference) -> bool:
        """Returns whether `reference` resolves to a media file. It declares nothing."""
        try:
            file = self.resolver.find_file(reference, self.get_media_indexes(reference.split))
        except InvalidItemError:
            return False
        return not path_rules.is_metadata_file(file.name, self.media_type)

    def resolve_item(
        self,
        referenced_path: str,
        metadata_file: FileReference,
        source_location: str,
        split: str | None,
        *,
        is_stem: bool = False,
    ) -> Item:
        """Finds the media file that a metadata file refers to, and never a namesake.

        Args:
            referenced_path: The path as written.
            metadata_file: The manifest or annotation file that contains the path.
            source_location: The position of the path, as a reject names it.
            split: The item's split, if known.
            is_stem: Whether the path is known to have no suffix.

        Returns:
            An item with its file and `split`. Its `error` is set unless exactly one file matches.

        Raises:
            ConversionError: If two paths of `metadata_file` compete for one file.
        """
        reference = PathReference(referenced_path, metadata_file, split, is_stem)
        try:
            file = self.resolver.find_file(reference, self.get_media_indexes(split))
        except InvalidItemError as error:
            missing_file = FileReference(referenced_path, f"{source_location} ({referenced_path})")
            return Item(missing_file, split, error=error.with_traceback(None))
        self.resolver.claim_file(reference, file)
        return Item(file, split)

    def resolve_companion(
        self,
        referenced_path: str,
        metadata_file: FileReference,
        source_location: str,
        split: str | None,
        name: str | None = None,
    ) -> FileReference:
        """Finds a companion, with the arguments of `resolve_item`.

        The companions that are known under `name` are searched before the other media files.

        Raises:
            InvalidItemError: Unless exactly one file matches.
        """
        reference = PathReference(referenced_path, metadata_file, split)
        indexes = self.get_media_indexes(split)
        if name:
            inputs = [files for input_name, files in self.companion_inputs if input_name == name]
            with suppress(InvalidItemError):
                named_indexes = _select_indexes(inputs, split) or indexes
                return self.resolver.find_file(reference, named_indexes, name)
        try:
            return self.resolver.find_file(reference, list(dict.fromkeys([*indexes, self.files])))
        except InvalidItemError as error:
            is_absent = error.reason in (self.media_type.missing_file_reason, EXCLUDED_ERROR.reason)
            reason = f"missing {name or 'annotation'}" if is_absent else error.reason
            raise InvalidItemError(reason, f"{source_location}: {error.detail}") from None


def _select_indexes(indexes: list[FileIndex], split: str | None) -> list[FileIndex]:
    """Returns those of `indexes` that a flag gives to `split`, or else all of them."""
    return [index for index in indexes if split and index.split == split] or indexes
