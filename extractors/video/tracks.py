"""Opens a video file, and chooses the picture and the sound that a player would."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.stream import Disposition

from extractors.support.errors import InputError, as_input_error
from extractors.support.limits import check_length, check_picture
from extractors.video.containers import check_complete
from extractors.video.isolation import machine_faults

_IMAGE_CODECS = ("mjpeg", "png", "bmp", "gif", "webp", "tiff")
_VIDEO_UNITS = ("cuda", "videotoolbox", "d3d11va", "vaapi")


@contextmanager
def open_video(path: Path, hardware: bool = False) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield the open file and its main picture track. FFmpeg's errors in the block become InputErrors.

    With `hardware`, the track is decoded on a GPU's video unit, or else an error is raised.
    """
    with open_media(path, "a video", hardware) as container:
        stream = max(picture_tracks(container), key=_preference, default=None)
        if stream is None:
            raise InputError(f"{path}: the file has no video stream")
        codec = stream.codec_context
        if codec is None:
            raise InputError(f"{path}: FFmpeg has no decoder for this video's codec")
        if codec.width and codec.height:
            check_picture(path, codec.width, codec.height)
        check_length(path, (container.duration or 0) / av.time_base, stream.frames)
        codec.thread_type = "SLICE"  # frame threads swallow decoding errors
        yield container, stream


@contextmanager
def open_media(path: Path, kind: str, hardware: bool = False) -> Iterator[InputContainer]:
    """Yield an open file of pictures or sound. FFmpeg's errors say that it cannot be read as this `kind`."""
    with as_input_error(path, f"cannot be read as {kind}", av.FFmpegError, OSError), machine_faults(path):
        check_complete(path)
        # Local files only: a playlist saved under a video's name must not reach the network.
        options, unit = {"protocol_whitelist": "file"}, _video_unit() if hardware else None
        with av.open(str(path.absolute()), options=options, hwaccel=unit) as container:
            yield container


def _video_unit() -> HWAccel:
    """Return the first kind of unit that PyAV was built for. Opening a file shows whether it is there."""
    for name in _VIDEO_UNITS:
        if name in hwdevices_available():
            return HWAccel(name, allow_software_fallback=False)
    raise InputError("this build of PyAV has no hardware decoder")


def picture_tracks(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams, without cover art."""
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


def sound_tracks(container: InputContainer, picture: av.VideoStream) -> list[av.AudioStream]:
    """Return the audio streams that go with a picture. The one that a player would choose comes first."""
    streams = list(container.streams.audio)
    for program in container.programs:  # a broadcast may hold several channels, each with its own clock
        members = {stream.index for stream in program.streams}
        if picture.index in members:
            streams = [stream for stream in streams if stream.index in members]
            break
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)


def _preference(stream: av.VideoStream) -> tuple[bool, ...]:
    """Return a sort key that prefers moving pictures to thumbnails, and then the default track."""
    is_thumbnail = (
        stream.frames == 1
        or bool(stream.disposition & (Disposition.timed_thumbnails | Disposition.still_image))
        or stream.metadata.get("DURATION", "").startswith(("00:00:00.0", "00:00:00.1"))  # Matroska's tag
    )
    codec = stream.codec_context
    return (
        not is_thumbnail,
        bool(stream.disposition & Disposition.default),
        codec is not None and codec.name not in _IMAGE_CODECS,
    )
