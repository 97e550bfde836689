"""What the trainer asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example


class Method(nn.Module, ABC):
    learns_from_unlabeled: ClassVar[bool] = False
    grounds_sentences_alone: ClassVar[bool] = False  # an answer depends on no other sentence

    def __init__(self, config: Any, feature_dim: int, word_dim: int) -> None:
        super().__init__()
        self.config = config

    def condense(self, clips: ClipFeatures) -> ClipFeatures:
        """A video as the model takes it, in training and prediction alike. Callers cache the result."""
        return clips

    def calibrate(self, videos: Iterable[ClipFeatures]) -> None:
        """Take statistics from the training videos, before the first step."""

    def sample(self, example: Example, rng: np.random.Generator) -> Example:
        """The view of a paragraph that one training step sees."""
        return example

    @abstractmethod
    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Named and weighted losses; the trainer minimises their sum. `progress` runs from 0 to 1."""

    def after_step(self, step: int) -> None:
        """Called after each update. The first `step` is 0."""

    @abstractmethod
    def predict(self, batch: Batch) -> Tensor:
        """[B, K, ranks, 2]: start and end in seconds, best first."""
