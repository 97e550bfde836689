"""Keeps a store that this version makes from generated data: `python -m tests.stored.make NAME`.

Run it when a format changes. Never replace an archive: each stands for what users have on their disks.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import tasks
from grounding.methods import METHODS
from tests.helpers import write_footage, write_vectors
from tests.tasks.commands import FOOTAGE, tiny


def pack(name, commands):
    """The working folder, less the videos and whatever names this machine."""
    Path("commands.json").write_text(json.dumps(commands, indent=1))
    for pattern in (
        "set/videos",
        "artifacts/locks",
        "artifacts/ledger/files",
        "artifacts/models/*/tensorboard",
    ):
        for folder in Path().glob(pattern):
            shutil.rmtree(folder)
    for page in Path().glob("artifacts/runs/*/*/report.html"):
        page.unlink()
    shutil.make_archive(str(Path(__file__).with_name(name)), "xztar", owner="root", group="root")


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    write_footage(Path("set"))
    write_vectors(Path("v.txt"))
    asked = {f"Evaluate{method}": FOOTAGE | tiny(method, hidden=8, channels=4, folds=2) for method in METHODS}
    for task, settings in asked.items():
        tasks.run(task, **settings)
    pack(sys.argv[1], asked)
