"""Reads a video's sound on a player's clock."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from extractors.video.clock import Clock
from extractors.video.isolation import is_machine_fault
from extractors.video.tracks import open_video, sound_tracks

SAMPLE_RATE = 48_000
_JITTER = SAMPLE_RATE // 50  # samples; stamps are rounded, and filling a smaller gap would only click
_RUN_UP = 1.0  # seconds that are decoded before the start, since a packet builds on those before it


def has_sound(path: Path) -> bool:
    with open_video(path) as (container, picture):
        return any(track.codec_context for track in sound_tracks(container, picture))


def read_sound(path: Path, clock: Clock, start: float, end: float) -> Iterator[np.ndarray]:
    """Yield the default track between two times, as float32 [2, samples] blocks. Gaps become silence."""
    total, done = round((end - start) * SAMPLE_RATE), 0
    for time, block in _blocks(path, clock, start, end):
        gap = round((time - start) * SAMPLE_RATE) - done
        if done and abs(gap) <= _JITTER:
            gap = 0
        silent = min(max(gap, 0), total - done)
        yield from _silence(silent)
        block = block[:, max(-gap, 0) :][:, : total - done - silent]
        done += silent + block.shape[1]
        if block.size:
            yield block
    yield from _silence(total - done)


def _silence(samples: int) -> Iterator[np.ndarray]:
    for done in range(0, samples, SAMPLE_RATE):
        yield np.zeros((2, min(SAMPLE_RATE, samples - done)), np.float32)


def _blocks(path: Path, clock: Clock, start: float, end: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each decoded frame's time and its stereo samples."""
    resampler, layout = av.AudioResampler(), None
    for time, frame in _frames(path, clock, start, end):
        frame_layout = frame.format.name, frame.layout.name, frame.sample_rate
        if frame_layout != layout:  # a resampler takes only one kind of input
            resampler, layout = av.AudioResampler("fltp", "stereo", SAMPLE_RATE), frame_layout
        frame.pts = None
        if parts := resampler.resample(frame):
            yield time, np.concatenate([part.to_ndarray() for part in parts], axis=1)


def _frames(path: Path, clock: Clock, start: float, end: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield the decoded frames with their times, from a little before `start` until `end`."""
    with open_video(path) as (container, picture):
        track = next(track for track in sound_tracks(container, picture) if track.codec_context)
        shifts, tick = clock.shifts[track.index], float(track.time_base)
        shift, time = next(iter(shifts.values()), None), 0.0
        if len(shifts) == 1 and shift is not None and not clock.restarts and start > _RUN_UP:
            container.seek(int((start - _RUN_UP - shift) * av.time_base))
        for number, packet in enumerate(container.demux(track)):
            shift = shifts.get(number, shift)
            if shift is None or (packet.pts is not None and packet.pts * tick + shift < start - _RUN_UP):
                continue
            try:
                frames = track.decode(packet)
            except av.FFmpegError as error:
                if is_machine_fault(error):
                    raise
                continue  # a player is silent for a damaged packet
            for frame in frames:
                time = time if frame.pts is None else frame.pts * tick + shift
                if time >= end:
                    return
                yield time, frame
                time += frame.samples / frame.sample_rate
