"""Turns likenesses into the scores of spans, and of the gaps between them. Units are clips.

The head sees how alike sentence and clip are, where the picture changes and where a clip lies, but no clip
itself, so it has little to memorise. What it learns starts at zero, on top of a prior that needs no times.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.config import SpanChainConfig
from grounding.methods.layers import dropout, masked_mean

CHUNK = 1 << 14  # sentences times clips in the convolutions at once, which then stay in a CPU's cache
CHANGE_WIDTHS = (1, 2, 4)
GAP_STEPS = (-2, -1, -0.5, -0.25, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5)  # in typical spans
EXACT_GAPS = (-1, 0, 1, 2)
LENGTH_KNOTS = (-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2)  # logarithms of a length over the typical one
WORD_DROPOUT = 0.5

# The prior, in log weights.
GAIN = 7.5  # of a typical span whose likeness is 1 above its surroundings'
EDGE = 1.0  # of a span at the video's start or end, which stands for the events that these cut off too
SPREAD = 0.35  # of the logarithm of a span's length
APART = 1.0  # of a span that starts after the one before has ended
BACKWARDS = -5.0
PACE = 3  # scales what is learned of lengths and gaps, which has a few hundred steps to move several nats


class Scores(NamedTuple):
    """The log weight of a span is opens[start] + closes[end] + lengths[rung]."""

    opens: Tensor  # [S, T]
    closes: Tensor  # [S, T + 1]; -inf past the video's end
    lengths: Tensor  # [S, L]
    links: Tensor  # [S, 2, J + 1] weights of the gap from the start, and the end, of the sentence before


class Head(nn.Module):
    def __init__(self, config: SpanChainConfig, word_dim: int) -> None:
        super().__init__()
        self.config, width = config, config.channels
        self.video = nn.Linear(4 * len(CHANGE_WIDTHS) + 5, width)
        self.pair, self.sentence = nn.Linear(5, width, bias=False), zero_linear(word_dim, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(3))
        self.out = zero_linear(width, 3)
        self.length = nn.Sequential(
            nn.Linear(width + 3, width), nn.ReLU(), zero_linear(width, len(LENGTH_KNOTS))
        )
        gaps = 1 + len(GAP_STEPS) + len(EXACT_GAPS)
        self.link = nn.Sequential(nn.Linear(4, width), nn.ReLU(), zero_linear(width, 2 * gaps))
        self.trust = nn.Parameter(torch.zeros(()))

    def forward(
        self, batch: Batch, likeness: Tensor, typical: float, lengths: Tensor, ordered: bool
    ) -> Scores:
        """`likeness` is [S, T]. `typical` is the usual length of a span, and `lengths` the ladder."""
        row, index = batch.sentence_mask.nonzero().unbind(1)
        counts, sizes = batch.sentence_mask.sum(1)[row, None], batch.clip_mask.sum(1)[row, None]
        index = index[:, None]
        if not ordered:
            index, counts = torch.zeros_like(index), torch.ones_like(counts)
        words = masked_mean(batch.words, batch.word_mask)
        text = 0.3 * self.sentence(dropout(words, WORD_DROPOUT, self.training)).float()
        video = self.video(
            torch.cat([_changes(batch, typical) * self.config.changes, places_in_video(batch, typical)], 2)
        )
        parts = [
            self._read(video[row[i]] + text[i, None], likeness[i], sizes[i], index[i], counts[i], typical)
            for i in torch.arange(len(row), device=row.device).split(max(1, CHUNK // likeness.shape[1]))
        ]
        start, end, inside = torch.cat(parts).unbind(-1)
        running = F.pad(inside.cumsum(1), (1, 0))
        past = torch.arange(running.shape[1], device=row.device) > sizes
        room = (sizes / typical / (counts + 1)).log().clamp(-2, 2)  # for each sentence, in the video
        return Scores(
            start - running[:, :-1],
            (F.pad(end, (1, 0)) + running).masked_fill(past, -torch.inf),
            self._lengths(torch.cat([text, room, index == 0, index == counts - 1], 1), lengths, typical),
            self._links(words, room, typical),
        )

    def _read(
        self, base: Tensor, likeness: Tensor, sizes: Tensor, index: Tensor, counts: Tensor, typical: float
    ) -> Tensor:
        """[N, T, 3]: the scores of starting with a clip, of ending with it, and of holding it."""
        clips = torch.arange(likeness.shape[1], device=sizes.device)
        mask = clips < sizes
        near, far = (likeness - local_mean(likeness, mask, round(n * typical)) for n in (0.75, 4))
        # From an even spread of the sentences, in about standard deviations of that guess.
        offset = (((clips + 0.5) / sizes - (index + 0.5) / counts) * counts.sqrt() * (counts > 1)).clamp(
            -2, 2
        )
        hidden = base + self.pair(torch.stack([likeness / 2, 2 * near, 2 * far, offset, offset.abs()], -1))
        hidden = convolve(self.layers, hidden, mask)
        start, end, inside = self.out(F.relu(hidden)).float().unbind(-1)
        inside = (PACE * inside + GAIN * (10 * self.trust).exp() * far) / typical
        scores = [start + EDGE * (clips == 0), end + EDGE * (clips == sizes - 1), inside]
        return torch.stack(scores, -1) * mask[..., None]

    def _lengths(self, about: Tensor, lengths: Tensor, typical: float) -> Tensor:
        """A log-normal around the typical length, and a learned curve."""
        logs, tents = (lengths / typical).log(), length_tents(lengths, typical)
        stands_for = F.pad(lengths, (1, 0)).diff().log()  # a rung is all the lengths since the one before
        prior = stands_for - logs - logs.square() / (2 * SPREAD**2)
        return prior + PACE * (self.length(about) @ tents).float()

    def _links(self, words: Tensor, room: Tensor, typical: float) -> Tensor:
        """Sentences that say nearly the same are often about one moment, so the gap depends on that."""
        learned = self.link(torch.cat([alikeness(words), room], 1))
        edges = F.pad(gap_edges(typical).to(words.device), (1, 0), value=-(1 << 30))
        prior = torch.stack(
            [torch.where(edges >= 0, 0, BACKWARDS), torch.where(edges >= -1, APART, BACKWARDS)]
        )
        weights = (prior + PACE * learned.float().unflatten(1, (2, -1))).clamp(max=20).exp()
        # Ordered training data would raise every weight, until no evidence could pay for standing free.
        widths = F.pad(edges[1:].diff().float(), (1, 1), value=typical)
        return weights * (5 * typical / (weights * widths).sum((1, 2), keepdim=True))


def convolve(layers: nn.ModuleList, hidden: Tensor, mask: Tensor) -> Tensor:
    """Pass [N, T, width] through residual convolutions of width 3, dilated by 1, 2, 4 and so on."""
    for n, layer in enumerate(layers):
        step = 2**n
        seen = F.pad(F.relu(hidden) * mask[..., None], (0, 0, step, step))
        taps = [seen[:, : -2 * step], seen[:, step:-step], seen[:, 2 * step :]]
        hidden = hidden + layer(torch.cat(taps, -1))
    return hidden


def length_tents(lengths: Tensor, typical: float) -> Tensor:
    """[knots, L] weights that turn values at LENGTH_KNOTS into a curve over the lengths."""
    logs = (lengths / typical).log()
    knots = logs.new_tensor(LENGTH_KNOTS)
    return F.relu(1 - (logs.clamp(knots[0], knots[-1]) - knots[:, None]).abs() / (knots[1] - knots[0]))


def alikeness(sentences: Tensor) -> Tensor:
    """[S, 3]: how alike each of [S, E] sentences is to the one before, on three scales."""
    alike = F.cosine_similarity(sentences, sentences.roll(1, 0))[:, None]
    return torch.cat([2 * alike, F.relu(4 * alike - 2), F.relu(10 * alike - 8)], 1)


def gap_edges(typical: float) -> Tensor:
    """The J gaps at which a link's weight may change."""
    return torch.tensor(sorted([*EXACT_GAPS, *(math.ceil(step * typical) for step in GAP_STEPS)]))


def _changes(batch: Batch, typical: float) -> Tensor:
    """[B, T, 12]: how much the picture changes before and after each clip, alone and against the usual."""
    sizes, clips = batch.clip_mask.sum(1, keepdim=True), batch.clips.shape[1]
    places, window, columns = torch.arange(clips, device=sizes.device), batch.clips, []
    for width in CHANGE_WIDTHS:
        if width > 1:  # the sum of the `width` clips from each on
            window = window + F.pad(window[:, width // 2 :], (0, 0, 0, min(width // 2, clips)))
        unit = F.normalize(window, dim=-1)
        distance = 1 - (unit[:, :-width] * unit[:, width:]).sum(-1)
        known = (places >= width) & (places + width <= sizes)
        change = F.pad((distance + 0.02).log() + 1.5, (min(width, clips), 0)) * known
        for column in (change, 2 * (change - local_mean(change, known, round(2 * typical))) * known):
            columns += [column, F.pad(column[:, 1:], (0, 1))]
    return torch.stack(columns, -1)


def places_in_video(batch: Batch, typical: float) -> Tensor:
    """[B, T, 5]: how near each clip is to the video's start and end."""
    sizes = batch.clip_mask.sum(1, keepdim=True)
    before = torch.arange(batch.clips.shape[1], device=sizes.device).expand_as(batch.clip_mask)
    ends = before, (sizes - 1 - before).clamp(min=0)
    columns = [
        *(end == 0 for end in ends),
        *((-end / typical).exp() for end in ends),
        (before + 0.5) / sizes - 0.5,
    ]
    return 2 * torch.stack([column.float() for column in columns], -1)


def local_mean(values: Tensor, mask: Tensor, radius: int) -> Tensor:
    """Of the valid entries of [N, T] within `radius` of each."""
    both = F.pad(torch.stack([values * mask, mask.to(values.dtype)]), (radius + 1, radius)).cumsum(-1)
    sums, counts = both[..., 2 * radius + 1 :] - both[..., : values.shape[1]]
    return sums / counts.clamp(min=1)


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
