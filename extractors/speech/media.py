"""Reads the subtitle track and the sound of a file, on a player's clock. It runs in a decoding process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from extractors.speech.subtitles import shown_lines
from extractors.speech.transcript import Cue
from extractors.support.errors import InputError
from extractors.support.limits import check_length
from extractors.video.isolation import is_machine_fault, report_alive
from extractors.video.pyav_reader import survey
from extractors.video.sound import samples_between, timed_frames
from extractors.video.tracks import open_media, open_video, picture_tracks, sound_tracks

_TEXT_CODECS = ("ass", "mov_text", "srt", "ssa", "subrip", "text", "webvtt")
_HARMLESS_PACKETS = 2  # a file that was cut from a longer one may start and end with half a packet
_HARMLESS_SECONDS, _HARMLESS_SHARE = 1.5, 0.01  # a stated length is not exact


def read_tracks(path: Path) -> tuple[tuple[Cue, ...], bool]:
    """Return the cues of the file's subtitle track, if it has one, and whether the file has sound."""
    with open_media(path, "sound") as container:
        has_sound = bool(container.streams.audio)
        tracks = [
            track
            for track in container.streams.subtitles
            if track.codec_context
            and track.codec_context.name in _TEXT_CODECS
            and not track.disposition & Disposition.forced  # such a track has only the foreign lines
        ]
        if not tracks:
            return (), has_sound
        shift = -(container.start_time or 0) / av.time_base
        if picture_tracks(container):
            clock = survey(path).clock
            shift = float(clock.times[0]) - clock.first_stamp
        track = max(tracks, key=lambda track: bool(track.disposition & Disposition.default))
        return tuple(sorted(_cues(container, track, shift))), has_sound


def _cues(container: InputContainer, track: SubtitleStream, shift: float) -> Iterator[Cue]:
    tick = float(track.time_base or 0)
    for packet in container.demux(track):
        report_alive()
        if packet.pts is None:
            continue
        try:
            parts = [part.dialogue for part in track.decode(packet) if isinstance(part, AssSubtitle)]
        except av.FFmpegError as error:
            if is_machine_fault(error):
                raise
            continue  # a player shows nothing for a damaged packet
        start = packet.pts * tick + shift
        end = start + (packet.duration or 0) * tick
        if end >= 0 and (lines := shown_lines(b"\n".join(parts).decode(errors="replace"))):
            yield Cue(round(max(start, 0), 3), round(end, 3), " ".join(lines))


def sound_duration(path: Path) -> float:
    """Return the seconds that a sound file lasts. They are counted, since a header may only estimate them."""
    with open_media(path, "sound") as container:
        if not container.streams.audio:
            raise InputError(f"{path}: the file has no sound")
        track, end = container.streams.audio[0], 0.0
        for packet in container.demux(track):
            report_alive()
            if packet.pts is not None:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        duration = end - _start_of(track)
    if duration <= 0:
        raise InputError(f"{path}: the file has no sound")
    check_length(path, duration)
    return duration


def read_samples(path: Path, rate: int, seconds: float) -> Iterator[float | np.ndarray | str]:
    """Yield the duration, then float32 mono blocks of about `seconds`, then any note on damage."""
    damage = _Damage()
    with _open_sound(path) as (container, track, shifts, duration):
        yield duration
        frames = damage.watch(timed_frames(container, track, shifts, 0, duration, damage.times.append))
        blocks, samples = [], 0
        for block in samples_between(frames, 0, duration, rate, channels=1):
            report_alive()
            blocks.append(block[0])
            samples += block.size
            if samples >= seconds * rate:
                yield np.concatenate(blocks)
                blocks, samples = [], 0
        if blocks:
            yield np.concatenate(blocks)
        if note := damage.note(min(float((track.duration or 0) * (track.time_base or 0)), duration)):
            yield note


class _Damage:
    """Notices damaged packets. FFmpeg drops some without an error, so the seconds are counted too."""

    def __init__(self) -> None:
        self.times: list[float] = []  # of the packets that gave an error
        self._seconds, self._start, self._end = 0.0, inf, 0.0

    def watch(self, frames: Iterator[tuple[float, av.AudioFrame]]) -> Iterator[tuple[float, av.AudioFrame]]:
        for time, frame in frames:
            seconds = frame.samples / frame.sample_rate
            self._seconds += seconds
            self._start, self._end = min(self._start, time), max(self._end, time + seconds)
            yield time, frame

    def note(self, stated_seconds: float) -> str:
        """Describe the damage, if there is any. `stated_seconds` is the track's length, or 0 if unknown."""
        expected = max(stated_seconds, self._end - self._start)
        if (lost := expected - self._seconds) > max(_HARMLESS_SECONDS, _HARMLESS_SHARE * expected):
            return f"The sound is damaged: about {lost:.0f} s of it cannot be read. The rest is used."
        if len(self.times) > _HARMLESS_PACKETS:
            return f"The sound is damaged, first at {max(self.times[0], 0):.0f} s. The rest is used."
        return ""


@contextmanager
def _open_sound(
    path: Path,
) -> Iterator[tuple[InputContainer, av.AudioStream, Mapping[int, float | None], float]]:
    """Yield the open file, the track that a player would choose, that track's shifts, and the duration."""
    with open_media(path, "sound") as container:
        if not picture_tracks(container):
            duration, track = sound_duration(path), _first_decodable(path, list(container.streams.audio[:1]))
            yield container, track, {0: -_start_of(track)}, duration
            return
    clock = survey(path).clock
    with open_video(path) as (container, picture):
        track = _first_decodable(path, sound_tracks(container, picture))
        yield container, track, clock.shifts[track.index], clock.duration


def _first_decodable(path: Path, tracks: list[av.AudioStream]) -> av.AudioStream:
    for track in tracks:
        if track.codec_context:
            return track
    raise InputError(f"{path}: FFmpeg has no decoder for its sound")


def _start_of(track: av.AudioStream) -> float:
    return float((track.start_time or 0) * (track.time_base or 0))
