"""Paragraphs: the sentences to find in a video, with their true times where those are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

Span = tuple[float, float]  # start and end, in seconds


@dataclass(frozen=True)
class Paragraph:
    video: str
    sentences: tuple[str, ...]
    spans: tuple[Span | None, ...]  # None where a sentence has no times
    first_index: int = 0  # the number of its first sentence, if the video has several paragraphs

    @property
    def labeled(self) -> bool:
        """Whether any sentence has times."""
        return any(self.spans)

    def unlabeled(self) -> Self:
        """Return a copy without any times."""
        return replace(self, spans=(None,) * len(self.sentences))

    def clipped(self, duration: float) -> Self:
        """Return a copy with the spans cut to the video. A span that is wholly outside becomes None."""
        cut = [span and (max(span[0], 0.0), min(span[1], duration)) for span in self.spans]
        return replace(self, spans=tuple(span if span and span[0] < span[1] else None for span in cut))


def true_spans(paragraphs: Sequence[Paragraph], durations: Mapping[str, float]) -> np.ndarray:
    """Return the true spans of all sentences as [sentences, 2] seconds, with NaN where there are no times.

    Spans are cut to the video. Unlike in `Paragraph.clipped`, one that is wholly outside stays as an empty
    span.
    """
    spans = np.array([span or (np.nan, np.nan) for p in paragraphs for span in p.spans], np.float64)
    return spans.clip(0, np.array([[durations[p.video]] for p in paragraphs for _ in p.spans]))
