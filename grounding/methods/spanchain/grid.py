"""The spans that SpanChain scores: every start, with each of a ladder of lengths. Units are clips."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch

DENSE = 48  # every length up to here is on the ladder
GROWTH = 1 + 1 / 16  # beyond it; the nearest rung then has an IoU of at least 0.97


def ladder(longest: int) -> list[int]:
    lengths = list(range(1, min(longest, DENSE) + 1))
    while lengths[-1] < longest:
        lengths.append(min(math.floor(lengths[-1] * GROWTH), longest))
    return lengths


def boundaries(batch: Batch, by_edges: bool = False) -> Tensor:
    """Return [B, T + 1] seconds between the clips, which may overlap. After the last clip, the duration.

    A boundary is halfway between two clips' centres or, `by_edges`, between one's end and the next one's
    start. That is exact for clips of uneven length, but models on word vectors were trained with the former.
    """
    starts, ends = batch.clip_times.unbind(-1) if by_edges else (batch.clip_times.mean(-1),) * 2
    inner = F.pad((ends[:, :-1] + starts[:, 1:]) / 2, (1, 1))
    durations = batch.durations[:, None]
    return torch.where(F.pad(batch.clip_mask, (0, 1)), inner.minimum(durations), durations)


@dataclass(frozen=True)
class Grid:
    """An [N, L, T] tensor holds a value for the span of length `lengths[l]` that starts with clip t.

    An [N, T + 1] tensor holds one for each boundary.
    """

    lengths: Tensor  # [L], rising
    clips: int  # T
    by_edges: bool = False  # see `boundaries`

    @cached_property
    def ends(self) -> Tensor:
        """[L, T]. Those past the last boundary all fall on T + 1."""
        starts = torch.arange(self.clips, device=self.lengths.device)
        return (self.lengths[:, None] + starts).clamp(max=self.clips + 1)

    def at_ends(self, values: Tensor, beyond: float = 0) -> Tensor:
        """Each span gets the value of the boundary that it ends on."""
        index = self.ends.view(1, -1).expand(len(values), -1)
        return F.pad(values, (0, 1), value=beyond).gather(1, index).view(-1, *self.ends.shape)

    def by_start(self, spans: Tensor) -> Tensor:
        """Each boundary gets the sum over the spans that start on it."""
        return F.pad(spans.sum(1), (0, 1))

    def by_end(self, spans: Tensor) -> Tensor:
        """Each boundary gets the sum over the spans that end on it."""
        index = self.ends.view(1, -1).expand(len(spans), -1)
        return spans.new_zeros(len(spans), self.clips + 2).scatter_add(1, index, spans.flatten(1))[:, :-1]

    def coverage(self, spans: Tensor) -> Tensor:
        """[N, T]: each clip gets the sum over the spans that hold it."""
        return (self.by_start(spans) - self.by_end(spans)).cumsum(1)[:, :-1].clamp(min=0)
