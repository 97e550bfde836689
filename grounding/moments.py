"""What a user gets back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Moment:
    index: int  # of the sentence, from 0
    sentence: str
    rank: int  # 1 is the sentence's best answer
    start: float  # seconds
    end: float
    confidence: float | None  # the IoU to expect; None if the method gives none
    absent: float | None  # the chance that the sentence is not in the video
