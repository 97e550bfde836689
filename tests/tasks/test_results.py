"""What a result, and a comparison of runs, say about their inputs."""

import json
import re
import shutil
from pathlib import Path

import h5py
import pytest

from pipeline.commands.main import main
from pipeline.results.result import format_result
from tests.helpers import write_feature_folder
from tests.tasks.commands import tiny
from tests.tasks.running import metrics, run


@pytest.fixture(autouse=True)
def dataset(here):
    write_feature_folder(Path("set"), width=40)


def evaluate(**changes):
    return run("EvaluateVPTR", **tiny("VPTR") | {"dataset": "set", "glove": "v.txt", "pca_dim": 8} | changes)


def change_sentence(video, text):
    path = Path("set", video.rstrip("0123456789") + ".json")
    labels = json.loads(path.read_text())
    labels[video]["sentences"][0] = text
    path.write_text(json.dumps(labels))


def test_runs_names_the_inputs_that_differ(capsys):
    def differing(*plans):
        capsys.readouterr()
        assert main(["runs", *(plan.evaluation.path.parent.name for plan in plans)]) == 0
        found = re.search(r"differ in their inputs: (.*)\.", capsys.readouterr().out)
        return set(found[1].split("; ")) if found else set()

    first = evaluate()
    assert differing(first, evaluate(epochs=2)) == set()
    assert differing(first, evaluate(pca_dim=4)) == {"PCA"}
    Path("other.txt").write_text(Path("v.txt").read_text().replace("0.", "1."))
    reworded = evaluate(glove="other.txt")
    assert differing(first, reworded) == {"word vectors"}
    change_sentence("train0", "red red")
    relabelled = evaluate(epochs=2)
    assert differing(first, relabelled) == {"training labels"}
    with h5py.File("set/features.h5", "r+") as file:
        file["train1"][0, 0] += 1
    refilmed = evaluate()
    assert differing(relabelled, refilmed) == {"training videos", "PCA"}

    with first.evaluation.read() as file:
        result = file.attrs["result"]
    with first.evaluation.write() as file:  # as older runs are: with no record of their inputs
        file.attrs["result"] = result
    assert differing(first, reworded) == {"word vectors"}
    assert differing(first, relabelled) == {"training videos or labels"}
    assert {"training videos", "PCA"} < differing(first, refilmed)

    shutil.copy(refilmed.evaluation.path, first.evaluation.path)
    assert main(["runs"]) == 1 and f"{first.evaluation.path}: is damaged" in capsys.readouterr().err


def test_sentences_past_max_words_are_counted():
    change_sentence("test0", "red green blue pink")
    change_sentence("test1", "red green blue.")  # only the full stop is lost
    for video in ("train0", "train1"):
        change_sentence(video, "red, green, blue")
    result = metrics(evaluate(max_words=3))
    assert result["long_sentences"] == {"scored": 1, "train": 2}
    assert "past --max-words 3 were not read in 1 sentence of this split, and in 2 of" in format_result(
        result
    )
    assert "--max-words" not in format_result(metrics(evaluate()))


def test_few_videos_are_warned_of_above_the_scores():
    plan = evaluate()
    warning = "TOO FEW VIDEOS: these scores come from only 4 videos, so they say little"
    assert format_result(metrics(plan)).splitlines()[1].startswith(warning)
    assert f'<p class="caveat">{warning}' in plan.evaluation.path.with_name("report.html").read_text()
    assert "TOO FEW" not in format_result(metrics(plan) | {"videos": 10})


def test_a_result_says_whether_its_sentences_were_sorted():
    labels = json.loads(Path("set/test.json").read_text())
    for name in ("sentences", "timestamps"):
        labels["test0"][name].reverse()
    Path("set/test.json").write_text(json.dumps(labels))
    written, in_order = metrics(evaluate()), metrics(evaluate(sort_sentences=True))
    assert "OUT OF ORDER" in written["caveats"][0] and "sort_sentences" not in written["protocol"]
    assert in_order["protocol"]["sort_sentences"] and not in_order["caveats"]
    assert "sorted" in in_order["sentence_order"] and "sorted" not in written["sentence_order"]
