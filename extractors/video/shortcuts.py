"""Tries the quick ways to read a video's frames. Where one fails, the next goes on from the same frame."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.video import pyav_reader, sparse_reader
from extractors.video.shrinking import with_still_pictures_repeated
from extractors.video.timeline import Timeline

Reader = Callable[[Path, Timeline, np.ndarray, Geometry], Iterator[np.ndarray]]


def read_frames(
    path: Path,
    timeline: Timeline,
    wanted: np.ndarray,
    geometry: Geometry,
    fast: bool = True,
    hardware: bool = False,
    threads: int = 1,
) -> Iterator[np.ndarray]:
    """Yield frames like `pyav_reader.read_frames`.

    With `fast`, only what they need is decoded. A picture that has hardly changed is then given as an exact
    repeat, which is not encoded again.
    """
    readers: list[Reader] = []
    if hardware:
        readers.append(partial(sparse_reader.read_frames if fast else pyav_reader.read_frames, hardware=True))
    if fast:
        readers.append(partial(sparse_reader.read_frames, threads=threads))
    frames = _read_with_fallback(readers, path, timeline, wanted, geometry)
    return with_still_pictures_repeated(frames) if fast else frames


def _read_with_fallback(
    readers: Sequence[Reader], path: Path, timeline: Timeline, wanted: np.ndarray, geometry: Geometry
) -> Iterator[np.ndarray]:
    """Try each of the readers. Only the ordinary reader, which comes last, may call the video bad."""
    done = 0
    for read in readers:
        with suppress(InputError, RuntimeError, ValueError):  # PyAV raises the last two for missing hardware
            for frame in read(path, timeline, wanted[done:], geometry):
                yield frame
                done += 1
            return
    yield from pyav_reader.read_frames(path, timeline, wanted[done:], geometry)
