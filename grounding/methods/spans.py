"""Arithmetic on [..., 2] starts and ends."""

import torch
from torch import Tensor


def span_iou(a: Tensor, b: Tensor) -> Tensor:
    overlap = torch.minimum(a[..., 1], b[..., 1]) - torch.maximum(a[..., 0], b[..., 0])
    hull = torch.maximum(a[..., 1], b[..., 1]) - torch.minimum(a[..., 0], b[..., 0])
    return overlap.clamp(min=0) / hull.clamp(min=1e-8)


def suppress(spans: Tensor, scores: Tensor, count: int, limit: float) -> Tensor:
    """Non-maximum suppression: [N, count] indices into [N, P, 2] spans, best first.

    A score of -inf marks padding. Once every span is suppressed, the last answer repeats.
    """
    chosen = [scores.argmax(1, keepdim=True)]
    for _ in range(count - 1):
        overlaps = span_iou(spans, spans.take_along_dim(chosen[-1][..., None], 1)) > limit + 1e-6
        scores = scores.masked_fill(overlaps, -torch.inf).scatter(1, chosen[-1], -torch.inf)
        best, index = scores.max(1, keepdim=True)
        chosen.append(torch.where(best > -torch.inf, index, chosen[-1]))
    return torch.cat(chosen, 1)
