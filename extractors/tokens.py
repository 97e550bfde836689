"""Words and sentences, by spaCy's rules for English. They need no model."""

import unicodedata
from functools import cache
from typing import Any

# GloVe has the plain forms of what word processors substitute.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


@cache
def _english() -> Any:
    import spacy

    language = spacy.blank("en")
    language.add_pipe("sentencizer")
    return language


def tokenize(sentence: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFKC", sentence).translate(_PLAIN).split())
    return [token.text for token in _english().tokenizer(text)]


def split_sentences(paragraph: str) -> list[str]:
    return [sentence.text for sentence in _english()(" ".join(paragraph.split())).sents]
