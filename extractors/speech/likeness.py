"""How like each sentence is to what is said in each second: by meaning, and by exact words."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from extractors.speech.sentence_encoder import embed_cached, is_english
from extractors.speech.transcript import Transcript

STEM_LETTERS = 5
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_ENDING = re.compile(r"(?<=...)(ing|ed|es|e|s)$")


def stems(text: str) -> list[str]:
    """Return the start of each word, without case, accents or a common English ending.

    Each Chinese or Japanese character counts as a word.
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return [_ENDING.sub("", word)[:STEM_LETTERS] for word in _WORD.findall(plain)]


class Speech:
    """The C cues of a video that lasts N whole seconds. What is derived from them is made on first use."""

    def __init__(self, texts: Sequence[str], times: np.ndarray, duration: float) -> None:
        self.texts, self.times, self.duration = texts, times, duration  # times are [C, 2] seconds
        self.seconds = math.ceil(duration)
        self._vectors: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, transcript: Transcript, duration: float) -> "Speech | None":
        """Return the cues that start within a video, or None if there is none."""
        cues = [cue for cue in transcript.cues if cue.start < duration and stems(cue.text)]
        times = np.array([(cue.start, cue.end) for cue in cues], float).clip(0, duration)
        return cls([cue.text for cue in cues], times, duration) if cues else None

    @cached_property
    def is_english(self) -> bool:
        return is_english(self.texts)

    def stretched(self, duration: float) -> "Speech":
        """Return the same words, with their times scaled to another duration."""
        return Speech(self.texts, self.times * (duration / self.duration), duration)

    def vectors(self, encoder: str) -> np.ndarray:
        """[C, E], of unit length."""
        if encoder not in self._vectors:
            self._vectors[encoder] = embed_cached(encoder, self.texts)
        return self._vectors[encoder]

    @cached_property
    def cue_at(self) -> np.ndarray:
        """[N]: the cue that is spoken in each second, or -1. Where cues overlap, the later one counts."""
        cues = np.full(self.seconds, -1)
        for cue, (start, end) in enumerate(self.times.round().astype(int).clip(0).tolist()):
            first = min(start, self.seconds - 1)
            cues[first : max(end, first + 1)] = cue
        return cues

    def by_second(self, values: np.ndarray) -> np.ndarray:
        """Spread [C, ...] values over [N, ...] seconds, less their mean. Silence gets zeros."""
        return np.concatenate([values - values.mean(0), np.zeros_like(values[:1])])[self.cue_at]

    def word_matches(self, sentences: Sequence[str]) -> np.ndarray:
        """[2, K, N]: where each sentence's words are said.

        In the first, a word weighs the logarithm of its rarity. In the second, each word has a weight of 1
        in all, which the places where it is said share.
        """
        matches = np.zeros((2, len(sentences), self.seconds), np.float32)
        for row, sentence in enumerate(sentences):
            for stem in dict.fromkeys(stems(sentence)):
                if seconds := self._seconds_of_stem.get(stem):
                    np.add.at(matches[0, row], seconds, math.log1p(len(self.texts) / len(seconds)) ** 2)
                    np.add.at(matches[1, row], seconds, 1 / len(seconds))
        return matches

    def share_said(self, sentence: str) -> float:
        """Return the share of a sentence's longer words that are said anywhere."""
        longer = [stem for stem in stems(sentence) if len(stem) > 3]
        return sum(stem in self._seconds_of_stem for stem in longer) / max(len(longer), 1)

    @cached_property
    def _seconds_of_stem(self) -> dict[str, list[int]]:
        """A cue's words are taken to be evenly spread over its time."""
        found = defaultdict(list)
        for text, (start, end) in zip(self.texts, self.times.tolist()):
            words = stems(text)
            for place, stem in enumerate(words):
                second = int(start + (end - start) * (place + 0.5) / len(words))
                found[stem].append(min(max(second, 0), self.seconds - 1))
        return dict(found)
