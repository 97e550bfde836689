"""The network that corrects the untrained answers. Every output starts at zero.

It sees likenesses, changes and positions but no picture, so it has little to memorise. It does not see a
sentence's place in the paragraph, so its scores also hold when the paragraph is out of order.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.methods.layers import dropout, masked_mean
from grounding.methods.spanchain.associations import CHANNELS
from grounding.methods.spanchain.evidence import Evidence
from grounding.methods.spanchain.head import (
    CHUNK,
    LENGTH_KNOTS,
    PACE,
    alikeness,
    convolve,
    length_tents,
    local_mean,
    places_in_video,
    zero_linear,
)
from grounding.methods.spanchain.spans import Correction
from grounding.methods.spanchain.styles import ACTIONS

TOPIC_DROPOUT = 0.4
DROPOUT = 0.2  # of the other inputs, and of the last hidden layer
TOPIC_SCALE = 0.25
HIDDEN_SHARE = 0.1  # how much the hidden layers count in the network's size


class Corrector(nn.Module):
    def __init__(self, topics: int, width: int) -> None:
        super().__init__()
        pairs = 2 * (len(CHANNELS) + 1)
        self.video, self.pair = nn.Linear(17, width), nn.Linear(pairs, width, bias=False)
        self.sentence = zero_linear(topics + 1, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(3))
        self.out, self.direct = zero_linear(width, 3), zero_linear(pairs, 3)
        self.length = zero_linear(topics + 1, len(LENGTH_KNOTS))
        self.link = zero_linear(3, 2 * len(ACTIONS.from_start))

    def forward(
        self,
        batch: Batch,
        evidence: Evidence,
        learned: Tensor,
        topics: Tensor,
        typical: float,
        lengths: Tensor,
    ) -> Correction:
        """`learned` is [S, T, channels] and `topics` is [S, topics]. `lengths` is the ladder."""
        videos = batch.sentence_mask.nonzero()[:, 0]
        alone = 1 / batch.sentence_mask.sum(1)[videos, None]
        about = torch.cat([TOPIC_SCALE * dropout(topics, TOPIC_DROPOUT, self.training), alone], 1)
        video, text = (
            self.video(dropout(_video_inputs(batch, evidence, typical), DROPOUT, self.training)),
            self.sentence(about),
        )
        likenesses = torch.cat([evidence.likeness[..., None], learned], 2)
        parts = [
            self._read(video[videos[i]] + text[i, None], likenesses[i], batch.clip_mask[videos[i]], typical)
            for i in torch.arange(len(videos), device=videos.device).split(max(1, CHUNK // learned.shape[1]))
        ]
        likeness, start, end = torch.cat(parts).unbind(-1)
        return Correction(
            likeness=likeness,
            opens=F.pad(start, (0, 1)),
            closes=F.pad(end, (1, 0)),
            lengths=self.length(about) @ length_tents(lengths, typical),
            links=PACE * self.link(alikeness(topics)).unflatten(1, (2, -1)),
        )

    def size(self) -> Tensor:
        """The sum of the squared weights, in which those that do not start at zero count less."""

        def squares(*layers: nn.Module) -> Tensor:
            return torch.stack([w.square().sum() for layer in layers for w in layer.parameters()]).sum()

        hidden = squares(self.video, self.pair, self.layers)
        return squares(self.sentence, self.out, self.direct, self.length, self.link) + HIDDEN_SHARE * hidden

    def _read(self, base: Tensor, likenesses: Tensor, mask: Tensor, typical: float) -> Tensor:
        """[N, T, 3]: what is added to a clip's likeness, and to starting and ending with it."""
        rows, row_mask = likenesses.mT.flatten(0, 1), mask.repeat_interleave(likenesses.shape[2], 0)
        near = local_mean(rows, row_mask, round(2 * typical)).unflatten(0, (len(mask), -1)).mT
        pairs = torch.cat([likenesses - masked_mean(likenesses, mask)[:, None], likenesses - near], 2)
        hidden = convolve(self.layers, base + self.pair(dropout(pairs, DROPOUT, self.training)), mask)
        return (self.out(dropout(F.relu(hidden), DROPOUT, self.training)) + self.direct(pairs)) * mask[
            ..., None
        ]


def _video_inputs(batch: Batch, evidence: Evidence, typical: float) -> Tensor:
    """[B, T, 17]: the changes before and after each clip, how it stands out, and where it lies."""
    changes = torch.cat([evidence.changes, evidence.cuts], 2)
    pictures = torch.stack([evidence.novelty, evidence.rivalry], 2)
    pictures = pictures - masked_mean(pictures, batch.clip_mask)[:, None]
    return torch.cat([changes[:, :-1], changes[:, 1:], pictures, places_in_video(batch, typical)], 2)
