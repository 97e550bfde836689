"""Splits a sentence into tokens with spaCy's rules for English, which need no downloaded model."""

import unicodedata
from functools import cache
from typing import Any

# Word processors write curly quotes, but GloVe knows the straight ones.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


@cache
def _english() -> Any:
    import spacy

    return spacy.blank("en")


def tokenize(sentence: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFKC", sentence).translate(_STRAIGHT_QUOTES).split())
    return [token.text for token in _english().tokenizer(text)]


def is_word(token: str) -> bool:
    """Return whether a token has a letter or a digit, and so is not only punctuation."""
    return any(map(str.isalnum, token))
