"""How alike a sentence and a clip are: the only part of SpanChain that sees what a clip shows."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.config import SpanChainConfig
from grounding.methods.layers import dropout, scatter

SHARPNESS = 5.0  # of a cosine as a logit
SENTENCE_DROPOUT = 0.3
RIVAL_CLIPS = 512  # drawn from the batch, so that the loss is linear in the videos' length


class Embedding(NamedTuple):
    """Unit vectors, one from each fold's matcher."""

    sentences: Tensor  # [S, folds, hidden]
    clips: Tensor  # [B, T, folds, hidden]

    def likeness(self, batch: Batch, held_out: bool) -> Tensor:
        """[S, T]: the mean of all folds, or that of the one which never trains on the video."""
        sentences, folds = scatter(self.sentences.flatten(1), batch.sentence_mask), self.sentences.shape[1]
        if held_out:
            own = _own_fold(batch, folds).repeat_interleave(self.sentences.shape[2], 1)
            sentences = sentences * own[:, None] * folds
        return SHARPNESS / folds * (sentences @ self.clips.flatten(2).mT)[batch.sentence_mask].float()


class Matcher(nn.Module):
    """Several linear embeddings side by side, each trained without one fold of the videos."""

    def __init__(self, config: SpanChainConfig, feature_dim: int, word_dim: int) -> None:
        super().__init__()
        self.config, width = config, config.folds * config.hidden
        self.attend = nn.Linear(word_dim, config.folds, bias=False)
        self.words, self.clips = nn.Linear(word_dim, width), nn.Linear(feature_dim, width)
        with torch.no_grad():  # what is learned should soon outweigh the random start
            self.attend.weight.zero_()
            self.words.weight *= 0.3
            self.clips.weight *= 0.3

    def forward(self, batch: Batch) -> Embedding:
        config, words = self.config, batch.words
        logits = self.attend(words).float().masked_fill(~batch.word_mask[..., None], -torch.inf)
        if self.training:
            logits = logits - 20 * (torch.rand_like(logits) < config.word_mask)
        pooled = dropout(logits.softmax(1).mT @ words, SENTENCE_DROPOUT, self.training)  # [S, folds, E]
        weight, bias = (
            part.unflatten(0, (config.folds, -1)) for part in (self.words.weight, self.words.bias)
        )
        sentences = torch.einsum("sfe,fhe->sfh", pooled, weight) + bias
        clips = self.clips(dropout(batch.clips, config.input_dropout, self.training))
        clips = clips.unflatten(-1, (config.folds, -1))
        return Embedding(F.normalize(sentences.float(), dim=-1), F.normalize(clips.float(), dim=-1))


def contrastive_loss(embedding: Embedding, inside: Tensor, weights: Tensor, batch: Batch) -> Tensor:
    """Each sentence should pick its moment from the batch's clips, and each moment its sentence.

    A moment is the mean of the clips under `inside`, which is [S, T]. `weights` is [S].
    """
    (sentences, clips), mask = embedding, batch.sentence_mask
    folds, row, pool = sentences.shape[1], mask.nonzero()[:, 0], batch.clip_mask.nonzero()
    trains = ~_own_fold(batch, folds) | (folds == 1)
    owner, place = pool[torch.randperm(len(pool), device=pool.device)[:RIVAL_CLIPS]].unbind(1)
    shares = scatter(inside / inside.sum(1, keepdim=True), mask)
    moments = (shares @ clips.flatten(2))[mask].view_as(sentences).float()

    def rivals(askers: Tensor, others: Tensor, counted: Tensor) -> Tensor:
        logits = (SHARPNESS * askers).transpose(0, 1) @ others.permute(1, 2, 0)
        return (logits.float() - 100 * ~counted.T[:, None]).logsumexp(2).T

    loss = rivals(sentences, clips[owner, place], trains[owner]) + rivals(moments, sentences, trains[row])
    loss = loss - 2 * SHARPNESS * (moments * sentences).sum(-1)
    weights = weights[:, None] * trains[row]
    return (loss * weights).sum() / weights.sum().clamp(min=1)


def _own_fold(batch: Batch, folds: int) -> Tensor:
    """[B, folds]: true for the one fold that the video is in."""
    return (batch.videos % folds)[:, None] == torch.arange(folds, device=batch.videos.device)
