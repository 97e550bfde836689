"""What a user gets back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from extractors.text.tokens import is_word


@dataclass(frozen=True)
class Moment:
    index: int  # of the sentence, from 0
    sentence: str
    rank: int  # 1 is the sentence's best answer
    start: float  # seconds
    end: float
    confidence: float | None  # the IoU to expect; None if the method gives none
    absent: float | None  # the chance that the sentence is not in the video
    unread_words: int = 0  # at the end of the sentence, past the model's --max-words


class LongSentenceWarning(UserWarning):
    """A sentence has more words than the model reads."""


def unread_words(tokens: Iterable[str], settings: Mapping[str, Any]) -> int:
    """How many words of a sentence lie past the `max_words` tokens that a model with these settings reads."""
    if "max_words" not in settings:
        return 0
    return sum(map(is_word, islice(tokens, settings["max_words"], None)))
