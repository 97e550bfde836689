"""The losses of CRM. Equation numbers are those of Huang et al., ICCV 2021.

Scores are [N, P] logits of p(proposal | query), and -inf where there is no proposal. Each loss is [N].
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.methods.spans import span_iou


def mil_loss(matching: Tensor, wrong_query: Tensor, wrong_video: Tensor) -> Tensor:
    """Equation 6: the multiple-instance loss, in which a video has the score of its best proposal."""
    return (
        2 * F.softplus(-matching.amax(1)) + F.softplus(wrong_query.amax(1)) + F.softplus(wrong_video.amax(1))
    )


def best_pairs(first: Tensor, second: Tensor, starts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find the pairs of proposals for two sentences that maximise equation 7. `starts` is [N, P].

    Returns log p of the best pair that is in order, log p of the best pair that is out of order, and the [N,
    2] proposals of the pair that is in order.

    The proposals are sorted by start, and a running maximum gives each one its best partner. So no table of
    all pairs is built.
    """
    starts, order = starts.sort(dim=1, stable=True)
    first, second = F.logsigmoid(first).gather(1, order), F.logsigmoid(second).gather(1, order)
    earlier_count = torch.searchsorted(starts, starts)  # how many start strictly before each
    best_before, partner = F.pad(first, (1, 0), value=-torch.inf).cummax(1)
    best_from = first.flip(1).cummax(1).values.flip(1)
    ordered, second_index = (best_before.gather(1, earlier_count) + second).max(1, keepdim=True)
    first_index = (partner.gather(1, earlier_count.gather(1, second_index)) - 1).clamp(min=0)
    disordered = (best_from.gather(1, earlier_count) + second).amax(1)
    return ordered[:, 0], disordered, order.gather(1, torch.cat([first_index, second_index], 1))


def temporal_loss(ordered: Tensor, disordered: Tensor) -> Tensor:
    """Equation 8: reward the best pair in order and penalise the best out of order, from `best_pairs`."""
    return -ordered - (-disordered.clamp(max=-1e-7).expm1()).log()


def semantic_loss(joined: Tensor, spans: Tensor, pair: Tensor, tau: float) -> Tensor:
    """Equation 9: two sentences joined should match the union of their `pair` of proposals.

    `joined` holds the scores of the two sentences as one query, for the [N, P, 2] `spans`.
    """
    chosen = spans.take_along_dim(pair[..., None], 1)
    union = torch.stack([chosen[..., 0].amin(1), chosen[..., 1].amax(1)], -1)
    ious = span_iou(spans, union[:, None]).masked_fill(joined.isneginf(), -1)
    nearest = ious.argmax(1, keepdim=True)
    # The nearest proposal is the right one even if its IoU is below tau, so it never counts as wrong.
    wrong = joined.masked_fill(ious >= tau - 1e-6, -torch.inf).scatter(1, nearest, -torch.inf)
    return F.softplus(-joined.gather(1, nearest)[:, 0]) + F.softplus(wrong.amax(1))
