"""Cuts spans out of a video, as H.264 with sound, which any browser plays."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from extractors.atomic import writing
from extractors.decoding import on_timeline, open_video, probe
from extractors.errors import blaming
from extractors.timeline import Timeline

_TICK = Fraction(1, 90_000)
_SAMPLE_RATE = 48_000
_PLAYABLE = {
    ".mp4": ("h264", "vp9", "libdav1d"),
    ".m4v": ("h264",),
    ".mov": ("h264",),
    ".webm": ("vp8", "vp9", "libdav1d"),
}


def plays_in_browsers(path: Path) -> bool:
    with open_video(path) as (_, stream):
        codec = stream.codec_context
        return codec.name in _PLAYABLE.get(path.suffix.lower(), ()) and codec.pix_fmt in (
            "yuv420p",
            "yuvj420p",
        )


def cut(path: Path, spans: Mapping[Path, tuple[float, float]], comment: str = "") -> None:
    """Write each span's frames to its file, in one pass. Encoded anew, a cut can fall on any frame."""
    timeline = probe(path)
    edges = np.append(timeline.times, timeline.duration)
    ranges = {}
    for target, (start, end) in spans.items():
        first = min(max(int(edges.searchsorted(start + 1e-3)) - 1, 0), len(edges) - 2)
        ranges[target] = first, int(np.clip(edges.searchsorted(end - 1e-3), first + 1, len(edges) - 1))
    last = max(end for _, end in ranges.values())
    with ExitStack() as stack:
        clips: dict[Path, tuple[ExitStack, av.VideoStream]] = {}
        for number, frame in zip(range(last), on_timeline(path, timeline)):
            for target, (first, end) in ranges.items():
                if number == first:
                    own = stack.enter_context(ExitStack())
                    clip = _clip(target, path, timeline, edges[first], edges[end], comment)
                    clips[target] = own, own.enter_context(clip)
                if first <= number < end:
                    _add(clips[target][1], frame, edges[number : number + 2] - edges[first])
                if number == end - 1:
                    clips.pop(target)[0].close()


@contextmanager
def _clip(
    target: Path, source: Path, timeline: Timeline, start: float, end: float, comment: str
) -> Iterator[av.VideoStream]:
    with (
        blaming(target, f"cannot be cut from {source}", av.FFmpegError),
        writing(target) as aside,
        av.open(str(aside), "w", format="mp4", options={"movflags": "faststart"}) as output,
        open_video(source) as (container, pictures),
    ):
        output.metadata["comment"] = comment
        rate = Fraction(len(timeline.times) / timeline.duration).limit_denominator(1001)
        video = output.add_stream("libx264", rate, options={"crf": "20", "preset": "veryfast", "bf": "0"})
        codec = video.codec_context
        codec.width, codec.height = (max(side - side % 2, 2) for side in (timeline.width, timeline.height))
        codec.time_base, codec.pix_fmt = _TICK, "yuv420p"
        if pictures.sample_aspect_ratio:
            video.codec_context.sample_aspect_ratio = pictures.sample_aspect_ratio
        if timeline.rotation:
            video.set_display_rotation(timeline.rotation)
        heard = next((stream for stream in container.streams.audio if stream.codec_context), None)
        audio = heard and output.add_stream("aac", _SAMPLE_RATE, layout="stereo")
        yield video
        output.mux(video.encode())
        if heard and audio:
            origin = float((pictures.start_time or 0) * (pictures.time_base or 0))
            for frame in _sound(heard, origin + start, origin + end):
                output.mux(audio.encode(frame))
            output.mux(audio.encode())


def _add(video: av.VideoStream, frame: av.VideoFrame, shown: np.ndarray) -> None:
    frame = frame.reformat(video.codec_context.width, video.codec_context.height, "yuv420p")
    frame.pts, frame.time_base = round(shown[0] / _TICK), _TICK
    frame.duration, frame.pict_type = round((shown[1] - shown[0]) / _TICK), av.video.frame.PictureType.NONE
    video.container.mux(video.encode(frame))  # type: ignore[attr-defined]


def _sound(stream: av.AudioStream, start: float, end: float) -> Iterator[av.AudioFrame]:
    """The packets' worth of samples between two times of the file's own clock, moved to start at zero."""
    container, resampler = stream.container, av.AudioResampler("fltp", "stereo", _SAMPLE_RATE)
    assert isinstance(container, av.container.InputContainer)
    if start > 1:
        container.seek(int((start - 1) * av.time_base))
    position = None
    for frame in container.decode(stream):
        if frame.time is None or frame.time < start:
            continue
        if frame.time >= end:
            break
        position = round((frame.time - start) * _SAMPLE_RATE) if position is None else position
        frame.pts = None
        for part in resampler.resample(frame):
            part.pts, part.time_base = position, Fraction(1, _SAMPLE_RATE)
            position += part.samples
            yield part
