"""A made-up talk, and a stand-in for the sentence encoders that knows only exact words."""

import zlib

import numpy as np
import pytest

from extractors.speech import sentence_encoder
from extractors.speech.likeness import stems
from extractors.speech.transcript import Cue, Transcript
from extractors.support.times import clock

STEPS = ["peel three potatoes", "melt some butter", "whisk fresh eggs", "grate hard cheese"]
STARTS = [20, 60, 100, 140]  # each is talked about for 15 s
DURATION = 180
CHATTER = ["hello my friends", "what lovely weather", "please subscribe today", "we were on holiday"]


def talk(steps=STEPS, starts=STARTS):
    texts = {second: CHATTER[second // 5 % 4] for second in range(0, DURATION, 5)}
    for step, start in zip(steps, starts):
        texts |= {start: f"now {step}", start + 5: step, start + 10: f"{step} well"}
    return Transcript(tuple(Cue(second, second + 5, text) for second, text in texts.items()))


def write_vtt(path, transcript):
    path.parent.mkdir(parents=True, exist_ok=True)
    cues = [f"{clock(cue.start)} --> {clock(cue.end)}\n{cue.text}\n" for cue in transcript.cues]
    path.write_text("\n".join(["WEBVTT\n", *cues]))
    return path


def embed_words(_, texts):
    def vector(stem):
        return np.random.default_rng(zlib.crc32(stem.encode())).standard_normal(sentence_encoder.WIDTH)

    vectors = np.array([sum(map(vector, stems(text))) for text in texts], np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def word_encoder(monkeypatch):
    monkeypatch.setattr(sentence_encoder, "embed", embed_words)
    sentence_encoder.embed_query.cache_clear()
    yield
    sentence_encoder.embed_query.cache_clear()
