import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors.features import ClipFeatures
from grounding.corpus import Corpus
from grounding.paragraph import Paragraph
from grounding.scoring.baselines import blind_prior, equal_split
from grounding.scoring.consistency import joined_pairs, semantic_consistency, temporal_consistency
from grounding.scoring.controls import wrong_video, wrong_words
from grounding.scoring.metrics import ScoreConfig, Scorer, iou

spans = st.tuples(st.integers(0, 12), st.integers(0, 12))


def score(videos, truth, answers, duration=10, **config):
    scorer = Scorer(
        list(videos), np.array(truth, float), np.full(len(truth), duration), ScoreConfig(**config)
    )
    return scorer.score(np.array(answers, float))


@given(spans, spans)
def test_iou_counts_shared_seconds(a, b):
    first, second = set(range(*a)), set(range(*b))
    assert iou(np.array(a), np.array(b)) == pytest.approx(len(first & second) / max(len(first | second), 1))


def test_scores_worked_by_hand():
    truth = [(0, 4), (6, 14), (12, 13)]  # the second is clipped to (6, 10); the third lies past the end
    answers = [[(0, 2), (0, 4)], [(6, 11), (0, 1)], [(9, 13), (np.nan, np.nan)]]
    scores = score("aab", truth, answers)
    assert scores["miou"] == pytest.approx(50)  # of rank 1 alone, and the third stays in the denominator
    assert [scores[k] for k in ("r1@0.3", "r1@0.5", "r5@0.7")] == pytest.approx([200 / 3, 100 / 3, 200 / 3])
    assert score("aab", truth, answers, threshold_rule="ge")["r1@0.5"] == pytest.approx(200 / 3)


def test_rounding_does_not_decide_a_tie():
    truth, answers = [(0.1, 1.1)], [[(0.1, 0.4)]]
    assert iou(np.array(truth[0]), np.array(answers[0][0])) > 0.3
    assert score("a", truth, answers)["r1@0.3"] == 0


def test_interval_resamples_videos_not_sentences():
    hits = np.repeat(np.arange(100) % 2, 20)  # a video's twenty sentences are all right, or all wrong
    scores = score(np.repeat(np.arange(100), 20), [(0, 1)] * 2000, [[(0, hit)] for hit in hits])
    assert scores["intervals"]["miou"] == pytest.approx(
        [50 - 9.8, 50 + 9.8], abs=1.5
    )  # 1.96 * 50 / sqrt(100)


def test_baselines_worked_by_hand():
    pair, single = Paragraph("a", ("x", "y"), ((8, 16), (24, 40))), Paragraph("a", ("x",), ((1, 2),))
    asked = [Paragraph("b", ("x", "y"), (None, None)), Paragraph("b", ("x",), (None,))]
    durations = {"a": 32, "b": 64}
    assert equal_split(asked, durations).tolist() == [[0, 32], [32, 64], [0, 64]]
    assert blind_prior([pair] * 10 + [single] * 9, asked, durations).tolist() == [[16, 32], [48, 64], [0, 64]]


def test_controls_never_give_a_video_its_own():
    paragraphs = [Paragraph(str(n // 2), (str(n // 2),) * (n + 1), (None,) * (n + 1)) for n in range(6)]
    for before, after in zip(paragraphs, wrong_words(paragraphs, paragraphs)):
        assert len(after.sentences) == len(before.sentences) and after.video not in after.sentences
    corpus = Corpus(
        lambda v: ClipFeatures.evenly_spaced(np.full((2, 1), int(v)), 10 + int(v)), {}, np.zeros(0)
    )
    for video in range(3):
        clips = wrong_video(corpus, paragraphs).features(str(video))
        assert clips.values[0, 0] != video
        assert clips.duration == 10 + video == pytest.approx(clips.times[-1, 1])


def test_discounted_recall_worked_by_hand():
    # IoU 5/8, with the start off by a tenth of the video and the end by two. The second is no hit.
    scores = score("ab", [(1, 7), (0, 2)], [[(2, 9)], [(1, 3)]], thresholds="0.5", discounted=True)
    assert scores["r1@0.5"] == 50 and scores["dr1@0.5"] == pytest.approx(50 * 0.9 * 0.8)


def test_consistency_worked_by_hand():
    paragraphs = [
        Paragraph("a", tuple("xyxz"), ((0, 2), (3, 5), None, (3, 12))),
        Paragraph("b", ("x",), ((0, 1),)),
    ]
    # x before y holds; x before z does not; y and z start together, and z's answer is not the later.
    assert temporal_consistency(paragraphs, np.array([1, 4, 9, 0, 5])) == pytest.approx(200 / 3)
    assert temporal_consistency(paragraphs[1:], np.array([5])) is None
    tokens = {word: np.array([n]) for n, word in enumerate("xyz")}
    (joined,), corpus = joined_pairs(paragraphs, Corpus(None, tokens, None))
    assert joined.spans == ((0, 5), (0, 12), (3, 12))
    assert [corpus.tokens[text].tolist() for text in joined.sentences] == [[0, 1], [0, 2], [1, 2]]
    answers = np.array([(0, 10), (0, 6), (2, 10)])  # IoU 0.5, which is no hit, then 0.6 and 7/8
    assert semantic_consistency([joined], answers, {"a": 10}) == pytest.approx(200 / 3)
