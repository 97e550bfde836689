"""Random views of a training example."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example


def sample_sentences(example: Example, count: int, rng: np.random.Generator) -> Example:
    """`count` sentences in their own order. If any sentence has times, one of the chosen has."""
    if count >= len(example.words):
        return example
    order = rng.permutation(len(example.words))
    first = np.argmax(~np.isnan(example.spans[order, 0]))
    chosen = np.sort(np.roll(order, -first)[:count])
    return replace(example, words=tuple(example.words[i] for i in chosen), spans=example.spans[chosen])


def some_sentences(example: Example, most: int, subset_rate: float, rng: np.random.Generator) -> Example:
    """As many as are allowed or, at `subset_rate`, any number up to that."""
    most = min(most, len(example.words))
    return sample_sentences(
        example, int(rng.integers(1, most + 1)) if rng.random() < subset_rate else most, rng
    )


def excerpt(example: Example, most: int, trim: bool, rng: np.random.Generator) -> Example:
    """A run of at most `most` sentences, with their part of the video. `trim` cuts into its head and tail.

    A paragraph with a sentence that has no times stays whole, since that one could be anywhere.
    """
    spans, clips, count = example.spans, example.clips, len(example.words)
    if np.isnan(spans).any() or (count <= most and not trim):
        return example
    first = int(rng.integers(max(count - most, 0) + 1))
    run, last = spans[first : first + most], first + most
    start, end = run[:, 0].min(), run[:, 1].max()
    before = min(spans[first - 1, 1], start) if first else 0
    after = max(spans[last, 0], end) if last < count else clips.duration
    head, tail = rng.random(2) * trim
    start, end = before + head * (start - before), after - tail * (after - end)
    touched = np.flatnonzero((clips.times[:, 1] > start) & (clips.times[:, 0] < end))
    if not len(touched):
        return example
    kept = slice(touched[0], touched[-1] + 1)
    start, end = min(start, clips.times[kept][0, 0]), max(end, clips.times[kept][-1, 1])
    cut = ClipFeatures(clips.values[kept], clips.times[kept] - start, end - start)
    return Example(example.video, cut, example.words[first:last], run - start)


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
