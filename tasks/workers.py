"""What Luigi's workers need in order to run side by side."""

import multiprocessing
import os
import uuid
from pathlib import Path
from typing import Self

import luigi
from filelock import FileLock
from luigi.worker import TaskProcess

from extractors.support.progress import log
from extractors.support.shutdown import stop_when
from pipeline.store.locks import is_held


def side_by_side(tasks: int) -> int:
    """Return how many of these tasks `--workers` runs at once."""
    return max(1, min(luigi.interface.core().workers, tasks))


def end_with_parent() -> None:
    """End a task's own process, which it has under `--workers`, when the command is killed."""
    parent, first = multiprocessing.parent_process(), os.getppid()
    if parent and isinstance(multiprocessing.current_process(), TaskProcess):
        stop_when(lambda: os.getppid() != first or not parent.is_alive(), 0.05)


class Wait(luigi.Task):
    """Waits for work that another worker is doing. It is added last, so Luigi runs all other tasks first."""

    lock = luigi.Parameter()
    title = luigi.Parameter()
    turn = luigi.Parameter()
    task_namespace = "paraground"
    _over = False

    @classmethod
    def of(cls, lock: Path, task: luigi.Task) -> Self:
        return cls(str(lock), task.task_family, uuid.uuid4().hex)

    def complete(self) -> bool:
        return self._over or not is_held(Path(self.lock))

    def run(self) -> None:
        end_with_parent()
        log(f"{self.title}: another worker is at it; waiting.")
        with FileLock(self.lock):
            self._over = True
