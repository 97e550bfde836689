"""Runs a backbone over many videos, with batches that span them and decoding that overlaps the network."""

import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from extractors.backbones.base import Backbone
from extractors.features import ClipFeatures
from extractors.support.devices import is_out_of_memory
from extractors.support.errors import InputError, TransientError
from extractors.support.progress import log

_REPEAT = "repeat"  # stands for a clip that equals the one before it
_MAX_LANES = 4  # each holds the activations of one batch
_MAX_ROWS = 512  # in a batch, with the repeats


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
    """Yield each job with its features, or with its error. `advance` is told how many more clips are done.

    On a CPU, several batches run side by side, each in a lane with a share of the cores. Threads that share
    one batch would wait for each other whenever a decoder takes a core.
    """
    cores = torch.get_num_threads()
    if device.type == "cpu":
        size, readers = 8, (cores + 1) // 2
        lanes = max(count for count in range(1, _MAX_LANES + 1) if cores % count == 0)
    else:
        size, readers, lanes = 32, cores, 1
    network, results = _Network(backbone, device, size), _Results(advance)
    running = deque[tuple[_Batch, Future[np.ndarray]]]()
    with (
        _thread_pool(lanes, cores) as pool,
        closing(_read_ahead(jobs, readers, 2 * size * lanes)) as stream,
    ):
        for batch in _batches(stream, size, pinned=device.type == "cuda"):
            running.append((batch, pool.submit(network, batch.clips, batch.count)))
            while running and (len(running) > lanes or running[0][1].done()):
                done, values = running.popleft()
                yield from results.add(done, values.result())
        for done, values in running:
            yield from results.add(done, values.result())


@contextmanager
def _thread_pool(lanes: int, cores: int) -> Iterator[ThreadPoolExecutor]:
    def take_share() -> None:
        torch.get_num_threads()  # torch sets a thread's default on first use, which would undo the next line
        torch.set_num_threads(cores // lanes)

    pool = ThreadPoolExecutor(lanes, initializer=take_share)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # the last value that was set is also the default of new threads


@dataclass
class _Batch:
    clips: torch.Tensor | None = None
    count: int = 0  # of the clips; the rest is padding
    rows: list[tuple[Job, int | None]] = field(default_factory=list)  # with the clip, or None for a repeat
    ended: list[tuple[Job, InputError | None]] = field(default_factory=list)


def _batches(stream: Iterable[tuple[Job, Any]], size: int, pinned: bool) -> Iterator[_Batch]:
    batch = _Batch()
    for job, item in stream:
        if isinstance(item, np.ndarray):
            if batch.clips is None:
                batch.clips = torch.zeros((size, *item.shape), dtype=torch.uint8, pin_memory=pinned)
            batch.clips.numpy()[batch.count] = item
            batch.rows.append((job, batch.count))
            batch.count += 1
        elif item is _REPEAT:
            batch.rows.append((job, None))
        else:
            batch.ended.append((job, item))
        if batch.count == size or len(batch.rows) == _MAX_ROWS:
            yield batch
            batch = _Batch()
    yield batch


class _Results:
    """Sorts the batches' features into their videos."""

    def __init__(self, advance: Callable[[int], object] | None) -> None:
        self.advance, self.filled = advance, Counter[Job]()
        self.rows: dict[Job, np.ndarray] = {}  # made whole at once, so that a long video is never held twice

    def add(self, batch: _Batch, values: np.ndarray) -> Iterator[tuple[Job, ClipFeatures | InputError]]:
        """Store a batch's features, and yield the jobs that ended in it."""
        for job, clip in batch.rows:
            if job not in self.rows:
                self.rows[job] = np.empty((len(job.times), values.shape[1]), values.dtype)
            rows, place = self.rows[job], self.filled[job]
            rows[place] = rows[place - 1] if clip is None else values[clip]
            self.filled[job] += 1
        if self.advance and batch.rows:
            self.advance(len(batch.rows))
        for job, error in batch.ended:
            yield job, error or ClipFeatures(self.rows[job], job.times, job.duration)
            self.rows.pop(job, None)
            del self.filled[job]


@dataclass
class _Network:
    """Runs a batch in parts of one size: one shape means one kernel, so no feature depends on its batch."""

    backbone: Backbone
    device: torch.device
    part: int  # a power of two, halved whenever memory runs out

    @torch.inference_mode()
    def __call__(self, batch: torch.Tensor | None, count: int) -> np.ndarray:
        if batch is None:
            return np.empty((0, 0))
        while True:
            part = self.part
            try:
                return self._run(batch, count, part)
            except RuntimeError as error:  # its traceback holds the memory, so retry outside
                if not is_out_of_memory(error):
                    raise
            if part == 1:
                raise TransientError(
                    f"{self.device} has too little free memory for one clip. Try another --device"
                )
            self.part = min(self.part, part // 2)
            torch.cuda.empty_cache()
            log(f"{self.device} ran out of memory; going on with {self.part} clips at a time.")

    def _run(self, batch: torch.Tensor, count: int, part: int) -> np.ndarray:
        rows = [
            self.backbone(
                clips.to(self.device, non_blocking=self.device.type == "cuda"), min(part, count - first)
            )
            for first, clips in zip(range(0, count, part), batch.split(part))
        ]
        return torch.cat(rows).cpu().numpy()


def _read_ahead(
    jobs: Iterable[Job], readers: int, depth: int
) -> Generator[tuple[Job, np.ndarray | str | InputError | None], None, None]:
    """Yield clips from threads that each decode one video. A job ends with None, or with its error."""
    ready: queue.Queue[Any] = queue.Queue(depth)
    waiting, turn, stop = iter(jobs), threading.Lock(), threading.Event()

    def take() -> Job | None:
        with turn:
            return None if stop.is_set() else next(waiting, None)

    def read(job: Job) -> None:
        try:
            previous = None
            for clip in job.clips():
                if stop.is_set():
                    return
                is_repeat = previous is not None and np.array_equal(clip, previous)
                ready.put((job, _REPEAT if is_repeat else clip))
                previous = clip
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
