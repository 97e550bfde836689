from types import SimpleNamespace

import numpy as np
import pytest
import torch

from extractors.features import ClipFeatures
from grounding.corpus import Corpus
from grounding.methods import METHODS
from grounding.paragraph import Paragraph
from tests.helpers import WORDS, story


@pytest.fixture
def world():
    """Twelve videos of different lengths, with paragraphs and sentences of different lengths."""
    rng, features, paragraphs, tokens = np.random.default_rng(0), {}, [], {}
    for n in range(12):
        values, words, spans = story(rng, 8)
        features[str(n)] = ClipFeatures.evenly_spaced(values.repeat(1 + n % 2, axis=0), 12)
        sentences = tuple(" ".join([word] * (1 + n % 2)) for word in words)
        tokens |= {s: np.array([WORDS.index(word) for word in s.split()]) for s in sentences}
        paragraphs.append(Paragraph(str(n), sentences[n % 3 :], tuple(spans[n % 3 :])))
    return _world(features, tokens, paragraphs, len(WORDS))


@pytest.fixture
def slots():
    """Six videos of five equal events, three of them described. Even order alone could tell which."""
    rng, features, paragraphs = np.random.default_rng(0), {}, []
    for n in range(6):
        described = np.sort(rng.choice(5, 3, replace=False))
        events = np.full(5, 12)
        events[described] = rng.choice(12, 3, replace=False)
        features[str(n)] = ClipFeatures.evenly_spaced(np.eye(13, dtype="f4")[events.repeat(2)], 10)
        spans = tuple((2.0 * slot, 2.0 * slot + 2) for slot in described)
        paragraphs.append(Paragraph(str(n), tuple(map(str, events[described])), spans))
    return _world(features, {str(n): np.array([n]) for n in range(12)}, paragraphs, 12)


def _world(features, tokens, paragraphs, words):
    def method(name, **settings):
        quiet = {"hidden": 32, "heads": 2, "feedforward": 32, "input_dropout": 0, "shift_channels": 2}
        entry = METHODS[name.removesuffix(" on a folder")]
        preset = entry.small_data if name not in METHODS else {}
        torch.manual_seed(0)
        return entry.load()(
            entry.config.pick({**preset, **quiet, **settings}), features["0"].values.shape[1], words
        )

    corpus = Corpus(features.__getitem__, tokens, np.eye(words, dtype="f4"))
    return SimpleNamespace(corpus=corpus, paragraphs=paragraphs, method=method)
