"""Makes a file for each video, together with any other worker or command that wants the same videos."""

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
from pipeline.plans.features import FeaturePlan
from pipeline.plans.speech import SpeechPlan
from pipeline.store.artifacts import PerVideoArtifacts
from pipeline.store.locks import locked, try_lock

Outcomes = Generator[tuple[str, InputError | None], None, None]  # each video, with its error if it failed


def process_unclaimed(
    plan: FeaturePlan | SpeechPlan,
    files: PerVideoArtifacts,
    videos: Sequence[str],
    work: Callable[[Iterator[str]], Outcomes],
    on_done_elsewhere: Callable[[str], object],
) -> None:
    """Feed `work` the videos that nobody else has claimed.

    It returns when each video has its file or is noted as bad, so it takes over from a worker that dies.
    """
    claims, undone = dict[str, BaseFileLock](), list[InputError]()

    def is_settled(video: str) -> bool:
        return files[video].exists() or plan.faults.recorded(files, video)

    def claim(wanted: Sequence[str], claimed_by_others: list[str]) -> Iterator[str]:
        for video in wanted:
            if is_settled(video):
                on_done_elsewhere(video)
            elif not try_lock(lock := locked(files.root, files[video].path)):
                claimed_by_others.append(video)
            elif is_settled(video):
                _release(lock)
                on_done_elsewhere(video)
            else:
                claims[video] = lock
                yield video

    try:
        while videos:
            claimed_by_others: list[str] = []
            with closing(work(claim(videos, claimed_by_others))) as outcomes:
                for video, error in outcomes:
                    if isinstance(error, TransientError | DamagedFileError):
                        undone.append(error)
                    elif error:
                        plan.faults.record(files, video, error)
                    _release(claims.pop(video))
            if videos := claimed_by_others:
                time.sleep(0.2)
    finally:
        for lock in list(claims.values()):
            lock.release()
        plan.faults.forget_mended(files)
    if damaged := [error for error in undone if isinstance(error, DamagedFileError)]:
        raise damaged[0]
    raise_together(undone, "videos were left undone")


def write_missing(
    plan: FeaturePlan | SpeechPlan, files: PerVideoArtifacts, title: str, write: Callable[[str], None]
) -> None:
    """Call `write` for each video that has no file yet."""

    def work(videos: Iterator[str]) -> Outcomes:
        for video in videos:
            try:
                write(video)
            except InputError as error:
                yield video, error
            else:
                yield video, None
            bar.update()

    pending = plan.pending(files)
    with progress_bar(title, len(pending), "video") as bar:
        process_unclaimed(plan, files, pending, work, lambda _: bar.update())


def index_good_videos(
    plan: FeaturePlan, files: PerVideoArtifacts, write: Callable[[PerVideoArtifacts], None]
) -> None:
    """Have `write` make the index of the finished files. Bad videos are an error, unless they are skipped."""
    good = files.without(bad := plan.bad_videos(files))
    if bad and not (plan.skips_bad_videos and good.items):
        advice = "Mend them, or go on without them: --skip-bad-videos" if good.items else "None is left"
        heading = f"{len(bad):,} of {len(files.items):,} videos failed. {advice}"
        raise InputError("\n  ".join([heading, *group_by_cause(bad.values())]))
    with locked(files.root, good.index.path):
        if not good.index.verify_or_quarantine():
            write(good)


def _release(lock: BaseFileLock) -> None:
    """Release a video's lock and delete its file. Whoever has that open still finds the video done."""
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
