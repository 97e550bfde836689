"""The worked examples of docs/extending.md, pasted into a copy of the project."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import write_vectors, write_video_folder

ROOT = Path(__file__).parents[1]


def test_the_examples_run(tmp_path):
    for package in ("extractors", "grounding", "pipeline", "tasks"):
        shutil.copytree(ROOT / package, tmp_path / package)
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S):
        with (tmp_path / name).open("a", encoding="utf-8") as file:
            file.write(f"\n{code}")
    flags = ["--dataset", write_video_folder(tmp_path / "set"), "--glove", write_vectors(tmp_path / "v.txt")]
    flags += [
        "--backbone",
        "alexnet",
        "--weights",
        "random",
        "--pca-dim",
        "4",
        "--epochs",
        "1",
        "--seconds",
        "1",
    ]
    command = [sys.executable, "-m", "luigi", "--module", "tasks", "EvaluatePeak", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Peak on set" in done.stdout, done.stderr
