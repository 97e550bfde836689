"""The equations of Jiang et al., each against a value worked by hand or a literal version."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.methods.augmentation import crop, sample_sentences
from grounding.methods.layers import dropout
from grounding.methods.vptr import losses
from grounding.methods.vptr.semi_supervised import mask_words, ramp, temporal_shift

T = torch.tensor


def batch_of(world, paragraphs):
    return Batch.collate([world.corpus.example(p) for p in paragraphs])


def test_equation_2_reads_paragraph_and_sentences_apart(world):
    text = world.method("VPTR").network.text
    sentences, words, (mask, _) = text(batch_of(world, world.paragraphs[:4]))
    sentence_words = [torch.from_numpy(w) for w in world.corpus.example(world.paragraphs[1]).words]
    torch.testing.assert_close(words[1][mask[1]], text.gru(torch.cat(sentence_words))[0])
    alone = text.gru(sentence_words[1])[0]
    torch.testing.assert_close(sentences[1, 1], torch.cat([alone[-1, :16], alone[0, 16:]]))


def test_equation_3_against_a_loop():
    videos, paragraphs = torch.randn(2, 4, 5, generator=torch.Generator().manual_seed(0))
    owner = T([0, 1, 1, 2])

    def triplet(anchor, positive, negative):
        return max(
            0, 0.2 + F.cosine_similarity(anchor, negative, 0) - F.cosine_similarity(anchor, positive, 0)
        )

    terms = [
        triplet(videos[i], paragraphs[i], paragraphs[j]) + triplet(paragraphs[i], videos[i], videos[j])
        for i in range(4)
        for j in range(4)
        if owner[i] != owner[j]
    ]
    value = losses.contrastive_loss(videos, paragraphs, owner[:, None] != owner, 0.2)
    assert float(value) == pytest.approx(float(sum(terms) / 10), rel=1e-5)
    assert losses.contrastive_loss(videos[:1], paragraphs[:1], T([[False]]), 0.2) == 0


def test_equation_5(world):
    method = world.method("SVPTR", teacher_momentum=0.9)
    for student, teacher in zip(method.network.parameters(), method.teacher.parameters()):
        student.data.fill_(3)
        teacher.data.fill_(1)
    method.after_step(1000)
    assert all(torch.allclose(weight, T(1.2)) for weight in method.teacher.parameters())


def test_equations_6_and_8():
    spans, truth = T([[0.0, 0.4], [0.0, 0.2]]), T([[0.2, 0.6], [0.6, 1.0]])
    assert losses.consistency_loss(spans, truth) == pytest.approx((0.08 + 1.0) / 2)
    assert losses.l1_loss(spans, truth) == pytest.approx((0.4 + 1.4) / 2)
    assert losses.giou_loss(spans, truth) == pytest.approx(((1 - 1 / 3) + (1 + 0.4)) / 2)
    attention, inside = T([[0.5, 0.25, 0.25]]), T([[True, True, False]])
    assert losses.attention_loss(attention, inside) == pytest.approx(1.5 * math.log(2))


def test_every_span_has_a_clip_to_attend_to():
    centres, mask = T([[0.1, 0.5, 0.9, 0.0]] * 2), T([[True, True, True, False]] * 2)
    inside = losses.clips_inside(centres, mask, T([[0.0, 0.6], [0.75, 0.8]]))
    assert inside.int().tolist() == [[1, 1, 0, 0], [0, 0, 1, 0]]


def test_equation_7_weighs_its_terms(world):
    batch, values = batch_of(world, world.paragraphs), []
    for weights in ({"alpha": 1, "beta": 1, "gamma": 1}, {"alpha": 2, "beta": 3, "gamma": 5}):
        values.append(world.method("SVPTR", **weights).losses(batch, 1.0))
    ratios = {name: (values[1][name] / values[0][name]).item() for name in values[0]}
    assert ratios == pytest.approx({"l1": 2, "giou": 2, "attention": 2, "contrastive": 3, "consistency": 5})
    assert [ramp(0, 0.5), ramp(0.5, 0.5), ramp(0, 0)] == pytest.approx([math.exp(-5), 1, 1])


def test_teacher_gets_no_gradient_and_no_noise(world):
    method, batch = world.method("SVPTR", dropout=0.5).train(), batch_of(world, world.paragraphs)
    sum(method.losses(batch, 1.0).values()).backward()
    assert all(weight.grad is None for weight in method.teacher.parameters())
    assert all(weight.grad is not None for weight in method.network.parameters())
    assert torch.equal(method.predict(batch).spans, method.predict(batch).spans)


def test_perturbations():
    torch.manual_seed(0)
    shifted = temporal_shift(T([1.0, 2, 3])[None, :, None].repeat(1, 1, 10), 4)
    assert sorted(shifted[0].T.tolist()) == [[0, 1, 2]] * 2 + [[1, 2, 3]] * 6 + [[2, 3, 0]] * 2
    kept = mask_words(torch.ones(100, 50, 4), 0.3).sum(-1)
    assert kept.unique().tolist() == [0, 4] and (kept == 0).float().mean() == pytest.approx(0.3, abs=0.02)
    dropped = dropout(torch.ones(20_000), 0.2)
    assert dropped.unique().tolist() == [0, 1.25] and dropped.mean() == pytest.approx(1, abs=0.02)


def test_sampled_sentences_keep_their_order_and_a_label(world):
    example, rng = world.corpus.example(world.paragraphs[0]), np.random.default_rng(0)
    assert all(np.diff(sample_sentences(example, 2, rng).spans[:, 0]) > 0 for _ in range(20))
    example.spans[:2] = np.nan
    assert all(np.isfinite(sample_sentences(example, 1, rng).spans).all() for _ in range(20))


def test_cropping_keeps_each_span_on_its_clips(world):
    def covered(batch):
        centres = batch.clip_times.mean(-1)
        return (centres > batch.spans[:, 0, :1]) & (centres < batch.spans[:, 0, 1:]) & batch.clip_mask

    torch.manual_seed(0)
    rng, example = np.random.default_rng(0), world.corpus.example(world.paragraphs[3])
    batch = Batch.collate([sample_sentences(example, 1, rng) for _ in range(200)])
    cropped, spans = crop(batch, batch.spans, 0.5)
    assert torch.equal(covered(cropped), covered(batch)) and torch.equal(spans, cropped.spans)
    assert spans.min() >= 0 and (spans[:, 0, 1] <= cropped.durations + 1e-5).all()
    assert (cropped.durations < 12).float().mean() == pytest.approx(0.5, abs=0.1)
    assert (cropped.clip_mask.sum(1) / 2 - cropped.durations).abs().max() <= 1  # two clips a second


def test_the_teachers_spans_follow_the_crop(world, monkeypatch):
    """A student that finds the same moments as the teacher is consistent, however the video was cut."""
    method = world.method("SVPTR", crop=1)
    batch = batch_of(world, [world.paragraphs[2], world.paragraphs[5].unlabeled()])
    forward = method.network.forward

    def finds_seconds_5_to_7(seen):
        spans = (T([5.0, 7.0]) + seen.clip_times[:, :1, :1]) / seen.durations[:, None, None]
        return forward(seen)._replace(spans=spans)

    for network in (method.network, method.teacher):
        monkeypatch.setattr(network, "forward", finds_seconds_5_to_7)
    assert method.losses(batch, 1.0)["consistency"].item() == pytest.approx(0, abs=1e-10)
