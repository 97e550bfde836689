"""The `luigi` command in the background, watched from outside."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from extractors.support.settings import flag
from tests.helpers import TINY

BIN = Path(sys.executable).parent
FOOTAGE = {
    "dataset": "set",
    "backbone": "timm:test_resnet",
    "weights": "random",
    "pca_dim": 8,
    "glove": "v.txt",
}
# Every Python process of a command notes each file that it finishes, and lingers before those of PAUSE_AT.
SPY = """
import os, sys, time

def note(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".partial"):
        if os.environ.get("PAUSE_AT", "?") in str(arguments[1]):
            time.sleep(float(os.environ["PAUSE"]))
        with open(os.environ["WRITES"], "a") as log:
            log.write(f"{os.environ['WHO']} {os.getpid()} {os.path.relpath(arguments[1])}\\n")

sys.addaudithook(note)
"""
_numbers = count()


class Command:
    def __init__(self, task, *arguments, pause=("?", 0), before=int, **settings):
        Path("spy").mkdir(exist_ok=True)
        if not Path("spy/sitecustomize.py").exists():
            Path("spy/sitecustomize.py").write_text(SPY)
        self.name = f"{os.getpid()}-{next(_numbers)}"
        self.log = Path(f"{self.name}.log").absolute()
        spying = {
            "PYTHONPATH": f"{Path('spy').absolute()}{os.pathsep}{Path(__file__).parents[2]}",
            "WRITES": Path("writes").absolute(),
            "WHO": self.name,
        }
        spying |= {"PAUSE_AT": pause[0], "PAUSE": pause[1], "no_proxy": "127.0.0.1"}
        flags = [part for name, value in settings.items() for part in (flag(name), str(value))]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [BIN / "luigi", "--module", "tasks", task, *arguments, *flags],
                env=os.environ | {name: str(value) for name, value in spying.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: (
                    signal.signal(signal.SIGINT, signal.SIG_DFL),
                    before(),
                ),  # as at a terminal
            )

    @property
    def said(self):
        return self.log.read_text()

    def finish(self, status=0):
        assert self.process.wait(300) == status and "Traceback" not in self.said, self.said
        return self

    def written(self, part=""):
        return [path for who, _, path in writes(part) if who == self.name]

    def processes(self):
        """All that it started and that still run, wherever they hang in the tree now."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("WHO") == self.name and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def until(self, condition):
        until(lambda: condition() or self.process.poll() is not None)
        assert condition(), self.said


def writes(part=""):
    lines = Path("writes").read_text().splitlines() if Path("writes").exists() else []
    return [tuple(line.split(" ", 2)) for line in lines if part in line]


def written_twice():
    """A checkpoint is written after every epoch, and the ledger and a run's needs at any start."""
    counts = Counter(path for *_, path in writes() if not re.search("checkpoint|ledger|needs", path))
    return [path for path, times in counts.items() if times > 1]


def until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def tiny(method, **changes):
    import tasks

    names = getattr(tasks, f"Evaluate{method}").get_param_names()
    return {name: value for name, value in (TINY | changes).items() if name in names}


def predictions(store):
    return {path.parent.name: path.read_text() for path in Path(store).glob("runs/*/*/predictions.csv")}
