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


class _Message(NamedTuple):
    """Weights by where the last linked sentence is. In float64, since links subtract running sums."""

    none: Tensor  # [N, 1]: no sentence is linked yet
    places: Tensor  # [N, 2, T + 1]: by its start, and by its end

    def first(self, count: int) -> Self:
        return type(self)(self.none[:count], self.places[:count])

    def passed(self, free: Tensor, none: Tensor | float, places: Tensor) -> Self:
        """Over a sentence: this one's weights if it stands free, plus those given. Scaled to stay finite."""
        none, places = free[:, None] * self.none + none, free[:, None, None] * self.places + places
        scale = (none + places[:, 0].sum(1, keepdim=True)).detach()
        return type(self)(none / scale, places / scale[..., None])


def marginals(steps: Sequence[Step], grid: Grid, edges: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Each step's number and the [N, L, T] posterior of its spans, last step first."""
    places = torch.arange(grid.clips + 1, device=edges.device)
    reach = (places + 1 - edges[:, None]).clamp(0, len(places))
    count = len(steps[0].free)
    zeros = torch.zeros(count, 2, len(places), dtype=torch.float64, device=edges.device)
    ones = zeros.new_ones(count, 1)

    before, forward = _Message(ones, zeros), []
    for k, step in enumerate(steps):
        before = before.first(len(step.free))
        arriving = before.none + _link(before.places, step.links, reach).sum(1)
        forward.append((before, arriving))
        if k + 1 < len(steps):
            linked = step.spans() * arriving[:, None, :-1].float()
            before = before.passed(step.free, 0, torch.stack([grid.by_start(linked), grid.by_end(linked)], 1))

    closing = _Message(ones, torch.stack([zeros[:, 0] + 1, zeros[:, 1]], 1))
    after = closing.first(0)
    for k in reversed(range(len(steps))):
        step, (before, arriving) = steps[k], forward[k]
        after = _Message(*(torch.cat([a, b[len(a) : len(step.free)]]) for a, b in zip(after, closing)))
        spans, (by_start, by_end) = step.spans(), after.places.float().unbind(1)
        onward = spans * (by_start[:, None, :-1] + grid.at_ends(by_end))
        apart = step.free * ((before.none * after.none)[:, 0] + (before.places * after.places).sum((1, 2)))
        leaving = grid.by_start(onward).double()
        total = (arriving * leaving).sum(1) + apart
        share = (arriving[:, None, :-1] / total[:, None, None]).float()
        yield k, torch.addcmul(onward * share, spans, (apart / total).float()[:, None, None])
        if k:
            back = _link(leaving.flip(1)[:, None].expand(-1, 2, -1), step.links, reach).flip(2)
            after = after.passed(step.free, leaving.sum(1, keepdim=True), back)


def _link(places: Tensor, links: Tensor, reach: Tensor) -> Tensor:
    """[N, 2, T + 1] convolved with step functions, as their jumps times a running sum."""
    running = F.pad(places.cumsum(2), (1, 0))
    shifted = running.gather(2, reach.view(1, 1, -1).expand(len(places), 2, -1)).unflatten(2, reach.shape)
    links = links.double()
    return links[..., :1] * running[..., -1:] + (links.diff()[..., None, :] @ shifted)[:, :, 0]
