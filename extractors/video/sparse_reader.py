"""Decodes a few frames of a video, and of the others only those that they are built from.

A group is a keyframe and the frames up to the next one. Groups do not depend on each other, so several
decoders work at once. Only sound files are read this way: at anything unusual the reader stops, and the
ordinary reader, which knows about damage, takes over.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import av
import numpy as np

from extractors.support.errors import InputError
from extractors.video.clock import counts_frames
from extractors.video.colour import replace_unknown_matrix
from extractors.video.isolation import report_alive
from extractors.video.pictures import Picture, PixelShape
from extractors.video.timeline import Timeline
from extractors.video.tracks import open_video

_CODECS = ("h264", "hevc", "vp9", "av1")
_MAX_GROUP_FRAMES = 4000  # a group's packets are held in memory
_MAX_GROUP_BYTES = 256 << 20
_MIN_SIDE_WITHOUT_FILTER = 720  # pixels; shrinking such a picture hides the edges of its blocks
_MIN_PIXELS_FOR_THREADS = 640 * 360


class _Unusual(Exception):
    """The video has to be decoded frame by frame."""


class _Packet(NamedTuple):
    number: int  # of its frame on the timeline, or -1 if an edit list hides it
    data: av.Packet
    wanted: bool


def read_sparsely(
    path: Path, timeline: Timeline, wanted: np.ndarray, shrink: Callable[[Picture], np.ndarray], threads: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the number and the shrunk picture of each wanted frame, in order. It may stop before the last."""
    if timeline.restarts or timeline.damaged_frames or not _has_short_groups(timeline):
        return
    if timeline.width * timeline.height < _MIN_PIXELS_FOR_THREADS:
        threads = 1
    with suppress(_Unusual, InputError), ExitStack() as stack:  # open_video converts FFmpeg's errors
        container, stream = stack.enter_context(open_video(path))
        if stream.codec_context.codec.canonical_name not in _CODECS or counts_frames(container, stream):
            return
        idle: SimpleQueue[_GroupDecoder] = SimpleQueue()
        idle.put(_GroupDecoder(stream, timeline))
        for _ in range(min(threads, len(timeline.keyframes)) - 1):  # a decoder's settings come from its file
            idle.put(_GroupDecoder(stack.enter_context(open_video(path))[1], timeline))

        def decode(group: list[_Packet]) -> list[tuple[int, np.ndarray]]:
            decoder = idle.get()
            try:
                return [(picture.number, shrink(picture)) for picture in decoder.decode(group)]
            finally:
                idle.put(decoder)

        pool, running = stack.enter_context(ThreadPoolExecutor(threads)), deque[Future]()
        for group in _needed_packets(_groups(container.demux(stream), timeline, set(wanted.tolist()))):
            running.append(pool.submit(decode, group))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _has_short_groups(timeline: Timeline) -> bool:
    edges = np.concatenate([[0], timeline.keyframes, [len(timeline.times)]])
    return len(timeline.keyframes) > 0 and np.diff(edges).max() <= _MAX_GROUP_FRAMES


def _groups(packets: Iterator[av.Packet], timeline: Timeline, wanted: set[int]) -> Iterator[list[_Packet]]:
    """Split the packets at each keyframe. Raise unless they are exactly the frames of the timeline."""
    times, group, size, shown = timeline.times, list[_Packet](), 0, 0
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
            group, size = [], 0
        group.append(_Packet(number, packet, number in wanted))
        size, shown = size + packet.size, shown + (not is_hidden)
    if shown != len(times):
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
