"""Reads a video's timeline and frames in another process, which may hang or crash without harm."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from extractors.config import DecodeConfig
from extractors.geometry import Geometry
from extractors.video.isolation import run_isolated
from extractors.video.timeline import Timeline

_DECODERS = {
    "pyav": "extractors.video.pyav_reader:read_frames",
    "decord": "extractors.video.decord_reader:read_frames",
}


def scan(path: Path, config: DecodeConfig) -> Timeline:
    """Return the video's timeline."""
    (timeline,) = run_isolated("extractors.video.pyav_reader:probe", path, (), config.video_timeout)
    return timeline


def stream_frames(
    path: Path,
    timeline: Timeline,
    config: DecodeConfig,
    geometry: Geometry,
    positions: np.ndarray,
    to_the_end: bool = True,
) -> Iterator[np.ndarray]:
    """Yield the frames at `positions`, which count among the frames that `--fps` samples.

    With `to_the_end`, the rest of the video is decoded too, so that damage there is noticed.
    """
    wanted = timeline.sample(config.fps)[0][positions]
    most = None if to_the_end else len(positions)
    return run_isolated(
        _DECODERS[config.decoder], path, (timeline, wanted, geometry), config.video_timeout, most
    )
