"""A bundle whose manifest was changed, or whose files come from several runs, is refused."""

import json
import re
import shutil
from pathlib import Path

import pytest

from grounding import Grounder, InputError
from grounding.bundle import FORMAT, UPGRADES, Manifest

FIRST_FORMAT = Path(__file__).parents[1] / "stored/format-1.tar.xz"


@pytest.fixture
def bundle(footage, tmp_path):
    return shutil.copytree(footage.runs["VPTR"] / "model", tmp_path / "copy")


@pytest.fixture
def old_runs(tmp_path):
    """Runs whose bundles have format 1, by method."""
    shutil.unpack_archive(FIRST_FORMAT, tmp_path)
    return {run.name.partition("-")[0]: run for run in (tmp_path / "artifacts/runs/set").iterdir()}


def change_each_digit(path):
    text = path.read_text()
    for digit in re.finditer(r"\d", text):
        for step in (1, -1):
            path.write_text(f"{text[: digit.start()]}{(int(digit[0]) + step) % 10}{text[digit.end() :]}")
            yield


def test_any_changed_digit_is_refused(bundle):
    changes = 0
    for _ in change_each_digit(bundle / "model.json"):
        with pytest.raises(InputError, match=r"model\.json: "):
            Grounder.load(bundle)
        changes += 1
    assert changes > 200


def test_another_layout_does_no_harm(bundle):
    before, content = Manifest.read(bundle), json.loads((bundle / "model.json").read_text())
    text = re.sub(r"(\d)\.0,", r"\1,", json.dumps(content, indent="\t", sort_keys=True))
    (bundle / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Grounder.load(bundle).manifest == before


def test_every_earlier_format_has_a_step_and_a_later_one_is_refused(bundle):
    assert sorted(UPGRADES) == list(range(1, FORMAT))
    (bundle / "model.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match=f"has format {FORMAT + 1}"):
        Grounder.load(bundle)


def test_an_old_manifest_is_checked_against_its_run(old_runs):
    path = old_runs["crm"] / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert Grounder.load(old_runs["crm"]).manifest.settings["max_words"] == 20
    for _ in change_each_digit(path):
        with pytest.raises(InputError, match=r"model\.json"):
            Grounder.load(old_runs["crm"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"hidden": 8', '"hidden": 9'),
        ('"hidden": 8', '"hidden": null'),
        ('"top_k": 5', '"top_k": 0'),
        ('"fps": 3.0', '"fps": 4.0'),
        ('"feature_width": 96', '"feature_width": 97'),
        ('"feature_width": 96', '"feature_width": "96"'),
        ('"max_sentences": 0', '"max_sentences": 0.5'),
        ('"signature": null', '"signature": {"profile": [1]}'),
        ('"format": 1', '"format": 2'),
        ('"format": 1', '"format": "1"'),
        ('"backbone_file": ""', '"backbone_file": 1'),
    ],
)
def test_an_old_manifest_on_its_own_has_to_make_sense(old_runs, tmp_path, old, new):
    path = (old_runs["crm"] / "model").rename(tmp_path / "alone") / "model.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=r"model\.json"):
        Grounder.load(path.parent)


@pytest.mark.parametrize("name", ["weights.safetensors", "pca.h5"])
def test_old_and_new_bundles_refuse_each_others_files(old_runs, bundle, tmp_path, name):
    old = old_runs["vptr"] / "model"
    (old / name).rename(tmp_path / name)
    (bundle / name).rename(old / name)
    (tmp_path / name).rename(bundle / name)
    for folder in (old, bundle):
        with pytest.raises(InputError, match=f"{name}: does not belong"):
            Grounder.load(folder)
