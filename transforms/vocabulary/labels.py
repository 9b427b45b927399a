"""Class vocabularies: reading and ordering class names, and assigning their ids."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from transforms.core.errors import ConversionError
from transforms.core.split_names import TRAIN
from transforms.io.file_names import normalize_name
from transforms.io.text import open_text
from transforms.vocabulary.unlabeled import MINUS_ONE_LABELS, find_unlabeled_markers

MAX_CLASS_ID = 1_000_000
NO_LABEL_ID = -1  # the class id of an unlabeled item or subword, and of padding

Label = str | int  # a class name, or the id under which the input declares the class

_NUMBER = re.compile(r"-?(?P<integer_digits>[0-9]+)(\.[0-9]+)?")
_MAX_INTEGER_DIGITS = 18
_IMAGENET_LINE = re.compile(r"n\d+ ")  # a WordNet id, followed by a description


def check_class_id(class_id: int, source: str) -> None:
    """Raises ConversionError, which names `source`, unless 0 <= `class_id` <= MAX_CLASS_ID."""
    if not 0 <= class_id <= MAX_CLASS_ID:
        raise ConversionError(
            f"{source}: the class id {class_id} is not from 0 to {MAX_CLASS_ID:,}. Renumber it."
        )


def read_class_names(path: str) -> list[str]:
    """Reads a text file with one class name per line.

    Args:
        path: The value of `--class_names`.

    Returns:
        The names in the order of their ids. They are in Unicode NFC, as directory names are. A
        name may repeat, as "crane" does in ImageNet.

    Raises:
        ConversionError: The file has no names, or too many.
    """
    with open_text(path) as lines:
        names = [unicodedata.normalize("NFC", name) for line in lines if (name := line.strip())]
    if not names:
        raise ConversionError(f"{path} contains no class names. Write one name per line.")
    if all(_IMAGENET_LINE.match(name) for name in names):
        names = [name.split()[0] for name in names]
    check_class_id(len(names) - 1, path)
    return names


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Sorts the values of a table column: numerically if all `names` are numbers, else as text."""
    sorted_names = sorted(names)
    matches = map(_NUMBER.fullmatch, sorted_names)
    if all(match and len(match["integer_digits"]) <= _MAX_INTEGER_DIGITS for match in matches):
        sorted_names.sort(key=_get_natural_sort_key)
    return sorted_names


def _get_natural_sort_key(name: str) -> tuple[bool, float, str]:
    """Returns a key that puts "2" before "10", and numbers before all other names."""
    if _NUMBER.fullmatch(name):
        return False, float(name), name
    return True, 0, name


def _is_index(name: str, class_count: int) -> bool:
    return name.isdecimal() and len(name) <= _MAX_INTEGER_DIGITS and int(name) < class_count


def build_numeric_class_names(max_label: int, reference_names: Sequence[str] = ()) -> list[str]:
    """Returns the class names for integer labels that are their own ids.

    Args:
        max_label: The largest label of the input, or -1 if it has none.
        reference_names: The class names of the `--schema_from` dataset, which keep their ids.
    """
    return [*reference_names, *map(str, range(len(reference_names), max_label + 1))]


class ClassLabels(NamedTuple):
    """A class vocabulary, and how the input's labels map to it.

    Attributes:
        names: The class names, indexed by id. An unused id has an empty name.
        ids: The class id of each label in the input, or `NO_LABEL_ID` if it marks no class.
        use_counts: The number of occurrences of each label in the input.
    """

    names: list[str]
    ids: dict[Label, int]
    use_counts: Counter[Label]

    def get_name(self, class_id: int) -> str:
        """Returns the name of `class_id`, which is empty for `NO_LABEL_ID`."""
        return "" if class_id == NO_LABEL_ID else self.names[class_id]


@dataclass(kw_only=True)
class ClassLabelBuilder:
    """Collects the labels of an input and assigns class ids.

    The ids come from the first of `listed_names`, `reference_names` and `declared_names` that is
    not empty. Any other class is appended, in natural sort order.

    Attributes:
        listed_names: The names from `--class_names`. No other class is allowed.
        reference_names: The names from `--schema_from`. Other classes require `extend`.
        label_offset: The value of `--label_offset`: the id of the first class.
        extend: The value of `--extend_vocabularies`.
        minus_one: The value of `--minus_one`.
        class_names_path: The value of `--class_names`, for error messages.
        reference_path: The value of `--schema_from`, for error messages.
        default_offset: The id of the first class by the convention of the input's format.
        require_in_train: Whether a new class that is absent from train is an error. Among class
            directories, such a class is usually a misspelling.
        declared_names: The names that the input declares, by their ids in the input.
        first_sources: The location of the first occurrence of each label.
    """

    listed_names: list[str] = field(default_factory=list)
    reference_names: list[str] = field(default_factory=list)
    label_offset: int | None = None
    extend: bool = False
    minus_one: str | None = None
    class_names_path: str | None = None
    reference_path: str | None = None
    default_offset: int = 0
    require_in_train: bool = False
    declared_names: dict[int, str] = field(default_factory=dict, init=False)
    first_sources: dict[Label, str] = field(default_factory=dict, init=False)
    _use_counts: Counter[Label] = field(default_factory=Counter, init=False)
    _labels_by_split: defaultdict[str, set[Label]] = field(
        default_factory=lambda: defaultdict(set), init=False
    )

    def declare_class(self, class_id: int, name: str, source: str) -> None:
        """Records that the input gives a class an id.

        Args:
            class_id: The id in the input.
            name: The name of the class.
            source: The location of the declaration, for error messages.

        Raises:
            ConversionError: `class_id` is out of range, or was declared with another name.
        """
        check_class_id(class_id, source)
        name = normalize_name(name)
        first_name = self.declared_names.setdefault(class_id, name)
        if first_name != name:
            raise ConversionError(
                f"{source}: the id {class_id} is {name!r} here and {first_name!r} elsewhere. "
                "Give each class the same id in every file."
            )

    def add_label(self, label: Label, split: str | None, source: str) -> None:
        """Records one occurrence of a label.

        Args:
            label: A class name, or an id that is passed to `declare_class`.
            split: The split of the labeled item. None counts as train.
            source: The location of the item, for error messages.
        """
        self.first_sources.setdefault(label, source)
        self._use_counts[label] += 1
        self._labels_by_split[split or TRAIN].add(label)

    def merge(self, other: "ClassLabelBuilder") -> None:
        """Adds the declarations and labels of `other`, which has read a later part of the input.

        Raises:
            ConversionError: The two give a class different ids, or an id different names.
        """
        known_names = set(self.declared_names.values()) - {""}
        for class_id, name in other.declared_names.items():
            if self.declared_names.get(class_id, None if name in known_names else name) != name:
                raise ConversionError(f"The input's parts number the class {name!r} differently.")
        self.declared_names.update(other.declared_names)
        self.default_offset = max(self.default_offset, other.default_offset)
        self.require_in_train |= other.require_in_train
        for label, source in other.first_sources.items():
            self.first_sources.setdefault(label, source)
        self._use_counts.update(other._use_counts)
        for split, labels in other._labels_by_split.items():
            self._labels_by_split[split] |= labels

    def build(self) -> ClassLabels:
        """Assigns an id to every label that was added.

        Raises:
            ConversionError: A class has no name, is new where no new class is allowed, or is
                ambiguous; or there are too many classes.
        """
        ids: dict[Label, int] = dict.fromkeys(self._find_unlabeled_markers(), NO_LABEL_ID)
        labels = [label for label in self.first_sources if label not in ids]
        names = self._get_initial_names(labels)
        check_class_id(max(len(names) - 1, 0), "--label_offset")
        listed_offset = len(names) - len(self.listed_names)
        ids_by_name = defaultdict[str, list[int]](list)
        for class_id, name in enumerate(names):
            ids_by_name[name].append(class_id)
        has_numeric_list = any(line.split()[0].isdecimal() for line in self.listed_names)

        for label in sorted(labels, key=lambda label: _get_natural_sort_key(str(label))):
            name = self.declared_names[label] if isinstance(label, int) else label
            source = self.first_sources[label]
            if not name:
                raise ConversionError(
                    f"{source}: its class {label!r} has no name. Name it where the classes are "
                    "listed."
                )
            if not has_numeric_list and _is_index(name, len(self.listed_names)):
                ids[label] = listed_offset + int(name)
                continue
            if name not in ids_by_name:
                self._check_new_class(label, name)
                check_class_id(len(names), source)
                ids_by_name[name].append(len(names))
                names.append(name)
            ids[label] = self._choose_id(label, ids_by_name[name])
        return ClassLabels(names, ids, self._use_counts)

    def _find_unlabeled_markers(self) -> set[str]:
        marker = next((label for label in MINUS_ONE_LABELS if label in self.first_sources), None)
        if marker is None:
            return set()
        # A class that is declared under its own number shows nothing about -1.
        declared_names = [name for key, name in self.declared_names.items() if name != str(key)]
        listed_markers = [name for name in self.listed_names if name in MINUS_ONE_LABELS]
        has_unlabeled_split = any(
            labels.issubset(MINUS_ONE_LABELS) for labels in self._labels_by_split.values()
        )
        return find_unlabeled_markers(
            set(map(str, self.first_sources)),
            subject=self.first_sources[marker],
            minus_one=self.minus_one,
            fixed_names=listed_markers or self.reference_names or declared_names,
            is_binary=has_unlabeled_split or len(self.listed_names) == 2,
        )

    def _choose_id(self, label: Label, class_ids: list[int]) -> int:
        """Returns the id of `label`, given the `class_ids` of all classes with its name."""
        if isinstance(label, int) and label + (self.label_offset or 0) in class_ids:
            return label + (self.label_offset or 0)
        if len(class_ids) > 1 and self.listed_names:
            raise ConversionError(
                f"{self.first_sources[label]}: its class {label!r} may be id {class_ids[0]} or "
                f"{class_ids[1]}, which have the same name in {self.class_names_path}. Rename one, "
                "or label the items by id."
            )
        return class_ids[0]

    def _get_initial_names(self, labels: list[Label]) -> list[str]:
        """Returns the names whose ids do not depend on which labels occur."""
        offset = self.default_offset if self.label_offset is None else self.label_offset
        if self.listed_names:
            if self.label_offset is None and self.reference_names:
                offset = next((i for i, name in enumerate(self.reference_names) if name), 0)
            return [""] * offset + self._resolve_listed_names(set(labels))
        if self.reference_names:
            return list(self.reference_names)
        if self.declared_names:
            class_ids = range(max(self.declared_names) + 1)
            declared_names = [self.declared_names.get(class_id, "") for class_id in class_ids]
            return [""] * (self.label_offset or 0) + declared_names
        return [""] * offset

    def _resolve_listed_names(self, labels: set[Label]) -> list[str]:
        """Drops the descriptions from a list like ImageNet's: "DIRECTORY_NAME description"."""
        first_words = [name.split()[0] for name in self.listed_names]
        are_labels_first_words = labels.isdisjoint(self.listed_names) and labels <= set(first_words)
        if are_labels_first_words and len(set(first_words)) == len(first_words):
            return first_words
        return self.listed_names

    def _check_new_class(self, label: Label, name: str) -> None:
        prefix = f"{self.first_sources[label]}: the class {name!r} is not in"
        if self.listed_names:
            raise ConversionError(
                f"{prefix} {self.class_names_path}. Correct its spelling, or add it to that file."
            )
        if self.reference_names and not self.extend:
            raise ConversionError(
                f"{prefix} {self.reference_path}. Correct its spelling, or add "
                "--extend_vocabularies."
            )
        train_labels = self._labels_by_split.get(TRAIN)
        if self.require_in_train and train_labels and label not in train_labels:
            raise ConversionError(
                f"{prefix} train. If it is misspelled, rename it. Otherwise, list all classes in "
                "a file and pass it as --class_names."
            )
