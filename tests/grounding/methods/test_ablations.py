"""Each switch of the SVPTR paper's table 5 and figure 5 removes what it names."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from grounding.batch import Batch
from grounding.config import CONTEXTS
from grounding.methods.vptr.network import shuffled_order
from grounding.predict import predict

both = pytest.mark.parametrize("name", ["SVPTR", "SVPTR on a folder"])


def answers(world, method, sentences):
    paragraph = replace(world.paragraphs[0], sentences=sentences, spans=(None,) * len(sentences))
    return predict(method, world.corpus, [paragraph]).spans[:, 0]


def same(a, b):
    return np.allclose(a, b, atol=1e-5)


@both
@pytest.mark.parametrize("context", CONTEXTS)
def test_every_context_trains_and_ignores_its_batch(world, name, context):
    method = world.method(name, context=context)
    total = sum(
        method.losses(Batch.collate([world.corpus.example(p) for p in world.paragraphs]), 0.5).values()
    )
    total.backward()
    assert all(weight.grad.isfinite().all() for weight in method.network.parameters())
    alone = np.concatenate([predict(method, world.corpus, [p]).spans for p in world.paragraphs])
    np.testing.assert_allclose(predict(method, world.corpus, world.paragraphs).spans, alone, atol=1e-4)


@both
def test_without_context_a_sentence_is_alone(world, name):
    sentences = world.paragraphs[0].sentences
    for context in ("none", "full"):
        method = world.method(name, context=context)
        alone = np.concatenate([answers(world, method, (sentence,)) for sentence in sentences])
        assert same(answers(world, method, sentences), alone) == (context == "none")


@pytest.mark.parametrize("context", ["full", "shuffled", "no-position"])
def test_which_contexts_know_the_order(world, context):
    method, sentences = (
        world.method("VPTR", context=context, multimodal_encoding=False),
        world.paragraphs[0].sentences,
    )
    corpus = replace(world.corpus, vectors=np.random.default_rng(0).normal(size=(6, 6)).astype("f4"))
    world.corpus = corpus
    forwards, backwards = answers(world, method, sentences), answers(world, method, sentences[::-1])
    assert same(forwards, backwards[::-1]) == (context != "full")


def test_training_shuffles_afresh_and_leaves_padding_last(world):
    batch = Batch.collate([world.corpus.example(p) for p in world.paragraphs[:3]])
    torch.manual_seed(0)
    orders = torch.stack([shuffled_order(batch, training=True) for _ in range(60)])
    assert [len(orders[:, n].unique(dim=0)) for n in range(3)] == [6, 2, 1]


@pytest.mark.parametrize("context", ["full", "one-way"])
def test_one_way_context_hides_later_sentences(world, context):
    method, (a, b, c) = (
        world.method("VPTR", context=context, multimodal_encoding=False),
        world.paragraphs[0].sentences,
    )
    usual = answers(world, method, (a, b, c))
    assert same(usual[:2], answers(world, method, (a, b, a))[:2]) == (context == "one-way")
    assert not same(usual[2], answers(world, method, (b, b, c))[2])


@both
@pytest.mark.parametrize(("queries", "words"), [(True, False), (False, True), (False, False)])
def test_words_reach_the_answer_as_queries_or_as_memory(world, name, queries, words):
    method = world.method(name, sentence_queries=queries, multimodal_encoding=words)
    a, b, c = world.paragraphs[0].sentences
    assert same(answers(world, method, (a, b)), answers(world, method, (c, c))) == (not queries and not words)


@pytest.mark.parametrize("loss", ["contrastive", "consistency"])
def test_a_loss_can_be_left_out(world, loss):
    batch = Batch.collate([world.corpus.example(p) for p in world.paragraphs])
    losses = world.method("SVPTR", **{f"{loss}_loss": False}).losses(batch, 0.5)
    assert [name for name, value in losses.items() if value == 0] == [loss]


def test_perturbations_can_be_left_out(world):
    batch = Batch.collate([world.corpus.example(p) for p in world.paragraphs])
    for on in (True, False):
        seen = world.method("SVPTR", perturbations=on).perturb(batch)
        assert torch.equal(seen.clips, batch.clips) == torch.equal(seen.words, batch.words) == (not on)
