"""Finds moments in what is said across videos: the best matching transcripts, then the usual decoding."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from extractors.features import ClipFeatures
from extractors.speech.likeness import Speech
from grounding.corpus import Corpus
from grounding.heard import Heard, Listener
from grounding.methods.base import Method
from grounding.moments import UNORDERED_ABOVE
from grounding.paragraph import Paragraph
from grounding.predict import predict

# At this match, a video is as likely to be the right one as to be another on a like subject.
EVEN_MATCH, MATCH_SLOPE = 0.65, 10.0
LEAST_MATCH = 0.35  # below this, the talk is about something else


class SpokenAnswer(NamedTuple):
    odds: float  # the log odds that it is right
    video: str
    clips: ClipFeatures
    spans: np.ndarray  # [K, 2] seconds
    said: list[str]  # for each sentence


def spoken_answers(
    method: Method, speeches: Mapping[str, Speech], sentences: Sequence[str], videos: int
) -> Iterator[SpokenAnswer]:
    """Yield the answers in the `videos` that match best: all to a sentence, or the best to a paragraph."""
    heard = {video: Heard(speech, sentences) for video, speech in speeches.items()}
    matches = {video: float(each.matches.mean()) for video, each in heard.items()}
    rows = {sentence: np.zeros(1, int) for sentence in sentences}
    for video in sorted(matches, key=lambda video: -matches[video])[:videos]:
        if matches[video] < LEAST_MATCH:
            return
        speech = speeches[video]
        blank = {video: ClipFeatures.evenly_spaced(np.zeros((speech.seconds, 1)), speech.duration)}
        blank[video] = method.condense(blank[video])
        corpus = Corpus(blank.__getitem__, rows, np.zeros((1, 1)), Listener(speeches.get))
        found = predict(method, corpus, [Paragraph(video, tuple(sentences), (None,) * len(sentences))])
        assert found.confidence is not None and found.unordered is not None
        if found.unordered.max() > UNORDERED_ABOVE:
            continue
        right_video = 1 / (1 + np.exp(-MATCH_SLOPE * (matches[video] - EVEN_MATCH)))
        for rank in range(found.spans.shape[1] if len(sentences) == 1 else 1):
            chance, spans = right_video * found.confidence[:, rank].mean() + 1e-9, found.spans[:, rank]
            said = [heard[video].quote(row, *span) for row, span in enumerate(spans)]
            yield SpokenAnswer(float(np.log(chance / (1 - chance))), video, blank[video], spans, said)
