"""Ranks moments across the videos of a library: a shortlist, then the method's own decoding."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from extractors.features import ClipFeatures
from extractors.support.errors import InputError
from extractors.support.progress import progress_bar
from grounding.corpus import Corpus
from grounding.found import Found
from grounding.grounder import Grounder
from grounding.moments import UNORDERED_ABOVE, EncodedVideo
from grounding.paragraph import Paragraph
from grounding.predict import Predictions, predict
from grounding.pretrained import PretrainedModel
from grounding.shortlist import Hits, Shortlist, picture_vectors, sentence_vectors
from grounding.spans import overlap_and_hull

if TYPE_CHECKING:
    from extractors.speech.likeness import Speech

EXCERPT_SECONDS = 40.0  # a sentence is decoded on this much of a long video, around a piece that it matches
WHOLE_SECONDS = 60.0  # a video up to this length is decoded whole
SPARE_CANDIDATES = 10  # excerpts or videos that are decoded, beyond the number of answers asked for
PIECES_PER_EXCERPT = 20  # that are asked of the shortlist, since an excerpt or a short video has several
PIECES_FOR_PARAGRAPHS = 1000  # for each sentence, at least
MOST_OVERLAP = 0.3  # an answer's IoU with a better one
USUAL_IOU = 0.4  # for a method that gives no confidence
_CANDIDATES_AT_ONCE, _BYTES_AT_ONCE = 64, 1 << 27


class Weights(NamedTuple):
    """They turn the clues about an answer into the log odds that it is right."""

    match: float  # of the best picture in the span
    presence: float  # the method's log odds that the sentence is in the video
    iou: float  # the logarithm of the method's confidence
    offset: float


# Fitted on training videos. A paragraph takes the mean over its sentences.
SENTENCE_WEIGHTS = Weights(0.72, 0.41, 1.7, -4.5)
PARAGRAPH_WEIGHTS = Weights(1.4, 0.8, 1.0, -5.3)


@dataclass(frozen=True)
class Collection:
    """What is searched. Without an encoder there is no shortlist, and every video is decoded."""

    videos: Sequence[str]  # by their numbers in the shortlist; empty for one that must not be found
    read: Callable[[str], ClipFeatures]
    recipe: dict[str, Any]  # of the features
    shortlist: Shortlist | None
    reference: np.ndarray  # [R, E]
    speech: "Mapping[str, Speech]" = field(default_factory=dict)  # of the videos that have a transcript


class _Candidate(NamedTuple):
    video: str
    duration: float  # of the whole video
    offset: float  # where `clips` start in it
    clips: ClipFeatures


class _Answer(NamedTuple):
    odds: float
    video: str
    duration: float
    spans: np.ndarray  # [K, 2] seconds in the whole video
    said: Sequence[str] | None = None  # for each sentence, if the answer rests on speech


class Ranker(Grounder):
    """A `Grounder` that also answers across videos."""

    def rank(self, collection: Collection, sentences: Sequence[str], top: int, index: int = 0) -> list[Found]:
        """Return the `top` best moments of a sentence, or the best videos of a paragraph with its moments."""
        words = self._encode_text(sentences)
        if collection.speech and not all(map(words.has_known_word, sentences)):
            vectors, candidates = None, iter(list[_Candidate]())  # only speech can answer in this language
        elif collection.shortlist:
            rows = [words.rows[sentence][0] for sentence in sentences]
            vectors = sentence_vectors(words.vectors[rows], collection.reference)
            candidates = _shortlisted(collection, collection.shortlist, vectors, top + SPARE_CANDIDATES)
        else:
            vectors, candidates = None, _every_video(collection)
        answers = self._spoken(collection, sentences, top) if collection.speech else []
        while some := _next_few(candidates):
            answers = _best_apart([*answers, *self._answers(collection, some, sentences, vectors)], top)
        return [
            Found(
                index,
                sentence,
                rank,
                video,
                start,
                end,
                float(1 / (1 + np.exp(-odds))),
                part,
                duration,
                said[part] if said else None,
            )
            for rank, (odds, video, duration, spans, said) in enumerate(answers, 1)
            for part, (sentence, (start, end)) in enumerate(zip(sentences, spans.tolist()))
        ]

    def _spoken(self, collection: Collection, sentences: Sequence[str], top: int) -> list[_Answer]:
        from grounding.spoken_search import spoken_answers

        found = spoken_answers(self._method, collection.speech, sentences, top)
        return _best_apart([_Answer(a.odds, a.video, a.clips.duration, a.spans, a.said) for a in found], top)

    def _answers(
        self,
        collection: Collection,
        candidates: Sequence[_Candidate],
        sentences: Sequence[str],
        vectors: np.ndarray | None,
    ) -> Iterator[_Answer]:
        """Yield each candidate's ranked answers to a sentence, or its best one to a paragraph in order."""
        decoded, count = self._decode(collection, candidates, sentences), len(sentences)
        if vectors is None and decoded.absent is None:
            raise InputError(
                f"{self.model.folder}: {self.manifest.method} on these features cannot tell whether a "
                "sentence is in a video. Search with SpanChain, or with a model trained with --encoder"
            )
        for number, (video, duration, offset, clips) in enumerate(candidates):
            rows = slice(number * count, (number + 1) * count)
            columns: list[Any] = [None if column is None else column[rows] for column in decoded]
            found = Predictions(*columns)
            odds = log_odds(found, clips, vectors, collection.reference)
            spans = (found.spans + offset).clip(0, duration)
            if count == 1:
                for rank, value in enumerate(odds[0]):
                    yield _Answer(value, video, duration, spans[:, rank])
            elif _is_in_order(found):
                yield _Answer(odds[:, 0].mean(), video, duration, spans[:, 0])

    def _decode(
        self, collection: Collection, candidates: Sequence[_Candidate], sentences: Sequence[str]
    ) -> Predictions:
        # Any features in an encoder's space suit a model with no training, however they were sampled.
        recipe = self.manifest.features if isinstance(self.model, PretrainedModel) else collection.recipe
        inputs = [self._method_input(EncodedVideo(c.video, c.clips, recipe)) for c in candidates]
        size, words = self.manifest.settings["max_sentences"] or len(sentences), self._encode_text(sentences)
        groups = [tuple(sentences[first : first + size]) for first in range(0, len(sentences), size)]
        paragraphs = [Paragraph(str(n), g, (None,) * len(g)) for n in range(len(inputs)) for g in groups]
        return predict(self._method, Corpus(lambda n: inputs[int(n)], words.rows, words.vectors), paragraphs)


def reference_vectors(encoder: str, weights: Path | None) -> np.ndarray:
    """Return an encoder's [R, E] vectors of the reference sentences, of unit length."""
    model = PretrainedModel(encoder, torch.device("cpu"), weights)
    return model.load_method(model.text_encoder.width).get_buffer("reference").numpy()


def log_odds(
    found: Predictions, clips: ClipFeatures, vectors: np.ndarray | None, reference: np.ndarray
) -> np.ndarray:
    """[K, ranks]: the log odds that each answer is right, on a scale that holds for every video."""
    weights = SENTENCE_WEIGHTS if len(found.spans) == 1 else PARAGRAPH_WEIGHTS
    ious = np.full(found.spans.shape[:2], USUAL_IOU) if found.confidence is None else found.confidence
    odds = weights.offset + weights.iou * np.log(ious + 1e-3)
    # The match and the presence are on much the same scale, so one stands in where the other is missing.
    both = weights.match + weights.presence
    if found.absent is not None:
        absent = found.absent.clip(1e-4, 1 - 1e-4)[:, None]
        odds += (both if vectors is None else weights.presence) * np.log(1 / absent - 1)
    if vectors is not None:
        matches = vectors @ picture_vectors(clips.values, reference).T  # [K, T]
        centres = clips.times.mean(1)
        outside = np.maximum(found.spans[..., :1] - centres, centres - found.spans[..., 1:]).clip(0)
        inside = outside <= outside.min(2, keepdims=True)  # the nearest clip, if the span holds none
        best = np.where(inside, matches[:, None], -np.inf).max(2)
        odds += (both if found.absent is None else weights.match) * best
    return odds


def _is_in_order(found: Predictions) -> bool:
    if found.unordered is not None:
        return bool(found.unordered.max() <= UNORDERED_ABOVE)
    best = found.spans[:, 0]
    return bool((best[1:, 1] > best[:-1, 0]).all())  # no sentence is over before the one before it starts


def _next_few(candidates: Iterator[_Candidate]) -> list[_Candidate]:
    """Take as many candidates as are decoded together. Long videos go fewer at a time."""
    few, size = [], 0
    for candidate in islice(candidates, _CANDIDATES_AT_ONCE):
        few.append(candidate)
        if (size := size + candidate.clips.values.nbytes) > _BYTES_AT_ONCE:
            break
    return few


def _every_video(collection: Collection) -> Iterator[_Candidate]:
    videos = list(filter(None, collection.videos))
    with progress_bar("Search", len(videos), "video", delay=2) as bar:
        for video in videos:
            yield _whole(video, collection.read(video))
            bar.update()


def _whole(video: str, clips: ClipFeatures) -> _Candidate:
    return _Candidate(video, clips.duration, 0.0, clips)


def _shortlisted(
    collection: Collection, shortlist: Shortlist, vectors: np.ndarray, count: int
) -> Iterator[_Candidate]:
    pieces = max(count * PIECES_PER_EXCERPT, PIECES_FOR_PARAGRAPHS if len(vectors) > 1 else 0)
    hits = shortlist.best(vectors, pieces, torch.get_num_threads())
    if len(vectors) == 1:
        return islice(_excerpts(collection, hits), count)
    videos = [collection.videos[number] for number in best_videos(hits)[:count]]
    return (_whole(video, collection.read(video)) for video in videos)


def best_videos(hits: Hits) -> np.ndarray:
    """Order videos by the sum of each sentence's best match. Where it has no hit, its worst one counts."""
    videos, places = np.unique(hits.videos, return_inverse=True)
    best = hits.matches[:, -1:].repeat(len(videos), 1)
    np.maximum.at(best, (np.arange(len(best))[:, None], places.reshape(hits.videos.shape)), hits.matches)
    return videos[np.argsort(-best.sum(0), kind="stable")]


def _excerpts(collection: Collection, hits: Hits) -> Iterator[_Candidate]:
    """Yield the surroundings of one sentence's hits, best first. A hit that is covered already is passed."""
    covered: dict[str, list[tuple[float, float]]] = defaultdict(list)
    read = lru_cache(maxsize=4)(collection.read)
    for number, time in zip(hits.videos[0].tolist(), hits.times[0].tolist()):
        video = collection.videos[number]
        if any(start <= time <= end for start, end in covered[video]):
            continue
        clips = read(video)
        is_whole = clips.duration <= WHOLE_SECONDS
        reach = np.inf if is_whole else 0.4 * EXCERPT_SECONDS  # a hit at an excerpt's edge gets its own
        covered[video].append((time - reach, time + reach))
        yield _whole(video, clips) if is_whole else _around(video, clips, time)


def _around(video: str, clips: ClipFeatures, time: float) -> _Candidate:
    start = min(max(time - EXCERPT_SECONDS / 2, 0), clips.duration - EXCERPT_SECONDS)
    first, last = np.searchsorted(clips.times.mean(1), [start, start + EXCERPT_SECONDS]).tolist()
    first = min(first, len(clips.times) - 1)
    rows = slice(first, max(last, first + 1))
    offset = float(clips.times[first, 0])
    times = clips.times[rows] - offset
    excerpt = replace(clips, values=clips.values[rows].copy(), times=times, duration=float(times[-1, 1]))
    return _Candidate(video, clips.duration, offset, excerpt)


def _best_apart(answers: Sequence[_Answer], top: int) -> list[_Answer]:
    """Return the best answers, without any that mostly repeats a better one."""
    kept: list[_Answer] = []
    for answer in sorted(answers, key=lambda answer: -answer.odds):
        rivals = [other.spans[0] for other in kept if other.video == answer.video]
        overlaps, hulls = overlap_and_hull(answer.spans[0], np.reshape(rivals, (-1, 2)), np)
        if (overlaps <= MOST_OVERLAP * hulls).all():
            kept.append(answer)
        if len(kept) == top:
            break
    return kept
