"""Inputs with the video or the words swapped. What a model keeps of its score there, it did not earn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extractors.features import ClipFeatures
from grounding.corpus import Corpus
from grounding.paragraph import Paragraph


def wrong_video(corpus: Corpus, donors: Sequence[Paragraph]) -> Corpus:
    """Each video of `donors` shows another one's features, stretched to its own duration."""
    videos = list(dict.fromkeys(p.video for p in donors))
    videos = [videos[i] for i in np.random.default_rng(0).permutation(len(videos))]
    other = dict(zip(videos, videos[1:] + videos[:1]))

    def features(video: str) -> ClipFeatures:
        return corpus.features(other[video]).stretched(corpus.features(video).duration)

    return replace(corpus, features=features)


def wrong_words(paragraphs: Sequence[Paragraph], donors: Sequence[Paragraph]) -> list[Paragraph]:
    """Each paragraph with as many sentences, drawn from the other videos of `donors`."""
    rng = np.random.default_rng(0)
    pool = sorted((p.video, sentence) for p in donors for sentence in p.sentences)
    owners = np.array([video for video, _ in pool])
    swapped = []
    for paragraph in paragraphs:
        first, last = owners.searchsorted(paragraph.video), owners.searchsorted(paragraph.video, "right")
        draws = rng.integers(len(pool) - (last - first), size=len(paragraph.sentences))
        draws[draws >= first] += last - first  # step over the video's own
        swapped.append(replace(paragraph, sentences=tuple(pool[i][1] for i in draws)))
    return swapped


def some_wrong_words(
    paragraphs: Sequence[Paragraph], donors: Sequence[Paragraph]
) -> tuple[list[Paragraph], np.ndarray]:
    """The paragraphs twice over, so that each sentence is once itself and once swapped, among others of both
    kinds. Also which of their sentences are the swapped ones."""
    rng, mixed, swapped = np.random.default_rng(0), [], []
    for own, wrong in zip(paragraphs, wrong_words(paragraphs, donors)):
        heads = rng.random(len(own.sentences)) < 0.5
        for chosen in (heads, ~heads):
            sentences = tuple(b if swap else a for a, b, swap in zip(own.sentences, wrong.sentences, chosen))
            mixed.append(replace(own, sentences=sentences))
            swapped.append(chosen)
    return mixed, np.concatenate(swapped)
