"""Reading videos with PyAV: the timeline from the packets, the frames as a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from extractors.containers import check_whole
from extractors.errors import InputError, blaming
from extractors.geometry import Geometry
from extractors.isolation import pulse
from extractors.limits import check_length, check_picture
from extractors.timeline import Timeline

# A last packet may hold no picture of its own (a second field, a placeholder), so one or two may be absent.
_SPARE_FRAMES = 2


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with blaming(path, "cannot be read as a video", av.FFmpegError, OSError):
        check_whole(path)
        # Local files only: a playlist saved under a video's name must not reach the network.
        options = {"protocol_whitelist": "file"}
        with av.open(str(path.absolute()), options=options) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if not streams:
                raise InputError(f"{path}: the file has no video stream")
            codec = streams[0].codec_context
            if codec is None:
                raise InputError(f"{path}: FFmpeg has no decoder for this video's codec")
            if codec.width and codec.height:
                check_picture(path, codec.width, codec.height)
            check_length(path, (container.duration or 0) / av.time_base, streams[0].frames)
            codec.thread_type = "SLICE"  # frame threads swallow decoding errors
            yield container, streams[0]


def _counts_frames(container: InputContainer, stream: av.VideoStream) -> bool:
    """AVI stores no display times, and FFmpeg cannot work them out for codecs that reorder freely."""
    return container.format.name == "avi" and stream.codec_context.name in ("h264", "hevc")


def probe(path: Path) -> Timeline:
    """The timeline, from every packet's header and the first picture alone."""
    first, lengths = None, dict[int, int | None]()  # by time stamp
    with open_video(path) as (container, stream):
        counted = _counts_frames(container, stream)
        for count, packet in enumerate(container.demux(stream)):
            pulse()
            check_length(path, 0, count)  # headers may say nothing, or less than is true
            if packet.is_corrupt:
                raise InputError(f"{path}: the video is truncated or damaged at frame {len(lengths)}")
            if first is None:
                first = next(iter(stream.decode(packet)), None)
            if packet.size and not packet.is_discard:  # an edit list hides some packets
                stamp = packet.dts if counted or packet.pts is None else packet.pts
                if stamp is None:
                    raise InputError(
                        f"{path}: the frames have no times; put the stream in an MP4 or MKV file"
                    )
                lengths[stamp] = packet.duration
        if first is None or not lengths:
            raise InputError(f"{path}: the video has no frame that can be decoded")
        tick, rate = float(stream.time_base or 0), float(stream.guessed_rate or 25)
        kind = container.format.name
    ticks = np.sort(list(lengths))
    if not counted and first.pts is not None:
        ticks = ticks[ticks >= min(first.pts, ticks[-1])]  # before the first keyframe nothing can be shown
    times = (ticks - ticks[0]) * tick
    duration = float(times[-1] + ((lengths[ticks[-1]] or 0) * tick or 1 / rate))
    check_picture(path, first.width, first.height)
    check_length(path, duration)
    return Timeline(times, duration, first.width, first.height, first.rotation % 360, kind)


def read_frames(
    path: Path, timeline: Timeline, wanted: np.ndarray, geometry: Geometry
) -> Iterator[np.ndarray]:
    """Upright RGB uint8 [crop, crop, 3] for each frame number in `wanted`, which never falls."""
    scaler, turns = VideoReformatter(), round(timeline.rotation / 90) % 4
    kernel = "BILINEAR" if geometry.interpolation == "bilinear" else "BICUBIC"
    copies = np.bincount(wanted, minlength=len(timeline.times))
    for number, frame in enumerate(on_timeline(path, timeline)):
        if not copies[number]:
            continue
        if turns % 2:
            height, width = geometry.resized(frame.height, frame.width)
        else:
            width, height = geometry.resized(frame.width, frame.height)
        small = scaler.reformat(frame, width, height, "rgb24", interpolation=kernel, threads=1).to_ndarray()
        yield from [geometry.cropped(np.rot90(small, turns))] * copies[number]


def on_timeline(path: Path, timeline: Timeline) -> Iterator[av.VideoFrame]:
    """One picture for each time. Where a packet gives none, the one before stays on screen."""
    times, done, previous, origin = timeline.times, 0, None, None
    borders = (times[1:] + times[:-1]) / 2
    with open_video(path) as (container, stream):
        counted = _counts_frames(container, stream)
        for frame in container.decode(stream):
            pulse()
            check_picture(path, frame.width, frame.height)  # it may change on the way
            if frame.is_corrupt:
                raise InputError(f"{path}: the video is damaged at frame {done}")
            number = done
            if not counted and frame.pts is not None:
                origin = frame.time if origin is None else origin
                number = int(np.searchsorted(borders, frame.time - origin))
            if done <= number < len(times):
                yield from [previous or frame] * (number - done) + [frame]
                done, previous = number + 1, frame
    if previous is None or len(times) - done > _SPARE_FRAMES:
        raise InputError(f"{path}: the video is truncated or damaged: {done} of {len(times)} frames decode")
    yield from [previous] * (len(times) - done)
