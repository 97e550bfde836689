"""Clocks and gauges."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch

from extractors.support.devices import pick_device, pick_dtype
from extractors.support.settings import flag

K = TypeVar("K")
DEVICE = pick_device("auto")
# A child's peak counts that of the process which forked it, so a small one stands in between.
_WATCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)"""


@dataclass(frozen=True)
class Options:
    scratch: Path
    videos: Path | None
    data_root: Path | None
    glove: Path | None
    store: Path | None
    model: Path | None
    rounds: int


class Usage(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.gigabytes:5.2f} GB"


def seconds(work: Callable[[], object]) -> float:
    _settle()
    start = time.perf_counter()
    work()
    _settle()
    return time.perf_counter() - start


def _settle() -> None:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()


def race(contenders: Mapping[K, Callable[[], object]], rounds: int) -> dict[K, float]:
    """Median seconds. They run in turn, so that a slow spell hits all alike."""
    times = [[seconds(work) for work in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*times))))


def command(program: str, *arguments: object, **settings: object) -> Usage:
    """As a user types it, with the start of Python."""
    flags = [part for name, value in settings.items() for part in (flag(name), value)]
    words = map(str, (Path(sys.executable).with_name(program), *arguments, *flags))
    done = subprocess.run([sys.executable, "-c", _WATCHER, *words], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return Usage(*map(float, done.stdout.split()))


def task(name: str, **settings: object) -> Usage:
    return command("luigi", "--module", "tasks", name, **settings)


@cache
def matrix_rate() -> float:
    """Operations a second in one large product, at the default precision."""
    size = 8192 if DEVICE.type == "cuda" else 3072
    a = torch.randn(size, size, device=DEVICE).to(pick_dtype("auto", DEVICE))
    return 2 * size**3 / min(seconds(lambda: a @ a) for _ in range(6))


def hardware() -> str:
    name = (
        torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    )
    rate = f"{matrix_rate() / 1e12:.2f} TFLOP/s in {pick_dtype('auto', DEVICE)}"
    return f"{name}; torch {torch.__version__}; {rate}. RANDOM WEIGHTS and SIMULATED inputs, unless given."
