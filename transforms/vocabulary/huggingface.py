"""Hugging Face tokenizers, which split text into subwords and bring their own vocabulary."""

from __future__ import annotations

import functools
import hashlib
import json
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfr_dataset import storage
from tfr_dataset.format.jit import Array, compute_offsets
from tfr_dataset.schema import SpecialIds, TokenizerSettings
from transforms.core.arrow_lists import (
    TEXT_TYPE,
    FlattenedList,
    build_list_array,
    get_list_lengths,
    null_where_false,
    to_numpy_mask,
)
from transforms.core.errors import ConversionError
from transforms.core.extras import require_extra
from transforms.vocabulary.model_files import TOKENIZER_FILE

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>")
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_COMPILE_LOCK = threading.Lock()


class TokenizerDescription(NamedTuple):
    """What the schema records of a tokenizer.

    Attributes:
        sha256: The checksum of the tokenizer's JSON with sorted keys.
        entries: The vocabulary, indexed by id.
        special_ids: The entry for `Schema.settings["vocabularies"]`.
    """

    sha256: str
    entries: list[str]
    special_ids: dict[str, int | None]


def describe_tokenizer(name: str, content: bytes) -> TokenizerDescription:
    """Returns the checksum, vocabulary and special ids of a tokenizer.

    Args:
        name: The argument of `hf:`, for error messages.
        content: The tokenizer's JSON file.

    Raises:
        ConversionError: `content` is not a tokenizer.
        UsageError: The `text` extra is not installed.
    """
    try:
        id_by_token = _compile_tokenizer(content).get_vocab()
        canonical_json = json.dumps(json.loads(content), sort_keys=True).encode()
    except (ValueError, TypeError) as error:
        raise ConversionError(
            f"hf:{name} is not a valid tokenizer ({error}). Pass a {TOKENIZER_FILE}."
        ) from None
    entries = [""] * (max(id_by_token.values(), default=0) + 1)
    for token, token_id in id_by_token.items():
        entries[token_id] = token
    special_ids = SpecialIds(
        pad=_find_token_id(id_by_token, _PAD_TOKENS),
        unknown=_find_token_id(id_by_token, _UNKNOWN_TOKENS),
        start=None,
        end=None,
    )
    sha256 = hashlib.sha256(canonical_json).hexdigest()
    return TokenizerDescription(sha256, entries, special_ids._asdict())


def encode_texts(path: str, settings: TokenizerSettings, texts: pa.Array) -> pa.Array:
    """Returns the list of subword ids for each text, or null for a null text.

    Args:
        path: The tokenizer's JSON file.
        settings: The tokenizer's settings, as the schema stores them.
        texts: The texts to encode.
    """
    tokenizer = load_tokenizer(path, settings["sha256"])
    ids = encode_strings(
        tokenizer, texts.fill_null("").to_pylist(), add_special_tokens=settings["special_tokens"]
    )
    return null_where_false(ids, to_numpy_mask(texts.is_valid()))


def encode_word_lists(
    path: str, settings: TokenizerSettings, word_lists: pa.Array
) -> tuple[pa.Array, Array]:
    """Encodes text that is already split into words.

    Args:
        path: The tokenizer's JSON file.
        settings: The tokenizer's settings, as the schema stores them.
        word_lists: One list of words for each row.

    Returns:
        The list of subword ids for each row; and for each id, the index of its word in the
        flattened `word_lists`, or -1 for a special token.
    """
    tokenizer = load_tokenizer(path, settings["sha256"])
    ((word_offsets, null_mask),), words = FlattenedList.from_column(word_lists)
    prefix = pa.scalar(" " if _includes_leading_space(tokenizer) else "", TEXT_TYPE)
    separator = pa.scalar("", TEXT_TYPE)
    prefixed_words = pc.binary_join_element_wise(prefix, words.cast(TEXT_TYPE), separator)
    encoded_words = prefixed_words.dictionary_encode()
    ids_by_distinct_word = encode_strings(
        tokenizer, encoded_words.dictionary.to_pylist(), add_special_tokens=False
    )
    ids_by_word = ids_by_distinct_word.take(encoded_words.indices)

    subword_counts = get_list_lengths(ids_by_word)
    ids = np.asarray(ids_by_word.flatten())
    word_indices = np.repeat(np.arange(len(subword_counts)), subword_counts)
    offsets = compute_offsets(subword_counts)[word_offsets]
    if settings["special_tokens"]:
        prefix_ids, suffix_ids = _get_enclosing_ids(tokenizer)
        special_ids = prefix_ids + suffix_ids
        if special_ids:
            row_bounds = np.stack([offsets[:-1], offsets[1:]], axis=1)[~null_mask]
            positions = np.repeat(row_bounds, [len(prefix_ids), len(suffix_ids)], axis=1).ravel()
            ids = np.insert(ids, positions, np.tile(special_ids, len(row_bounds)))
            word_indices = np.insert(word_indices, positions, -1)
            offsets = offsets + compute_offsets(~null_mask) * len(special_ids)
    return build_list_array(offsets, pa.array(ids), null_mask), word_indices


def _includes_leading_space(tokenizer: CompiledTokenizer) -> bool:
    """Returns whether the space before a word is part of its first subword, as in GPT-2."""
    joint_ids, first_ids, second_ids = (
        tokenizer.encode(text, add_special_tokens=False).ids for text in ("a b", "a", "b")
    )
    return joint_ids != first_ids + second_ids


def _get_enclosing_ids(tokenizer: CompiledTokenizer) -> tuple[list[int], list[int]]:
    """Returns the special ids that are added before and after a text, such as [CLS] and [SEP]."""
    text_ids = tokenizer.encode("a", add_special_tokens=False).ids
    if not text_ids:
        return [], []
    all_ids = tokenizer.encode("a", add_special_tokens=True).ids
    start = all_ids.index(text_ids[0])
    return all_ids[:start], all_ids[start + len(text_ids) :]


def _find_token_id(id_by_token: Mapping[str, int], spellings: Sequence[str]) -> int | None:
    return next((id_by_token[token] for token in spellings if token in id_by_token), None)


def encode_strings(
    tokenizer: CompiledTokenizer, strings: list[str], *, add_special_tokens: bool
) -> pa.Array:
    """Returns the list of ids for each of `strings`.

    Args:
        tokenizer: The result of `load_tokenizer`.
        strings: The texts.
        add_special_tokens: Whether the tokenizer adds tokens such as [CLS] and [SEP].
    """
    encodings = tokenizer.encode_batch(strings, add_special_tokens=add_special_tokens)
    arrays = [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
    ids = np.concatenate([np.zeros(0, np.int32), *arrays], dtype=np.int32)
    lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))
    return build_list_array(compute_offsets(lengths), pa.array(ids))


@functools.lru_cache(maxsize=8)
def load_tokenizer(path: str, sha256: str) -> CompiledTokenizer:
    """Loads the file at `path`. `sha256` is only part of the cache key."""
    return _compile_tokenizer(storage.read(path))


def _compile_tokenizer(content: bytes) -> CompiledTokenizer:
    """Compiles `content` once in a process, however many threads ask: that takes a second."""
    with _COMPILE_LOCK:
        return _parse_tokenizer(content)


@functools.lru_cache(maxsize=8)
def _parse_tokenizer(content: bytes) -> CompiledTokenizer:
    require_extra("text", "A Hugging Face tokenizer")
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(content.decode())
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile()
