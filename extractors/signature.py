"""Tells ready features of another network from a known one's, when neither says what made them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

SCALE_SLACK = 3
TELLING = 0.3  # a correlation that all known videos reach; centred features have none


@dataclass(frozen=True)
class Signature:
    """What all videos have in common under one network: the scale, and which channels run high or wide."""

    profile: list[float]  # the mean feature
    least_correlation: float  # of a known video's mean with it
    least_scale: float
    most_scale: float
    # The root mean square of each channel. It tells apart centred features, such as those after PCA.
    spread: list[float] = field(default_factory=list)
    least_spread_correlation: float = 0.0

    @classmethod
    def of(cls, videos: Iterable[np.ndarray]) -> Self:
        means, spreads, scales = zip(
            *((values.mean(0, np.float64), _spread(values), _scale(values)) for values in videos)
        )
        return cls(*_usual(means), min(scales), max(scales), *_usual(spreads))

    def validate(self, width: int) -> None:
        """Raise a ValueError or a TypeError unless this can be the signature of features of that width."""
        correlations = (self.least_correlation, self.least_spread_correlation)
        if not (
            len(self.profile) == width
            and len(self.spread) in (0, width)
            and np.isfinite([*self.profile, *self.spread]).all()
            and all(abs(value) < 1.001 for value in correlations)
            and 0 <= self.least_scale <= self.most_scale
        ):
            raise ValueError("the signature does not fit the features")

    def objection(self, values: np.ndarray) -> str:
        """Empty if the [T, D] `values` could be of this network."""
        if not self.least_scale / SCALE_SLACK <= (scale := _scale(values)) <= self.most_scale * SCALE_SLACK:
            return f"their scale is {scale:.3g}, not {self.least_scale:.3g} to {self.most_scale:.3g}"
        for name, found, usual, least in (
            ("mean", values.mean(0, np.float64), self.profile, self.least_correlation),
            ("spread by channel", _spread(values), self.spread, self.least_spread_correlation),
        ):
            if least > TELLING and (alike := _correlation(found, np.array(usual))) < least / 2:
                return f"their {name} correlates {alike:.2f} with the usual, not {least:.2f} or more"
        return ""


def _usual(profiles: Sequence[np.ndarray]) -> tuple[list[float], float]:
    """The mean of the videos' profiles, and the least correlation of any with the rest."""
    usual = np.mean(profiles, 0)
    # Against the other videos alone: a few videos would each resemble a mean that they are part of.
    least = min(_correlation(profile, len(profiles) * usual - profile) for profile in profiles)
    return [float(f"{value:.4g}") for value in usual], least


def _spread(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(values, dtype=np.float32).mean(0, np.float64))


def _scale(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float32).mean(dtype=np.float64)))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30))
