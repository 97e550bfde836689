"""Stores and bundles that earlier versions made from generated data, with random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tasks
from grounding import Grounder
from pipeline.commands.main import main
from pipeline.results.predictions import read_predictions
from tests.helpers import run_plan

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture
def commands(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("commands.json").read_text())


def answers(run):
    return read_predictions(run / "predictions.csv")


@pytest.mark.parametrize("commands", ARCHIVES, indirect=True, ids=lambda path: path.name)
def test_a_store_opens_whole(commands, capsys):
    runs = {
        run.name.partition("-")[0]: (run.name, answers(run)[1])
        for run in Path("artifacts/runs/set").iterdir()
    }
    made = {path: path.read_bytes() for path in Path("artifacts").rglob("*.*") if "runs" not in path.parts}
    assert main(["gc", "--remove", "unused"]) == main(["runs"]) == 0
    listed = capsys.readouterr().out
    for task, settings in commands.items():
        name, before = runs[task.removeprefix("Evaluate").lower()]
        result = tasks.run(task, **settings)
        np.testing.assert_allclose(answers(result["path"])[1], before, atol=1e-3)
        assert name in listed and "RANDOM WEIGHTS" in Grounder.load(result["path"]).caveats[0]
    assert all(path.read_bytes() == content for path, content in made.items())
    assert len(list(Path("artifacts/models").iterdir())) == len(commands)  # nothing was trained again


@pytest.mark.parametrize("commands", ARCHIVES, indirect=True)
def test_a_bundle_gives_the_answers_that_it_gave(commands):
    features = run_plan(next(iter(commands.values()))).features.files
    runs = list(Path("artifacts/runs/set").iterdir())
    assert len(runs) == len(commands)
    for run in runs:
        grounder, (queries, spans) = Grounder.load(shutil.move(run / "model", run.name)), answers(run)
        own = [n for n, query in enumerate(queries) if query.video == "take #6"]
        moments = grounder.ground(features["take #6"].path, [queries[n].text for n in own])
        np.testing.assert_allclose([(m.start, m.end) for m in moments], spans[own, 0], atol=1e-3)
