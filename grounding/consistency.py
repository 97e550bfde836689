"""CRM's two measures of how well answers agree with the relations between sentences (its tables 2 and 3)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from grounding.metrics import hits, iou
from grounding.paragraph import Paragraph, true_spans

if TYPE_CHECKING:
    from grounding.corpus import Corpus


def temporal_consistency(paragraphs: Sequence[Paragraph], starts: np.ndarray) -> float | None:
    """Percent of a paragraph's pairs of sentences whose answers start in the order that the truth does.

    The relation is the paper's: either the earlier sentence starts strictly first, or it does not.
    """
    agreed, offset = [], 0
    for paragraph in paragraphs:
        known = [(span[0], starts[offset + i]) for i, span in enumerate(paragraph.spans) if span]
        agreed += [(a[0] < b[0]) == (a[1] < b[1]) for a, b in combinations(known, 2)]
        offset += len(paragraph.spans)
    return 100 * float(np.mean(agreed)) if agreed else None


def joined_pairs(paragraphs: Sequence[Paragraph], corpus: "Corpus") -> "tuple[list[Paragraph], Corpus]":
    """Every two sentences of a paragraph as one, whose span is the union of theirs."""
    tokens = {}

    def pairs(paragraph: Paragraph) -> Iterator[tuple[str, tuple[float, float]]]:
        known = [(text, span) for text, span in zip(paragraph.sentences, paragraph.spans) if span]
        for (first, a), (second, b) in combinations(known, 2):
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
