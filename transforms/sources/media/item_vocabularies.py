"""Collects the classes, caption words and transcription characters of media items."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from tfr_dataset.schema import Schema, TokenizerSettings
from transforms.core.split_names import TRAIN
from transforms.io.text import open_text
from transforms.sources.media.item import Item
from transforms.sources.media.options import MediaOptions
from transforms.sources.media.text_encoders import TextEncoder, TextTokenCounter
from transforms.vocabulary.builder import VocabularyBuilder
from transforms.vocabulary.labels import ClassLabelBuilder, ClassLabels, read_class_names
from transforms.vocabulary.special_tokens import DEFAULT_SPECIAL_TOKENS, DELIMITED_SPECIAL_TOKENS
from transforms.vocabulary.tokenizers import create_tokenizer_settings

# Each is the name of a vocabulary, and the loader's name for the feature that uses it.
ITEM_CLASS_VOCABULARY = "label"
OBJECT_CLASS_VOCABULARY = "labels"
CAPTION_VOCABULARY = "caption_ids"
TRANSCRIPTION_VOCABULARY = "text_ids"


@dataclass(frozen=True)
class ItemVocabularies:
    """The vocabularies of a dataset. Each is None if no item has the field that uses it.

    Attributes:
        item_classes: The classes of `Item.labels`.
        object_classes: The classes of the objects in `Item.annotation`.
        captions: Encodes `Item.captions` as words.
        transcriptions: Encodes `Item.text` as characters.
    """

    item_classes: ClassLabels | None
    object_classes: ClassLabels | None
    captions: TextEncoder | None
    transcriptions: TextEncoder | None


class ItemVocabularyCollector:
    """Passes the labels and texts of items to the vocabulary builders.

    Attributes:
        item_classes: Builds the classes of `Item.labels`.
        object_classes: Builds the classes of the objects in `Item.annotation`.
    """

    def __init__(self, options: MediaOptions, reference_schema: Schema | None) -> None:
        """Prepares vocabularies for `options` that keep the ids of `reference_schema`, if any."""
        self._options = options
        self._reference_schema = reference_schema
        listed_names = read_class_names(options.class_names) if options.class_names else []
        self.item_classes = self._create_class_builder(ITEM_CLASS_VOCABULARY, listed_names)
        self.object_classes = self._create_class_builder(OBJECT_CLASS_VOCABULARY, listed_names)
        keys = options.media_type.keys
        self._word_counter = self._create_token_counter(
            keys.caption_ids, create_tokenizer_settings("words", lowercase=True)
        )
        self._character_counter = self._create_token_counter(
            keys.text_ids, create_tokenizer_settings("chars")
        )

    def add_item(self, item: Item, split: str) -> None:
        """Records the classes of `item`, and counts its tokens if its final `split` is train."""
        for label in item.label_tuple:
            self.item_classes.add_label(label, item.split, item.file.source)
        if item.annotation is not None:
            for label in item.annotation.labels:
                self.object_classes.add_label(label, item.split, item.file.source)
        if split == TRAIN and not item.error:
            if item.captions:
                self._word_counter.add_texts(item.captions)
            if item.text:
                self._character_counter.add_texts([item.text])

    def merge(self, other: "ItemVocabularyCollector") -> None:
        """Adds what `other` has collected from later items, as `ClassLabelBuilder.merge` does."""
        self.item_classes.merge(other.item_classes)
        self.object_classes.merge(other.object_classes)
        self._word_counter.count_tokens().merge(other._word_counter.count_tokens())
        self._character_counter.count_tokens().merge(other._character_counter.count_tokens())

    def build(self, present_fields: Container[str]) -> ItemVocabularies:
        """Builds the vocabularies of those fields of `Item` that are in `present_fields`.

        Raises:
            ConversionError: If a class is not allowed, or a vocabulary is too large.
        """
        return ItemVocabularies(
            item_classes=self.item_classes.build() if "labels" in present_fields else None,
            object_classes=self.object_classes.build() if "annotation" in present_fields else None,
            captions=self._build_caption_encoder() if "captions" in present_fields else None,
            transcriptions=self._build_character_encoder() if "text" in present_fields else None,
        )

    def _get_reference_entries(self, vocabulary_name: str) -> list[str]:
        if self._reference_schema is None:
            return []
        return self._reference_schema.vocabularies.get(vocabulary_name, [])

    def _create_class_builder(self, name: str, listed_names: list[str]) -> ClassLabelBuilder:
        options = self._options
        return ClassLabelBuilder(
            listed_names=listed_names,
            reference_names=self._get_reference_entries(name),
            label_offset=options.label_offset,
            minus_one=options.minus_one,
            extend=options.extend_vocabularies,
            class_names_path=options.class_names,
            reference_path=options.schema_from,
        )

    def _create_token_counter(
        self, key: str, default_tokenizer: TokenizerSettings
    ) -> TextTokenCounter:
        tokenizers = self._reference_schema.tokenizers if self._reference_schema else {}
        return TextTokenCounter(tokenizers.get(key, default_tokenizer))

    def _build_caption_encoder(self) -> TextEncoder:
        options = self._options
        entries = VocabularyBuilder(
            CAPTION_VOCABULARY,
            reference_entries=self._get_reference_entries(CAPTION_VOCABULARY),
            extend=options.extend_vocabularies,
            max_size=options.vocab_size,
            min_count=options.min_count,
            special_tokens=DELIMITED_SPECIAL_TOKENS,
        ).build_from_counts(self._word_counter.count_tokens())
        return TextEncoder(self._word_counter.tokenizer, DELIMITED_SPECIAL_TOKENS, entries)

    def _build_character_encoder(self) -> TextEncoder:
        options = self._options
        if options.charset:
            builder = VocabularyBuilder(TRANSCRIPTION_VOCABULARY)
            entries = builder.build_from_tokens(_read_charset(options.charset))
        else:
            # Sorted by text, so that the same characters give the same fingerprint.
            entries = VocabularyBuilder(
                TRANSCRIPTION_VOCABULARY,
                reference_entries=self._get_reference_entries(TRANSCRIPTION_VOCABULARY),
                extend=options.extend_vocabularies,
                order="text",
            ).build_from_counts(self._character_counter.count_tokens())
        return TextEncoder(self._character_counter.tokenizer, DEFAULT_SPECIAL_TOKENS, entries)


def _read_charset(path: str) -> Sequence[str]:
    """Returns the distinct characters of a file in order, without its line breaks."""
    with open_text(path) as stream:
        return list(dict.fromkeys(stream.read().replace("\n", "")))
