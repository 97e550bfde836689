"""The spans and links of a batch, from its speech. It stands in the chain where `StyledSpans` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from extractors.speech.sentence_encoder import SENTENCE_ENCODERS, WIDTH
from grounding.batch import Batch
from grounding.heard import CLUES, Heard
from grounding.methods.spanchain.grid import Grid, boundaries
from grounding.methods.spanchain.spans import LEAST_LINK, NEVER, Sizes, normalised
from grounding.methods.spanchain.styles import Number, Numbers

GAP_STEPS = (-2, -1, -0.4, -0.06, 0.06, 0.3, 0.7, 1.5, 3, 6)  # in typical spans
EDGE_COST = 30.0  # for each typical span between the video's edge and the first or last chapter
LESSON_SHAPE = (len(SENTENCE_ENCODERS), 9, WIDTH)


@dataclass(frozen=True)
class SpeechStyle(Numbers):
    """Log weights. The first three have one for each of `Heard.clues`."""

    inside: tuple[float, ...] | Tensor
    opens: tuple[float, ...] | Tensor
    closes: tuple[float, ...] | Tensor
    length: Number  # of the logarithm of a span's length in typical spans
    log_sharpness: Number  # of the square of that
    length_power: Number  # a longer span is more evidence
    from_start: tuple[float, ...] | Tensor  # for each range of gaps, as in `Style`
    from_end: tuple[float, ...] | Tensor
    free: Number


class Clues(NamedTuple):
    """All that the spans need of one paragraph, at its video's T + 1 boundaries."""

    windows: Tensor  # [K, T + 1, CLUES]
    said: Tensor | None  # [2, T + 1, E]: before and after each boundary; only a trained model needs it
    vectors: Tensor  # [K, E]
    heard: Heard


def gather_clues(batch: Batch, with_said: bool) -> list[Clues]:
    """Every paragraph of the batch must have speech."""
    found, device = [], batch.clips.device
    for heard, edges, clips in zip(batch.heard, boundaries(batch).cpu().numpy(), batch.clip_mask.sum(1)):
        assert heard
        times, said = edges[: int(clips) + 1], None
        if with_said:
            sides = np.stack([heard.said_around(times, 2, 0), heard.said_around(times, 0, 2)])
            said = torch.as_tensor(sides, dtype=torch.float32, device=device)
        windows, vectors = (torch.as_tensor(a, device=device) for a in (heard.clues(times), heard.vectors))
        found.append(Clues(windows, said, vectors, heard))
    return found


class SpokenSpans:
    """A span scores by its length, and by what is said within it and around its ends.

    `lessons` is what training learned about the words themselves: which talk goes with the inside, the start
    and the end of any span, and which sentences are long, early or late.
    """

    def __init__(
        self, style: SpeechStyle, batch: Batch, clues: Sequence[Clues], grid: Grid, lessons: Tensor | None
    ) -> None:
        self.style, self.grid, self.sizes = style, grid, Sizes.of(batch)
        self.video_of, sizes = batch.sentence_mask.nonzero()[:, 0], self.sizes
        self.typical = batch.durations.new_tensor([c.heard.typical for c in clues]) / sizes.clip_seconds
        self.picture_fit = torch.zeros_like(self.typical)
        relative = (grid.lengths / self.typical[:, None]).log()  # [B, L]
        stands_for = F.pad(grid.lengths, (1, 0)).diff()
        sharpness = torch.as_tensor(style.log_sharpness).exp()
        lengths = style.length * relative - sharpness * relative.square() + (stands_for / grid.lengths).log()
        lengths = lengths.masked_fill(grid.lengths > sizes.longest[:, None], NEVER)
        blind = lengths[..., None] + NEVER * (grid.ends > sizes.clips[:, None, None])
        self.blind = blind - blind.flatten(1).logsumexp(1)[:, None, None]

        weights = torch.stack([torch.as_tensor(w) for w in (style.inside, style.opens, style.closes)], 1)
        assert weights.shape == (CLUES, 3)
        parts = [_scores(paragraph, weights.to(relative.device), lessons) for paragraph in clues]
        rows = [row for scores, _ in parts for row in scores]
        inside, self._opens, self._closes = pad_sequence(rows, batch_first=True).unbind(2)
        self._running = F.pad(((inside[:, :-1] + inside[:, 1:]) / 2).cumsum(1), (1, 0))
        self._lengths = torch.cat([longer for _, longer in parts])[:, None] * relative[self.video_of]
        self._gains = (style.length_power * relative).exp() / grid.lengths

    def probabilities(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """[N, L, T] for some sentences, each taken alone. Also their [N] log marginal likelihoods."""
        grid, videos, running = self.grid, self.video_of[rows], self._running[rows]
        inside = (grid.at_ends(running) - running[:, None, :-1]) * self._gains[videos, :, None]
        rims = self._opens[rows, None, :-1] + grid.at_ends(self._closes[rows])
        return normalised(self.blind[videos] + self._lengths[rows, :, None] + inside + rims)

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        """The chain's [B, J] gap edges, its [S, 2, J + 1] links, and the [S] weight of standing free."""
        style, typical, videos = self.style, self.typical[:, None], self.video_of
        edges = (typical.new_tensor(GAP_STEPS) * typical).ceil()
        widths = torch.cat([typical, edges.diff(), 4 * typical], 1)
        table = torch.stack([torch.as_tensor(style.from_start), torch.as_tensor(style.from_end)])
        weights = table.to(typical.device).exp()
        scale = (self.sizes.clips / (widths @ weights.sum(0)))[videos]  # a link weighs 1 on average
        free = (torch.zeros_like(scale) + style.free).exp().double()
        return edges.long(), weights * scale[:, None, None] + LEAST_LINK, free


def _scores(clues: Clues, weights: Tensor, lessons: Tensor | None) -> tuple[Tensor, Tensor]:
    """[K, T + 1, 3] scores of being inside, opening and closing, and how much [K] spans like to be longer."""
    scores, heard = clues.windows @ weights, clues.heard
    longer = scores.new_zeros(len(scores))
    place = torch.linspace(0, 1, scores.shape[1], device=scores.device)
    if lessons is not None and clues.said is not None:
        lesson = lessons[SENTENCE_ENCODERS.index(heard.encoder)]
        scores = scores + clues.said[0] @ lesson[:3].T + clues.said[1] @ lesson[3:6].T
        longer, late, central = lesson[6:] @ clues.vectors.T
        when = late[:, None] * (2 * place - 1) - central[:, None] * (2 * place - 1).square()
        scores = scores + F.pad(when[..., None], (1, 1))
    if heard.chapters:
        edges = torch.zeros_like(scores)
        edges[0, :, 1], edges[-1, :, 2] = place, 1 - place
        scores = scores - EDGE_COST * len(scores) * edges
    return scores, longer
