"""What a video's speech says about a paragraph, as arrays that do not depend on any model's weights."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from extractors.speech.likeness import Speech
from extractors.speech.sentence_encoder import MULTILINGUAL, embed_query

STEP_SECONDS, STEP_ROOM, STEP_POWER = 15.0, 33.0, 0.6  # a step's usual length, when it has this much room
WINDOWS = (-5, -2, -1, 0, 1, 2, 5)  # the edges of the stretches around a moment, in units
TOPIC_UNITS = 4  # that are compared on each side of a change of topic
MULTILINGUAL_EXCESS = 0.06  # by which its cosines are higher than the English encoder's
WORDS_WEIGHT = 0.3  # in a match, against the cosine
QUOTE_CHARACTERS = 200
SIGNALS = ("meaning", "words", "rare words", "best other sentence", "anyone speaks")
CLUES = len(SIGNALS) * (len(WINDOWS) - 1) + 4


@dataclass(frozen=True, eq=False)
class Heard:
    """K sentences against a video's speech. Nothing is computed until it is asked for."""

    speech: Speech
    sentences: Sequence[str]
    chapters: bool = False  # whether the sentences are known to cover the video, in order
    unreadable: bool = False  # whether the encoder of the pictures cannot read some of them

    @cached_property
    def encoder(self) -> str:
        return embed_query(tuple(self.sentences), self.speech.is_english)[0]

    @cached_property
    def vectors(self) -> np.ndarray:
        """[K, E], of the sentences."""
        return embed_query(tuple(self.sentences), self.speech.is_english)[1]

    @cached_property
    def cosines(self) -> np.ndarray:
        """[C, K], of the cues with the sentences."""
        return self.speech.vectors(self.encoder) @ self.vectors.T

    @cached_property
    def matches(self) -> np.ndarray:
        """[K]: how well each sentence is matched anywhere in the speech, on one scale for all videos."""
        best = self.cosines.max(0) - (MULTILINGUAL_EXCESS if self.encoder == MULTILINGUAL else 0)
        return best + WORDS_WEIGHT * np.array([self.speech.share_said(s) for s in self.sentences])

    def quote(self, sentence: int, start: float, end: float) -> str:
        """Return the cue of a span that is most like a sentence, or the nearest cue if it holds none."""
        starts, ends = self.speech.times.T
        distances = np.maximum(starts - end, start - ends)
        near = distances < 0 if distances.min() < 0 else distances == distances.min()
        text = self.speech.texts[int(np.where(near, self.cosines[:, sentence], -np.inf).argmax())]
        return text if len(text) <= QUOTE_CHARACTERS else f"{text[:QUOTE_CHARACTERS]}..."

    @property
    def typical(self) -> float:
        """The seconds that a sentence's span usually lasts."""
        duration, count = self.speech.duration, len(self.sentences)
        if self.chapters:
            return duration / count
        return STEP_SECONDS * (duration / (count + 2) / STEP_ROOM) ** STEP_POWER

    @property
    def unit(self) -> float:
        """The seconds over which speech is averaged. So a lecture looks like a short video, only slower."""
        return max(self.typical / (10 if self.chapters else 4), 1.0)

    def clues(self, times: np.ndarray) -> np.ndarray:
        """[K, len(times), CLUES]: each signal in each window around a time, then the clues of the time."""
        means = _window_means(self._signals(), times[:, None] + self.unit * np.array(WINDOWS))
        windows = means.transpose(1, 2, 0, 3).reshape(len(self.sentences), len(times), -1)
        starts = np.sort(self.speech.times[:, 0])
        after = starts.searchsorted(times).clip(max=len(starts) - 1)
        to_cue = np.minimum(abs(starts[after] - times), abs(starts[(after - 1).clip(0)] - times))
        # Steps shun the start and the end of a video. Chapters are everywhere.
        place = (2 * times / self.speech.duration - 1) * (not self.chapters)
        shared = np.stack([self._topic_changes(times), np.exp(-to_cue), place, place**4], 1)
        return np.concatenate([windows, np.tile(shared, (len(windows), 1, 1))], 2, dtype=np.float32)

    def said_around(self, times: np.ndarray, before: float, after: float) -> np.ndarray:
        """[len(times), E]: the mean vector of what is said from `before` units earlier to `after` later."""
        edges = times[:, None] + self.unit * np.array([-before, after])
        return np.diff(_interpolated(self._running_vectors, edges))[..., 0].T / (self.unit * (before + after))

    @cached_property
    def _running_vectors(self) -> np.ndarray:
        return _running(self.speech.by_second(self.speech.vectors(self.encoder)).T)

    def _signals(self) -> np.ndarray:
        """[SIGNALS, K, N] for each second, on scales that hold for any encoder and any length of video."""
        speech = self.speech
        raw = np.concatenate([speech.by_second(self.cosines).T[None], speech.word_matches(self.sentences)])
        around = np.arange(speech.seconds)[:, None] + 0.5 + self.unit * np.array([-0.5, 0.5])
        smooth = _window_means(raw - raw.mean(2, keepdims=True), around)[..., 0]
        # A sentence that stands out nowhere must not be scaled up to look like one that does.
        variance = smooth.var(2, keepdims=True)
        likenesses = np.arcsinh(smooth / np.sqrt((variance + variance.mean(1, keepdims=True)) / 2 + 1e-9))
        both = likenesses[:2].mean(0)
        second, best = np.sort(np.pad(both, ((0, 1), (0, 0))), 0)[-2:]
        rival = np.where(both == best, second, best)
        signals = np.stack([*likenesses, rival, np.broadcast_to(speech.cue_at >= 0, both.shape)])
        return signals - signals.mean(2, keepdims=True)

    def _topic_changes(self, times: np.ndarray) -> np.ndarray:
        before, after = self.said_around(times, TOPIC_UNITS, 0), self.said_around(times, 0, TOPIC_UNITS)
        lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
        changes = -(before * after).sum(1) / (lengths + 1e-4)
        return (changes - changes.mean()) / (changes.std() + 1e-3)


@dataclass(frozen=True)
class Listener:
    """The speech of a corpus's videos, and how it is asked."""

    speech: Callable[[str], Speech | None]  # given a video's name
    unreadable: Collection[str] = ()  # sentences that the encoder of the pictures cannot read
    chapters: Collection[str] = ()  # videos whose one paragraph is asked for as chapters

    def hear(self, video: str, sentences: Sequence[str]) -> Heard | None:
        if not (speech := self.speech(video)):
            return None
        return Heard(speech, sentences, video in self.chapters, any(s in self.unreadable for s in sentences))


def _running(values: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros_like(values[..., :1]), values.cumsum(-1)], -1)


def _interpolated(running: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Read running sums at any times. Nothing is added before the video or after it."""
    last = running.shape[-1] - 1
    times = times.clip(0, last)
    whole = times.astype(int).clip(max=last - 1)
    part = (times - whole).astype(np.float32)
    return running[..., whole] * (1 - part) + running[..., whole + 1] * part


def _window_means(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Average [..., N] values for each second between [M, W + 1] edges, which gives [..., M, W]."""
    return np.diff(_interpolated(_running(values), edges)) / np.diff(edges).astype(np.float32)
