"""Guesses that see neither video nor words. Each gives [sentences, 2] seconds, paragraph after paragraph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from grounding.paragraph import Paragraph, Span
from grounding.scoring.metrics import iou

GRID_STEPS = 32
MIN_EXAMPLES = 10


def equal_split(paragraphs: Iterable[Paragraph], durations: Mapping[str, float]) -> np.ndarray:
    """Sentence i of K gets the i-th of K equal slices."""
    return _lay_out({}, paragraphs, durations)


def blind_prior(
    train: Iterable[Paragraph], paragraphs: Iterable[Paragraph], durations: Mapping[str, float]
) -> np.ndarray:
    """Sentence i of K gets the grid span that has the best mean IoU with the training set's i of K."""
    seen = defaultdict(list)
    for paragraph in train:
        duration = durations[paragraph.video]
        for i, span in enumerate(paragraph.clipped(duration).spans):
            if span:
                seen[i, len(paragraph.spans)].append((span[0] / duration, span[1] / duration))
    grid = np.stack(np.triu_indices(GRID_STEPS + 1, k=1), axis=1) / GRID_STEPS
    best = {
        place: tuple(grid[iou(np.array(spans)[:, None], grid).mean(0).argmax()])
        for place, spans in seen.items()
        if len(spans) >= MIN_EXAMPLES
    }
    return _lay_out(best, paragraphs, durations)


def _lay_out(
    known: Mapping[tuple[int, int], Span], paragraphs: Iterable[Paragraph], durations: Mapping[str, float]
) -> np.ndarray:
    spans = []
    for paragraph in paragraphs:
        count, duration = len(paragraph.sentences), durations[paragraph.video]
        for i in range(count):
            start, end = known.get((i, count), (i / count, (i + 1) / count))
            spans.append((start * duration, end * duration))
    return np.array(spans)
