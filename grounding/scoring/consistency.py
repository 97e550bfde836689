"""CRM's two measures of how well answers agree with the relations between sentences (its tables 2 and 3)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb, isnan
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from grounding.paragraph import Paragraph, true_spans
from grounding.scoring.metrics import hits, iou

if TYPE_CHECKING:
    from grounding.corpus import Corpus

MOST_PAIRS = 5000  # of a paragraph; those of more than 100 sentences are sampled

T = TypeVar("T")


def _pairs(items: Sequence[T]) -> Iterable[tuple[T, T]]:
    if comb(len(items), 2) <= MOST_PAIRS:
        return combinations(items, 2)
    every = np.stack(np.triu_indices(len(items), 1), 1)
    return [(items[a], items[b]) for a, b in np.random.default_rng(0).choice(every, MOST_PAIRS, False)]


def temporal_consistency(paragraphs: Sequence[Paragraph], starts: np.ndarray) -> float | None:
    """Percent of a paragraph's pairs of sentences whose answers start in the order that the truth does.

    The relation is the paper's: either the earlier sentence starts strictly first, or it does not.
    """
    agreed, offset, answers = [], 0, starts.tolist()
    for paragraph in paragraphs:
        known = [(span[0], answers[offset + i]) for i, span in enumerate(paragraph.spans) if span]
        agreed += [(a[0] < b[0]) == (a[1] < b[1]) and not isnan(a[1] + b[1]) for a, b in _pairs(known)]
        offset += len(paragraph.spans)
    return 100 * float(np.mean(agreed)) if agreed else None


def joined_pairs(paragraphs: Sequence[Paragraph], corpus: "Corpus") -> "tuple[list[Paragraph], Corpus]":
    """Every two sentences of a paragraph as one, whose span is the union of theirs."""
    tokens = {}

    def pairs(paragraph: Paragraph) -> Iterator[tuple[str, tuple[float, float]]]:
        known = [(text, span) for text, span in zip(paragraph.sentences, paragraph.spans) if span]
        for (first, a), (second, b) in _pairs(known):
            text = f"{first}\n{second}"
            tokens[text] = np.concatenate([corpus.tokens[first], corpus.tokens[second]])
            yield text, (min(a[0], b[0]), max(a[1], b[1]))

    joined = []
    for paragraph in paragraphs:
        if own := list(pairs(paragraph)):
            texts, spans = zip(*own)
            joined.append(Paragraph(paragraph.video, texts, spans))
    return joined, replace(corpus, tokens=tokens)


def semantic_consistency(
    joined: Sequence[Paragraph], spans: np.ndarray, durations: Mapping[str, float]
) -> float:
    """Percent of the joined sentences whose [N, 2] answer has an IoU above 0.5 with the union."""
    return 100 * float(hits(iou(spans, true_spans(joined, durations)), 0.5, "gt").mean())
