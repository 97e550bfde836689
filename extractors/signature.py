"""Tells ready features of another network from a known one's, when neither says what made them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

SCALE_SLACK = 3
TELLING = 0.3  # a correlation that all known videos reach; centred features have none


@dataclass(frozen=True)
class Signature:
    """What all videos have in common under one network: the scale, and which channels run high."""

    profile: list[float]  # the mean feature
    least_correlation: float  # of a known video's mean with it
    least_scale: float
    most_scale: float

    @classmethod
    def of(cls, videos: Iterable[np.ndarray]) -> Self:
        means, scales = zip(*((values.mean(0, np.float64), _scale(values)) for values in videos))
        profile = np.mean(means, 0)
        # Against the other videos alone: a few videos would each resemble a mean that they are part of.
        least = min(_correlation(mean, len(means) * profile - mean) for mean in means)
        return cls([float(f"{value:.4g}") for value in profile], least, min(scales), max(scales))

    def objection(self, values: np.ndarray) -> str:
        """Empty if the [T, D] `values` could be of this network."""
        if not self.least_scale / SCALE_SLACK <= (scale := _scale(values)) <= self.most_scale * SCALE_SLACK:
            return f"their scale is {scale:.3g}, not {self.least_scale:.3g} to {self.most_scale:.3g}"
        alike = _correlation(values.mean(0, np.float64), np.array(self.profile))
        if self.least_correlation > TELLING and alike < self.least_correlation / 2:
            return (
                f"their mean correlates {alike:.2f} with the usual, not {self.least_correlation:.2f} or more"
            )
        return ""


def _scale(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float32).mean(dtype=np.float64)))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30))
