"""CRM: Cross-sentence Relations Mining, Huang et al., ICCV 2021. It learns from sentence order, not times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example
from grounding.config import CRMConfig
from grounding.corpus import Corpus
from grounding.methods.base import Answers, StandardisingMethod
from grounding.methods.crm import losses as crm_losses
from grounding.methods.crm.network import Network, Rows
from grounding.methods.crm.windows import Windows, auto_windows, fixed_windows
from grounding.methods.layers import scatter
from grounding.methods.spans import suppress
from grounding.paragraph import Paragraph
from grounding.training.augmentation import sample_sentences

CHUNK = 128  # sentences matched at once in prediction


class CRM(StandardisingMethod):
    config: CRMConfig
    learns_from_unlabeled = True
    grounds_sentences_alone = True
    typical_length: Tensor

    def __init__(self, config: CRMConfig, feature_dim: int, word_dim: int) -> None:
        super().__init__(config, feature_dim, word_dim)
        self.network = Network(config, feature_dim, word_dim)
        self.register_buffer("typical_length", torch.tensor(float(config.video_length)))

    def condense(self, clips: ClipFeatures) -> ClipFeatures:
        return clips.pooled(self.config.video_length)

    def calibrate(self, corpus: Corpus, paragraphs: Sequence[Paragraph]) -> None:
        lengths = []

        def counted() -> Iterator[ClipFeatures]:
            for clips in self.condensed_videos(corpus, paragraphs):
                lengths.append(len(clips.values))
                yield clips

        self.measure(counted())
        self.typical_length.fill_(float(np.median(lengths)))

    def sample(self, example: Example, rng: np.random.Generator) -> Example:
        return sample_sentences(replace(example, spans=np.full_like(example.spans, np.nan)), 2, rng)

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Equation 10, on one or two sentences of each video."""
        config, network = self.config, self.network
        (proposals, windows), words = self.encode_videos(batch), self.words(batch)
        queries, row = network.queries(words), batch.sentence_mask.nonzero()[:, 0]
        own = network.match(proposals.take(row), queries)
        other_sentence, exists = _draw_other(batch.videos[row], batch.videos[row])
        wrong_query = network.match(proposals.take(row), queries.take(other_sentence))
        wrong_video = network.match(proposals.take(_draw_other(batch.videos[row], batch.videos)[0]), queries)
        wrong = (scores.masked_fill(~exists[:, None], -torch.inf) for scores in (wrong_query, wrong_video))
        losses = {"mil": crm_losses.mil_loss(own, *wrong).mean()}

        starts = windows.seconds[..., 0]
        can_follow = ((starts > starts[:, :1]) & windows.mask).any(1)
        first = ((row[:-1] == row[1:]) & can_follow[row[1:]]).nonzero()[:, 0]
        video, count = row[first], len(batch.videos)
        ordered, disordered, pair = crm_losses.best_pairs(own[first], own[first + 1], starts[video])
        if config.temporal_loss:
            losses["temporal"] = crm_losses.temporal_loss(ordered, disordered).sum() / count
        if config.semantic_loss:
            both = _joined(words.take(first), words.take(first + 1), config.max_words)
            joined = network.match(proposals.take(video), network.queries(both))
            semantic = crm_losses.semantic_loss(joined, windows.seconds[video], pair, config.semantic_iou)
            losses["semantic"] = semantic.sum() / count
        return losses

    def predict(self, batch: Batch) -> Answers:
        (proposals, windows), queries = self.encode_videos(batch), self.network.queries(self.words(batch))
        row = batch.sentence_mask.nonzero()[:, 0]
        chunks = torch.arange(len(row), device=row.device).split(CHUNK)
        scores = torch.cat([self.network.match(proposals.take(row[i]), queries.take(i)) for i in chunks])
        chosen = suppress(windows.seconds[row], scores, self.config.top_k, self.config.nms_iou)
        spans, mask = windows.seconds[row[:, None], chosen], batch.sentence_mask
        clips = torch.arange(batch.clips.shape[1], device=row.device)
        holds = (windows.clips[..., :1] <= clips) & (clips < windows.clips[..., 1:])  # [B, P, T]
        heat = scatter(scores.softmax(1), mask) @ holds.float()
        return Answers(scatter(spans.flatten(1), mask).unflatten(-1, (-1, 2)), heat)

    def encode_videos(self, batch: Batch) -> tuple[Rows, Windows]:
        if sizes := self.config.window_sizes:
            windows = fixed_windows(batch, sizes, self.config.window_stride)
        else:
            windows = auto_windows(batch, float(self.typical_length))
        clips = Rows((batch.clips - self.feature_mean) / self.feature_scale, batch.clip_mask)
        return self.network.proposals(clips, windows), windows

    def words(self, batch: Batch) -> Rows:
        most = self.config.max_words
        return Rows(batch.words[:, :most], batch.word_mask[:, :most])


def _joined(first: Rows, second: Rows, most: int) -> Rows:
    """One sentence's words after the other's, cut to `most` like any query."""
    mask = torch.cat([first.mask, second.mask], 1)
    order = mask.logical_not().byte().argsort(dim=1, stable=True)[:, :most]
    return Rows(
        torch.cat([first.values, second.values], 1).take_along_dim(order[..., None], 1), mask.gather(1, order)
    )


def _draw_other(own: Tensor, pool: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `own`, a random place in `pool` that holds another video, and whether there is one."""
    differs = own[:, None] != pool
    return (torch.rand(differs.shape, device=own.device) + differs).argmax(1), differs.any(1)
