"""What is asked of a video."""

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
    first_index: int = 0  # of the first sentence among the video's, when those make several paragraphs

    @property
    def labeled(self) -> bool:
        return any(self.spans)

    def unlabeled(self) -> Self:
        return replace(self, spans=(None,) * len(self.sentences))

    def clipped(self, duration: float) -> Self:
        """Spans cut to the video. A sentence with nothing left of its span has no times."""
        cut = [span and (max(span[0], 0.0), min(span[1], duration)) for span in self.spans]
        return replace(self, spans=tuple(span if span and span[0] < span[1] else None for span in cut))


def true_spans(paragraphs: Sequence[Paragraph], durations: Mapping[str, float]) -> np.ndarray:
    """[sentences, 2] seconds, cut to the video even if that leaves nothing. NaN where there are no times."""
    spans = np.array([span or (np.nan, np.nan) for p in paragraphs for span in p.spans], np.float64)
    return spans.clip(0, np.array([[durations[p.video]] for p in paragraphs for _ in p.spans]))
