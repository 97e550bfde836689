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
    true_places,
)


class Output(NamedTuple):
    """What the network computes for a batch: spans, attention, and the embeddings of equation 3."""

    spans: Tensor  # [B, K, 2] fractions of the video; may reach past its ends
    attention: Tensor  # [B, K, T], summing to 1 over the clips
    video: Tensor  # [B, hidden]
    paragraph: Tensor  # [B, hidden]


class WordLayout(NamedTuple):
    """How a batch's words are laid out by paragraph."""

    mask: Tensor  # [B, N]
    total: int  # the number of words


def shuffled_order(batch: Batch, training: bool) -> Tensor:
    """Return a random [B, K] order of each paragraph's sentences, with the padding last.

    In prediction the order is computed from the word vectors, so that a paragraph always gets the same
    answer.
    """
    mask = batch.sentence_mask
    if training:
        sort_keys = torch.rand(mask.shape, device=mask.device)
    else:
        sort_keys = scatter(batch.words.double().sum((1, 2))[:, None], mask)[..., 0].mul(1000).remainder(1)
    return sort_keys.masked_fill(~mask, 2).argsort(dim=1, stable=True)


class HierarchicalText(nn.Module):
    """Equation 2: one BiGRU reads the whole paragraph for its words, and each sentence on its own."""

    def __init__(self, word_dim: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(word_dim, hidden // 2, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, WordLayout]:
        """Return the sentences [B, K, hidden], the words [B, N, hidden] and the words' layout."""
        sentence_lengths = batch.word_mask.sum(1)
        lengths = scatter(sentence_lengths[:, None], batch.sentence_mask).sum((1, 2))
        on_host, sentence_lengths = torch.cat([lengths, sentence_lengths]).cpu().tensor_split([len(lengths)])
        mask = torch.arange(max(on_host.tolist()), device=lengths.device) < lengths[:, None]
        layout = WordLayout(mask, sum(on_host.tolist()))
        paragraphs = scatter(batch.words[true_places(batch.word_mask, layout.total)], mask)
        words = pad_packed_sequence(self._run_gru(paragraphs, on_host)[0], batch_first=True)[0]
        last = self._run_gru(batch.words, sentence_lengths)[1]  # [layers * 2, S, hidden / 2]
        return scatter(torch.cat([last[-2], last[-1]], dim=-1), batch.sentence_mask), words, layout

    def _run_gru(self, words: Tensor, lengths: Tensor) -> tuple[nn.utils.rnn.PackedSequence, Tensor]:
        with torch.autocast(words.device.type, enabled=False):  # bf16 errors would grow word by word
            return self.gru(pack_padded_sequence(words, lengths, True, enforce_sorted=False))


class Shortcuts(nn.Module):
    """Short paths from words to clips, for data too small to train the long ones. The paper has none."""

    def __init__(self, word_dim: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(word_dim, hidden)
        self.log_sharpness = nn.Parameter(torch.tensor(4.0).log())

    def words(self, batch: Batch, layout: WordLayout) -> Tensor:
        """Return a projection of the word vectors that skips the GRU, laid out by paragraph."""
        words = batch.words[true_places(batch.word_mask, layout.total)]
        return 3 * scatter(self.project(words), layout.mask)

    def guidance(self, clips: Tensor, words: Tensor, layout: WordLayout, batch: Batch) -> Tensor:
        """Return a [B, K, T + N] bias for cross-attention: each clip's similarity to the sentence.

        The similarity is the one that equation 3 trains, which needs no labels. Through it, a paragraph
        without times teaches the decoder where to look.
        """
        rows = words[true_places(layout.mask, layout.total)]
        sentences = masked_mean(scatter(rows, batch.word_mask), batch.word_mask)
        sentences = scatter(F.normalize(sentences, dim=-1), batch.sentence_mask)
        similarity = F.normalize(clips, dim=-1) @ sentences.mT
        similarity = similarity - masked_mean(similarity, batch.clip_mask)[:, None]
        return F.pad(self.log_sharpness.exp() * similarity.mT, (0, words.shape[1]))

    @staticmethod
    def contrast(clips: Tensor, video: Tensor) -> Tensor:
        """Return each clip's difference from the video's mean, scaled down.

        The decoder would otherwise memorise how each training video looks as a whole.
        """
        return (clips - video[:, None]) / 10

    @staticmethod
    def anchors(attention: Tensor, batch: Batch) -> Tensor:
        """Return [B, K, 2] logits of a first guess at centre and width, which the regression corrects.

        The guess is centred where the decoder attended, and is about a quarter of the video wide.
        """
        attended_time = (attention * batch.clip_centres[:, None]).sum(-1, keepdim=True)
        return F.pad(attended_time.logit(1e-3), (0, 1), value=-1.0)


class Network(nn.Module):
    """The text encoder, the shared encoder and the sentence decoder."""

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
        """Run the network, giving each sentence the context that the settings allow (figure 5)."""
        mask = batch.sentence_mask
        if self.config.context == "none":
            alone = self.run_in_order(batch.singles())
            spans, attention, video, sentence = (scatter(x.flatten(1), mask) for x in alone)
            return Output(spans, attention, video[:, 0], masked_mean(sentence, mask))
        if self.config.context == "shuffled":
            order = shuffled_order(batch, self.training)
            output, original_order = self.run_in_order(batch.reordered(order)), order.argsort(1)[..., None]
            spans, attention = (x.take_along_dim(original_order, 1) for x in (output.spans, output.attention))
            return output._replace(spans=spans, attention=attention)
        return self.run_in_order(batch)

    def run_in_order(self, batch: Batch) -> Output:
        """Run the network on the paragraphs as the batch has them."""
        sentences, words, layout = self.text(batch)
        word_mask = layout.mask
        clips = self.project_clips(dropout(batch.clips, self.config.input_dropout, self.training))
        words, positions = self.project_words(words), self.encode_positions(batch.clip_centres)
        if self.shortcuts:
            words = words + self.shortcuts.words(batch, layout)
        else:
            clips = clips + positions
        clips, words = self.encode(clips, batch.clip_mask), self.encode(words, word_mask)
        video, paragraph = masked_mean(clips, batch.clip_mask), masked_mean(words, word_mask)
        guidance = None
        if self.shortcuts:
            if self.config.sentence_queries:
                guidance = self.shortcuts.guidance(clips, words, layout, batch)
            clips = self.shortcuts.contrast(clips, video)
        memory_mask = torch.cat([batch.clip_mask, word_mask & self.config.multimodal_encoding], 1)
        memory = Memory(torch.cat([clips + positions, words], 1), memory_mask, guidance)
        if self.learned_query is None:
            queries = dropout(self.project_sentences(sentences), self.config.query_dropout, self.training)
        else:
            queries = self.learned_query.expand_as(sentences)
        return Output(*self.decode(queries, memory, batch), video, paragraph)

    def encode_positions(self, fractions: Tensor) -> Tensor:
        return sinusoids(fractions, self.config.hidden, self.config.video_length / 4)

    def encode(self, x: Tensor, mask: Tensor) -> Tensor:
        """Compute Norm(Phi(x)). Clips and words pass through this shared encoder separately."""
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x)

    def decode(self, x: Tensor, memory: Memory, batch: Batch) -> tuple[Tensor, Tensor]:
        """Equation 4: return the spans, and the last layer's attention over the clips."""
        mask = batch.sentence_mask
        if self.config.context != "no-position":
            # Sentence i of K gets the position of the middle of the i-th of K equal slices.
            middles = (mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True)
            x = x + self.encode_positions(middles)
        if self.config.context == "one-way":
            mask = mask[:, None].repeat(1, mask.shape[1], 1).tril()
        for layer in self.decoder:
            x, logits = layer(x, mask, memory)
        attention = logits[..., : batch.clips.shape[1]].softmax(-1).mean(1)
        with torch.autocast(x.device.type, enabled=False):  # bf16 would round times to 1/256 of the video
            span_logits = self.regress(self.decoder_norm(x.float()))
            if self.shortcuts:
                span_logits = span_logits + self.shortcuts.anchors(attention, batch)
            centre, width = span_logits.sigmoid().unbind(-1)
        return torch.stack([centre - width / 2, centre + width / 2], dim=-1), attention
