"""IoU and non-maximum suppression for tensors of spans, which are [..., 2] starts and ends."""

import torch
from torch import Tensor

from grounding.spans import overlap_and_hull


def span_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU of [..., 2] spans, which are broadcast against each other."""
    overlap, hull = overlap_and_hull(a, b, torch)
    return overlap.clamp(min=0) / hull.clamp(min=1e-8)


def suppress(spans: Tensor, scores: Tensor, count: int, limit: float) -> Tensor:
    """Choose `count` of [N, P, 2] spans by non-maximum suppression, and return their indices, best first.

    No chosen span has an IoU above `limit` with a better one. A score of -inf marks padding. Once every span
    is suppressed, the last answer repeats.
    """
    chosen = [scores.argmax(1, keepdim=True)]
    for _ in range(count - 1):
        overlaps = span_iou(spans, spans.take_along_dim(chosen[-1][..., None], 1)) > limit + 1e-6
        scores = scores.masked_fill(overlaps, -torch.inf).scatter(1, chosen[-1], -torch.inf)
        best, index = scores.max(1, keepdim=True)
        chosen.append(torch.where(best > -torch.inf, index, chosen[-1]))
    return torch.cat(chosen, 1)
