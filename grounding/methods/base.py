"""What the trainer asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example
from grounding.corpus import Corpus
from grounding.methods.calibration import Calibration
from grounding.paragraph import Paragraph


class Answers(NamedTuple):
    spans: Tensor  # [B, K, ranks, 2]: start and end in seconds, best first
    heat: Tensor  # [B, K, T]: how much each clip counted, on any scale from 0
    confidence: Tensor | None = None  # [B, K, ranks]: the IoU to expect
    absent: Tensor | None = None  # [B, K]: the chance that the sentence is not in the video


class Method(nn.Module, ABC):
    learns_from_unlabeled: ClassVar[bool] = False
    grounds_sentences_alone: ClassVar[bool] = False  # an answer depends on no other sentence
    calibration: Calibration | None  # of a method that gives confidence; the trainer fits it last

    def __init__(self, config: Any, feature_dim: int, word_dim: int) -> None:
        super().__init__()
        self.config, self.calibration = config, None

    @property
    def wide(self) -> bool:
        """Whether its products are large enough for bf16 to pay for its casts on a CPU."""
        return getattr(self.config, "hidden", 0) >= 128

    def condense(self, clips: ClipFeatures) -> ClipFeatures:
        """A video as the model takes it, in training and prediction alike. Callers cache the result."""
        return clips

    def calibrate(self, corpus: Corpus, paragraphs: Sequence[Paragraph]) -> None:
        """Take statistics from the training paragraphs, before anything is condensed."""

    def condensed_videos(self, corpus: Corpus, paragraphs: Sequence[Paragraph]) -> Iterator[ClipFeatures]:
        return (self.condense(corpus.features(video)) for video in sorted({p.video for p in paragraphs}))

    def sample(self, example: Example, rng: np.random.Generator) -> Example:
        """The view of a paragraph that one training step sees."""
        return example

    @abstractmethod
    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Named and weighted losses; the trainer minimises their sum. `progress` runs from 0 to 1."""

    def after_step(self, step: int) -> None:
        """Called after each update. The first `step` is 0."""

    @abstractmethod
    def predict(self, batch: Batch) -> Answers: ...


class StandardisingMethod(Method):
    """Keeps the [D] mean of the training clips, and one scale for all channels."""

    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, config: Any, feature_dim: int, word_dim: int) -> None:
        super().__init__(config, feature_dim, word_dim)
        self.register_buffer("feature_mean", torch.zeros(feature_dim))
        self.register_buffer("feature_scale", torch.ones(()))

    def measure(self, videos: Iterable[ClipFeatures]) -> None:
        """Each video counts once."""
        moments = [(c.values.mean(0, np.float64), c.values.var(0, np.float64).mean()) for c in videos]
        means, variances = map(np.array, zip(*moments))
        self.feature_mean.copy_(torch.from_numpy(means.mean(0)))
        self.feature_scale.fill_(float(np.sqrt(variances.mean() + means.var(0).mean())) or 1.0)
