"""Detects ready features that come from a different network, when the files do not name their network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

SCALE_TOLERANCE = 3  # the factor by which a video's scale may lie outside the known range
MIN_USEFUL_CORRELATION = 0.3  # a profile is compared only if all known videos reach this correlation with it


@dataclass(frozen=True)
class Signature:
    """What one network's features share across videos: their scale, and each channel's mean and spread."""

    profile: list[float]  # the mean feature
    least_correlation: float  # the lowest correlation of a known video's mean with the profile
    least_scale: float
    most_scale: float
    # The root mean square of each channel. It tells apart centred features, such as those after PCA.
    spread: list[float] = field(default_factory=list)
    least_spread_correlation: float = 0.0

    @classmethod
    def of(cls, videos: Iterable[np.ndarray]) -> Self:
        """Measure the signature of the [T, D] features of several videos."""
        statistics = ((values.mean(0, np.float64), _spread(values), _scale(values)) for values in videos)
        means, spreads, scales = zip(*statistics)
        return cls(*_mean_profile(means), min(scales), max(scales), *_mean_profile(spreads))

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
        """Return why the [T, D] `values` cannot come from this network, or "" if they can."""
        scale = _scale(values)
        if not self.least_scale / SCALE_TOLERANCE <= scale <= self.most_scale * SCALE_TOLERANCE:
            return f"their scale is {scale:.3g}, not {self.least_scale:.3g} to {self.most_scale:.3g}"
        for name, actual, usual, least in (
            ("mean", values.mean(0, np.float64), self.profile, self.least_correlation),
            ("spread by channel", _spread(values), self.spread, self.least_spread_correlation),
        ):
            if least <= MIN_USEFUL_CORRELATION:
                continue
            correlation = _correlation(actual, np.array(usual))
            if correlation < least / 2:
                return f"their {name} correlates {correlation:.2f} with the usual, not {least:.2f} or more"
        return ""


def _mean_profile(profiles: Sequence[np.ndarray]) -> tuple[list[float], float]:
    """Return the mean of the videos' profiles, and the lowest correlation of one with the others."""
    usual = np.mean(profiles, 0)
    # Each video is left out of the sum, because it would always resemble a mean that it is a large part of.
    least = min(_correlation(profile, len(profiles) * usual - profile) for profile in profiles)
    return [float(f"{value:.4g}") for value in usual], least


def _spread(values: np.ndarray) -> np.ndarray:
    """Return the root mean square of each channel."""
    return np.sqrt(np.square(values, dtype=np.float32).mean(0, np.float64))


def _scale(values: np.ndarray) -> float:
    """Return the root mean square of all values."""
    return float(np.sqrt(np.square(values, dtype=np.float32).mean(dtype=np.float64)))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30))
