"""The worked example of docs/extending.md, as a package of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from extractors.support.registry import Registry
from tests.helpers import write_vectors, write_video_folder

ROOT = Path(__file__).parents[1]


def test_a_method_and_a_backbone_of_another_package_train_and_answer(tmp_path):
    (tmp_path / "package/my_parts").mkdir(parents=True)
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.S):
        (tmp_path / "package" / name).write_text(code, encoding="utf-8")

    def run(program, *arguments):
        variables = os.environ | {"PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{ROOT}"}
        command = [Path(sys.executable).with_name(program), *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("pip", "install", "--no-build-isolation", "--no-index", "--target", "site", "./package")
    flags = ["--dataset", write_video_folder(tmp_path / "set"), "--glove", write_vectors(tmp_path / "v.txt")]
    flags += "--backbone alexnet --weights random --pca-dim 4 --epochs 1 --seconds 1".split()  # noqa: SIM905
    assert "Peak on set" in run("luigi", "--module", "tasks", "EvaluatePeak", *flags)
    (model,) = tmp_path.glob("artifacts/runs/set/peak-*")
    answer = json.loads(run("paraground", "ground", model, "set/videos/000.mp4", "Red.", "--format", "json"))
    (moment,) = answer["videos"][0]["moments"]
    assert 0.5 <= moment["end"] - moment["start"] <= 1


def test_a_broken_package_is_named_and_stops_nothing(tmp_path, monkeypatch, capsys):
    (metadata := tmp_path / "broken-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[numbers]\npi = math:pi\nlost = no_such_module:x\none = math:e\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry("numbers", {"one": 1.0})
    assert {name: round(value, 2) for name, value in registry.items()} == {"one": 1.0, "pi": 3.14}
    assert "no_such_module:x: cannot be added" in capsys.readouterr().err
