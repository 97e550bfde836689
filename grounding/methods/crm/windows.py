"""CRM's proposals: sliding windows, each the maximum of its clips."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch

AUTO_STEPS = 16  # strides in a video, as in the paper's Charades windows
SHORTEST_WINDOW = 8  # clips, as in the paper


class Windows(NamedTuple):
    """The P windows of each video in a batch."""

    clips: Tensor  # [B, P, 2]: the first clip, and one past the last
    seconds: Tensor  # [B, P, 2]
    mask: Tensor  # [B, P]


def fixed_windows(batch: Batch, sizes: Sequence[int], stride: int) -> Windows:
    """Return the windows of the given sizes, in clips, that fit in each video.

    A video that is shorter than every size gets one window, which is the whole video.
    """
    lengths, longest = batch.clip_mask.sum(1)[:, None], max(batch.clips.shape[1], min(sizes))
    edges = [
        (start, start + size) for size in sorted(sizes) for start in range(0, longest - size + 1, stride)
    ]
    clips = torch.tensor(edges, device=lengths.device).expand(len(lengths), -1, -1)
    mask = clips[..., 1] <= lengths
    mask[:, 0] = True
    first, last = clips[..., 0].minimum(lengths - 1), clips[..., 1].minimum(lengths) - 1
    starts, ends = batch.clip_times.unbind(-1)
    seconds = torch.stack([starts.gather(1, first), ends.gather(1, last)], -1)
    return Windows(torch.stack([first, last + 1], -1), seconds.minimum(batch.durations[:, None, None]), mask)


def auto_windows(batch: Batch, typical_length: float) -> Windows:
    """Return windows whose lengths are shares of each video, from a half downwards.

    The two largest shares are always used. A smaller one is used if it holds at least SHORTEST_WINDOW clips
    of a video that has `typical_length` clips.
    """
    shares = [0.5 / 2 ** (n / 2) for n in range(12)]
    shares = shares[:2] + [share for share in shares[2:] if share * typical_length >= SHORTEST_WINDOW]
    lengths = batch.clip_mask.sum(1)[:, None]
    windows_by_share = []
    for share in shares:
        count = round((1 - share) / min(1 / AUTO_STEPS, share / 2)) + 1
        starts = torch.linspace(0, 1 - share, count, device=lengths.device)
        windows_by_share.append(torch.stack([starts, starts + share], -1))
    edges = torch.cat(windows_by_share).clamp(max=1)
    first = (edges[:, 0] * lengths).round().long().minimum(lengths - 1)
    end = (edges[:, 1] * lengths).round().long().maximum(first + 1)
    mask = torch.ones_like(first, dtype=torch.bool)
    return Windows(torch.stack([first, end], -1), edges * batch.durations[:, None, None], mask)


def window_max(values: Tensor, clips: Tensor) -> Tensor:
    """Return the [B, P, D] maximum of [B, T, D] values over each window in `clips`.

    Two overlapping runs, whose length is a power of two, cover any window. The maxima of all such runs are
    computed once and shared between the windows.
    """
    first, end = clips.unbind(-1)
    level = torch.frexp((end - first).float())[1].long() - 1
    with torch.no_grad():  # only the winning clip gets a gradient, so only its index is kept
        best = values.mT
        runs = [torch.arange(values.shape[1], device=values.device).expand_as(best)]
        for n in range(int(level.max())):
            best, winner = F.max_pool1d(best, 2, 1, dilation=2**n, return_indices=True)
            runs.append(runs[-1].gather(2, winner))
        offsets = torch.tensor([0, *(run.shape[2] for run in runs)], device=values.device).cumsum(0)[level]
        table = torch.cat(runs, 2).mT
    left, right = (
        values.gather(1, table.take_along_dim((offsets + start)[..., None], 1))
        for start in (first, end - 2**level)
    )
    return torch.maximum(left, right)
