"""Random views of a training example."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grounding.batch import Batch, Example


def sample_sentences(example: Example, count: int, rng: np.random.Generator) -> Example:
    """`count` sentences in their own order. If any sentence has times, one of the chosen has."""
    if count >= len(example.words):
        return example
    order = rng.permutation(len(example.words))
    first = np.argmax(~np.isnan(example.spans[order, 0]))
    chosen = np.sort(np.roll(order, -first)[:count])
    return replace(example, words=tuple(example.words[i] for i in chosen), spans=example.spans[chosen])


def crop(batch: Batch, spans: Tensor, rate: float) -> tuple[Batch, Tensor]:
    """Cut a random head and tail off `rate` of the videos, outside their [B, K, 2] `spans`.

    Returns the batch and the spans, both in seconds from the new start.
    """
    absent = ~batch.sentence_mask
    first = spans[..., 0].masked_fill(absent, torch.inf).amin(1)
    last = spans[..., 1].masked_fill(absent, 0).amax(1)
    head, tail, chance = torch.rand(3, len(spans), device=spans.device)
    start, end = head * first, batch.durations - tail * (batch.durations - last)
    kept = (
        batch.clip_mask
        & (batch.clip_times[..., 1] > start[:, None])
        & (batch.clip_times[..., 0] < end[:, None])
    )
    chosen = (chance < rate) & kept.any(1) & (start < end)
    shift = (start * chosen)[:, None, None]
    cropped = replace(
        batch,
        clip_times=batch.clip_times - shift,
        clip_mask=torch.where(chosen[:, None], kept, batch.clip_mask),
        durations=torch.where(chosen, end - start, batch.durations),
        spans=batch.spans - shift * batch.span_mask[..., None],
    )
    return cropped, spans - shift
