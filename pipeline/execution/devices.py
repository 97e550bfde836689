"""A task's part of the machine: a GPU to itself, and its share of the cores."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.config import DeviceConfig
from extractors.support.progress import log
from pipeline.config import PlaceConfig
from pipeline.plans.context import Plan
from pipeline.store.locks import locked, try_lock

if TYPE_CHECKING:
    import torch


def cpu_share(plan: Plan, at_once: int) -> float:
    """Return the share of the cores for one of several tasks. A Slurm job has cores of its own."""
    config = plan.config(PlaceConfig)
    return config.cpu_share if config.executor == "slurm" else min(config.cpu_share, 1 / at_once)


@contextmanager
def reserve_device(plan: Plan, mps: bool = False) -> Iterator["torch.device"]:
    """Give a task its device. A GPU that is named by its number is used even if others are on it.

    With `mps`, the task can run on Apple's GPU.
    """
    from extractors.support import devices

    name, share = plan.config(DeviceConfig).device, plan.config(PlaceConfig).cpu_share
    device = devices.pick_device(name, mps)
    with ExitStack() as stack:
        if device.type == "cuda" and ":" not in name:
            number = stack.enter_context(free_gpu(plan.store.root, devices.gpu_ids(), devices.gpu_problem))
            device = devices.pick_device(f"cuda:{number}")
        stack.enter_context(devices.using_device(device, share))
        yield device


@contextmanager
def free_gpu(store: Path, ids: Sequence[str], problem: Callable[[int], str] | None = None) -> Iterator[int]:
    """Wait for a GPU that no other task of this store has and that has no `problem`, and give its number."""
    locks = [locked(store, f"gpu {gpu}") for gpu in ids]
    for attempt in count():
        for number, lock in enumerate(locks):
            if try_lock(lock):
                try:
                    if not (problem and problem(number)):
                        yield number
                        return
                finally:
                    lock.release()
        if not attempt:
            log("Waiting for a free GPU. With --device cuda:0, tasks share one.")
        time.sleep(0.5)
