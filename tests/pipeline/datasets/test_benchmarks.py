"""The published data sets, fetched from a loopback server and held to published figures."""

import hashlib
import shutil

import numpy as np
import pytest

from extractors.support.downloads import download
from extractors.support.errors import InputError
from grounding.scoring import metrics
from grounding.scoring.baselines import blind_prior, equal_split
from grounding.scoring.metrics import ScoreConfig
from pipeline.config import ParagraphConfig
from pipeline.datasets import benchmarks
from pipeline.plans.paragraphs import Paragraphs
from pipeline.results.result import score_paragraphs
from tests.helpers import run_plan


def paragraphs(plan, split):
    return Paragraphs(plan.context.dataset, plan.config(ParagraphConfig)).annotated(split)


@pytest.fixture
def published(reference, server, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmarks, "GITHUB", server.url)

    def plan(name):
        for split in benchmarks.BENCHMARKS[name].splits.values():
            for file in filter(None, (split.file, split.lengths)):
                (server.root / file.remote).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(reference / "data/annotations" / name / file.name, server.root / file.remote)
        return run_plan(
            {"dataset": name, "data_root": tmp_path / "data", "store": tmp_path / "store"}, "VPTR"
        )

    return plan


def baselines(plan, **settings):
    test, durations = paragraphs(plan, "test"), plan.context.dataset.stated_durations
    guesses = {
        "equal": equal_split(test, durations),
        "prior": blind_prior(paragraphs(plan, "train"), test, durations),
    }
    result = score_paragraphs(
        test, durations, guesses["equal"][:, None], ScoreConfig(**settings), guesses, {}
    )
    return result, {name: [s[k] for k in s["intervals"]] for name, s in result["baselines"].items()}


def test_activitynet(published, server, monkeypatch):
    plan = published("activitynet")
    result, scores = baselines(plan)
    assert (result["queries"], plan.context.dataset.titles["test"], plan.context.dataset.caveats) == (
        17031,
        "val_2",
        (),
    )
    known = {"equal": [71.41, 46.23, 24.13, 46.70], "prior": [75.57, 56.59, 33.53, 53.14]}
    assert all(scores[name] == pytest.approx(known[name], abs=0.04) for name in known)
    monkeypatch.setitem(metrics._TOLERANCE, "gt", 0)  # those figures let rounding decide a few exact ties
    assert all(baselines(plan)[1][name] == pytest.approx(known[name], abs=0.011) for name in known)
    train = [p.clipped(plan.context.dataset.stated_durations[p.video]) for p in paragraphs(plan, "train")]
    assert sum(span is None for p in train for span in p.spans) == 4
    published("activitynet")
    assert len(server.requests) == 3


def test_tacos(published):
    plan = published("tacos")
    lengths = [len(p.sentences) for p in paragraphs(plan, "test")]
    assert (len(lengths), sum(lengths), max(lengths)) == (685, 4001, 8)
    assert paragraphs(plan, "test")[0].spans[0] == pytest.approx((141 / 29.4, 354 / 29.4))
    assert plan.config(ScoreConfig).levels == [0.1, 0.3, 0.5]
    with pytest.raises(
        InputError, match=r"Get the MPII .*tacos.videos.*Get tall_c3d_features.hdf5.*https://"
    ):
        _ = plan.features.sources


def test_tacos_baselines_on_prvg_paragraphs(reference, tmp_path):
    plan = run_plan({"dataset": reference / "data/annotations/tacos-prvg", "store": tmp_path})
    result, scores = baselines(plan, thresholds="0.1,0.3,0.5")
    assert (len(paragraphs(plan, "test")), result["queries"]) == (673, 3989)
    assert scores["equal"] == pytest.approx([30.91, 15.07, 5.84, 10.81], abs=0.03)
    assert scores["prior"] == pytest.approx([47.78, 22.94, 10.78, 17.62], abs=0.03)


def test_charades_sta(published):
    plan = published("charades-sta")
    result, _ = baselines(plan)
    assert (result["queries"], result["counts"]["true_spans_clipped"]) == (3720, 562)
    assert all((np.diff([span[0] for span in p.spans]) >= 0).all() for p in paragraphs(plan, "test"))
    train, val = ({p.video for p in paragraphs(plan, split)} for split in ("train", "val"))
    assert len(train) + len(val) == len(train | val) == 5338 and 450 < len(val) < 620


def test_charades_cd(published):
    result, scores = baselines(published("charades-cd"))
    assert result["queries"] == 3375
    assert [scores["equal"][-1], scores["prior"][-1]] == pytest.approx([33.10, 29.32], abs=0.011)


def test_an_edited_published_file_is_named(published, tmp_path):
    assert published("tacos").context.dataset.caveats == ()
    with (tmp_path / "data/tacos/test.json").open("a") as file:
        file.write("\n")
    assert published("tacos").context.dataset.caveats == ("test.json differs from the published file.",)


def test_only_the_right_bytes_are_kept(server, tmp_path):
    (server.root / "a").write_bytes(b"content")
    target, digest = tmp_path / "out/a", hashlib.sha256(b"content").hexdigest()
    with pytest.raises(InputError, match="wrong checksum"):
        download(f"{server.url}/a", target, "0" * 8)
    with pytest.raises(InputError, match=f"HTTP 404.*save it as {target}"):
        download(f"{server.url}/b", target, digest)
    assert not list(target.parent.iterdir())
    download(f"{server.url}/a", target, digest[:8])
    assert target.read_bytes() == b"content"
