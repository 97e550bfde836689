"""Reads a video's timeline and frames in another process, which may hang or crash without harm."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from extractors.config import DecodeConfig
from extractors.geometry import Geometry
from extractors.support.cores import usable_cores
from extractors.video.isolation import run_isolated
from extractors.video.timeline import Timeline

_DECODERS = {
    "pyav": "extractors.video.pyav_reader:read_frames",
    "decord": "extractors.video.decord_reader:read_frames",
}
_MAX_THREADS = 4  # for one video


def scan(path: Path, config: DecodeConfig) -> Timeline:
    """Return the video's timeline."""
    (timeline,) = run_isolated("extractors.video.pyav_reader:probe", path, (), config.video_timeout)
    return timeline


def sample(timeline: Timeline, config: DecodeConfig) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers and times of the frames that these settings take."""
    return timeline.sample(config.fps, prefer_keyframes=config.is_fast)


def stream_frames(
    path: Path,
    timeline: Timeline,
    config: DecodeConfig,
    geometry: Geometry,
    positions: np.ndarray,
    to_the_end: bool = True,
) -> Iterator[np.ndarray]:
    """Yield the frames at `positions`, which count among the frames that `--fps` samples.

    With `to_the_end`, the rest of the video is decoded too, so that damage there is noticed. Fast decoding
    notices it only in the frames that it needs, so it is not used to check what comes before `positions`.
    """
    wanted = sample(timeline, config)[0][positions]
    most = None if to_the_end else len(positions)
    function, arguments = _DECODERS[config.decoder], [timeline, wanted, geometry]
    is_check = to_the_end and positions[0] > 0
    if config.decoder == "pyav" and (config.is_fast or config.hardware_decoding) and not is_check:
        function = "extractors.video.shortcuts:read_frames"
        arguments += [config.is_fast, config.hardware_decoding, min(usable_cores(), _MAX_THREADS)]
    return run_isolated(function, path, arguments, config.video_timeout, most)
