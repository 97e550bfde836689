"""Runs a backbone over many videos, with batches that span them and decoding that overlaps the network."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from extractors.backbones.base import Backbone
from extractors.features import ClipFeatures
from extractors.support.errors import InputError, TransientError
from extractors.support.progress import log


@dataclass(frozen=True, eq=False)
class Job:
    """One video's clips."""

    name: str
    positions: np.ndarray  # [T, clip length], among the video's sampled frames
    times: np.ndarray  # [T, 2]
    duration: float
    read: Callable[[np.ndarray], Iterator[np.ndarray]]  # the frames at these rising positions

    def clips(self) -> Iterator[np.ndarray]:
        """Yield [clip length, H, W, 3] clips. A frame is read once, and held only while a clip needs it."""
        needed = np.unique(self.positions)
        frames, held = zip(needed, self.read(needed), strict=True), dict[int, np.ndarray]()
        for positions in self.positions:
            held = {position: frame for position, frame in held.items() if position >= positions[0]}
            while positions[-1] not in held:
                position, frame = next(frames)
                held[position] = frame
            yield np.stack([held[position] for position in positions])
        next(frames, None)  # lets the reader finish, and report a bad ending


def extract(
    backbone: Backbone,
    jobs: Iterable[Job],
    device: torch.device,
    advance: Callable[[int], object] | None = None,
) -> Iterator[tuple[Job, ClipFeatures | InputError]]:
    """Yield each job with its features, or with its error. `advance` is told how many more clips are done."""
    on_gpu = device.type == "cuda"
    cores = torch.get_num_threads()
    size, readers = (32, max(1, min(8, cores - 1))) if on_gpu else (8, 1 + cores // 16)
    network = _Network(backbone, device, size)
    batch: torch.Tensor | None = None
    batch_jobs: list[Job] = []
    rows: dict[Job, np.ndarray] = {}  # made whole at once, so that a long video is never held twice
    filled = Counter[Job]()
    ended: list[tuple[Job, InputError | None]] = []

    def flush() -> Iterator[tuple[Job, ClipFeatures | InputError]]:
        if batch is not None and batch_jobs:
            values = network(batch, len(batch_jobs))
            for row_job, row in zip(batch_jobs, values):
                if row_job not in rows:
                    rows[row_job] = np.empty((len(row_job.times), len(row)), row.dtype)
                rows[row_job][filled[row_job]] = row
                filled[row_job] += 1
            if advance:
                advance(len(batch_jobs))
        for job, error in ended:
            yield job, error or ClipFeatures(rows[job], job.times, job.duration)
            rows.pop(job, None)
            del filled[job]
        batch_jobs.clear()
        ended.clear()

    with closing(_read_ahead(jobs, readers, 2 * size)) as stream:
        for job, item in stream:
            if not isinstance(item, np.ndarray):
                ended.append((job, item))
                continue
            if batch is None:
                batch = torch.zeros((size, *item.shape), dtype=torch.uint8, pin_memory=on_gpu)
            batch.numpy()[len(batch_jobs)] = item
            batch_jobs.append(job)
            if len(batch_jobs) == size:
                yield from flush()
    yield from flush()


@dataclass
class _Network:
    """Runs a batch in parts of one size: one shape means one kernel, so no feature depends on its batch."""

    backbone: Backbone
    device: torch.device
    part: int  # a power of two, halved whenever memory runs out

    @torch.inference_mode()
    def __call__(self, batch: torch.Tensor, count: int) -> np.ndarray:
        while True:
            with suppress(torch.OutOfMemoryError):  # its traceback holds the memory, so retry outside
                parts = zip(range(0, count, self.part), batch.split(self.part))
                rows = [
                    self.backbone(clips.to(self.device, non_blocking=True), min(self.part, count - first))
                    for first, clips in parts
                ]
                return torch.cat(rows).cpu().numpy()
            if self.part == 1:
                raise TransientError(
                    f"{self.device} has too little free memory for one clip. Try another --device"
                )
            self.part //= 2
            torch.cuda.empty_cache()
            log(f"{self.device} ran out of memory; going on with {self.part} clips at a time.")


def _read_ahead(
    jobs: Iterable[Job], readers: int, depth: int
) -> Generator[tuple[Job, np.ndarray | InputError | None], None, None]:
    """Yield clips from threads that each decode one video. A job ends with None, or with its error."""
    ready: queue.Queue[Any] = queue.Queue(depth)
    waiting, turn, stop = iter(jobs), threading.Lock(), threading.Event()

    def take() -> Job | None:
        with turn:
            return None if stop.is_set() else next(waiting, None)

    def read(job: Job) -> None:
        try:
            for clip in job.clips():
                if stop.is_set():
                    return
                ready.put((job, clip))
            ready.put((job, None))
        except InputError as error:
            ready.put((job, error))

    def work() -> None:
        try:
            while job := take():
                read(job)
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(readers)]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            while (item := ready.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
    finally:
        stop.set()
        deadline = time.monotonic() + 1  # one that waits on a hanging video ends by itself
        while any(thread.is_alive() for thread in threads) and time.monotonic() < deadline:
            with suppress(queue.Empty):
                ready.get(timeout=0.01)
