"""The Video-Paragraph TRansformer: section 3.2 of Jiang et al., CVPR 2022."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grounding.batch import Batch
from grounding.config import VPTRConfig
from grounding.methods.layers import (
    DecoderLayer,
    EncoderLayer,
    Memory,
    dropout,
    masked_mean,
    scatter,
    sinusoids,
)


class Output(NamedTuple):
    spans: Tensor  # [B, K, 2] fractions of the video; may reach past its ends
    attention: Tensor  # [B, K, T], summing to 1 over the clips
    video: Tensor  # [B, hidden]
    paragraph: Tensor  # [B, hidden]


def clip_centres(batch: Batch) -> Tensor:
    """[B, T] fractions of the video."""
    return batch.clip_times.mean(-1) / batch.durations[:, None]


def shuffled_order(batch: Batch, training: bool) -> Tensor:
    """[B, K], padding last. In prediction the words are the lots, so that a paragraph has one answer."""
    mask = batch.sentence_mask
    if training:
        lots = torch.rand(mask.shape, device=mask.device)
    else:
        lots = scatter(batch.words.double().sum((1, 2))[:, None], mask)[..., 0].mul(1000).remainder(1)
    return lots.masked_fill(~mask, 2).argsort(dim=1, stable=True)


class HierarchicalText(nn.Module):
    """Equation 2: one BiGRU reads the whole paragraph for its words, and each sentence on its own."""

    def __init__(self, word_dim: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(word_dim, hidden // 2, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Sentences [B, K, hidden], words [B, N, hidden] and the words' mask."""
        sentence_lengths = batch.word_mask.sum(1)
        lengths = scatter(sentence_lengths[:, None], batch.sentence_mask).sum((1, 2))
        mask = torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]
        paragraphs = scatter(batch.words[batch.word_mask], mask)
        words = pad_packed_sequence(self._read(paragraphs, lengths)[0], batch_first=True)[0]
        last = self._read(batch.words, sentence_lengths)[1]  # [layers * 2, S, hidden / 2]
        return scatter(torch.cat([last[-2], last[-1]], dim=-1), batch.sentence_mask), words, mask

    def _read(self, words: Tensor, lengths: Tensor) -> tuple[nn.utils.rnn.PackedSequence, Tensor]:
        with torch.autocast(words.device.type, enabled=False):  # rounding would add up along the words
            return self.gru(pack_padded_sequence(words, lengths.cpu(), True, enforce_sorted=False))


class Shortcuts(nn.Module):
    """Not in the paper. Short paths from words to clips, for data too small to train the long ones."""

    def __init__(self, word_dim: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(word_dim, hidden)
        self.log_sharpness = nn.Parameter(torch.tensor(4.0).log())

    def words(self, batch: Batch, mask: Tensor) -> Tensor:
        """The word vectors themselves, past the GRU."""
        return 3 * scatter(self.project(batch.words[batch.word_mask]), mask)

    def guidance(self, clips: Tensor, words: Tensor, word_mask: Tensor, batch: Batch) -> Tensor:
        """[B, K, T + N] for cross-attention: each clip's likeness to the sentence, in equation 3's space.

        It is how a paragraph without times teaches the decoder where to look.
        """
        sentences = masked_mean(scatter(words[word_mask], batch.word_mask), batch.word_mask)
        likeness = (
            F.normalize(clips, dim=-1) @ scatter(F.normalize(sentences, dim=-1), batch.sentence_mask).mT
        )
        likeness = likeness - masked_mean(likeness, batch.clip_mask)[:, None]
        return F.pad(self.log_sharpness.exp() * likeness.mT, (0, words.shape[1]))

    @staticmethod
    def contrast(clips: Tensor, video: Tensor) -> Tensor:
        """What sets each clip apart, and faintly: the video's own look is what a decoder would memorise."""
        return (clips - video[:, None]) / 10

    @staticmethod
    def anchors(attention: Tensor, batch: Batch) -> Tensor:
        """[B, K, 2] logits that the regression corrects: centred where the decoder looked, a quarter wide."""
        looked = (attention * clip_centres(batch)[:, None]).sum(-1, keepdim=True)
        return F.pad(looked.logit(1e-3), (0, 1), value=-1.0)


class Network(nn.Module):
    def __init__(self, config: VPTRConfig, feature_dim: int, word_dim: int) -> None:
        super().__init__()
        self.config, hidden = config, config.hidden
        layer = (hidden, config.heads, config.feedforward, config.dropout)
        self.text = HierarchicalText(word_dim, hidden)
        self.project_clips = nn.Sequential(nn.Linear(feature_dim, hidden), nn.LayerNorm(hidden))
        self.project_words = nn.Sequential(nn.Linear(hidden, hidden), nn.LayerNorm(hidden))
        self.project_sentences = nn.Sequential(nn.Linear(hidden, hidden), nn.LayerNorm(hidden))
        self.encoder = nn.ModuleList(EncoderLayer(*layer).as_identity() for _ in range(config.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(*layer) for _ in range(config.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(hidden), nn.LayerNorm(hidden)
        self.regress = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 2))
        self.shortcuts = Shortcuts(word_dim, hidden) if config.shortcuts else None
        self.learned_query = None if config.sentence_queries else nn.Parameter(torch.randn(hidden))

    def forward(self, batch: Batch) -> Output:
        """With as much context as the settings allow (figure 5)."""
        mask = batch.sentence_mask
        if self.config.context == "none":
            spans, attention, video, sentence = (
                scatter(x.flatten(1), mask) for x in self.read(batch.singles())
            )
            return Output(spans, attention, video[:, 0], masked_mean(sentence, mask))
        if self.config.context == "shuffled":
            order = shuffled_order(batch, self.training)
            output, back = self.read(batch.reordered(order)), order.argsort(1)[..., None]
            spans, attention = (x.take_along_dim(back, 1) for x in (output.spans, output.attention))
            return output._replace(spans=spans, attention=attention)
        return self.read(batch)

    def read(self, batch: Batch) -> Output:
        sentences, words, word_mask = self.text(batch)
        clips = self.project_clips(dropout(batch.clips, self.config.input_dropout, self.training))
        words, times = self.project_words(words), self.position(clip_centres(batch))
        if self.shortcuts:
            words = words + self.shortcuts.words(batch, word_mask)
        else:
            clips = clips + times
        clips, words = self.encode(clips, batch.clip_mask), self.encode(words, word_mask)
        video, paragraph, guidance = masked_mean(clips, batch.clip_mask), masked_mean(words, word_mask), None
        if self.shortcuts:
            if self.config.sentence_queries:
                guidance = self.shortcuts.guidance(clips, words, word_mask, batch)
            clips = self.shortcuts.contrast(clips, video)
        seen = torch.cat([batch.clip_mask, word_mask & self.config.multimodal_encoding], 1)
        memory = Memory(torch.cat([clips + times, words], 1), seen, guidance)
        if self.learned_query is None:
            queries = dropout(self.project_sentences(sentences), self.config.query_dropout, self.training)
        else:
            queries = self.learned_query.expand_as(sentences)
        return Output(*self.decode(queries, memory, batch), video, paragraph)

    def position(self, fractions: Tensor) -> Tensor:
        return sinusoids(fractions, self.config.hidden, self.config.video_length / 4)

    def encode(self, x: Tensor, mask: Tensor) -> Tensor:
        """Norm(Phi(x)): each modality passes through the shared encoder on its own."""
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x)

    def decode(self, x: Tensor, memory: Memory, batch: Batch) -> tuple[Tensor, Tensor]:
        """Equation 4: the spans, and the last layer's attention over the clips."""
        mask = batch.sentence_mask
        if self.config.context != "no-position":
            middles = (mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True)  # of slice i of K
            x = x + self.position(middles)
        if self.config.context == "one-way":
            mask = mask[:, None].repeat(1, mask.shape[1], 1).tril()
        for layer in self.decoder:
            x, logits = layer(x, mask, memory)
        attention = logits[..., : batch.clips.shape[1]].softmax(-1).mean(1)
        with torch.autocast(x.device.type, enabled=False):  # bf16 would round times to 1/256 of the video
            shape = self.regress(self.decoder_norm(x.float()))
            if self.shortcuts:
                shape = shape + self.shortcuts.anchors(attention, batch)
            centre, width = shape.sigmoid().unbind(-1)
        return torch.stack([centre - width / 2, centre + width / 2], dim=-1), attention
