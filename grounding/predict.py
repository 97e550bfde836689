"""A method's answers for many paragraphs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grounding.batch import Batch, Example
from grounding.corpus import Corpus, FeatureCache
from grounding.methods.base import Method
from grounding.paragraph import Paragraph

BATCH_SIZE = 64
BATCH_CLIPS = 1 << 16  # with padding; long videos go fewer at a time
BATCH_PAIRS = 1 << 20  # of sentences, which attend to each other
HEAT_BINS = 96


class Predictions(NamedTuple):
    """A row for each sentence, paragraph after paragraph. Not every method gives the last two."""

    spans: np.ndarray  # [S, ranks, 2] seconds
    heat: np.ndarray  # [S, HEAT_BINS] over even parts of the video; 1 where the model looked most
    confidence: np.ndarray | None = None  # [S, ranks]
    absent: np.ndarray | None = None  # [S]


def condensed(corpus: Corpus, method: Method) -> Corpus:
    """The corpus as the method takes it."""
    return replace(corpus, features=FeatureCache(lambda video: method.condense(corpus.features(video))))


@torch.inference_mode()
def predict(
    method: Method, corpus: Corpus, paragraphs: Sequence[Paragraph], advance: Callable[[int], object] = int
) -> Predictions:
    """In float32, and never given a label."""
    method.eval()
    device = next(method.parameters()).device
    counts = np.array([len(p.sentences) for p in paragraphs])
    order = counts.argsort(kind="stable")  # like sizes pad less
    parts = []
    for examples in _batches(corpus.example(paragraphs[i].unlabeled()) for i in order):
        batch = Batch.collate(examples).to(device)
        answers = method.predict(batch)
        answers = answers._replace(heat=_binned(answers.heat, batch))
        parts.append([part[batch.sentence_mask].cpu().numpy() for part in answers if part is not None])
        advance(len(examples))
    back = order.repeat(counts[order]).argsort(kind="stable")
    return Predictions(*(np.concatenate(column, dtype=np.float64)[back] for column in zip(*parts)))


def _batches(examples: Iterator[Example]) -> Iterator[list[Example]]:
    batch: list[Example] = []
    for example in examples:
        clips = (len(batch) + 1) * max(len(each.clips.values) for each in (*batch, example))
        pairs = (len(batch) + 1) * len(example.words) ** 2  # they come in rising order
        if len(batch) == BATCH_SIZE or (batch and (clips > BATCH_CLIPS or pairs > BATCH_PAIRS)):
            yield batch
            batch = []
        batch.append(example)
    yield batch


def _binned(heat: Tensor, batch: Batch) -> Tensor:
    """Each bin takes the clip at its middle, or the hottest of those within it."""
    starts = batch.clip_times[..., 0] / batch.durations[:, None] * HEAT_BINS
    middles = (torch.arange(HEAT_BINS, device=heat.device) + 0.5).repeat(len(heat), 1)
    shown = (torch.searchsorted(starts.masked_fill(~batch.clip_mask, torch.inf), middles) - 1).clamp(min=0)
    own = (batch.clip_times.mean(-1) / batch.durations[:, None] * HEAT_BINS).long().clamp(0, HEAT_BINS - 1)
    heat = heat * batch.clip_mask[:, None]
    bins = heat.take_along_dim(shown[:, None], 2).scatter_reduce(
        2, own[:, None].expand_as(heat), heat, "amax"
    )
    return bins / bins.amax(2, keepdim=True).clamp(min=1e-12)
