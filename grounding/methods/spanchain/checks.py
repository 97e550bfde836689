"""Quick checks of what SpanChain's head takes for granted: the order, and events as long as in training.

The head cannot make them, since it has learned both. They use the matcher's likeness alone.
"""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.methods.spanchain.chain import Chain, Step, rows_by_step
from grounding.methods.spanchain.grid import Grid, boundaries
from grounding.methods.spanchain.head import local_mean

ORDER_GAIN = 4.0  # the log weight of a typical span whose likeness is 1 higher
UNORDERED_ODDS = -3.0  # log odds beforehand; low, since most paragraphs are in order
STRAY = 0.01  # the weight of a sentence that is out of place in an ordered paragraph
BACKWARDS = 1e-4  # the weight of a step back in time
SURVIVING_PEAK = 0.5  # of its height


def unordered_chance(batch: Batch, likeness: Tensor, typical: float) -> Tensor:
    """[B]: the chance that each paragraph is not in order, from its sentences' [S, T] likenesses."""
    order, rows = rows_by_step(batch.sentence_mask)
    if len(rows) == 1:
        return likeness.new_zeros(len(order))
    mask = batch.clip_mask[batch.sentence_mask.nonzero()[:, 0]]
    logits = ORDER_GAIN * local_mean(likeness, mask, round(typical / 2))
    grid = Grid(order.new_ones(1), likeness.shape[1])  # each sentence is taken to be at one clip
    edges = order.new_tensor([-round(typical / 2)])
    links = likeness.new_tensor([[BACKWARDS, 1], [0, 0]]).expand(len(order), -1, -1)
    free = links.new_full((len(order),), STRAY, dtype=torch.float64)

    def log_weight(logits: Tensor) -> Tensor:
        places = logits.masked_fill(~mask, -torch.inf).softmax(1)[:, None]
        steps = [Step(partial(places.index_select, 0, k), links[: len(k)], free[: len(k)]) for k in rows]
        return Chain(steps, grid, edges).log_weight()

    order_fit = (log_weight(logits) - log_weight(torch.zeros_like(logits))).float()[order.argsort()]
    return (UNORDERED_ODDS - order_fit).sigmoid() * (batch.sentence_mask.sum(1) > 1)


def has_long_events(likeness: Tensor, typical: float, factor: int) -> bool:
    """Whether the peaks of one video's [K, T] likenesses survive a window of `factor` typical spans."""
    likeness, mask = likeness - likeness.mean(1, keepdim=True), torch.ones_like(likeness, dtype=torch.bool)
    narrow, wide = (local_mean(likeness, mask, round(n * typical / 2)).amax(1).mean() for n in (1, factor))
    return bool(wide > SURVIVING_PEAK * narrow)


def coarsened(batch: Batch, factor: int) -> Batch:
    """A batch of one video, with each run of `factor` clips averaged into one."""
    clips = F.avg_pool1d(batch.clips.mT, factor, ceil_mode=True).mT
    edges = torch.cat([boundaries(batch)[:, :-1:factor], batch.durations[:, None]], 1)
    times = torch.stack([edges[:, :-1], edges[:, 1:]], -1)
    return replace(batch, clips=clips, clip_times=times, clip_mask=batch.clip_mask[:, ::factor])
