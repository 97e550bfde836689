"""Exact inference in a chain of sentences, in time linear in the sentences and in the clips.

A paragraph's weight is the product of its sentences' span probabilities and of a link between each sentence
and the one before. A link is the sum of two step functions: of the gap from that sentence's start to this
one's, and of the gap from its end. A sentence may also stand free, at a price: its neighbours then link to
each other, so one that is out of place or absent does not drag them along.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.methods.spanchain.grid import Grid


class Step(NamedTuple):
    """The k-th sentences of N paragraphs, which are the first N of those of the step before."""

    spans: Callable[[], Tensor]  # [N, L, T] probabilities; made on demand, so that a long video holds one
    links: Tensor  # [N, 2, J + 1] weights of a gap before the first of J edges, and from each edge on
    free: Tensor  # [N] weight of standing free


def rows_by_step(sentence_mask: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The [B] paragraphs from the longest to the shortest, and for each step its sentences' rows of S."""
    order = sentence_mask.sum(1).argsort(descending=True, stable=True)
    table = (sentence_mask.flatten().cumsum(0) - 1).view_as(sentence_mask)[order]
    return order, [column[:count] for column, count in zip(table.T, sentence_mask.sum(0).tolist())]


class _Message(NamedTuple):
    """Weights by where the last linked sentence is. In float64, since links subtract running sums."""

    none: Tensor  # [N, 1]: no sentence is linked yet
    places: Tensor  # [N, 2, T + 1]: by its start, and by its end

    def first(self, count: int) -> Self:
        return type(self)(self.none[:count], self.places[:count])

    def passed(self, free: Tensor, none: Tensor | float, places: Tensor) -> tuple[Self, Tensor]:
        """Pass over a sentence: this message's weights if it stands free, plus those given.

        The result is divided by an [N, 1] scale to stay finite. That scale is returned too.
        """
        none, places = free[:, None] * self.none + none, free[:, None, None] * self.places + places
        scale = (none + places[:, 0].sum(1, keepdim=True)).detach()
        return type(self)(none / scale, places / scale[..., None]), scale


class Chain:
    """The chains of N paragraphs. Making it runs the forward pass.

    `edges` are the gaps at which a link's weight changes: [J] for all paragraphs, or [N, J].
    """

    def __init__(self, steps: Sequence[Step], grid: Grid, edges: Tensor) -> None:
        self.steps, self.grid = steps, grid
        count, places = len(steps[0].free), torch.arange(grid.clips + 1, device=edges.device)
        self._reach = (places + 1 - edges[..., None]).clamp(0, len(places)).expand(count, -1, -1)
        self._zeros = torch.zeros(count, 2, len(places), dtype=torch.float64, device=edges.device)
        self._ones = self._zeros.new_ones(count, 1)
        self._forward: list[tuple[_Message, Tensor]] = []
        self._log_scale = self._zeros.new_zeros(count)

        before = _Message(self._ones, self._zeros)
        for k, step in enumerate(steps):
            before = before.first(len(step.free))
            arriving = before.none + _link(before.places, step.links, self._reach).sum(1)
            self._forward.append((before, arriving))
            if k + 1 < len(steps):
                linked = step.spans() * arriving[:, None, :-1].float()
                ends = torch.stack([grid.by_start(linked), grid.by_end(linked)], 1)
                before, scale = before.passed(step.free, 0, ends)
                going_on = len(steps[k + 1].free)
                self._log_scale[:going_on] += scale[:going_on, 0].log()

    def log_weight(self) -> Tensor:
        """[N]: the logarithm of each paragraph's weight, summed over all choices of spans."""
        totals, done = [], 0
        for step, (before, arriving) in zip(reversed(self.steps), reversed(self._forward)):
            if len(step.free) > done:  # some paragraphs end with this sentence
                linked = (arriving * self.grid.by_start(step.spans())).sum(1)
                totals.append((linked + step.free * (before.none[:, 0] + before.places[:, 0].sum(1)))[done:])
                done = len(step.free)
        return torch.cat(totals).log() + self._log_scale

    def marginals(self) -> Iterator[tuple[int, Tensor]]:
        """Each step's number and the [N, L, T] posterior of its spans, last step first."""
        grid = self.grid
        closing = _Message(self._ones, torch.stack([self._zeros[:, 0] + 1, self._zeros[:, 1]], 1))
        after = closing.first(0)
        for k in reversed(range(len(self.steps))):
            step, (before, arriving) = self.steps[k], self._forward[k]
            after = _Message(*(torch.cat([a, b[len(a) : len(step.free)]]) for a, b in zip(after, closing)))
            spans, (by_start, by_end) = step.spans(), after.places.float().unbind(1)
            onward = spans * (by_start[:, None, :-1] + grid.at_ends(by_end))
            around = (before.none * after.none)[:, 0] + (before.places * after.places).sum((1, 2))
            apart = step.free * around
            leaving = grid.by_start(onward).double()
            total = (arriving * leaving).sum(1) + apart
            share = (arriving[:, None, :-1] / total[:, None, None]).float()
            yield k, torch.addcmul(onward * share, spans, (apart / total).float()[:, None, None])
            if k:
                back = _link(leaving.flip(1)[:, None].expand(-1, 2, -1), step.links, self._reach).flip(2)
                after, _ = after.passed(step.free, leaving.sum(1, keepdim=True), back)


def marginals(steps: Sequence[Step], grid: Grid, edges: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Each step's number and the [N, L, T] posterior of its spans, last step first."""
    return Chain(steps, grid, edges).marginals()


def _link(places: Tensor, links: Tensor, reach: Tensor) -> Tensor:
    """[N, 2, T + 1] convolved with step functions, as their jumps times a running sum."""
    running = F.pad(places.cumsum(2), (1, 0))
    index = reach[: len(places)].flatten(1)[:, None].expand(-1, 2, -1)
    shifted = running.gather(2, index).unflatten(2, reach.shape[1:])
    links = links.double()
    return links[..., :1] * running[..., -1:] + (links.diff()[..., None, :] @ shifted)[:, :, 0]
