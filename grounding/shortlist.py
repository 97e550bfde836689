"""The first step of a search: find the few seconds of a library that are most like a sentence.

A video is cut into *pieces* of like pictures, and each piece is one vector. The product of a piece's vector
with a sentence's is their *match*, which compares across videos and across encoders. It counts the standard
deviations by which the sentence fits the picture better than the reference sentences do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from extractors.features import ClipFeatures

PIECE_SECONDS = 4.0  # on average. Pieces are shorter where the picture changes, and longer where it is still
RIVALS = 8  # the reference sentences that fit a picture best
RIVALRY_WEIGHT = 0.6  # a picture that is like any sentence says less about this one
_INT8 = 127


def unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32, copy=False)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12)


def piece_starts(pictures: np.ndarray, count: int) -> np.ndarray:
    """Return the first row of each of `count` runs of like rows. Neighbours are joined by Ward's rule."""
    starts, sums = np.arange(len(pictures)), pictures
    while (surplus := len(starts) - count) > 0:
        sizes = np.diff(starts, append=len(pictures)).astype(np.float32)
        steps = np.diff(sums / sizes[:, None], axis=0)
        costs = (np.einsum("ij,ij->i", steps, steps) + 1e-4) / (1 / sizes[1:] + 1 / sizes[:-1])
        # A round joins the cheaper pairs, and never two pairs that share a run. Ties go to every other pair.
        order = np.lexsort((np.arange(len(costs)) % 2, costs))
        ranks = np.pad(order.argsort(), 1, constant_values=len(costs))
        is_joined = ranks[1:-1] < np.minimum(ranks[:-2], ranks[2:]).clip(max=surplus)
        pairs, kept = is_joined.nonzero()[0], np.append(True, ~is_joined)
        joined = sums[kept]
        joined[pairs - np.arange(len(pairs))] += sums[pairs + 1]
        starts, sums = starts[kept], joined
    return starts


def picture_vectors(pictures: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return [T, E + 1] for [T, E] pictures. `reference` is [R, E], of unit length."""
    pictures = unit(pictures)
    others = pictures @ (reference - reference.mean(0)).T
    rivalry = np.partition(others, -RIVALS)[:, -RIVALS:].mean(1, keepdims=True)
    scale = np.sqrt(np.square(others).mean(1, keepdims=True)).clip(1e-6)
    return np.hstack([pictures, rivalry]) / scale


def sentence_vectors(sentences: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return [S, E + 1] for [S, E] sentences."""
    return np.pad(unit(sentences) - reference.mean(0), ((0, 0), (0, 1)), constant_values=-RIVALRY_WEIGHT)


class Pieces(NamedTuple):
    """The pieces of one video."""

    vectors: np.ndarray  # [N, E + 1]
    times: np.ndarray  # [N]: the middle of each, in seconds

    @classmethod
    def of(cls, clips: ClipFeatures, reference: np.ndarray) -> Self:
        pictures = unit(clips.values)
        starts = piece_starts(pictures, math.ceil(clips.duration / PIECE_SECONDS))
        lasts = np.append(starts[1:], len(pictures)) - 1
        vectors = picture_vectors(np.add.reduceat(pictures, starts), reference)
        return cls(vectors, (clips.times[starts, 0] + clips.times[lasts, 1]) / 2)


@dataclass(frozen=True)
class Segment:
    """The pieces of many videos, with a byte for each number. A vector is `centre + steps * codes`."""

    codes: np.ndarray  # [N, E + 1] int8, which may be mapped from a file
    centre: np.ndarray  # [E + 1]
    steps: np.ndarray  # [E + 1]
    videos: np.ndarray  # [N]: the number of each piece's video within the segment
    times: np.ndarray  # [N] seconds

    @classmethod
    def pack(cls, videos: Sequence[Pieces]) -> Self:
        vectors = np.concatenate([pieces.vectors for pieces in videos])
        low, high = vectors.min(0), vectors.max(0)
        centre, steps = (low + high) / 2, ((high - low) / (2 * _INT8)).clip(1e-9)
        vectors -= centre
        vectors /= steps
        return cls(
            vectors.round().clip(-_INT8, _INT8).astype(np.int8),
            centre,
            steps,
            np.arange(len(videos), dtype=np.int32).repeat([len(pieces.times) for pieces in videos]),
            np.concatenate([pieces.times for pieces in videos]).astype(np.float32),
        )

    def best(self, sentences: np.ndarray, count: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of each sentence's `count` best pieces, and their matches, as [S, count] each.

        Every piece is compared. A graph or clusters would be faster, but they are built from pictures, and
        lose many answers to a sentence, which lies far from all pictures.
        """
        from usearch.index import MetricKind, search

        weights = sentences * self.steps
        units = np.abs(weights).max(1, keepdims=True).clip(1e-30) / _INT8
        codes, count = (weights / units).round().astype(np.int8), min(count, len(self.codes))
        found = search(self.codes, codes, count, MetricKind.IP, exact=True, threads=threads)
        rows = found.keys.reshape(len(codes), count).astype(np.int64)
        # The matches are computed again, without the rounding of the sentences.
        products = np.stack([self.codes[best] @ weight for best, weight in zip(rows, weights)])
        return rows, products + (sentences @ self.centre)[:, None]


class Hits(NamedTuple):
    """The best pieces for each of S sentences, best first."""

    videos: np.ndarray  # [S, N]: numbers that run through all segments
    times: np.ndarray  # [S, N]
    matches: np.ndarray  # [S, N]


class Shortlist:
    """A library's segments. `usable` is true for each video, numbered through them all, that may be found."""

    def __init__(self, segments: Sequence[Segment], usable: np.ndarray) -> None:
        self.segments, self._usable = segments, usable
        self._firsts = np.cumsum([0, *(segment.videos[-1] + 1 for segment in segments)])
        self._unusable = [int((~usable[first + s.videos]).sum()) for first, s in zip(self._firsts, segments)]

    def best(self, sentences: np.ndarray, count: int, threads: int = 1) -> Hits:
        """Return at most `count` pieces for each of the [S, E + 1] sentence vectors."""
        parts = []
        for first, segment, unusable in zip(self._firsts, self.segments, self._unusable):
            rows, matches = segment.best(sentences, count + unusable, threads)
            videos = first + segment.videos[rows]
            parts.append((videos, segment.times[rows], np.where(self._usable[videos], matches, -np.inf)))
        hits = Hits(*map(np.hstack, zip(*parts)))
        count = min(count, sum(len(segment.codes) for segment in self.segments) - sum(self._unusable))
        order = np.argsort(-hits.matches, axis=1, kind="stable")[:, :count]
        return Hits(*(np.take_along_axis(column, order, 1) for column in hits))
