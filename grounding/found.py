"""What a search gives back."""

from dataclasses import dataclass

UNLIKELY_BELOW = 0.015  # a higher one often denies sentences that are in the library


@dataclass(frozen=True)
class Found:
    """One moment. An answer to a paragraph has one for each sentence, with the same rank and confidence."""

    index: int  # of the query, from 0
    sentence: str
    rank: int  # 1 is the query's best answer
    video: str  # its path within the folder
    start: float  # seconds
    end: float
    confidence: float  # from 0 to 1; it compares across videos and queries
    part: int  # the sentence's place in its query, from 0
    duration: float  # of the video
    said: str | None = None  # the words that the answer rests on; None if it rests on the picture

    @property
    def unlikely(self) -> bool:
        """Whether the moment probably does not show the query. If the best one is so, nothing fits."""
        return self.confidence < UNLIKELY_BELOW
