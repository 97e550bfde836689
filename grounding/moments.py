"""What a user gets back."""

from dataclasses import dataclass, field
from typing import Any

from extractors.features import ClipFeatures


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
    unordered: float | None = None  # the chance that the paragraph is not in the order of the video


@dataclass(frozen=True, eq=False)
class EncodedVideo:
    """A video's features. Any model that was trained on the same extractor can ground on it."""

    name: str
    clips: ClipFeatures = field(repr=False)
    recipe: dict[str, Any] = field(repr=False)

    @property
    def duration(self) -> float:
        return self.clips.duration


class LongSentenceWarning(UserWarning):
    """A sentence has more words than the model reads."""
