"""Chapters from any method's answers: one span for each sentence, in order, with no gaps."""

import numpy as np

NEAR_START = 1e-6  # breaks ties, so that a gap goes to the chapter before it


def chapters(
    spans: np.ndarray, duration: float, confidence: np.ndarray | None = None, shortest: float = 1.0
) -> np.ndarray:
    """[K, 2] seconds that cover the video, from a paragraph's [K, ranks, 2] answers.

    The chapters hold as much as they can of their sentences' answers, each counted by its [K, ranks]
    `confidence`. Without that, only the best answers count. No chapter is shorter than `shortest` seconds,
    or than an equal share of the video if that is less.
    """
    count, spans = len(spans), spans.clip(0, duration)
    if confidence is None:
        spans, confidence = spans[:, :1], np.ones((count, 1))
    shortest = min(shortest, duration / count)
    best = spans[:, 0].ravel()
    cuts = np.concatenate([best, best - shortest, best + shortest, np.linspace(0, duration, 2 * count + 1)])
    cuts = np.unique(cuts.clip(0, duration))
    places = np.arange(len(cuts))
    latest_start = cuts.searchsorted(cuts - shortest * (1 - 1e-9), "right").clip(max=places) - 1

    totals, starts = np.where(places == 0, 0, -np.inf), []  # totals: the best score up to each cut
    for answers, weights in zip(spans, confidence):
        start, end = answers.T[..., None]
        held = weights @ ((cuts - start) / (end - start).clip(min=1e-9)).clip(0, 1)
        opening = totals - held - NEAR_START * np.abs(cuts - start[0]) / duration
        leader = np.maximum.accumulate(np.where(opening == np.maximum.accumulate(opening), places, 0))
        starts.append(leader[latest_start].astype(np.int32))
        totals = np.where(latest_start >= 0, opening[starts[-1]] + held, -np.inf)

    chosen = [len(cuts) - 1]
    for start_by_end in reversed(starts):
        chosen.append(start_by_end[chosen[-1]])
    edges = cuts[chosen[::-1]]
    return np.stack([edges[:-1], edges[1:]], 1)
