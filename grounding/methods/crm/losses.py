"""The losses of CRM. Equation numbers are those of Huang et al., ICCV 2021.

Scores are [N, P] logits of p(proposal | query), and -inf where there is no proposal. Each loss is [N].
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.methods.spans import span_iou


def mil_loss(own: Tensor, wrong_query: Tensor, wrong_video: Tensor) -> Tensor:
    """Equation 6. A video scores as its best proposal does."""
    return 2 * F.softplus(-own.amax(1)) + F.softplus(wrong_query.amax(1)) + F.softplus(wrong_video.amax(1))


def best_pairs(first: Tensor, second: Tensor, starts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Equation 7 at its greatest: log p of the best pair in order, of the best pair out of order, and the
    [N, 2] proposals of the former. `starts` is [N, P].

    With the proposals sorted by start, a running maximum gives each its best partner, so no pair is built.
    """
    starts, order = starts.sort(dim=1, stable=True)
    first, second = F.logsigmoid(first).gather(1, order), F.logsigmoid(second).gather(1, order)
    earlier = torch.searchsorted(starts, starts)  # how many start strictly before each
    before, partner = F.pad(first, (1, 0), value=-torch.inf).cummax(1)
    rest = first.flip(1).cummax(1).values.flip(1)
    ordered, later = (before.gather(1, earlier) + second).max(1, keepdim=True)
    sooner = (partner.gather(1, earlier.gather(1, later)) - 1).clamp(min=0)
    disordered = (rest.gather(1, earlier) + second).amax(1)
    return ordered[:, 0], disordered, order.gather(1, torch.cat([sooner, later], 1))


def temporal_loss(ordered: Tensor, disordered: Tensor) -> Tensor:
    """Equation 8, from `best_pairs`."""
    return -ordered - (-disordered.clamp(max=-1e-7).expm1()).log()


def semantic_loss(joined: Tensor, spans: Tensor, pair: Tensor, tau: float) -> Tensor:
    """Equation 9. `joined` scores the two sentences as one query, on [N, P, 2] spans."""
    chosen = spans.take_along_dim(pair[..., None], 1)
    union = torch.stack([chosen[..., 0].amin(1), chosen[..., 1].amax(1)], -1)
    overlap = span_iou(spans, union[:, None]).masked_fill(joined.isneginf(), -1)
    nearest = overlap.argmax(1, keepdim=True)
    # If even the nearest is below tau, it is still the right one, and cannot be wrong as well.
    wrong = joined.masked_fill(overlap >= tau - 1e-6, -torch.inf).scatter(1, nearest, -torch.inf)
    return F.softplus(-joined.gather(1, nearest)[:, 0]) + F.softplus(wrong.amax(1))
