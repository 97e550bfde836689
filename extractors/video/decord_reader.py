"""Reads frames with decord, to match features that were made with it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torchvision.transforms.v2.functional import InterpolationMode, resize

from extractors.geometry import Geometry
from extractors.support.errors import InputError, TransientError, as_input_error
from extractors.video.isolation import report_alive
from extractors.video.timeline import Timeline


def read_frames(
    path: Path, timeline: Timeline, wanted: np.ndarray, geometry: Geometry
) -> Iterator[np.ndarray]:
    """Yield frames like `pyav_reader.read_frames`, but resize as decord's users do.

    They convert to RGB at full size, and then resize without antialiasing.
    """
    try:
        import decord  # after torch: some builds crash in the other order
    except ImportError as error:
        raise TransientError(
            f"--decoder decord: needs the extra: pip install '.[decord]' ({error})"
        ) from error

    copies = np.bincount(wanted)
    kernel = InterpolationMode.BILINEAR if geometry.is_bilinear else InterpolationMode.BICUBIC
    with as_input_error(path, "decord cannot read it; use --decoder pyav", decord.DECORDError, RuntimeError):
        reader = decord.VideoReader(str(path.absolute()), num_threads=1)
        _check_agreement(path, timeline, reader.get_frame_timestamp(range(len(reader)))[:, 0])
        for count in copies:
            frame = reader.next()
            report_alive()
            if count:
                pixels = torch.from_numpy(frame.asnumpy()).permute(2, 0, 1)
                width, height = geometry.resized(pixels.shape[2], pixels.shape[1])
                small = resize(pixels, [height, width], kernel, antialias=False).permute(1, 2, 0).numpy()
                yield from [geometry.cropped(small)] * count


def _check_agreement(path: Path, timeline: Timeline, times: np.ndarray) -> None:
    """Raise an InputError unless decord gives the same frames, at the same times, as the timeline."""
    if timeline.container in ("mpegts", "mpeg"):  # count and times look right, but the pictures are not
        problem = "it skips the first frames of MPEG transport and program streams"
    elif timeline.corrects_pictures:
        problem = "it ignores this file's mirror, pixel shape, HDR, interlacing or default track"
    elif len(times) != len(timeline.times):
        problem = f"it counts {len(times)} frames, not {len(timeline.times)}"
    elif (
        error := np.abs(times - times[0] + timeline.times[0] - timeline.times).max()
    ) > timeline.frame_seconds / 4:
        problem = f"its frame times are off by up to {error:.3g} s"
    else:
        return
    raise InputError(f"{path}: decord disagrees with the video's timeline: {problem}; use --decoder pyav")
