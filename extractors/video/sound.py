"""Reads a video's sound on a player's clock."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from extractors.video.clock import Clock
from extractors.video.isolation import is_machine_fault
from extractors.video.tracks import open_video, sound_tracks

SAMPLE_RATE = 48_000
_JITTER = 0.02  # seconds; stamps are rounded, and filling a smaller gap would only click
_RUN_UP = 1.0  # seconds that are decoded before the start, since a packet builds on those before it


def has_sound(path: Path) -> bool:
    with open_video(path) as (container, picture):
        return any(track.codec_context for track in sound_tracks(container, picture))


def read_sound(path: Path, clock: Clock, start: float, end: float) -> Iterator[np.ndarray]:
    """Yield the default track between two times, as float32 [2, samples] blocks. Gaps become silence."""
    with open_video(path) as (container, picture):
        track = next(track for track in sound_tracks(container, picture) if track.codec_context)
        shifts = clock.shifts[track.index]
        shift = next(iter(shifts.values()), None)
        if len(shifts) == 1 and shift is not None and not clock.restarts and start > _RUN_UP:
            container.seek(int((start - _RUN_UP - shift) * av.time_base))
        yield from samples_between(timed_frames(container, track, shifts, start, end), start, end)


def samples_between(
    frames: Iterable[tuple[float, av.AudioFrame]],
    start: float,
    end: float,
    rate: int = SAMPLE_RATE,
    channels: int = 2,
) -> Iterator[np.ndarray]:
    """Yield float32 [channels, samples] blocks that fill the time from `start` to `end` without a gap."""
    total, done = round((end - start) * rate), 0
    for time, block in _resampled(frames, rate, "stereo" if channels == 2 else "mono"):
        gap = round((time - start) * rate) - done
        if done and abs(gap) <= _JITTER * rate:
            gap = 0
        silent = min(max(gap, 0), total - done)
        yield from _silence(silent, channels)
        block = block[:, max(-gap, 0) :][:, : total - done - silent]
        done += silent + block.shape[1]
        if block.size:
            yield block
    yield from _silence(total - done, channels)


def _silence(samples: int, channels: int) -> Iterator[np.ndarray]:
    for done in range(0, samples, SAMPLE_RATE):
        yield np.zeros((channels, min(SAMPLE_RATE, samples - done)), np.float32)


def _resampled(
    frames: Iterable[tuple[float, av.AudioFrame]], rate: int, layout: str
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame's time and its samples."""
    resampler, kind = av.AudioResampler(), None
    for time, frame in frames:
        frame_kind = frame.format.name, frame.layout.name, frame.sample_rate
        if frame_kind != kind:  # a resampler takes only one kind of input
            resampler, kind = av.AudioResampler("fltp", layout, rate), frame_kind
        frame.pts = None
        if parts := resampler.resample(frame):
            yield time, np.concatenate([part.to_ndarray() for part in parts], axis=1)


def timed_frames(
    container: InputContainer,
    track: av.AudioStream,
    shifts: Mapping[int, float | None],
    start: float,
    end: float,
    on_damage: Callable[[float], object] | None = None,
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield a track's decoded frames with their times, from a little before `start` until `end`.

    `shifts` are the track's, from a `Clock`. `on_damage` is given the time of each damaged packet.
    """
    shift, time, tick = next(iter(shifts.values()), None), 0.0, float(track.time_base or 0)
    for number, packet in enumerate(container.demux(track)):
        shift = shifts.get(number, shift)
        if shift is None or (packet.pts is not None and packet.pts * tick + shift < start - _RUN_UP):
            continue
        try:
            frames = track.decode(packet)
        except av.FFmpegError as error:
            if is_machine_fault(error):
                raise
            if on_damage:
                on_damage(time)
            continue  # a player is silent for a damaged packet
        for frame in frames:
            time = time if frame.pts is None else frame.pts * tick + shift
            if time >= end:
                return
            yield time, frame
            time += frame.samples / frame.sample_rate
