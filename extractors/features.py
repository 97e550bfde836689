"""A video as a sequence of feature vectors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from extractors.support.errors import InputError
from extractors.support.limits import check_length
from extractors.video.timeline import without_float_error


@dataclass(frozen=True)
class ClipFeatures:
    """The feature vector of each clip of a video, with the clip's start and end."""

    values: np.ndarray  # [T, D]
    times: np.ndarray  # [T, 2]: start and end of each clip, in seconds
    duration: float  # seconds

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.times.shape != (len(self.values), 2) or not self.duration > 0:
            raise ValueError(f"values {self.values.shape}, times {self.times.shape}, {self.duration} s")
        object.__setattr__(self, "duration", without_float_error(self.duration))

    @classmethod
    def evenly_spaced(cls, values: np.ndarray, duration: float, rate: float = 0) -> Self:
        """Give the rows even times: `rate` rows a second, or spread over the duration if `rate` is 0."""
        edges = np.arange(len(values) + 1) / (rate or len(values) / duration)
        return cls(values, np.stack([edges[:-1], edges[1:]], axis=1), duration)

    @classmethod
    def timed(cls, values: np.ndarray, duration: float | None, rate: float, where: str) -> Self:
        """Give the rows even times from a user's duration or rate. If both are given, they must agree."""
        duration = duration or len(values) / rate
        check_length(where, duration)
        if rate and abs(len(values) / rate - duration) > max(0.2 * duration, 4 / rate):
            raise InputError(
                f"{where}: {len(values)} rows at --feature-rate {rate:g} last {len(values) / rate:.1f} s, "
                f"but the video lasts {duration:.1f} s"
            )
        return cls.evenly_spaced(values, duration, rate)

    def stretched(self, duration: float) -> Self:
        """Return the same features, with their times scaled to another duration."""
        return replace(self, times=self.times * (duration / self.duration), duration=duration)

    def repeated(self, copies: int) -> Self:
        """Split each clip into `copies` shorter clips that have the same feature."""
        if copies == 1:
            return self
        centres = self.times.mean(1)
        midpoints = (centres[:-1] + centres[1:]) / 2
        borders = np.concatenate([[0], midpoints, [max(self.duration, centres[-1])]])
        edges = np.interp(np.arange(len(centres) * copies + 1) / copies, np.arange(len(borders)), borders)
        return replace(self, values=self.values.repeat(copies, 0), times=np.stack([edges[:-1], edges[1:]], 1))

    def pooled(self, length: int) -> Self:
        """Reduce the video to at most `length` clips, by averaging groups of neighbouring clips."""
        if len(self.values) <= length:
            return self
        edges = np.arange(length + 1) * len(self.values) // length
        sums = np.stack([group.sum(axis=0, dtype=np.float32) for group in np.split(self.values, edges[1:-1])])
        times = np.stack([self.times[edges[:-1], 0], self.times[edges[1:] - 1, 1]], axis=1)
        return replace(self, values=sums / np.diff(edges).astype(np.float32)[:, None], times=times)
