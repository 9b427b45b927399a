"""Tracks the columns that the input files have, before `--columns` selects among them."""

from dataclasses import dataclass, field
from itertools import islice

from transforms.core.errors import ConversionError
from transforms.core.formatting import format_names
from transforms.tables.column_selection import ColumnSelection
from transforms.tables.readers.base import MAX_COLUMNS

# JSON may have other keys in every row. Names beyond these are not tracked.
_MAX_TRACKED_COLUMNS = 5 * MAX_COLUMNS
_MAX_QUOTED_COLUMNS = 3


@dataclass
class ColumnUsage:
    """The mergeable record of which files have which columns.

    Attributes:
        groups: Disjoint sets of columns that occur together, each as a dict from the column to
            the first file that has it. The files of one table give one group.
        partition_sources: The same for the columns that directory names state.
    """

    groups: list[dict[str, str]] = field(default_factory=list)
    partition_sources: dict[str, str] = field(default_factory=dict)

    def add_group(self, sources: dict[str, str]) -> None:
        """Adds columns that occur together. `sources` maps each to its file."""
        overlapping = [group for group in self.groups if not group.keys().isdisjoint(sources)]
        if not overlapping:
            if sources and sum(map(len, self.groups)) < _MAX_TRACKED_COLUMNS:
                self.groups.append(sources)
            return
        first_group, *other_groups = overlapping
        for group in (*other_groups, sources):
            if len(first_group) < _MAX_TRACKED_COLUMNS:
                first_group |= {name: group[name] for name in group if name not in first_group}
        self.groups = [group for group in self.groups if group not in other_groups]

    def merge(self, other: "ColumnUsage") -> None:
        """Adds `other`, which covers a later part of the input."""
        for group in other.groups:
            self.add_group(group)
        self.partition_sources = other.partition_sources | self.partition_sources

    def list_unused_columns(self, selection: ColumnSelection) -> dict[str, str]:
        """Returns the first file of each column that `selection` excludes.

        Raises:
            ConversionError: Two files have no column in common, so they are not one table.
            UsageError: `selection` does not match the columns.
        """
        self._check_is_one_table()
        sources = {name: group[name] for group in self.groups for name in group}
        sources |= self.partition_sources
        selection.validate(sources)
        # The JSON reader reports the key of an object as well as the keys inside it.
        parent_names = {name.rpartition("/")[0] for name in sources}
        return {
            name: source
            for name, source in sources.items()
            if name not in parent_names and not selection.includes(name)
        }

    def _check_is_one_table(self) -> None:
        groups_by_source = {next(iter(group.values())): group for group in self.groups}
        if len(groups_by_source) > 1:
            first, second = (
                f"{source} ({format_names(list(group), _MAX_QUOTED_COLUMNS)})"
                for source, group in islice(groups_by_source.items(), 2)
            )
            raise ConversionError(
                f"{first} and {second} have no column in common, so they are not parts of one "
                "table. Skip one with --exclude or, if the files have no header row, name the "
                "columns with --header a,b,c."
            )
