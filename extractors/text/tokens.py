"""Words, by spaCy's rules for English. They need no model."""

import unicodedata
from functools import cache
from typing import Any

from extractors.text.sentence_splitting import split_sentences

__all__ = ["is_word", "split_sentences", "tokenize"]

# GloVe has the plain forms of what word processors substitute.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


@cache
def _english() -> Any:
    import spacy

    return spacy.blank("en")


def tokenize(sentence: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFKC", sentence).translate(_PLAIN).split())
    return [token.text for token in _english().tokenizer(text)]


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))
