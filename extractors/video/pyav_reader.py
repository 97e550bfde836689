"""Reads videos with PyAV: the timeline from the packets, and the frames as a stream."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.support.limits import check_length, check_picture
from extractors.support.progress import log
from extractors.video.clock import BROADCAST_FORMATS, Clock, ClockReader, counts_frames, has_stray_stamp
from extractors.video.colour import has_unknown_matrix, needs_mapping, replace_unknown_matrix
from extractors.video.containers import is_unfinished
from extractors.video.isolation import is_machine_fault, report_alive, require_memory
from extractors.video.pictures import Picture, PixelShape, deinterlaced, orientation
from extractors.video.shrinking import Shrinker
from extractors.video.timeline import USUAL_RATE, Timeline
from extractors.video.tracks import open_video, picture_tracks, sound_tracks

# A last packet may hold no picture of its own (a second field, a placeholder), so one or two may be absent.
_SPARE_FRAMES = 2
_MAX_LOST = 0.5  # share of the frames that may be damaged where the file shows that packets were lost
_MAX_DAMAGED = 0.05  # the same where nothing explains the damage
_DECODER_BYTES_PER_PIXEL = 32  # room for a few more pictures


@dataclass(frozen=True)
class Survey:
    """What the packets' headers and the first picture say about a video."""

    clock: Clock
    first: av.VideoFrame
    container: str
    stretched: bool  # its pixels are not square
    other_track: bool  # its main picture is not its first
    unfinished: bool  # its recorder stopped in the middle of writing
    suspect: bool  # some packet may be damaged
    lost_at_start: int  # frames that cannot be decoded
    repeats: bool  # empty packets stand for repeated frames


def survey(path: Path) -> Survey:
    """Read all packet headers and decode the first picture."""
    first, suspect, repeats, count = None, False, False, 0
    with open_video(path) as (container, stream):
        sounds, unfinished = sound_tracks(container, stream), is_unfinished(path)
        reader, decoder, shape = ClockReader(container, stream, sounds), _Decoder(stream), PixelShape(stream)
        for packet in _packets(container, [stream, *sounds], unfinished):
            if packet.stream_index != stream.index:
                reader.add(packet)
                continue
            count += 1
            check_length(path, 0, count)  # the header's frame count may be missing or too low
            suspect = suspect or packet.is_corrupt
            repeats = repeats or not packet.size
            if first is None:
                first = next(iter(decoder.decode(packet)), None)
            if not reader.add(packet):
                raise InputError(f"{path}: the frames have no times; put the stream in an MP4 or MKV file")
        first = first or next(iter(decoder.decode(None)), None)
        if first is None or not reader.has_frames:
            raise InputError(f"{path}: the video has no frame that can be decoded")
        lost_at_start = 0 if container.format.name in BROADCAST_FORMATS else decoder.damaged
        if lost_at_start > max(_MAX_DAMAGED * count, 1):
            raise InputError(f"{path}: the video is damaged at frame 0")
        return Survey(
            reader.finish(first.pts),
            first,
            container.format.name,
            stretched=shape.current() != 1,
            other_track=stream.index != picture_tracks(container)[0].index,
            unfinished=unfinished,
            suspect=suspect,
            lost_at_start=lost_at_start,
            repeats=repeats,
        )


def probe(path: Path) -> Timeline:
    """Return the video's timeline. Only the first picture is decoded, unless damage is suspected."""
    return timeline_of(path, survey(path))


def timeline_of(path: Path, video: Survey) -> Timeline:
    """Build the timeline from a survey, with notes for the user about anything unusual in the file."""
    clock, first, notes = video.clock, video.first, []
    check_picture(path, first.width, first.height)
    check_length(path, clock.duration)
    rotation, mirrored = orientation(first)
    corrections = mirrored, video.stretched, video.other_track, first.interlaced_frame, needs_mapping(first)
    corrects_pictures = any(corrections)
    timeline = Timeline(
        clock.times,
        clock.duration,
        first.width,
        first.height,
        rotation,
        video.container,
        mirrored=mirrored,
        corrects_pictures=corrects_pictures,
        restarts=clock.restarts,
        keyframes=clock.keyframes,
        first_stamp=clock.first_stamp,
    )
    damaged = max(video.lost_at_start, _count_damaged(path, timeline) if video.suspect else 0)
    if damaged:
        notes.append(_damage_note(damaged))
    if video.unfinished:
        notes.append(f"the recording is cut short; the {clock.duration:,.1f} s that play are used")
    if timeline.is_fast:
        rate = 1 / timeline.frame_seconds
        notes.append(f"it has about {rate:,.0f} frames a second; {USUAL_RATE} are used unless --fps is given")
    if has_unknown_matrix(first):
        notes.append("it names a colour matrix that FFmpeg cannot apply, so its colours may be off")
    holds = clock.holds_ends or len(timeline.with_holds_filled()[0]) > len(clock.times)
    needs_correction = any((notes, corrects_pictures, holds, clock.restarts, video.repeats, video.suspect))
    return replace(timeline, notes=tuple(notes), needs_correction=needs_correction, damaged_frames=damaged)


def read_frames(
    path: Path, timeline: Timeline, wanted: np.ndarray, geometry: Geometry, hardware: bool = False
) -> Iterator[np.ndarray]:
    """Yield upright RGB uint8 [crop, crop, 3] for each frame number in `wanted`, which must be sorted."""
    shrink, copies = Shrinker(timeline, geometry), np.bincount(wanted, minlength=len(timeline.times))
    for picture in read_pictures(path, timeline, hardware):
        if copies[picture.number]:
            yield from [shrink(picture)] * copies[picture.number]


def read_pictures(path: Path, timeline: Timeline, hardware: bool = False) -> Generator[Picture, None, None]:
    """Yield one picture for each time of the timeline. A missing picture repeats the one before."""
    total, done, previous = len(timeline.times), 0, None
    with open_video(path, hardware) as (container, stream):
        decoder = _Decoder(stream)
        for picture in deinterlaced(_pictures(path, timeline, container, decoder)):
            if decoder.damaged > max(timeline.damaged_frames, _MAX_DAMAGED * total, 1):
                raise InputError(f"{path}: the video is damaged at frame {done}")
            for number in range(done, picture.number):
                yield (previous or picture)._replace(number=number)
            yield picture
            done, previous = picture.number + 1, picture
    if previous is None or total - done > _SPARE_FRAMES + timeline.damaged_frames + decoder.repeats:
        raise InputError(f"{path}: the video is truncated or damaged: {done} of {total} frames decode")
    if decoder.damaged and not timeline.damaged_frames:
        log(f"{path}: {_damage_note(decoder.damaged)}.")
    for number in range(done, total):
        yield previous._replace(number=number)


class _Decoder:
    """Decodes a stream's packets, and goes on after a damaged one as a player does."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.stream = stream
        self.damaged = 0  # frames, so far
        self.repeats = 0  # empty packets since the last full one

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Return the frames that are ready after this packet. Pass None to get the last ones."""
        if packet is not None:
            self.repeats = 0 if packet.size else self.repeats + 1
            if not packet.size:  # FFmpeg would take it for the end
                return []
        try:
            frames = self.stream.decode(packet)
            damaged = sum(frame.is_corrupt for frame in frames)
        except av.FFmpegError as error:
            if is_machine_fault(error):
                raise
            frames, damaged = [], 1
        if damaged:  # some decoders blame the data when they cannot get memory
            codec = self.stream.codec_context
            require_memory(codec.width * codec.height * _DECODER_BYTES_PER_PIXEL)
            self.damaged += damaged
        return frames


def _packets(
    container: InputContainer, streams: list[av.stream.Stream], unfinished: bool
) -> Iterator[av.Packet]:
    """Yield the streams' packets. An unfinished file ends before the packet that was being written."""
    try:
        for packet in container.demux(tuple(streams)):
            report_alive()
            if unfinished and packet.is_corrupt:
                return
            if packet.size or packet.dts is not None or packet.pts is not None:  # not PyAV's end marker
                yield packet
    except (av.InvalidDataError, av.EOFError):
        if not unfinished:
            raise


def _frames(
    path: Path, timeline: Timeline, container: InputContainer, decoder: _Decoder
) -> Iterator[av.VideoFrame]:
    """Yield the decoded frames. After a restart of the clock, their stamps continue from those before."""
    stream, offset = decoder.stream, 0
    shifts = survey(path).clock.shifts[stream.index] if timeline.restarts else {}
    for number, packet in enumerate(_packets(container, [stream], is_unfinished(path))):
        if number in shifts:
            offset = round((shifts[number] or 0) / float(stream.time_base))
        if timeline.restarts and timeline.container == "mpeg" and has_stray_stamp(packet):
            packet.pts = None
        if offset and packet.pts is not None:
            packet.pts += offset
        yield from decoder.decode(packet)
    yield from decoder.decode(None)


def _pictures(
    path: Path, timeline: Timeline, container: InputContainer, decoder: _Decoder
) -> Iterator[Picture]:
    """Yield the frames that have a place on the timeline, with rising numbers."""
    times, done, origin = timeline.times, 0, None
    borders = (times[1:] + times[:-1]) / 2
    counted, shape = counts_frames(container, decoder.stream), PixelShape(decoder.stream)
    tick = float(decoder.stream.time_base or 0)
    for frame in _frames(path, timeline, container, decoder):
        check_picture(path, frame.width, frame.height)  # the size may change during the video
        if not done:
            decoder.damaged = int(frame.is_corrupt)  # a recording may start before its first keyframe
        number = done
        if not counted and frame.pts is not None:
            origin = frame.pts * tick - times[0] if origin is None else origin
            number = int(np.searchsorted(borders, frame.pts * tick - origin))
        if done <= number < len(times):
            replace_unknown_matrix(frame)
            yield Picture(number, frame, shape.current())
            done = number + 1


def _count_damaged(path: Path, timeline: Timeline) -> int:
    """Count the damaged frames by decoding the whole video.

    The packets' marks are not enough, because joined segments are marked as damaged although they are intact.
    """
    total = len(timeline.times)
    with open_video(path) as (container, stream):
        decoder = _Decoder(stream)
        shown = sum(1 for _ in _pictures(path, timeline, container, decoder))
    damaged = max(decoder.damaged, total - shown)
    if damaged > max(_MAX_LOST * total, 1) and decoder.damaged:
        raise InputError(
            f"{path}: the video is truncated or damaged: {damaged:,} of {total:,} frames are bad"
        )
    return damaged


def _damage_note(frames: int) -> str:
    counted = "1 frame is" if frames == 1 else f"{frames:,} frames are"
    return f"{counted} damaged; what a player shows there is used"
