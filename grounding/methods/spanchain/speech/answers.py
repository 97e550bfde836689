"""Answers from speech, and the choice for each video between those and the answers from its picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example
from grounding.config import ZeroShotConfig
from grounding.corpus import Corpus
from grounding.heard import Heard
from grounding.methods.base import Answers
from grounding.methods.calibration import Calibration
from grounding.methods.layers import scatter
from grounding.methods.spanchain.chain import rows_by_step
from grounding.methods.spanchain.decoding import Decoded, decode_batch, merge_answers
from grounding.methods.spanchain.grid import Grid, boundaries
from grounding.methods.spanchain.readings import StyleReading, mixed_posteriors
from grounding.methods.spanchain.speech.fitting import fit
from grounding.methods.spanchain.speech.spans import LESSON_SHAPE, SpokenSpans, gather_clues
from grounding.methods.spanchain.speech.styles import CHAPTERS, STEPS
from grounding.paragraph import Paragraph

RELATED = 0.42  # a `Heard.matches` above this is more likely than not about the sentence
PRESENCE_SLOPE = 8.0  # log odds for each unit of a match
PARAGRAPH_SHARE = 0.3  # of a sentence's match that is its paragraph's, since a title such as "Recap" has none
PICTURE_WEIGHT = 0.5  # of the picture's log odds of showing the sentences, against those of the speech
IN_ORDER = 5.0  # the log odds beforehand

FEWEST_SENTENCES = 100  # timed ones, in videos whose speech is about them; with fewer nothing is learned
MOST_PARAGRAPHS = 1000  # that are learned from, since all are kept in memory
PARAGRAPHS_IN_STEP, EPOCHS, LEARNING_RATE, PRIORS = 10, 5, 0.03, (20.0, 20.0)
CLIPS_IN_SPAN = 5  # training needs no finer times than a fifth of a typical span


class Listening(Protocol):
    """What these answers need of a method."""

    config: ZeroShotConfig
    calibration: Calibration
    speech_correction: Tensor | None

    def grid(self, batch: Batch) -> Grid: ...


def answer_with_speech(method: Listening, batch: Batch, look: Callable[[Batch], Answers]) -> Answers:
    """Answer each paragraph from the speech or with `look`, whichever is more clearly about it."""
    mask = batch.sentence_mask
    has_speech = mask.new_tensor([heard is not None for heard in batch.heard])
    unreadable = mask.new_tensor([bool(heard and heard.unreadable) for heard in batch.heard])
    looked = ~has_speech | (batch.clips.flatten(1).any(1) & ~unreadable)
    parts, spoken = [], ~looked
    if looked.any():
        seen = batch.take(looked)[0]
        answers = look(seen)
        assert answers.absent is not None
        shown = ((1 - answers.absent).logit(1e-3) * seen.sentence_mask).sum(1) / seen.sentence_mask.sum(1)
        said = shown.new_tensor([_odds(heard).mean() if heard else -torch.inf for heard in seen.heard])
        # Pictures that show nothing of the paragraph do not make unrelated talk any better.
        spoken[looked] = said > (PICTURE_WEIGHT * shown).clamp(min=0)
        parts.append((looked, answers))
    as_chapters = mask.new_tensor([bool(heard and heard.chapters) for heard in batch.heard])
    for chosen in (spoken & as_chapters, spoken & ~as_chapters):
        if chosen.any():
            parts.append((chosen, _listen(method, batch.take(chosen)[0])))
    return merge_answers(batch, parts)._replace(spoken=spoken[:, None] & mask)


def learn_speech(corpus: Corpus, paragraphs: Sequence[Paragraph], device: torch.device) -> Tensor | None:
    """Return the shifts of STEPS and then the lessons as one vector, or None if too little is spoken."""
    examples: list[Example] = []
    for paragraph in paragraphs:
        if not paragraph.labeled or len(examples) == MOST_PARAGRAPHS:
            continue
        example = corpus.example(paragraph)
        if example.heard and _odds(example.heard).mean() > 0:
            examples.append(_coarse(example, example.heard))
    examples.sort(key=lambda example: len(example.clips.values))
    groups = (examples[n : n + PARAGRAPHS_IN_STEP] for n in range(0, len(examples), PARAGRAPHS_IN_STEP))
    batches = [Batch.collate(group).to(device) for group in groups]
    if sum(int(batch.span_mask.sum()) for batch in batches) < FEWEST_SENTENCES:
        return None
    shifts, lessons = fit(STEPS, batches, max(EPOCHS * len(batches), 40), LEARNING_RATE, PRIORS)
    return torch.cat([shifts, lessons.flatten()])


def _coarse(example: Example, heard: Heard) -> Example:
    """Leave out the pictures, and keep only as many clips as training needs."""
    duration = example.clips.duration
    count = max(round(CLIPS_IN_SPAN * duration / heard.typical), 2)
    return replace(example, clips=ClipFeatures.evenly_spaced(np.zeros((count, 1)), duration))


def _odds(heard: Heard) -> Tensor:
    """[K]: the log odds that the speech is about each sentence."""
    matches = torch.as_tensor(heard.matches, dtype=torch.float32)
    return PRESENCE_SLOPE * (matches.lerp(matches.mean(), PARAGRAPH_SHARE) - RELATED)


def _without_gaps(found: Decoded, batch: Batch) -> Decoded:
    """Put each boundary between chapters at its median. Every rank then has the same answer."""
    mask = batch.sentence_mask
    coverage = scatter(found.coverage, mask)
    so_far = coverage.cumsum(1)  # [B, K, T]: the chance that a clip is in this chapter or an earlier one
    ends = ((so_far >= so_far[:, -1:] / 2) & batch.clip_mask[:, None]).sum(2)
    edges = boundaries(batch).gather(1, F.pad(ends, (1, 0)))
    spans = torch.stack([edges[:, :-1], edges[:, 1:]], 2)[mask]
    return found._replace(seconds=spans[:, None].expand_as(found.seconds))


def _listen(method: Listening, batch: Batch) -> Answers:
    """Answer from speech alone. Either all paragraphs are chapters, or none is."""
    heard = [each for each in batch.heard if each]
    style, lessons = CHAPTERS if heard[0].chapters else STEPS, None
    if method.speech_correction is not None and not heard[0].chapters:
        shifts, rest = method.speech_correction.tensor_split([style.count()])
        style, lessons = style.shifted(shifts), rest.view(LESSON_SHAPE)
    grid, (order, rows) = method.grid(batch), rows_by_step(batch.sentence_mask)
    spans = SpokenSpans(style, batch, gather_clues(batch, lessons is not None), grid, lessons)
    ordered = heard[0].chapters or not method.config.unordered
    reading = StyleReading(spans, order, rows, ordered)
    in_order = (IN_ORDER + reading.order_fit).sigmoid() * ordered
    unordered = (1 - in_order) * (spans.sizes.sentences > 1)
    if heard[0].chapters:
        in_order = torch.ones_like(in_order)
    weights = torch.stack([in_order, 1 - in_order], 1)[order, None]
    posteriors = mixed_posteriors([reading], weights, rows)
    found = decode_batch(batch, grid, posteriors, method.config.top_k, method.config.nms_iou)
    if heard[0].chapters:
        found = _without_gaps(found, batch)
    presence = torch.cat([_odds(each) for each in heard]).to(in_order.device)
    return found.answers(batch.sentence_mask, presence, unordered, method.calibration)
