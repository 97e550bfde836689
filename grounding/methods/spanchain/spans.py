"""The spans and links of a batch in one style, from the evidence. Units are clips."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.methods.spanchain.evidence import Evidence
from grounding.methods.spanchain.grid import Grid
from grounding.methods.spanchain.styles import GAP_STEPS_BACK, GAP_STEPS_ON, Style

USUAL_ROOM = 8.0  # seconds
MOST_ROOM = 150.0  # seconds; one sentence about a long video is rarely about a third of it
LONGEST_SECONDS = 360.0  # a span may last this long, or LONGEST_ROOMS times a sentence's room
LONGEST_ROOMS = 10
ODD_SPREAD = 1.2  # of the logarithm of a length, in the wider distribution
COMMON_SHARE = 0.25  # of the mean reference sentence's likeness, which is given back
ODD_SECONDS = 20.0  # the most that its median may be, since long videos have short events too
SATURATION = 3.0  # likenesses further than this from the video's mean count for less and less
GAIN_SECONDS = 60.0  # a span's evidence is measured against a typical span's, or against one this long
WRAP_COST = 1.0  # for each sentence, of a long step backwards
MOST_WRAP_COST = 25.0
LEAST_LINK = 1e-12
NEVER = -1e4  # a log weight of nothing, which keeps gradients finite
LEAST_LOG = -40.0  # smaller probabilities become zero, since denormal numbers are slow


def sentence_room(durations: Tensor, sentences: Tensor | int) -> Tensor:
    """The seconds that each sentence has of its video, if two more parts of it go undescribed."""
    return 1 / ((sentences + 2) / durations + 1 / (MOST_ROOM * sentences))


class Sizes(NamedTuple):
    """Of each of the B paragraphs."""

    clips: Tensor
    sentences: Tensor
    clip_seconds: Tensor
    room: Tensor  # the seconds of video for each sentence

    @classmethod
    def of(cls, batch: Batch) -> "Sizes":
        clips, sentences = batch.clip_mask.sum(1), batch.sentence_mask.sum(1)
        return cls(clips, sentences, batch.durations / clips, sentence_room(batch.durations, sentences))

    @property
    def longest(self) -> Tensor:
        """The most clips in a span."""
        seconds = (LONGEST_ROOMS * self.room).clamp(min=LONGEST_SECONDS)
        return (seconds / self.clip_seconds).ceil().minimum(self.clips)


class Correction(NamedTuple):
    """What training adds for each sentence. All but the likeness are log weights."""

    likeness: Tensor  # [S, T]
    opens: Tensor  # [S, T + 1], of a span that starts on each boundary
    closes: Tensor  # [S, T + 1]
    lengths: Tensor  # [S, L]
    links: Tensor  # [S, 2, J + 1], of the gaps from the sentence before


class StyledSpans:
    """A sentence's span weights are a part that the pictures give alone, times a part from its likeness."""

    def __init__(
        self, style: Style, batch: Batch, evidence: Evidence, grid: Grid, correction: Correction | None
    ) -> None:
        self.style, self.grid, self.sizes = style, grid, Sizes.of(batch)
        self.video_of = batch.sentence_mask.nonzero()[:, 0]
        seconds = (style.length + style.room_power * (self.sizes.room / USUAL_ROOM).log()).exp()
        self.typical = (seconds / self.sizes.clip_seconds).clamp(min=1.5)  # [B]
        relative = (grid.lengths / self.typical[:, None]).log()  # [B, L]

        lengths = self._length_prior(relative)
        blind = lengths[..., None] + self._picture_scores(evidence)
        total = blind.flatten(1).logsumexp(1)
        starts = (self.sizes.clips[:, None] + 1 - grid.lengths).clamp(min=1)
        self.picture_fit = total - (lengths + starts.log()).logsumexp(1)  # [B] log marginal likelihood
        self.blind = blind - total[:, None, None]  # [B, L, T] log probabilities, before a word is read

        likeness = self._likeness(batch, evidence, correction)
        self._running = F.pad(likeness.cumsum(1), (1, 0))
        log_gain = style.log_gain + style.alone_gain / self.sizes.sentences[:, None]
        against = (grid.lengths * (self.sizes.clip_seconds / seconds.clamp(max=GAIN_SECONDS))[:, None]).log()
        self._gains = (log_gain + style.length_power * against).exp() / grid.lengths
        self._opens, self._closes = self._rim_scores()
        self._correction = correction
        if correction is not None:
            self._opens, self._closes = self._opens + correction.opens, self._closes + correction.closes

    def probabilities(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """[N, L, T] for some sentences, each taken alone. Also their [N] log marginal likelihoods."""
        grid, videos, running = self.grid, self.video_of[rows], self._running[rows]
        logits = self.blind[videos] + self._opens[rows, None, :-1] + grid.at_ends(self._closes[rows])
        if self._correction is not None:
            logits = logits + self._correction.lengths[rows, :, None]
        inside = grid.at_ends(running) - running[:, None, :-1]
        return normalised(torch.addcmul(logits, inside, self._gains[videos, :, None]))

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        """The chain's [B, J] gap edges, its [S, 2, J + 1] links, and the [S] weight of standing free."""
        style, typical, sizes = self.style, self.typical.detach()[:, None], self.sizes
        videos = self.video_of
        back = (typical.new_tensor(GAP_STEPS_BACK) * typical).ceil()
        onward = (typical.new_tensor(GAP_STEPS_ON) * typical).ceil()
        edges = torch.cat([back, torch.zeros_like(typical), torch.ones_like(typical), onward], 1)
        farthest = (2 * sizes.clips / sizes.sentences)[:, None] - edges[:, -1:]
        widths = torch.cat([typical, edges.diff(), farthest.maximum(typical)], 1)
        table = torch.stack([torch.as_tensor(style.from_start), torch.as_tensor(style.from_end)])
        table = table.to(typical.device).expand(len(videos), -1, -1)
        # Starting the video over makes room for every sentence, so it must cost more the more there are.
        wrap = (WRAP_COST * (sizes.sentences[videos] - 4)).clamp(0, MOST_WRAP_COST)
        table = table - F.pad(wrap[:, None, None], (0, table.shape[2] - 1))
        weights = (table if self._correction is None else table + self._correction.links).exp()
        # A link then weighs 1 on average over the video, which is what `free` is measured against.
        scale = sizes.clips[videos] / (widths[videos] * weights.sum(1)).sum(1)
        free = (torch.zeros_like(scale) + style.free).exp().double()
        return edges.long(), weights * scale[:, None, None] + LEAST_LINK, free

    def _length_prior(self, relative: Tensor) -> Tensor:
        """[B, L] log weights: a narrow log-normal around the typical length, and a wide one."""
        style, lengths = self.style, self.grid.lengths
        narrow = -relative.square() / 2 * math.e ** (-2 * style.log_spread)
        beyond = (self.typical * self.sizes.clip_seconds / ODD_SECONDS).log().clamp(min=0)[:, None]
        wide = style.odd_length - (relative + beyond).square() / (2 * ODD_SPREAD**2)
        stands_for = F.pad(lengths, (1, 0)).diff()  # a rung is all the lengths since the one before
        prior = torch.logaddexp(narrow, wide) + (stands_for / lengths).log()
        return prior.masked_fill(lengths > self.sizes.longest[:, None], NEVER)

    def _picture_scores(self, evidence: Evidence) -> Tensor:
        """[B, L, T] log weights: a span likes changes at its ends and motion within it, but no cuts there."""
        style, grid, clips = self.style, self.grid, self.sizes.clips[:, None]
        places = torch.arange(grid.clips + 1, device=clips.device)
        at_ends = evidence.changes @ torch.as_tensor(style.changes, device=clips.device)
        at_ends = at_ends + evidence.cuts @ torch.as_tensor(style.cuts_at_ends, device=clips.device)
        at_ends = at_ends + style.video_edge * ((places == 0) | (places == clips))
        scores = at_ends[:, None, :-1] + grid.at_ends(at_ends.masked_fill(places > clips, NEVER), NEVER)
        motion = self._sum_inside(evidence.changes[..., 0]) / grid.lengths[:, None].sqrt()
        scores = scores + style.motion_inside * motion
        for weight, cuts in zip(style.cuts_inside, evidence.cuts.unbind(-1)):
            scores = scores + weight * self._sum_inside(cuts).clamp(min=0).log1p()
        return scores

    def _sum_inside(self, values: Tensor) -> Tensor:
        """[B, L, T]: the sum of [B, T + 1] values over the boundaries strictly within each span."""
        running = values.cumsum(1)
        return self.grid.at_ends(running - values) - running[:, None, :-1]

    def _likeness(self, batch: Batch, evidence: Evidence, correction: Correction | None) -> Tensor:
        """[S, T]: how much more a clip is like the sentence than the rest of the video is."""
        style, videos = self.style, self.video_of
        pictures = style.novelty * evidence.novelty - style.rivalry * evidence.rivalry
        likeness = evidence.likeness + (pictures + COMMON_SHARE * evidence.common)[videos]
        if correction is not None:
            likeness = likeness + correction.likeness
        mask = batch.clip_mask[videos]
        likeness = (likeness - (likeness * mask).sum(1, keepdim=True) / self.sizes.clips[videos, None]) * mask
        totals = torch.zeros_like(pictures).index_add(0, videos, likeness)
        neighbours = (totals[videos] - likeness) / (self.sizes.sentences[videos, None] - 1).clamp(min=1)
        likeness = likeness - style.neighbours * neighbours
        likeness = likeness * (style.variety_power * evidence.variety).exp()[videos, None]
        return SATURATION * (likeness / SATURATION).asinh()

    def _rim_scores(self) -> tuple[Tensor, Tensor]:
        """[S, T + 1] log weights of starting and of ending on a boundary, from the likeness around it."""
        style, running = self.style, self._running
        places = torch.arange(running.shape[1], device=running.device)
        width = (self.typical.detach()[self.video_of, None] / 4).round().clamp(min=1).long()
        after = (running.gather(1, (places + width).clamp(max=self.grid.clips)) - running) / width
        before = (running - running.gather(1, (places - width).clamp(min=0))) / width
        return (
            style.inner_rim * after + style.outer_rim * before,
            style.inner_rim * before + style.outer_rim * after,
        )


def normalised(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Turn [N, L, T] log weights into probabilities. Also return the [N] logarithms of their totals."""
    top = logits.detach().amax((1, 2), keepdim=True)
    weights = exp_or_zero(logits - top)
    total = weights.sum((1, 2), keepdim=True)
    return weights / total, (total.log() + top).flatten()


def exp_or_zero(logs: Tensor) -> Tensor:
    """The exponential, with tiny results made zero."""
    return F.threshold(logs.clamp(min=LEAST_LOG - 1).exp(), math.exp(LEAST_LOG), 0)
