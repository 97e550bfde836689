"""Cuts spans out of a video, as H.264 with sound, which any browser plays."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, VideoReformatter

from extractors.support.atomic import atomic_write
from extractors.support.errors import as_input_error
from extractors.video import colour
from extractors.video.pictures import Picture, orientation
from extractors.video.pyav_reader import on_timeline, survey, timeline_of
from extractors.video.sound import SAMPLE_RATE, has_sound, read_sound
from extractors.video.timeline import Timeline
from extractors.video.tracks import open_video, sound_tracks

_TICK = Fraction(1, 90_000)
_SLACK = 1e-3  # seconds; Matroska rounds times to milliseconds
_LATEST_START = 0.25  # seconds; browsers differ on where a file's clock starts if that is later
_MP4_SOUND = ("aac", "mp3", "mp3float", "opus", "libopus", "flac")
# By suffix: a part of FFmpeg's name for the format, the picture codecs and the sound codecs.
_PLAYABLE = {
    ".mp4": ("mp4", ("h264", "vp9", "libdav1d"), _MP4_SOUND),
    ".m4v": ("mp4", ("h264",), _MP4_SOUND),
    ".mov": ("mp4", ("h264",), ("aac",)),
    ".webm": ("webm", ("vp8", "vp9", "libdav1d"), ("opus", "libopus", "vorbis")),
}


def plays_in_browsers(path: Path) -> bool:
    """Whether browsers show the file as it is, with its sound, and at the times that we give."""
    if path.suffix.lower() not in _PLAYABLE:
        return False
    format_name, picture_codecs, sound_codecs = _PLAYABLE[path.suffix.lower()]
    with open_video(path) as (container, picture):
        sounds = [track.codec_context for track in sound_tracks(container, picture)]
        if not (
            format_name in container.format.name
            and picture.codec_context.name in picture_codecs
            and picture.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
            and all(codec and codec.name in sound_codecs for codec in sounds)
            and (container.start_time or 0) / av.time_base < _LATEST_START
        ):
            return False
    found = survey(path)
    _, mirrored = orientation(found.first)
    broken = found.unfinished or found.suspect or found.clock.restarts
    return not (broken or found.other_track or mirrored or found.first.interlaced_frame)


def cut(path: Path, spans: Mapping[Path, tuple[float, float]], comment: str = "") -> None:
    """Write each span to its file, in one pass. Encoded anew, a clip can start and end at any time."""
    found = survey(path)
    timeline, with_sound = timeline_of(path, found), has_sound(path)
    numbers, times = timeline.with_holds_filled()
    edges = np.append(times, timeline.duration)
    ranges = {target: _frame_range(edges, *span) for target, span in spans.items()}
    with ExitStack() as stack:
        pictures = stack.enter_context(closing(on_timeline(path, timeline)))
        picture, converter = next(pictures), _Converter(timeline)
        clips: dict[Path, tuple[ExitStack, _Clip]] = {}
        for position in range(max((stop for _, stop, _, _ in ranges.values()), default=0)):
            while picture.number < numbers[position]:
                picture = next(pictures)
            for target, (first, stop, start, end) in ranges.items():
                if not first <= position < stop:
                    continue
                frame = converter.convert(picture)
                if position == first:
                    closer = stack.enter_context(ExitStack())
                    output = closer.enter_context(_output(target, path, comment))
                    sound = read_sound(path, found.clock, start, end) if with_sound else None
                    clips[target] = closer, _Clip(output, timeline, frame, picture.pixel_aspect, sound)
                closer, clip = clips[target]
                clip.add(frame, (end if position == stop - 1 else edges[position + 1]) - start)
                if position == stop - 1:
                    clip.finish()
                    closer.close()
                    del clips[target]


def _frame_range(edges: np.ndarray, start: float, end: float) -> tuple[int, int, float, float]:
    """The first frame of a span and the one after its last, and the span within the video.

    An empty span becomes the frame that is shown at its time.
    """
    first = int(np.clip(edges.searchsorted(start + _SLACK) - 1, 0, len(edges) - 2))
    stop = int(np.clip(edges.searchsorted(end - _SLACK), first + 1, len(edges) - 1))
    start, end = max(start, 0.0), min(end, edges[-1])
    return (first, stop, start, end) if end - start > _SLACK else (first, stop, edges[first], edges[stop])


@contextmanager
def _output(target: Path, source: Path, comment: str) -> Iterator[OutputContainer]:
    with (
        as_input_error(target, f"cannot be cut from {source}", av.FFmpegError),
        atomic_write(target) as aside,
        av.open(str(aside), "w", format="mp4", options={"movflags": "faststart"}) as output,
    ):
        output.metadata["comment"] = comment
        yield output


class _Converter:
    """Brings pictures to what browsers show well: even sides, 8-bit colour in the usual range, no mirror."""

    def __init__(self, timeline: Timeline) -> None:
        self._width, self._height = (max(side - side % 2, 2) for side in (timeline.width, timeline.height))
        self._mirrored, self._to_rgb, self._to_yuv = timeline.mirrored, VideoReformatter(), VideoReformatter()
        self._last: tuple[int, av.VideoFrame] | None = None

    def convert(self, picture: Picture) -> av.VideoFrame:
        if self._last is None or self._last[0] != picture.number:
            self._last = picture.number, self._converted(picture.frame)
        return self._last[1]

    def _converted(self, frame: av.VideoFrame) -> av.VideoFrame:
        # Players guess the matrix of an untagged picture, so it stays untagged and gets the same guess.
        untagged = frame.colorspace == colour.UNSPECIFIED_MATRIX and frame.format.name.startswith("yuv")
        tags = frame.color_primaries, frame.color_trc
        if colour.needs_mapping(frame):
            untagged, tags = False, (ColorPrimaries.BT709, ColorTrc.BT709)
        if colour.needs_mapping(frame) or self._mirrored:
            pixels = colour.to_rgb(self._to_rgb, frame, self._width, self._height)
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels[:, ::-1]) if self._mirrored else pixels
            )
        frame = self._to_yuv.reformat(
            frame,
            self._width,
            self._height,
            "yuv420p",
            dst_colorspace="ITU601" if untagged else "ITU709",
            dst_color_range=ColorRange.MPEG,
        )
        frame.colorspace = colour.UNSPECIFIED_MATRIX if untagged else colour.BT709_MATRIX
        frame.color_primaries, frame.color_trc = tags
        return frame


class _Clip:
    """Encodes one clip's pictures, and its sound in step with them."""

    def __init__(
        self,
        output: OutputContainer,
        timeline: Timeline,
        first: av.VideoFrame,
        pixel_aspect: Fraction,
        sound: Iterator[np.ndarray] | None,
    ) -> None:
        rate = Fraction(max(1 / timeline.frame_seconds, 1)).limit_denominator(1001)
        self._video = output.add_stream(
            "libx264", rate, options={"crf": "20", "preset": "veryfast", "bf": "0"}
        )
        codec = self._video.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = (
            first.width,
            first.height,
            "yuv420p",
            _TICK,
        )
        codec.colorspace, codec.color_range = first.colorspace, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = first.color_primaries, first.color_trc
        codec.sample_aspect_ratio = pixel_aspect
        if timeline.rotation:
            self._video.set_display_rotation(timeline.rotation)
        self._audio = output.add_stream("aac", SAMPLE_RATE, layout="stereo") if sound else None
        self._output, self._sound = output, sound or iter(())
        self._ticks, self._samples, self._lengths = 0, 0, dict[int | None, int]()

    def add(self, frame: av.VideoFrame, until: float) -> None:
        """Show the frame from the end of the one before until that second of the clip."""
        length = max(round(until / _TICK) - self._ticks, 1)
        frame.pts, frame.time_base, frame.pict_type = self._ticks, _TICK, av.video.frame.PictureType.NONE
        self._lengths[self._ticks] = length
        self._ticks += length
        self._encode_picture(frame)
        self._encode_sound(until)

    def finish(self) -> None:
        self._encode_picture(None)
        self._encode_sound(np.inf)
        if self._audio:
            self._output.mux(self._audio.encode())

    def _encode_picture(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._lengths.pop(packet.pts)  # the last one sets the clip's length
            self._output.mux(packet)

    def _encode_sound(self, until: float) -> None:
        while self._audio and self._samples < until * SAMPLE_RATE:
            if (block := next(self._sound, None)) is None:
                return
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), "fltp", "stereo")
            frame.sample_rate, frame.pts, frame.time_base = (
                SAMPLE_RATE,
                self._samples,
                Fraction(1, SAMPLE_RATE),
            )
            self._samples += frame.samples
            self._output.mux(self._audio.encode(frame))
