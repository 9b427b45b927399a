"""Decides which split each of several sibling names denotes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from typing import NamedTuple

from transforms.core.errors import ConversionError
from transforms.core.formatting import format_names
from transforms.core.split_names import (
    IGNORED_WORDS,
    MAX_SPLITS,
    SPLIT_BY_WORD,
    SPLIT_WORD_PATTERN,
    TRAIN,
    append_name_hash,
    match_split_directory,
    normalize_split_name,
    normalize_words,
)

_SHARD_NUMBER = "#"
_SHARD_SUFFIX = re.compile(
    r"\d+[-_]of[-_]\d+(-[0-9a-f]{8,})?"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|\d{4}-\d\d(-\d\d)?(?!\d)"
    r"|(?<![a-z])(part|shard|chunk|batch)[-_ ]?\d+"
)
# A year, or a short number attached to a word, may name a set: val2017, test_r2.
_TOKEN = re.compile(
    r"(?P<word>[a-z\x80-\U0010ffff]+|(?:(?:19|20)\d\d|(?<=[a-z])[1-9]\d?)(?!\d))|\d+", re.ASCII
)
# Below this fraction of the names, a mention such as night_train.txt is a coincidence.
_MIN_MENTION_FRACTION = 0.25


class ParsedName(NamedTuple):
    """A name without its shard numbers.

    Attributes:
        split: The last split that the name mentions, if any.
        qualifiers: Its other significant words and numbers.
    """

    split: str | None
    qualifiers: tuple[str, ...]


def parse_name(name: str) -> ParsedName:
    """Parses `name`. All numbered shards of one set have few distinct results."""
    text = _SHARD_SUFFIX.sub(" ", normalize_words(name))
    split = None
    if mentions := list(SPLIT_WORD_PATTERN.finditer(text)):
        mention = mentions[-1]
        split = SPLIT_BY_WORD.get(mention[1], mention[1])
        # An ignored word takes the place of the mention, so that a number stays attached.
        text = f"{text[: mention.start()]} split{text[mention.end() :]}"
    tokens = (match["word"] or _SHARD_NUMBER for match in _TOKEN.finditer(text))
    return ParsedName(split, tuple(token for token in tokens if token not in IGNORED_WORDS))


def infer_splits(
    names: Collection[str], location: str, *, are_splits: bool = False
) -> dict[str, str | None]:
    """Decides the split of each of `names`. An evaluation set never joins another split.

    Args:
        names: The names of sibling files without their extensions, of directories (optionally
            with a trailing "/"), of split lists, or the values of a column.
        location: The input that has these names, for messages.
        are_splits: Whether each name is known to be a split of its own. Otherwise the shards of a
            set and all training sets are joined, and the names may state no splits at all.

    Returns:
        The split of each name. It is None if the name states none, so that its data is train.

    Raises:
        ConversionError: Unless `are_splits`, if the names allow several readings.
    """
    parsed_names = _remove_shard_numbers({name: parse_name(name) for name in names})
    if are_splits:
        return {**_name_known_splits(parsed_names)}
    mentions = {name: parsed for name, parsed in parsed_names.items() if parsed.split}
    no_splits: dict[str, str | None] = dict.fromkeys(names)
    if not mentions or not _states_splits(parsed_names, mentions, location):
        return no_splits
    splits = _name_sets(mentions)
    if len(set(splits.values())) > MAX_SPLITS:
        raise ConversionError(
            f"{location}: the names {format_names(sorted(mentions))} state more than {MAX_SPLITS} "
            "splits. Pass the files of each split as --input SPLIT=GLOB."
        )
    return no_splits | splits


def _remove_shard_numbers(parsed_names: Mapping[str, ParsedName]) -> dict[str, ParsedName]:
    """A number is a shard number if a like name has one in its position: test_1999 by test_7."""

    def get_template(parsed: ParsedName) -> ParsedName:
        tokens = (_SHARD_NUMBER if token.isdecimal() else token for token in parsed.qualifiers)
        return ParsedName(parsed.split, tuple(tokens))

    shard_positions = defaultdict[ParsedName, set[int]](set)
    for parsed in parsed_names.values():
        shard_positions[get_template(parsed)].update(
            position for position, token in enumerate(parsed.qualifiers) if token == _SHARD_NUMBER
        )
    results = {}
    for name, parsed in parsed_names.items():
        positions = shard_positions[get_template(parsed)]
        tokens = (token for index, token in enumerate(parsed.qualifiers) if index not in positions)
        results[name] = ParsedName(parsed.split, tuple(tokens))
    return results


def _states_splits(
    parsed_names: Mapping[str, ParsedName], mentions: Mapping[str, ParsedName], location: str
) -> bool:
    """Returns whether `mentions`, the subset of `parsed_names` with a split word, are splits."""
    splits = {parsed.split for parsed in mentions.values()}
    are_directories = all(name.endswith("/") and match_split_directory(name) for name in mentions)
    if are_directories and TRAIN not in splits:
        return True  # Any other name is the training data.
    if other_names := parsed_names.keys() - mentions.keys():
        is_rare = len(mentions) < _MIN_MENTION_FRACTION * len(parsed_names)
        if is_rare and not _has_deliberate_mention(parsed_names.values()):
            return False
        raise ConversionError(
            f"{location}: cannot determine the split of {format_names(sorted(other_names))}, "
            f"beside {format_names(sorted(mentions))}. Either the names state splits: then pass "
            "each as --input SPLIT=PATH, or leave out what is not data with --exclude GLOB. Or all "
            "of it is training data: then pass --input train=PATH."
        )
    if len(splits) > 1 or TRAIN in splits:
        return True
    if len(set(mentions.values())) > 1:
        raise ConversionError(
            f"{location}: {format_names(sorted(mentions))} are either separate evaluation sets or "
            "parts of the training data. Pass each as --input SPLIT=PATH, or all as --input "
            "train=PATH."
        )
    return False


def _has_deliberate_mention(parsed_names: Collection[ParsedName]) -> bool:
    """Returns whether a name is only a split, or two names differ only in their splits."""
    shared_tokens = set.intersection(*(set(parsed.qualifiers) for parsed in parsed_names))
    distinct_names = set(parsed_names)
    name_counts = Counter(parsed.qualifiers for parsed in distinct_names)
    return any(
        name_counts[parsed.qualifiers] > 1
        or all(token in shared_tokens or token.isdecimal() for token in parsed.qualifiers)
        for parsed in distinct_names
        if parsed.split
    )


def _name_sets(mentions: Mapping[str, ParsedName]) -> dict[str, str]:
    """Names each set by its split word, and by the words in which it differs from its peers."""
    qualifiers_by_split = defaultdict[str | None, set[tuple[str, ...]]](set)
    for parsed in mentions.values():
        qualifiers_by_split[parsed.split].add(parsed.qualifiers)
    set_names = {}
    for split, peers in qualifiers_by_split.items():
        start = _count_shared_tokens(peers)
        suffix_length = _count_shared_tokens(tokens[start:][::-1] for tokens in peers)
        for tokens in peers:
            distinct_tokens = tokens[start : len(tokens) - suffix_length]
            if start and distinct_tokens and len(tokens[start - 1]) == 1:
                distinct_tokens = (tokens[start - 1], *distinct_tokens)  # the r of r1 and r2
            text = re.sub(r"(?<=\D)_(?=\d)", "", "_".join((split or "", *distinct_tokens)))
            set_names[split, tokens] = TRAIN if split == TRAIN else normalize_split_name(text)
    return {name: set_names[parsed] for name, parsed in mentions.items()}


def _count_shared_tokens(names: Iterable[tuple[str, ...]]) -> int:
    """Returns the length of the common prefix of `names`."""
    columns = zip(*names, strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))


def _name_known_splits(parsed_names: Mapping[str, ParsedName]) -> dict[str, str]:
    """Maps train2017 to train, unless train2014 exists too, in which case both keep their year."""
    have_same_qualifiers = len({parsed.qualifiers for parsed in parsed_names.values()}) == 1
    short_names = {
        name: match_split_directory(name) or (parsed.split if have_same_qualifiers else None)
        for name, parsed in parsed_names.items()
    }
    use_counts = Counter(short_names.values())
    splits = {
        name: split if split and use_counts[split] == 1 else normalize_split_name(name.rstrip("/"))
        for name, split in short_names.items()
    }
    # Spellings of one word, such as Test and testing, are one split. a-b and a+b are not.
    spellings = defaultdict[str, set[str]](set)
    for name, split in splits.items():
        spellings[split].add(name.strip("/ ").lower())
    for name, split in splits.items():
        spelling = name.strip("/ ").lower()
        if len(spellings[split]) > 1 and spelling != split and split not in SPLIT_BY_WORD:
            splits[name] = append_name_hash(split, spelling)
    return splits
