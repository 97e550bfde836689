"""Temporal IoU, recall, and intervals from resampling videos. Scores are in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from extractors.support.errors import InputError
from extractors.support.settings import Config, setting

RESAMPLES = 1000
ROUNDING = (
    2e-3  # seconds; Matroska rounds times to milliseconds, so a span this far out is not called clipped
)
# What a hit must exceed, from the threshold. Rounding, even of float32 times, never lifts a tie above it.
_SLACK = {"gt": 1e-6, "ge": -1e-12}
RULES = {"gt": "IoU > threshold", "ge": "IoU >= threshold"}


@dataclass(frozen=True)
class ScoreConfig(Config):
    thresholds: str = setting("0.3,0.5,0.7", "IoU thresholds of recall, separated by commas")
    threshold_rule: str = setting(
        "gt", "A hit is above the threshold (gt), or at least it (ge)", choices=(*RULES,)
    )
    discounted: bool = setting(False, "Also give discounted recall, as for out-of-distribution splits")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            valid = all(0 < level <= 1 for level in self.levels)
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"--thresholds must be like 0.3,0.5,0.7, not {self.thresholds!r}")

    @property
    def levels(self) -> list[float]:
        return [float(level) for level in self.thresholds.split(",")]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU of [..., 2] spans. An empty, reversed or absent (NaN) span overlaps nothing."""
    overlap = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    hull = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return np.divide(overlap, hull, out=np.zeros(overlap.shape), where=overlap > 0)


def hits(ious: np.ndarray, level: float, rule: str) -> np.ndarray:
    return ious > level + _SLACK[rule]


def fifths(confidence: np.ndarray, ious: np.ndarray) -> list[dict[str, float]]:
    """The mean confidence and IoU of each fifth of the queries, least confident first. Not in percent."""
    parts = np.array_split(confidence.argsort(kind="stable"), min(5, len(ious)))
    return [{"confidence": float(confidence[part].mean()), "iou": float(ious[part].mean())} for part in parts]


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive case scores above a negative one, a tie counting half. Not in percent."""
    negatives = np.sort(scores[~positive])
    below = negatives.searchsorted(scores[positive]) + negatives.searchsorted(scores[positive], "right")
    return float(below.mean() / 2 / len(negatives))


class Scorer:
    """Scores any number of answers to one set of queries, all on the same resampled videos."""

    def __init__(
        self, videos: Sequence[str], truth: np.ndarray, durations: np.ndarray, config: ScoreConfig
    ) -> None:
        """For Q queries: `truth` is [Q, 2] seconds; `durations` is [Q], infinite where unknown."""
        self.config, self.ends = config, durations[:, None]
        self.truth = np.clip(truth, 0, self.ends)
        self.clipped = int((abs(self.truth - truth) > ROUNDING).any(1).sum())
        self.empty = int((self.truth[:, 0] >= self.truth[:, 1]).sum())
        names, self.video_of = np.unique(videos, return_inverse=True)
        self.videos, rng = len(names), np.random.default_rng(0)
        draws = (rng.integers(self.videos, size=self.videos) for _ in range(RESAMPLES))
        self.copies = np.array([np.bincount(draw, minlength=self.videos) for draw in draws], np.float64)
        self.queries = self.copies @ np.bincount(self.video_of)  # in each resample

    def ious(self, spans: np.ndarray) -> np.ndarray:
        """[Q, ranks, 2] to [Q, ranks]."""
        return iou(np.clip(spans, 0, self.ends[:, None]), self.truth[:, None])

    def discounts(self, spans: np.ndarray) -> np.ndarray:
        """Yuan et al. 2021: (1 - start error)(1 - end error) of [Q, 2] answers, in shares of the video."""
        if (np.isinf(self.ends) & ~np.isnan(spans)).any():
            raise InputError("--discounted needs every video's duration")
        return np.nan_to_num((1 - abs(np.clip(spans, 0, self.ends) - self.truth) / self.ends).prod(1))

    def interval(self, values: np.ndarray) -> list[float]:
        """The 95% interval of the mean of one value for each query."""
        means = self.copies @ np.bincount(self.video_of, values) / self.queries
        return (100 * np.percentile(means, [2.5, 97.5])).tolist()

    def score(self, spans: np.ndarray) -> dict[str, Any]:
        ious = self.ious(spans)
        values = {}
        for top in (1, 5) if ious.shape[1] > 1 else (1,):
            best = ious[:, :top].max(1)
            for level in self.config.levels:
                values[f"r{top}@{level:g}"] = hits(best, level, self.config.threshold_rule)
        if self.config.discounted:
            discounts = self.discounts(spans[:, 0])
            values |= {f"dr1@{level:g}": values[f"r1@{level:g}"] * discounts for level in self.config.levels}
        values["miou"] = ious[:, 0]
        scores: dict[str, Any] = {name: 100 * float(value.mean()) for name, value in values.items()}
        return scores | {"intervals": {name: self.interval(value) for name, value in values.items()}}
