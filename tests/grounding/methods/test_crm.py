"""The equations of Huang et al., each against a value worked by hand or a literal version."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from extractors.features import ClipFeatures
from extractors.support.errors import InputError
from grounding.batch import Batch, Example
from grounding.config import CRMConfig
from grounding.methods.crm import losses
from grounding.methods.crm.network import AttentionUnit, Sequences
from grounding.methods.crm.windows import auto_windows, fixed_windows, window_max
from grounding.methods.spans import suppress

T = torch.tensor


def scrambled(module):
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.15)
    return module


def literal_unit(unit, target, reference):
    logits = target @ unit.query.weight.T @ unit.key.weight @ reference.T / math.sqrt(target.shape[1])
    return unit.out(target + logits.softmax(1) @ reference @ unit.value.weight.T)


def literal_scores(crm, clips, words, windows):
    """Equations 2 to 5 for one video and one query, as probabilities."""
    net = crm.network
    video, query = net.project_clips(clips), net.project_words(words)
    video, query = literal_unit(net.v2v[0], video, video), literal_unit(net.q2q[0], query, query)
    video = torch.stack([video[a:b].amax(0) for a, b in windows])
    video, query = literal_unit(net.q2v[0], video, query), literal_unit(net.v2q[0], query, video)
    video = literal_unit(net.among_proposals[0], video, video)
    query = query.amax(0).expand_as(video)
    fused = torch.cat([video + query, video * query, net.fuse(torch.cat([video, query], 1))], 1)
    return net.classify(fused)[:, 0].sigmoid()


def literal_temporal(first, second, starts):
    pairs = {True: [], False: []}
    for k, m in product(range(len(starts)), repeat=2):
        pairs[bool(starts[k] < starts[m])].append((float(first[k] * second[m]), k, m))
    best, k, m = max(pairs[True])
    return -math.log(best) - math.log(1 - max(pairs[False])[0]), (k, m)


def literal_semantic(joined, windows, k, m):
    start, end = min(windows[k][0], windows[m][0]), max(windows[k][1], windows[m][1])
    ious = [max(0, min(b, end) - max(a, start)) / (max(b, end) - min(a, start)) for a, b in windows]
    nearest = ious.index(max(ious))
    wrong = [p for n, p in enumerate(joined.tolist()) if ious[n] < 0.5 and n != nearest]
    return -math.log(joined[nearest]) - math.log(1 - max(wrong))


def videos(*lengths):
    clips = [ClipFeatures.evenly_spaced(np.zeros((n, 1), "f4"), n / 2) for n in lengths]
    return Batch.collate(
        [Example("v", features, (np.zeros((1, 1)),), np.zeros((1, 2))) for features in clips]
    )


@pytest.mark.parametrize(("targets", "references"), [(3, 7), (7, 3)])
def test_equation_1(targets, references):
    torch.manual_seed(0)
    unit, x, y = scrambled(AttentionUnit(8)), torch.randn(1, targets, 8), torch.randn(1, references, 8)
    got = unit(
        Sequences(x, torch.ones(1, targets, dtype=bool)), Sequences(y, torch.arange(references)[None] < 2)
    )
    torch.testing.assert_close(got.values[0], literal_unit(unit, x[0], y[0, :2]))


def test_equation_6_by_hand():
    matching, query, video = (T([row]).logit() for row in ([0.2, 0.8], [0.5, 0.1], [0.25, 0.0]))
    expected = -2 * math.log(0.8) - math.log(0.5) - math.log(0.75)
    assert losses.mil_loss(matching, query, video).item() == pytest.approx(expected)


@given(
    st.lists(st.integers(0, 5), min_size=2, max_size=12).filter(lambda s: len(set(s)) > 1), st.integers(0, 99)
)
def test_equations_7_and_8_against_every_pair(starts, seed):
    first, second = torch.randn(2, len(starts), generator=torch.Generator().manual_seed(seed))
    expected, pair = literal_temporal(first.sigmoid(), second.sigmoid(), starts)
    padded = [torch.cat([scores, T([-math.inf])])[None] for scores in (first, second)]
    ordered, disordered, best_pair = losses.best_pairs(*padded, T([[*starts, 2.5]]))
    assert losses.temporal_loss(ordered, disordered).item() == pytest.approx(expected, rel=1e-4)
    assert tuple(best_pair[0].tolist()) == pair


def test_the_temporal_loss_builds_no_table_of_pairs():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    first, second, starts = torch.rand(3, 1, 1000)
    with Largest() as largest:
        losses.temporal_loss(*losses.best_pairs(first.requires_grad_(), second, starts)[:2]).backward()
    assert 1000 <= largest.size <= 1001


def test_equation_9_by_hand():
    # The union is 0 to 6. The IoUs with it are 1/3, 1/3, 3/4, 1/2 and 0: one right, one neither, three wrong.
    spans = T([[[0.0, 2], [4, 6], [0, 8], [0, 3], [6, 8]]])
    loss = losses.semantic_loss(T([[0.1, 0.4, 0.6, 0.9, 0.3]]).logit(), spans, T([[0, 1]]), 0.5)
    assert loss.item() == pytest.approx(-math.log(0.6) - math.log(0.6))


def test_equation_10_against_a_literal_model(world):
    crm = scrambled(world.method("CRM", windows="4,8", window_stride=2))
    # Two videos, one of which says one thing twice and has two sentences: each negative has one choice.
    first, second = (world.corpus.example(world.paragraphs[n]) for n in (1, 2))
    first = replace(first, words=(first.words[0], first.words[0]))
    clips = [torch.from_numpy(example.clips.values) for example in (first, second)]
    words = [torch.from_numpy(example.words[0]) for example in (first, second)]
    windows = [[(s, s + n) for n in (4, 8) for s in range(0, len(video) - n + 1, 2)] for video in clips]
    with torch.no_grad():
        p = [[literal_scores(crm, clips[v], words[q], windows[v]) for q in (0, 1)] for v in (0, 1)]
        joined = literal_scores(crm, clips[0], torch.cat([words[0]] * 2), windows[0])
        got = crm.losses(Batch.collate([first, second]), 0)
    mil = [
        -2 * p[n][n].max().log() - (1 - p[0][1].max()).log() - (1 - p[1][0].max()).log() for n in (0, 0, 1)
    ]
    temporal, pair = literal_temporal(p[0][0], p[0][0], [start for start, _ in windows[0]])
    expected = {
        "mil": float(sum(mil)) / 3,
        "temporal": temporal / 2,
        "semantic": literal_semantic(joined, windows[0], *pair) / 2,
    }
    assert {name: loss.item() for name, loss in got.items()} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("chosen", [[2], [2, 5], [0], [0, 0]])
@pytest.mark.parametrize("windows", ["auto", "64"])
def test_batches_without_a_pair_or_a_negative_stay_finite(world, chosen, windows):
    crm, rng = world.method("CRM", windows=windows), np.random.default_rng(0)
    batch = Batch.collate([crm.sample(world.corpus.example(world.paragraphs[n]), rng) for n in chosen])
    total = sum(crm.losses(batch, 0).values())
    total.backward()
    assert total.isfinite() and all(weight.grad.isfinite().all() for weight in crm.parameters())


def test_the_papers_windows():
    windows = fixed_windows(videos(128, 21, 5), [8, 12, 20, 32, 64], 8)
    assert windows.mask.sum(1).tolist() == [16 + 15 + 14 + 13 + 9, 2 + 2 + 1, 1]
    assert windows.seconds[1][windows.mask[1]].tolist() == [[0, 4], [4, 8], [0, 6], [4, 10], [0, 10]]
    assert windows.seconds[2, 0].tolist() == [0, 2.5]


def test_auto_windows_follow_the_videos():
    def shares(typical):
        seconds = auto_windows(videos(typical, 1), typical).seconds[0]
        assert seconds.min() == 0 and seconds.max() == typical / 2
        return sorted({round(float(b - a) / (typical / 2), 2) for a, b in seconds})

    assert shares(20) == [0.35, 0.5] and shares(64) == [0.12, 0.18, 0.25, 0.35, 0.5]


@given(st.lists(st.tuples(st.integers(0, 36), st.integers(0, 36)), min_size=1, max_size=8))
def test_a_window_is_the_maximum_of_its_clips(pairs):
    values = torch.randn(1, 37, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    windows = [(min(pair), max(pair) + 1) for pair in pairs]
    got, expected = (
        window_max(values, T([windows]))[0],
        torch.stack([values[0, a:b].amax(0) for a, b in windows]),
    )
    assert torch.equal(got, expected)
    assert torch.equal(*(torch.autograd.grad(pooled.sum(), values)[0] for pooled in (got, expected)))


def test_suppression_by_hand():
    spans = T([[[0.0, 10], [1, 10], [5, 10], [20, 30], [40, 50]]])
    assert suppress(spans, T([[5, 4, 3, 2, -math.inf]]), 4, 0.5).tolist() == [[0, 2, 3, 3]]


@pytest.mark.parametrize("switch", ["temporal", "semantic"])
def test_a_loss_can_be_left_out(world, switch):
    batch = Batch.collate([world.corpus.example(p) for p in world.paragraphs[1:3]])
    names = set(world.method("CRM", **{f"{switch}_loss": False}).losses(batch, 0))
    assert names == {"mil", "temporal", "semantic"} - {switch}


@pytest.mark.parametrize(("self_units", "cross", "proposal"), [(0, 0, 0), (2, 1, 0), (1, 3, 1)])
def test_numbers_of_attention_units(world, self_units, cross, proposal):
    crm, calls = world.method("CRM", self_units=self_units, cross_units=cross, proposal_units=proposal), []
    for unit in crm.modules():
        if isinstance(unit, AttentionUnit):
            unit.register_forward_hook(lambda unit, *_: calls.append(unit))
    crm.predict(Batch.collate([world.corpus.example(world.paragraphs[0])]))
    assert len(set(calls)) == len(calls) == 2 * self_units + 2 * cross + proposal


@pytest.mark.parametrize("windows", ["8,big", "0", "8,200", ""])
def test_bad_windows_are_refused(windows):
    with pytest.raises(InputError, match="--windows"):
        CRMConfig(windows=windows)
