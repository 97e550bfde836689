"""Controls: inputs in which the video or the words are swapped for wrong ones.

The score that a model keeps on these inputs does not come from matching the words to the video.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from extractors.features import ClipFeatures
from grounding.corpus import Corpus
from grounding.paragraph import Paragraph

if TYPE_CHECKING:
    from extractors.speech.likeness import Speech


def wrong_video(corpus: Corpus, donors: Sequence[Paragraph]) -> Corpus:
    """Return a corpus in which each video of `donors` has another's features and speech, stretched to fit."""
    videos = list(dict.fromkeys(p.video for p in donors))
    videos = [videos[i] for i in np.random.default_rng(0).permutation(len(videos))]
    other = dict(zip(videos, videos[1:] + videos[:1]))

    def features(video: str) -> ClipFeatures:
        return corpus.features(other[video]).stretched(corpus.features(video).duration)

    if not (listener := corpus.listener):
        return replace(corpus, features=features)

    def speech(video: str) -> "Speech | None":
        said = listener.speech(other[video])
        return said.stretched(corpus.features(video).duration) if said else None

    return replace(corpus, features=features, listener=replace(listener, speech=speech))


def wrong_words(paragraphs: Sequence[Paragraph], donors: Sequence[Paragraph]) -> list[Paragraph]:
    """Replace every sentence by a random one from another video of `donors`."""
    rng = np.random.default_rng(0)
    pool = sorted((p.video, sentence) for p in donors for sentence in p.sentences)
    pool_videos = np.array([video for video, _ in pool])
    swapped = []
    for paragraph in paragraphs:
        first, last = (
            pool_videos.searchsorted(paragraph.video),
            pool_videos.searchsorted(paragraph.video, "right"),
        )
        draws = rng.integers(len(pool) - (last - first), size=len(paragraph.sentences))
        draws[draws >= first] += last - first  # skip the sentences of this video
        swapped.append(replace(paragraph, sentences=tuple(pool[i][1] for i in draws)))
    return swapped


def half_wrong_words(
    paragraphs: Sequence[Paragraph], donors: Sequence[Paragraph]
) -> tuple[list[Paragraph], np.ndarray]:
    """Return two copies of each paragraph with some sentences swapped, and a mask of the swapped sentences.

    Each sentence is swapped in exactly one of the two copies, chosen at random.
    """
    rng, mixed, swapped = np.random.default_rng(0), [], []
    for original, wrong in zip(paragraphs, wrong_words(paragraphs, donors)):
        coin = rng.random(len(original.sentences)) < 0.5
        for chosen in (coin, ~coin):
            sentences = tuple(
                b if swap else a for a, b, swap in zip(original.sentences, wrong.sentences, chosen)
            )
            mixed.append(replace(original, sentences=sentences))
            swapped.append(chosen)
    return mixed, np.concatenate(swapped)
