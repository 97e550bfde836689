"""Turns paragraphs into examples, reading each video's features when they are first needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from extractors.features import ClipFeatures
from grounding.batch import Example
from grounding.paragraph import Paragraph

CACHE_BYTES = 2 << 30


@dataclass(frozen=True)
class Corpus:
    features: Callable[[str], ClipFeatures]  # by video
    tokens: Mapping[str, np.ndarray]  # a sentence's rows in `vectors`
    vectors: np.ndarray  # [V, E]

    def example(self, paragraph: Paragraph) -> Example:
        clips = self.features(paragraph.video)
        words = tuple(self.vectors[self.tokens[sentence]] for sentence in paragraph.sentences)
        spans = [span or (np.nan, np.nan) for span in paragraph.clipped(clips.duration).spans]
        return Example(paragraph.video, clips, words, np.array(spans, np.float64))


@dataclass
class FeatureCache:
    """Keeps the first videos that fit. Under shuffled passes, evicting would gain nothing."""

    read: Callable[[str], ClipFeatures]
    room: int = CACHE_BYTES
    kept: dict[str, ClipFeatures] = field(default_factory=dict)

    def __call__(self, video: str) -> ClipFeatures:
        if video in self.kept:
            return self.kept[video]
        clips = self.read(video)
        if clips.values.nbytes <= self.room:
            self.room -= clips.values.nbytes
            self.kept[video] = clips
        return clips
