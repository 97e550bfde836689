"""The Modalities Matching Network: section 3.1 of Huang et al., ICCV 2021."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from grounding.config import CRMConfig
from grounding.methods.crm.windows import Windows, window_max
from grounding.methods.layers import attention, dropout


class Sequences(NamedTuple):
    """N padded sequences of clips, proposals or words."""

    values: Tensor  # [N, L, hidden]
    mask: Tensor  # [N, L]

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.values.index_select(0, rows), self.mask[rows])


class AttentionUnit(nn.Module):
    """Equation 1: a target sequence attends to a reference sequence, with one head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.out = nn.Linear(width, width)
        # The unit starts as the identity. Random units in a stack would drown the weak training signal.
        nn.init.eye_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        nn.init.zeros_(self.value.weight)

    def forward(self, target: Sequences, reference: Sequences) -> Sequences:
        # With one head, each matrix can be applied to either sequence. The shorter one is cheaper.
        x, y, pairing = target.values, reference.values, self.query.weight.T @ self.key.weight
        mask = reference.mask[:, None]
        if x.shape[1] < y.shape[1]:
            attended = self.value(attention(x @ pairing, y, y, mask))
        else:
            attended = attention(x, y @ pairing.T, self.value(y), mask)
        return Sequences(self.out(x + attended), target.mask)


class Network(nn.Module):
    """Encodes proposals and sentences, and scores how well they match. V is the video and Q the query."""

    def __init__(self, config: CRMConfig, feature_dim: int, word_dim: int) -> None:
        super().__init__()
        self.config, hidden = config, config.hidden

        def units(count: int) -> nn.ModuleList:
            return nn.ModuleList(AttentionUnit(hidden) for _ in range(count))

        self.project_clips, self.project_words = nn.Linear(feature_dim, hidden), nn.Linear(word_dim, hidden)
        self.v2v, self.q2q = units(config.self_units), units(config.self_units)
        self.q2v, self.v2q = units(config.cross_units), units(config.cross_units)
        self.among_proposals = units(config.proposal_units)
        self.fuse, self.classify = nn.Linear(2 * hidden, hidden), nn.Linear(3 * hidden, 1)
        # The score starts as a dot product. From a random start it may be learnt on the query's side alone,
        # through V2Q, which matches videos but scores all their proposals alike.
        self.classify.weight.data.zero_()[:, hidden : 2 * hidden] = hidden**-0.5

    def proposals(self, clips: Sequences, windows: Windows) -> Sequences:
        """Apply equation 2 to the clips, and pool them over each window."""
        values = dropout(clips.values, self.config.input_dropout, self.training)
        clips = Sequences(self.project_clips(values), clips.mask)
        for unit in self.v2v:
            clips = unit(clips, clips)
        return Sequences(window_max(clips.values, windows.clips), windows.mask)

    def queries(self, words: Sequences) -> Sequences:
        """Apply equation 2 to the words of each sentence."""
        words = Sequences(self.project_words(words.values), words.mask)
        for unit in self.q2q:
            words = unit(words, words)
        return words

    def match(self, proposals: Sequences, words: Sequences) -> Tensor:
        """Equation 3: score the proposals of N pairs of a video and a query.

        Returns [N, P] logits, with -inf where there is no proposal.
        """
        for q2v, v2q in zip(self.q2v, self.v2q):
            proposals, words = q2v(proposals, words), v2q(words, proposals)
        for unit in self.among_proposals:
            proposals = unit(proposals, proposals)
        query = words.values.masked_fill(~words.mask[..., None], -torch.inf).amax(1)
        return self.score(proposals.values, query).masked_fill(~proposals.mask, -torch.inf)

    def score(self, proposals: Tensor, query: Tensor) -> Tensor:
        """Return the [N, P] logits of equations 4 and 5.

        Both equations are linear in the proposal, so the paper's joint representation E is never built.
        """
        with torch.autocast(query.device.type, enabled=False):  # bf16 would tie neighbouring windows
            on_sum, on_product, on_fused = self.classify.weight[0].chunk(3)
            on_proposal, on_query = (on_fused @ self.fuse.weight).chunk(2)
            direction = on_sum + on_proposal + on_product * query.float()
            offset = query.float() @ (on_sum + on_query) + on_fused @ self.fuse.bias + self.classify.bias
            return (proposals.float() @ direction[..., None])[..., 0] + offset[:, None]
