"""Fills a shelf, together with any other worker or command that wants the same videos."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from filelock import BaseFileLock

from extractors.support.errors import (
    DamagedFileError,
    InputError,
    TransientError,
    group_by_cause,
    raise_together,
)
from extractors.support.progress import progress_bar
from pipeline.plans.run import Plan
from pipeline.store.artifacts import PerVideoArtifacts
from pipeline.store.locks import locked, try_lock

Outcomes = Generator[tuple[str, InputError | None], None, None]


def process_unclaimed(
    plan: Plan,
    shelf: PerVideoArtifacts,
    videos: Sequence[str],
    work: Callable[[Iterator[str]], Outcomes],
    passed: Callable[[str], object],
) -> None:
    """`work` is fed the videos that nobody else has claimed; `passed` is told of those that others did.

    It returns when each is on the shelf or noted as bad, so it takes over from a worker that dies.
    """
    claims, mishaps = dict[str, BaseFileLock](), list[InputError]()

    def settled(video: str) -> bool:
        return shelf[video].exists() or plan.faults.recorded(shelf, video)

    def claimed(wanted: Sequence[str], taken: list[str]) -> Iterator[str]:
        for video in wanted:
            if settled(video):
                passed(video)
            elif not try_lock(lock := locked(shelf.root, shelf[video].path)):
                taken.append(video)
            elif settled(video):
                _drop(lock)
                passed(video)
            else:
                claims[video] = lock
                yield video

    try:
        while videos:
            taken: list[str] = []
            with closing(work(claimed(videos, taken))) as outcomes:
                for video, error in outcomes:
                    if isinstance(error, TransientError | DamagedFileError):
                        mishaps.append(error)
                    elif error:
                        plan.faults.record(shelf, video, error)
                    _drop(claims.pop(video))
            if videos := taken:
                time.sleep(0.2)
    finally:
        for lock in list(claims.values()):
            lock.release()
        plan.faults.forget_mended(shelf)
    if damaged := [error for error in mishaps if isinstance(error, DamagedFileError)]:
        raise damaged[0]
    raise_together(mishaps, "videos were left undone")


def fill(plan: Plan, shelf: PerVideoArtifacts, title: str, write: Callable[[Plan, str], None]) -> None:
    """Call `write` for each video that the shelf lacks."""

    def work(videos: Iterator[str]) -> Outcomes:
        for video in videos:
            try:
                write(plan, video)
            except InputError as error:
                yield video, error
            else:
                yield video, None
            bar.update()

    pending = plan.pending(shelf)
    with progress_bar(title, len(pending), "video") as bar:
        process_unclaimed(plan, shelf, pending, work, lambda _: bar.update())


def write_index(plan: Plan, shelf: PerVideoArtifacts, write: Callable[[PerVideoArtifacts], None]) -> None:
    """Of a filled shelf, less its bad videos if those may be skipped. Otherwise they are all named."""
    good = shelf.without(bad := plan.bad_videos(shelf))
    if bad and not (plan.skips and good.items):
        advice = "Mend them, or go on without them: --skip-bad-videos" if good.items else "None is left"
        heading = f"{len(bad):,} of {len(shelf.items):,} videos failed. {advice}"
        raise InputError("\n  ".join([heading, *group_by_cause(bad.values())]))
    with locked(shelf.root, good.index.path):
        if not good.index.verify_or_quarantine():
            write(good)


def _drop(lock: BaseFileLock) -> None:
    """Whoever has the file open still finds the video done, so no lock file need stay for each video."""
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
