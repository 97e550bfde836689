"""Decodes a few frames of a video, and of the others only those that they are built from.

A group is a keyframe and the frames up to the next one. Groups do not depend on each other, so several
decoders work at once. Only sound files are read this way: at anything unusual the reader stops, and the
ordinary reader, which knows about damage, takes over.
"""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import av
import numpy as np

from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.video.clock import counts_frames
from extractors.video.colour import replace_unknown_matrix
from extractors.video.isolation import report_alive
from extractors.video.pictures import Picture, PixelShape
from extractors.video.shrinking import Shrinker
from extractors.video.timeline import Timeline
from extractors.video.tracks import open_video

_CODECS = ("h264", "hevc", "vp9", "av1")
_MAX_GROUP_FRAMES = 4000  # a group's packets are held in memory
_MAX_GROUP_BYTES = 256 << 20
_MIN_SIDE_WITHOUT_FILTER = 720  # pixels; shrinking such a picture hides the edges of its blocks
_MIN_PIXELS_FOR_THREADS = 640 * 360


class _Unusual(InputError):
    """The video has to be decoded frame by frame."""


class _Packet(NamedTuple):
    number: int  # of its frame on the timeline, or -1 if an edit list hides it
    data: av.Packet
    wanted: bool


def read_frames(
    path: Path,
    timeline: Timeline,
    wanted: np.ndarray,
    geometry: Geometry,
    threads: int = 1,
    hardware: bool = False,
) -> Iterator[np.ndarray]:
    """Yield frames like `pyav_reader.read_frames`. Raise an InputError if that reader is needed."""
    if timeline.restarts or timeline.damaged_frames or not _has_short_groups(timeline):
        raise _Unusual
    if timeline.width * timeline.height < _MIN_PIXELS_FOR_THREADS:
        threads = 1
    shrink, copies = Shrinker(timeline, geometry), Counter(wanted.tolist())
    with ExitStack() as stack:
        container, stream = stack.enter_context(open_video(path, hardware))
        if stream.codec_context.codec.canonical_name not in _CODECS or counts_frames(container, stream):
            raise _Unusual
        idle: SimpleQueue[_GroupDecoder] = SimpleQueue()
        idle.put(_GroupDecoder(stream, timeline))
        for _ in range(min(threads, len(timeline.keyframes)) - 1):  # a decoder's settings come from its file
            idle.put(_GroupDecoder(stack.enter_context(open_video(path))[1], timeline))

        def decode(group: list[_Packet]) -> list[np.ndarray]:
            decoder, frames = idle.get(), []
            try:
                for picture in decoder.decode(group):
                    frames += [shrink(picture)] * copies[picture.number]
            finally:
                idle.put(decoder)
            return frames

        pool, running = stack.enter_context(ThreadPoolExecutor(threads)), deque[Future]()
        for group in _needed_packets(_groups(container.demux(stream), timeline, set(copies))):
            running.append(pool.submit(decode, group))
            while running and (len(running) > 2 * threads or running[0].done()):
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _has_short_groups(timeline: Timeline) -> bool:
    edges = np.concatenate([[0], timeline.keyframes, [len(timeline.times)]])
    return len(timeline.keyframes) > 0 and np.diff(edges).max() <= _MAX_GROUP_FRAMES


def _groups(packets: Iterator[av.Packet], timeline: Timeline, wanted: set[int]) -> Iterator[list[_Packet]]:
    """Split the packets at each keyframe. Raise unless they are exactly the frames of the timeline."""
    times, group, size = timeline.times, list[_Packet](), 0
    seen, latest = np.zeros(len(times), bool), -1  # latest: the last frame of the groups before
    borders, origin = (times[1:] + times[:-1]) / 2, timeline.first_stamp - times[0]
    for packet in packets:
        if not packet.size:
            continue
        changes_settings = packet.has_sidedata("new_extradata")  # the other decoders would not hear of it
        if packet.pts is None or packet.is_corrupt or changes_settings or size > _MAX_GROUP_BYTES:
            raise _Unusual
        seconds = packet.pts * float(packet.time_base) - origin
        is_hidden = packet.is_discard or seconds < times[0] - 1e-6
        number = -1 if is_hidden else int(np.searchsorted(borders, seconds))
        if packet.is_keyframe and group:
            yield group
            group, size, latest = [], 0, max(latest, *(earlier.number for earlier in group))
        if not is_hidden:
            if seen[number] or number < latest:
                raise _Unusual
            seen[number] = True
        group.append(_Packet(number, packet, number in wanted))
        size += packet.size
    if not seen.all():
        raise _Unusual
    yield group


def _needed_packets(groups: Iterator[list[_Packet]]) -> Iterator[list[_Packet]]:
    """Yield each group up to its last wanted frame.

    A wanted frame that is shown before its keyframe also needs the group before, so the two are joined.
    """
    held: list[_Packet] = []
    for group in groups:
        if any(packet.wanted and packet.number < group[0].number for packet in group):
            if len(held) > _MAX_GROUP_FRAMES:
                raise _Unusual
            held += group
        else:
            yield from _up_to_last_wanted(held)
            held = group
    yield from _up_to_last_wanted(held)


def _up_to_last_wanted(group: list[_Packet]) -> Iterator[list[_Packet]]:
    if places := [place for place, packet in enumerate(group) if packet.wanted]:
        yield group[: places[-1] + 1]


class _GroupDecoder:
    def __init__(self, stream: av.VideoStream, timeline: Timeline) -> None:
        self.codec, self.shape = stream.codec_context, PixelShape(stream)
        self.size = timeline.width, timeline.height
        self.codec.thread_count = 1
        if min(self.size) >= _MIN_SIDE_WITHOUT_FILTER and self.codec.name == "h264":
            self.codec.options = {"skip_loop_filter": "all"}
        self.codec.open(strict=False)  # some decoders keep the `skip_frame` that they are opened with

    def decode(self, group: list[_Packet]) -> Iterator[Picture]:
        """Yield the group's wanted pictures. Raise if one is missing, or if any frame is damaged."""
        waiting = deque(sorted((packet for packet in group if packet.wanted), key=lambda p: p.number))
        for frame in self._frames(group):
            if frame.is_corrupt or frame.interlaced_frame or (frame.width, frame.height) != self.size:
                raise _Unusual
            if waiting and frame.pts == waiting[0].data.pts:
                replace_unknown_matrix(frame)
                yield Picture(waiting.popleft().number, frame, self.shape.current())
        if waiting:
            raise _Unusual

    def _frames(self, group: list[_Packet]) -> Iterator[av.VideoFrame]:
        try:
            for packet in group:
                report_alive()
                self.codec.skip_frame = "DEFAULT" if packet.wanted else "NONREF"
                yield from self.codec.decode(packet.data)
            yield from self.codec.decode(None)
        finally:
            self.codec.flush_buffers()
