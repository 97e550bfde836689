"""Rotates, mirrors, stretches and deinterlaces decoded pictures as a player does."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph

_NEARLY_SQUARE = 0.02  # resizing to even sides leaves pixel shapes such as 1280:1281
_SQUARE = Fraction(1)
_MAX_STRETCH = 10  # more is a mistake in the header


class Picture(NamedTuple):
    """A decoded frame with its place on the timeline."""

    number: int  # on the timeline
    frame: av.VideoFrame
    pixel_aspect: Fraction  # a pixel's width over its height


def orientation(frame: av.VideoFrame) -> tuple[int, bool]:
    """Return the degrees counter-clockwise to rotate a frame by, and whether to mirror it first."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is not None:
        a, b, _, c, d = np.frombuffer(bytes(stored), np.int32)[:5].tolist()
        if a * d < b * c:
            return round(-math.degrees(math.atan2(-b, -a))) % 360, True
    return (frame.rotation % 360 if abs(frame.rotation) <= 360 else 0), False


class PixelShape:
    """The shape of a stream's pixels.

    The container's value overrules the codec's. The codec's value may change during the video.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec, self._stated = stream.codec_context, stream.sample_aspect_ratio
        self._follows_codec = not self._stated or self._stated == self._codec.sample_aspect_ratio

    def current(self) -> Fraction:
        """Return a pixel's width over its height, for the frame that was decoded last."""
        ratio = self._codec.sample_aspect_ratio if self._follows_codec else self._stated
        value = float(ratio or 1)
        if abs(value - 1) < _NEARLY_SQUARE or not 1 / _MAX_STRETCH < value < _MAX_STRETCH:
            return _SQUARE
        return Fraction(ratio.numerator, ratio.denominator)


def deinterlaced(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """Yield the pictures, with each interlaced one rebuilt from its first field and its neighbours."""
    deinterlacer: _Deinterlacer | None = None
    for picture in pictures:
        if deinterlacer and deinterlacer.layout != _layout(picture.frame):
            yield from deinterlacer.push(None)
            deinterlacer = None
        if not deinterlacer and picture.frame.interlaced_frame and picture.frame.height >= 8:
            deinterlacer = _Deinterlacer(picture.frame)
        if deinterlacer:
            yield from deinterlacer.push(picture)
        else:
            yield picture
    if deinterlacer:
        yield from deinterlacer.push(None)


def _layout(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


class _Deinterlacer:
    def __init__(self, frame: av.VideoFrame) -> None:
        self.layout, self._waiting, self._graph = _layout(frame), deque[Picture](), Graph()
        self._graph.threads = 1
        source = self._graph.add(
            "buffer",
            video_size=f"{frame.width}x{frame.height}",
            pix_fmt=frame.format.name,
            time_base="1/1",
            colorspace=str(frame.colorspace),
            range=str(frame.color_range),
        )
        yadif = self._graph.add("yadif", "mode=send_frame_nospatial:deint=interlaced")
        self._graph.link_nodes(source, yadif, self._graph.add("buffersink")).configure()

    def push(self, picture: Picture | None) -> list[Picture]:
        """Add a picture, or None after the last. Return the finished pictures, which lag by one."""
        if picture:
            self._waiting.append(picture)
            picture.frame.pts = picture.number
        self._graph.vpush(picture.frame if picture else None)
        done = []
        with suppress(av.error.BlockingIOError, av.error.EOFError):
            while self._waiting:
                frame = self._graph.vpull()
                done.append(self._waiting.popleft()._replace(frame=frame))
        return done
