"""SVPTR: VPTR under a mean teacher, section 3.3 of Jiang et al., CVPR 2022."""

import copy
import math
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.config import SVPTRConfig
from grounding.methods.base import Answers
from grounding.methods.layers import dropout
from grounding.methods.vptr.losses import consistency_loss
from grounding.methods.vptr.method import VPTR
from grounding.training.augmentation import crop


def temporal_shift(clips: Tensor, channels: int) -> Tensor:
    """Of `channels` random channels of [B, T, D], move half a step forward in time and half a step back."""
    forward, back = torch.randperm(clips.shape[-1], device=clips.device)[:channels].tensor_split(2)
    shifted = clips.clone()
    shifted[..., forward] = F.pad(clips[:, :-1, forward], (0, 0, 1, 0))
    shifted[..., back] = F.pad(clips[:, 1:, back], (0, 0, 0, 1))
    return shifted


def mask_words(words: Tensor, rate: float) -> Tensor:
    """Zero whole words of [S, W, E]."""
    return words * (torch.rand_like(words[..., :1]) >= rate)


def ramp(progress: float, length: float) -> float:
    """The mean teacher's Gaussian ramp from nearly 0 to 1."""
    return math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1.0


class SVPTR(VPTR):
    config: SVPTRConfig
    learns_from_unlabeled = True

    def __init__(self, config: SVPTRConfig, feature_dim: int, word_dim: int) -> None:
        super().__init__(config, feature_dim, word_dim)
        self.teacher = copy.deepcopy(self.network).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def perturb(self, batch: Batch) -> Batch:
        config = self.config
        if not config.perturbations:
            return batch
        clips = temporal_shift(batch.clips, config.shift_channels)
        words = mask_words(batch.words, config.word_mask)
        rate = config.perturb_dropout
        return replace(batch, clips=dropout(clips, rate), words=dropout(words, rate))

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Equation 7."""
        with torch.no_grad():
            target = self.predict(batch).spans[:, :, 0]
        # A crop must keep each event. Where it has no times, it is taken to be where the teacher says.
        known = torch.where(batch.span_mask[..., None], batch.spans, target)
        batch, moved = crop(batch, known, self.config.crop)
        target = (target + moved - known) / batch.durations[:, None, None]
        student = self.network(self.perturb(self.prepare(batch)))
        valid = batch.sentence_mask
        weight = self.config.gamma * self.config.consistency_loss * ramp(progress, self.config.ramp_up)
        consistency = weight * consistency_loss(student.spans[valid], target[valid])
        return {**self.base_losses(student, batch), "consistency": consistency}

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        """Equation 5. Early on it keeps less, or a short run's teacher would be mostly its random start."""
        tau = min(self.config.teacher_momentum, (step + 1) / (step + 10))
        torch._foreach_lerp_(list(self.teacher.parameters()), list(self.network.parameters()), 1 - tau)

    def predict(self, batch: Batch) -> Answers:
        return self.answers(self.teacher(self.prepare(batch)), batch)
