"""Turns decoded pictures into the small, upright frames that a network is given."""

import threading
from collections.abc import Iterable, Iterator

import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from extractors.geometry import FULL_COLOUR, Geometry
from extractors.video.colour import to_rgb
from extractors.video.pictures import Picture
from extractors.video.timeline import Timeline

# Of 255 levels. Compressing a still picture again changes it by less.
_MAX_PIXEL_NOISE, _MAX_MEAN_NOISE = 8, 0.75


class Shrinker(threading.local):
    """Resizes, turns and crops a video's pictures. Each thread that calls it gets a scaler of its own."""

    def __init__(self, timeline: Timeline, geometry: Geometry) -> None:
        self.scaler, self.geometry = VideoReformatter(), geometry
        self.turns, self.mirrored = round(timeline.rotation / 90) % 4, timeline.mirrored
        self.kernel = int(Interpolation.BILINEAR if geometry.is_bilinear else Interpolation.BICUBIC)
        if geometry.interpolation.endswith(FULL_COLOUR):
            self.kernel |= Interpolation.FULL_CHR_H_INT

    def __call__(self, picture: Picture) -> np.ndarray:
        frame = picture.frame
        shown_width = max(round(frame.width * float(picture.pixel_aspect)), 1)
        if self.turns % 2:
            height, width = self.geometry.resized(frame.height, shown_width)
        else:
            width, height = self.geometry.resized(shown_width, frame.height)
        small = to_rgb(self.scaler, frame, width, height, self.kernel)
        return self.geometry.cropped(np.rot90(small[:, ::-1] if self.mirrored else small, self.turns))


def with_still_pictures_repeated(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Replace a frame by the last one that was kept, if they differ only by the noise of compression."""
    kept = None
    for frame in frames:
        if kept is None or _has_changed(kept, frame):
            kept = frame
        yield kept


def _has_changed(before: np.ndarray, after: np.ndarray) -> bool:
    difference = np.maximum(before, after) - np.minimum(before, after)
    return bool(difference.max() > _MAX_PIXEL_NOISE or difference.mean() > _MAX_MEAN_NOISE)
