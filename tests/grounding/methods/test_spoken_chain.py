"""Speech in the chain. The pictures are made up, and the sentence encoder is a stand-in."""

import numpy as np
import pytest
import torch

from extractors.features import ClipFeatures
from extractors.speech.likeness import Speech
from grounding.config import PretrainedSpanChainConfig, ZeroShotConfig
from grounding.corpus import Corpus
from grounding.heard import Listener
from grounding.methods.spanchain.pretrained import PretrainedSpanChain
from grounding.methods.spanchain.zeroshot import ZeroShot
from grounding.paragraph import Paragraph
from grounding.predict import as_chapters, predict
from grounding.scoring.controls import wrong_video
from grounding.scoring.metrics import iou
from tests.spoken import DURATION, STARTS, STEPS, talk, word_encoder  # noqa: F401

pytestmark = pytest.mark.usefixtures("word_encoder")
WIDTH = 32
SAID = np.array([(start, start + 15) for start in STARTS], float)
SHOWN = np.array([(0, 45), (45, 90), (90, 135), (135, 180)], float)
PICTURES, BLANK = np.eye(WIDTH)[np.arange(DURATION) // 45], np.zeros((DURATION, WIDTH))


def model(kind=ZeroShot, config=ZeroShotConfig):
    torch.manual_seed(0)
    method = kind(config(), WIDTH, WIDTH)
    method.set_reference_sentences(torch.randn(method.reference.shape))
    return method


def corpus(videos, **asked):
    """`videos` has the pictures and the transcript of each."""
    speech = {name: said and Speech.of(said, DURATION) for name, (_, said) in videos.items()}
    return Corpus(
        lambda name: ClipFeatures.evenly_spaced(videos[name][0], DURATION),
        {step: np.array([row]) for row, step in enumerate(STEPS)},
        np.eye(WIDTH),
        Listener(speech.get, **asked) if any(speech.values()) else None,
    )


def paragraphs(names, steps=STEPS, spans=SAID):
    return [Paragraph(name, tuple(steps), tuple(map(tuple, spans))) for name in names]


def test_each_video_of_a_batch_is_answered_from_what_is_about_the_paragraph():
    others = np.eye(WIDTH)[10 + np.arange(DURATION) // 30]
    videos = {"a": (BLANK, talk()), "b": (PICTURES, talk([])), "c": (others, talk()), "d": (PICTURES, None)}
    answers = predict(model(), corpus(videos), paragraphs(videos))
    assert answers.spoken[::4].tolist() == [1, 0, 1, 0]
    assert iou(answers.spans[:, 0], np.concatenate([SAID, SHOWN] * 2)).min() > 0.5
    silent = predict(model(), corpus({"b": (PICTURES, None)}), paragraphs("b"))
    assert silent.spoken is None
    np.testing.assert_array_equal(answers.spans[4:8, 0], silent.spans[:, 0])


def test_a_sentence_that_the_picture_encoder_cannot_read_is_answered_from_speech():
    videos = corpus({"a": (PICTURES, talk([]))}, unreadable=STEPS[:1])
    assert predict(model(), videos, paragraphs("a")).spoken.all()


def test_sentences_out_of_order_or_never_said_are_noticed():
    backwards = predict(model(), corpus({"a": (BLANK, talk())}), paragraphs("a", STEPS[::-1]))
    assert backwards.unordered.min() > 0.5 and iou(backwards.spans[:, 0], SAID[::-1]).min() > 0.5
    absent = predict(model(), corpus({"a": (BLANK, talk(STEPS[:3]))}), paragraphs("a")).absent
    assert absent[3] > 0.5 > absent[:3].max()


def test_chapters_cover_the_video_and_start_where_their_subjects_do():
    videos = corpus({"a": (BLANK, talk(STEPS, [0, 30, 100, 130]))}, chapters=["a"])
    spans = as_chapters(predict(model(), videos, paragraphs("a")), [4], [DURATION]).spans[:, 0]
    assert spans[:, 0] == pytest.approx([0, 30, 100, 130], abs=6) and spans[-1, 1] == DURATION


def test_the_wrong_video_has_the_wrong_speech():
    asked = paragraphs("ab")
    swapped = wrong_video(corpus({"a": (BLANK, talk()), "b": (BLANK, talk([]))}), asked)
    absent = predict(model(), swapped, asked).absent
    assert absent[:4].min() > 0.5 > absent[4:].max()


def test_training_learns_that_steps_follow_their_words_and_the_state_loads():
    videos = {str(n): (BLANK, talk()) for n in range(25)}
    data, asked = corpus(videos), paragraphs(videos, spans=SAID + 8)
    trained, fresh = (model(PretrainedSpanChain, PretrainedSpanChainConfig) for _ in range(2))
    before = iou(predict(trained, data, asked[:1]).spans[:, 0], SAID + 8).mean()
    trained.calibrate(data, asked[:5])
    assert "speech_correction" not in trained.state_dict()  # too few sentences
    trained.calibrate(data, asked)
    fresh.load_state_dict(trained.state_dict())
    assert iou(predict(fresh, data, asked[:1]).spans[:, 0], SAID + 8).mean() > before + 0.2
