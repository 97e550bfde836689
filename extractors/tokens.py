"""Words and sentences, by spaCy's rules for English. They need no model."""

import re
import unicodedata
from functools import cache
from typing import Any

from extractors.text_files import one_line

# GloVe has the plain forms of what word processors substitute.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_BULLET = re.compile(r"(\d{1,3}[.)]|[-*\u2022])( |$)")
_HEADING = re.compile(r"#{1,6} ")
_ENDED = re.compile(r"[.!?\u2026][\"'\u2019\u201d)]*$")
_FULL_LINE = 60  # characters; an editor wraps no sooner


@cache
def _english() -> Any:
    import spacy

    language = spacy.blank("en")
    language.add_pipe("sentencizer")
    return language


def tokenize(sentence: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFKC", sentence).translate(_PLAIN).split())
    return [token.text for token in _english().tokenizer(text)]


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def split_sentences(text: str) -> list[str]:
    """A line break ends a sentence too, unless it wraps prose. Bullets and Markdown headings are dropped."""
    lines = [one_line(line) for line in text.splitlines() if not _HEADING.match(line)]
    prose, runs, before = _ENDED.search(" ".join(lines).strip()), list[str](), ""
    for line in lines:
        bullet = _BULLET.match(line)
        if (
            prose
            and before
            and line
            and not bullet
            and (_goes_on(runs[-1], line) or len(before) >= _FULL_LINE)
        ):
            runs[-1] += f" {line}"
        elif line:
            runs.append(line[bullet.end() :] if bullet else line)
        before = line
    sentences: list[str] = []
    for run in runs:
        pieces = [
            own.text for own in _english()(run).sents if is_word(own.text) and not _BULLET.fullmatch(own.text)
        ]
        for n, piece in enumerate(pieces):
            if n and _goes_on(sentences[-1], piece):  # after an abbreviation
                sentences[-1] += f" {piece}"
            else:
                sentences.append(piece)
    return sentences


def _goes_on(sentence: str, piece: str) -> bool:
    """Someone who starts sentences with a capital does not start one without."""
    return sentence[:1].isupper() and piece[0].islower()
