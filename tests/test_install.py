"""The package as a wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_works_beside_a_users_own_modules(footage, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "artifacts", "data", "build")
    )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    site, work = tmp_path / "site", tmp_path / "work"
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    work.mkdir()
    for name in ("pipeline.py", "tasks.py"):
        (work / name).write_text("raise SystemExit('the wrong module')")

    def run(program, *arguments):
        command, variables = (
            [Path(sys.executable).with_name(program), *arguments],
            os.environ | {"PYTHONPATH": str(site)},
        )
        return subprocess.run(
            command, cwd=work, env=variables, check=True, capture_output=True, text=True
        ).stdout

    assert str(site) in run(
        "python", "-P", "-c", "import pipeline.pages as p; print(p.__file__, p.asset('report.js'))"
    )
    asked = (footage.runs["SpanChain"], footage.videos / "take #6.mp4", "Red.", "--format", "json")
    assert json.loads(run("paraground", "ground", *asked))["videos"][0]["moments"]
    run("luigi", "--module", "tasks", "DecodeVideos", "--dataset", footage.videos.parent)
    assert len(list(work.glob("artifacts/timelines/*/*.h5"))) == 8
