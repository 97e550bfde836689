"""Examples, and padded batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from extractors.features import ClipFeatures
from grounding.training.sampling import fingerprint


@dataclass(frozen=True)
class Example:
    """One paragraph on one video, as arrays."""

    video: str
    clips: ClipFeatures
    words: tuple[np.ndarray, ...]  # for each sentence, [words, E]
    spans: np.ndarray  # [K, 2] seconds; NaN where a sentence has no times


@dataclass(frozen=True)
class Batch:
    """B paragraphs of at most K sentences, S sentences in all. Masks are true where valid."""

    clips: Tensor  # [B, T, D]
    clip_times: Tensor  # [B, T, 2] seconds
    clip_mask: Tensor  # [B, T]
    durations: Tensor  # [B] seconds
    videos: Tensor  # [B]: a number for each video, the same in any batch
    words: Tensor  # [S, W, E], in the order of `sentence_mask`'s true entries
    word_mask: Tensor  # [S, W]
    sentence_mask: Tensor  # [B, K]
    spans: Tensor  # [B, K, 2] seconds; zero where there is no label
    span_mask: Tensor  # [B, K]

    @classmethod
    def collate(cls, examples: Sequence[Example]) -> Self:
        clips, clip_mask = _pad([example.clips.values for example in examples])
        words, word_mask = _pad([words for example in examples for words in example.words])
        spans, sentence_mask = _pad([example.spans for example in examples])
        return cls(
            clips=clips,
            clip_times=_pad([example.clips.times for example in examples])[0],
            clip_mask=clip_mask,
            durations=torch.tensor([example.clips.duration for example in examples], dtype=torch.float32),
            videos=torch.tensor([fingerprint(example.video) for example in examples]),
            words=words,
            word_mask=word_mask,
            sentence_mask=sentence_mask,
            spans=spans.nan_to_num(),
            span_mask=sentence_mask & ~spans[..., 0].isnan(),
        )

    def singles(self) -> Self:
        """S paragraphs of one sentence each."""
        mask = self.sentence_mask
        row = mask.nonzero()[:, 0]
        by_video = ("clips", "clip_times", "clip_mask", "durations", "videos")
        by_sentence = ("sentence_mask", "spans", "span_mask")
        return replace(
            self,
            **{name: getattr(self, name)[row] for name in by_video},
            **{name: getattr(self, name)[mask][:, None] for name in by_sentence},
        )

    def take(self, videos: Tensor) -> tuple[Self, Tensor]:
        """The paragraphs where [B] `videos` is true, padded no more than they need. Also their rows of S."""
        rows = videos[self.sentence_mask.nonzero()[:, 0]].nonzero()[:, 0]
        clips, sentences = (int(mask[videos].sum(1).max()) for mask in (self.clip_mask, self.sentence_mask))
        taken = replace(
            self,
            **{name: getattr(self, name)[videos, :clips] for name in ("clips", "clip_times", "clip_mask")},
            **{
                name: getattr(self, name)[videos, :sentences]
                for name in ("sentence_mask", "spans", "span_mask")
            },
            **{name: getattr(self, name)[videos] for name in ("durations", "videos")},
            **{name: getattr(self, name)[rows] for name in ("words", "word_mask")},
        )
        return taken, rows

    def reordered(self, order: Tensor) -> Self:
        """Each paragraph's sentences in the [B, K] `order`, which leaves the padding last."""
        mask = self.sentence_mask
        rows = (mask.flatten().cumsum(0) - 1).view_as(mask).gather(1, order)[mask]
        return replace(
            self,
            words=self.words[rows],
            word_mask=self.word_mask[rows],
            spans=self.spans.take_along_dim(order[..., None], 1),
            span_mask=self.span_mask.gather(1, order),
        )

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, f.name).to(device, non_blocking=True) for f in fields(self)))


def _pad(arrays: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    lengths = np.array([len(array) for array in arrays])
    padded = np.zeros((len(arrays), lengths.max(), arrays[0].shape[1]), np.float32)
    for row, array in zip(padded, arrays):
        row[: len(array)] = array
    return torch.from_numpy(padded), torch.from_numpy(np.arange(lengths.max()) < lengths[:, None])
