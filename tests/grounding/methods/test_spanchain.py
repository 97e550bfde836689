"""SpanChain's inference against brute force, and what its users are promised."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from extractors.features import ClipFeatures
from grounding.batch import Batch, Example
from grounding.config import TrainConfig
from grounding.corpus import Corpus, condensed_corpus
from grounding.methods import METHODS
from grounding.methods.augmentation import excerpt
from grounding.methods.calibration import Calibration
from grounding.methods.spanchain.chain import Step, marginals
from grounding.methods.spanchain.decoding import decode, expected_iou
from grounding.methods.spanchain.grid import Grid, boundaries, ladder
from grounding.methods.spanchain.matcher import Embedding, contrastive_loss
from grounding.paragraph import Paragraph, true_spans
from grounding.predict import predict
from grounding.scoring.baselines import equal_split
from grounding.scoring.controls import half_wrong_words
from grounding.scoring.metrics import auc, calibration_by_fifths, iou
from grounding.training.trainer import Trainer


def random_spans(grid, size, sharpness=2):
    logits = sharpness * torch.randn(grid.ends.shape)
    return logits.masked_fill(grid.ends > size, -torch.inf).flatten().softmax(0).view_as(logits)


def listed(grid, size):
    return [(r, t, t + int(n)) for r, n in enumerate(grid.lengths) for t in range(size - int(n) + 1)]


def brute_marginals(spans, links, free, grid, size, edges):
    """Every choice of spans, and of which sentences stand free."""
    result = [torch.zeros(grid.ends.shape, dtype=torch.float64) for _ in spans]
    spans, links = [p.tolist() for p in spans], [w.tolist() for w in links]
    for choice in itertools.product(listed(grid, size), repeat=len(spans)):
        total = 0
        for linked in itertools.product((False, True), repeat=len(spans)):
            weight, before = 1, None
            for k, (rung, start, end) in enumerate(choice):
                weight *= spans[k][rung][start] * (1 if linked[k] else free)
                if linked[k] and before:
                    weight *= sum(w[sum(start - at >= e for e in edges)] for w, at in zip(links[k], before))
                before = (start, end) if linked[k] else before
            total += weight
        for own, (rung, start, _) in zip(result, choice):
            own[rung, start] += total
    return [own / own.sum() for own in result]


@pytest.mark.parametrize("seed", range(4))
def test_the_chain_equals_brute_force(seed):
    torch.manual_seed(seed)
    grid, edges = Grid(torch.tensor([1, 2, 4]), 5), [-2, 0, 0, 1, 3]
    counts, sizes, free = (3 + seed // 3, 3, 2, 1), (4, 5, 3, 5), torch.rand(4).double() / 5
    spans = [[random_spans(grid, size) for _ in range(count)] for count, size in zip(counts, sizes)]
    links = [torch.randn(count, 2, len(edges) + 1).mul(2).exp() for count in counts]

    def step(k):
        own = [n for n, count in enumerate(counts) if count > k]
        stacked = torch.stack([spans[n][k] for n in own])
        return Step(lambda: stacked, torch.stack([links[n][k] for n in own]), free[: len(own)])

    found = dict(marginals([step(k) for k in range(counts[0])], grid, torch.tensor(edges)))
    for n, size in enumerate(sizes):
        for k, expected in enumerate(brute_marginals(spans[n], links[n], float(free[n]), grid, size, edges)):
            torch.testing.assert_close(found[k][n].double(), expected, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize(
    ("clips", "size", "lengths"), [(7, 7, range(1, 8)), (9, 6, [1, 2, 5]), (40, 37, [1, 3])]
)
def test_expected_iou_equals_brute_force(clips, size, lengths):
    torch.manual_seed(0)
    grid = Grid(torch.tensor(list(lengths)), clips)
    every = listed(grid, size)
    spans = np.array([(start, end) for _, start, end in every])
    for _ in range(10):
        posterior = random_spans(grid, size)[None]
        exact = iou(spans[:, None], spans) @ np.array([posterior[0, rung, t] for rung, t, _ in every])
        np.testing.assert_allclose(
            expected_iou(posterior, torch.tensor(spans)[None], grid)[0], exact, atol=1e-6
        )
        answers, expected = decode(posterior, grid.coverage(posterior), torch.tensor([size]), grid, 3, 0.5)
        assert expected[0, 0] == pytest.approx(exact.max(), abs=1e-6)
        assert answers[0, 0].tolist() == spans[exact.argmax()].tolist() and answers.max() <= size
        assert (expected.diff() <= 0).all()
        assert (np.triu(iou(answers[0, :, None].numpy(), answers[0].numpy()), 1) <= 0.5).all()


def test_any_length_has_a_rung_near_it():
    rungs, wanted = np.array(ladder(5000)), np.arange(1, 5001)[:, None]
    assert len(rungs) < 140 and (np.minimum(rungs, wanted) / np.maximum(rungs, wanted)).max(1).min() >= 0.97


def test_boundaries_lie_between_overlapping_clips():
    clips = ClipFeatures(np.zeros((3, 1)), np.array([[0, 2], [1, 3], [2, 4.0]]), 4.5)
    short = ClipFeatures.evenly_spaced(np.zeros((1, 1)), 2)
    examples = [Example("v", own, (np.ones((1, 1)),), np.zeros((1, 2))) for own in (clips, short)]
    assert boundaries(Batch.collate(examples)).tolist() == [[0, 1.5, 2.5, 4.5], [0, 2, 2, 2]]


def test_the_contrastive_loss_equals_a_literal_one_and_spares_the_held_out_fold(world):
    torch.manual_seed(0)
    batch = Batch.collate([world.corpus.example(p) for p in world.paragraphs[:4]])
    batch = replace(batch, videos=torch.tensor([0, 1, 2, 4]))
    row = batch.sentence_mask.nonzero()[:, 0].tolist()
    sentences = torch.randn(len(row), 3, 5, requires_grad=True)
    clips = torch.randn(*batch.clip_mask.shape, 3, 5, requires_grad=True)
    inside = torch.rand(len(row), clips.shape[1]) * batch.clip_mask[row]
    loss = contrastive_loss(Embedding(sentences / 4, clips / 4), inside, torch.ones(len(row)), batch)
    terms = []
    for fold in range(3):
        videos = [b for b in range(4) if batch.videos[b] % 3 != fold]
        pool = torch.cat([clips[b, batch.clip_mask[b], fold] for b in videos]) / 4
        asked = [s for s, b in enumerate(row) if b in videos]
        for s in asked:
            sentence, moment = (
                sentences[s, fold] / 4,
                inside[s] @ clips[row[s], :, fold] / inside[s].sum() / 4,
            )
            rivals = (5 * pool @ sentence).logsumexp(0) + (5 * sentences[asked, fold] / 4 @ moment).logsumexp(
                0
            )
            terms.append(rivals - 10 * moment @ sentence)
    torch.testing.assert_close(loss, torch.stack(terms).mean())
    loss.backward()
    assert clips.grad[1, :, 1].abs().max() < 1e-20 < clips.grad[1, :, 0].abs().max()


def test_an_excerpt_keeps_each_sentence_on_its_clips():
    rng = np.random.default_rng(0)
    spans = np.array([[2, 9], [8, 12], [20, 30], [22, 24], [40, 41.5], [50, 60]], float)
    clips = ClipFeatures.evenly_spaced(np.arange(60.0)[:, None], 60)
    example = Example("v", clips, tuple(np.array([[n]]) for n in range(6)), spans)
    for _ in range(50):
        cut = excerpt(example, 3, True, rng)
        own = [words.item() for words in cut.words]
        assert own == list(range(own[0], own[0] + 3)) and len(cut.clips.values) < 60
        np.testing.assert_allclose(cut.spans + cut.clips.values[0], spans[own])
        assert cut.spans.min() >= 0 and cut.spans.max() <= cut.clips.duration
    untimed = replace(example, spans=np.where(spans > 45, np.nan, spans))
    assert excerpt(untimed, 3, True, rng) is untimed


WORDS = 8


def scene(rng, events, scale=1):
    """Features that show each (word, start, end), and noise."""
    values = 0.2 * rng.standard_normal((scale * (max(end for *_, end in events) + 3), WORDS), "f4")
    for word, start, end in events:
        values[scale * start : scale * end, word] += 1
    return ClipFeatures.evenly_spaced(values, len(values) / scale)


def trained(folder, scale=1, **settings):
    rng, features, paragraphs = np.random.default_rng(0), {}, []
    for n in range(60):
        ends = np.cumsum(rng.integers(6, 11, 3)).tolist()
        events = [
            (word, end - int(rng.integers(3, 7)), end) for word, end in zip(rng.permutation(WORDS), ends)
        ]
        features[str(n)] = scene(rng, events, scale)
        paragraphs.append(Paragraph(str(n), *zip(*((str(word), (a, b)) for word, a, b in events))))
    entry = METHODS["SpanChain"]
    settings = {**entry.training, "epochs": 3, "learning_rate": 0.01, "input_dropout": 0, **settings}
    torch.manual_seed(0)
    method = entry.load()(entry.config.pick(settings), WORDS, WORDS)
    corpus = Corpus(
        features.__getitem__, {str(n): np.array([n]) for n in range(WORDS)}, np.eye(WORDS, dtype="f4")
    )
    config = TrainConfig.pick(settings)
    trainer = Trainer(method, corpus, paragraphs[:45], paragraphs[45:], config, torch.device("cpu"))
    trainer.fit(folder / "checkpoint", folder / "logs")
    return trainer


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("spanchain"))


def ask(trainer, events, words=None):
    clips = scene(np.random.default_rng(1), events)
    words = tuple(map(str, words or [word for word, *_ in events]))
    corpus = replace(trainer.corpus, features=lambda video: clips)
    return predict(trainer.method, corpus, [Paragraph("new", words, (None,) * len(words))])


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([(3, 11, 16)], id="single"),
        pytest.param([(1, 4, 9), (2, 7, 12), (3, 20, 24)], id="overlapping"),
        pytest.param([(1, 3, 8), (2, 12, 16), (1, 21, 26)], id="repeated"),
        pytest.param([(1, 3, 8), (4, 30, 35), (2, 12, 16), (3, 21, 26)], id="out of order"),
        pytest.param([(n % WORDS, 9 * n + 2, 9 * n + 7) for n in range(150)], id="fifty times longer"),
    ],
)
def test_awkward_paragraphs(trainer, events):
    assert iou(ask(trainer, events).spans[:, 0], np.array(events)[:, 1:]).min() > 0.5


def test_an_absent_sentence_is_flagged_and_moves_no_other(trainer):
    events = [(1, 3, 8), (2, 12, 16), (3, 21, 26)]
    found = ask(trainer, events, [1, 6, 2, 3])
    assert found.absent[1] > 0.5 > found.absent[[0, 2, 3]].max()
    assert iou(found.spans[[0, 2, 3], 0], np.array(events)[:, 1:]).min() > 0.5


def test_the_second_answer_is_the_other_occurrence(trainer):
    found = ask(trainer, [(1, 3, 8), (1, 22, 27)], [1])
    assert (iou(found.spans[0, :3, None], np.array([[3, 8], [22, 27]])).max(0) > 0.5).all()
    assert (np.diff(found.confidence[0]) <= 0).all()


@pytest.mark.parametrize("factor", [0.5, 2, 8])
def test_another_frame_rate_gives_the_same_answers(trainer, factor):
    events = [(1, 2, 8), (2, 12, 16), (3, 20, 25)]
    clips = scene(np.random.default_rng(1), events, 8).pooled(int(28 * factor))
    corpus = condensed_corpus(replace(trainer.corpus, features=lambda video: clips), trainer.method)
    found = predict(trainer.method, corpus, [Paragraph("new", ("1", "2", "3"), (None,) * 3)])
    assert len(corpus.features("new").values) == 28
    np.testing.assert_allclose(found.spans[:, 0], np.array(events)[:, 1:], atol=1.01)


def test_a_video_of_one_clip(trainer):
    clips = ClipFeatures.evenly_spaced(np.ones((1, WORDS), "f4"), 0.4)
    found = predict(trainer.method, replace(trainer.corpus, features=lambda video: clips), trainer.val[:1])
    np.testing.assert_allclose(found.spans, np.broadcast_to([0, 0.4], (3, 5, 2)), atol=1e-6)


def test_unordered_answers_ignore_the_order(tmp_path):
    trainer, events = trained(tmp_path, unordered=True), [(1, 3, 8), (2, 12, 16), (3, 21, 26)]
    forward, backward = ask(trainer, events), ask(trainer, events, [3, 2, 1])
    np.testing.assert_allclose(forward.confidence, backward.confidence[::-1], atol=1e-5)
    assert iou(backward.spans[::-1, 0], np.array(events)[:, 1:]).min() > 0.5


def test_it_learns_without_any_times(tmp_path):
    trainer = trained(tmp_path, labeled_fraction=0)
    durations = {p.video: trainer.corpus.features(p.video).duration for p in trainer.val}
    blind = 100 * iou(equal_split(trainer.val, durations), true_spans(trainer.val, durations)).mean()
    assert not trainer.labeled and trainer.history[-1]["val_miou"] > blind + 15


def test_dense_features_are_averaged_to_a_workable_rate(tmp_path):
    trainer = trained(tmp_path, scale=20, span_clips=10, epochs=2)
    assert trainer.method.pooling in (8, 9, 10)  # the median span is 80 to 100 clips
    assert trainer.method.typical <= 10 and trainer.history[-1]["val_miou"] > 80


def test_calibration_recovers_known_lines():
    rng, calibration = np.random.default_rng(0), Calibration()
    expected = rng.uniform(0.3, 1, 20_000)
    calibration.fit_confidence(expected, 0.5 * expected + 0.2 + rng.normal(0, 0.1, len(expected)))
    assert calibration.confidence(torch.tensor([0, 0.4, 0.8])).tolist() == pytest.approx(
        [0, 0.4, 0.6], abs=0.01
    )
    absent = rng.random(20_000) < 0.2  # for unit normals 2 apart, the log odds have slope 2
    evidence = torch.tensor(rng.normal(np.where(absent, 0, 2)))
    calibration.fit_absent(calibration.absent(evidence).numpy(), absent)
    assert calibration.absent_line.tolist() == pytest.approx([2, 2], abs=0.1)


def test_fifths_and_auc_by_hand():
    parts = calibration_by_fifths(np.arange(10)[::-1] / 10, np.arange(10) / 5)
    assert [parts[0], parts[4]] == [
        pytest.approx({"confidence": 0.05, "iou": 1.7}),
        pytest.approx({"confidence": 0.85, "iou": 0.1}),
    ]
    assert auc(np.array([1, 3, 2, 3, 4]), np.array([False, False, True, True, True])) == pytest.approx(
        4.5 / 6
    )


def test_each_sentence_is_swapped_once():
    paragraphs = [Paragraph(v, (v + "1", v + "2", v + "3"), (None,) * 3) for v in "abc"]
    mixed, swapped = half_wrong_words(paragraphs, paragraphs)
    assert swapped.tolist() == [s[0] != p.video for p in mixed for s in p.sentences]
    assert (swapped.reshape(3, 2, 3).sum(1) == 1).all()


def test_a_batch_in_parts_gives_the_same_losses_and_answers(trainer, monkeypatch):
    method, results = trainer.method.eval(), []
    batch = Batch.collate([trainer.corpus.example(p) for p in [*trainer.val[:6], trainer.val[6].unlabeled()]])
    for cost in (np.inf, 0):
        monkeypatch.setattr("grounding.methods.spanchain.method.PART_COST", cost)
        with torch.no_grad():
            results.append(
                (len(list(method._like_lengths(batch))), method.losses(batch, 0), method.predict(batch))
            )
    assert results[0][0] == 1 < results[1][0]
    torch.testing.assert_close(results[0][1:], results[1][1:], atol=1e-4, rtol=1e-4)


def test_boundaries_by_edges_are_exact_for_uneven_clips():
    clips = ClipFeatures(np.zeros((3, 1)), np.array([[0, 1], [1, 4], [4, 4.5]]), 4.5)
    batch = Batch.collate([Example("v", clips, (np.zeros((1, 1)),), np.zeros((1, 2)))])
    assert boundaries(batch, by_edges=True).tolist() == [[0, 1, 4, 4.5]]
