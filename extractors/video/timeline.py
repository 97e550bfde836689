"""Describes when a video's frames are shown, and which of them make up each clip."""

import math
from dataclasses import dataclass, field

import numpy as np

from extractors.support.limits import check_length

FASTEST_RATE = 70  # frames a second; faster footage is sampled at USUAL_RATE
USUAL_RATE = 30
_HOLD_SECONDS = 1.0  # a picture counts as held if it stays longer than this,
_HOLD_FRAMES = 2.5  # and longer than this many of the video's usual frames
_MIN_FRAMES_TO_MOVE = 8  # for each sample; with fewer, moving samples to keyframes saves little
_MAX_KEYFRAME_STEPS = 2.1  # samples from one keyframe to the next; with more, it saves little too


@dataclass(frozen=True)
class Timeline:
    """The time of every frame of a video, and what is needed to show it as a player does."""

    times: np.ndarray  # [frames] seconds on a player's clock, rising. The first frame is also shown before it
    duration: float  # seconds, until the picture and the sound have both ended
    width: int  # as stored, before rotation
    height: int
    rotation: int  # degrees counter-clockwise that make the picture upright
    container: str  # FFmpeg's name for the format
    notes: tuple[str, ...] = ()  # what the user should know about the file, without its name
    needs_correction: bool = False  # whether the frames, as they are stored, differ from what a player shows
    mirrored: bool = False  # whether left and right are swapped, before the rotation
    corrects_pictures: bool = False  # like needs_correction, but only for the pixels
    restarts: int = 0  # how often the file's clock starts again
    damaged_frames: int = 0  # how many the notes report
    takes_every_frame: bool = False  # no frame is dropped or repeated, as stored features may require
    # The rising numbers of the frames that need no other frame. An early release did not store them.
    keyframes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    first_stamp: float = math.nan  # seconds on the file's own clock, of the first frame

    @property
    def frame_seconds(self) -> float:
        """How long the usual frame is shown."""
        return usual_interval(np.append(self.times, self.duration))

    @property
    def is_fast(self) -> bool:
        return len(self.times) > 2 and self.frame_seconds < 1 / FASTEST_RATE

    @property
    def knows_keyframes(self) -> bool:
        return not math.isnan(self.first_stamp)

    def sample(self, fps: float, prefer_keyframes: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers and times of the frames that are on screen `fps` times a second.

        If `fps` is 0, every frame is taken. So that clips last about equally long, a held picture is then
        repeated, and fast footage is taken at the usual rate. With `prefer_keyframes`, and if keyframes are
        frequent, a sample moves to one that is within half a step, and gets that frame's time.
        """
        if not fps and self.takes_every_frame:
            return np.arange(len(self.times)), self.times
        if not fps and not self.is_fast:
            return self.with_holds_filled()
        fps = fps or USUAL_RATE
        check_length(f"At --fps {fps:g}, a video of {self.duration:,.0f} s", 0, self.duration * fps)
        times = np.arange(max(1, int(np.ceil(self.duration * fps - 0.05)))) / fps
        slack = 1e-3  # Matroska rounds times to milliseconds
        numbers = np.maximum(np.searchsorted(self.times, times + slack, side="right") - 1, 0)
        has_many_frames = len(self.times) >= _MIN_FRAMES_TO_MOVE * len(times)
        if prefer_keyframes and has_many_frames and self._has_frequent_keyframes(fps):
            self._move_to_keyframes(numbers, times, fps)
        return numbers, times

    def _has_frequent_keyframes(self, fps: float) -> bool:
        gaps = np.diff(self.times[self.keyframes], append=self.duration)
        return gaps[gaps <= _MAX_KEYFRAME_STEPS / fps].sum() >= 0.9 * self.duration

    def _move_to_keyframes(self, numbers: np.ndarray, times: np.ndarray, fps: float) -> None:
        """Move each sample but the first to the nearest of the keyframes that are nearest to it."""
        key_times = self.times[self.keyframes]
        samples = np.floor(key_times * fps + 0.5).astype(int)
        for key in np.argsort(-np.abs(key_times * fps - samples), kind="stable"):  # the nearest comes last
            if 0 < samples[key] < len(times):
                numbers[samples[key]], times[samples[key]] = self.keyframes[key], key_times[key]

    def with_holds_filled(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers and times of all frames from time zero, repeating each held picture."""
        numbers, times = np.arange(len(self.times)), self.times
        if times[0] > 0:
            numbers, times = np.append(0, numbers), np.append(0.0, times)
        lengths = np.diff(times, append=self.duration)
        step = 1 / USUAL_RATE if self.is_fast else max(self.frame_seconds, 1 / FASTEST_RATE)
        held = lengths > max(_HOLD_SECONDS, _HOLD_FRAMES * step)
        held[0] |= self.times[0] > step
        if not held.any():
            return numbers, times
        copies = np.where(held, np.round(lengths / step), 1).astype(int)
        check_length(f"A video of {self.duration:,.0f} s", 0, copies.sum())
        copy_number = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
        return numbers.repeat(copies), times.repeat(copies) + copy_number * (lengths / copies).repeat(copies)


def usual_interval(times: np.ndarray) -> float:
    """Return the median step between rising times. Of two middle steps, the shorter is taken."""
    return float(np.quantile(np.diff(times), 0.5, method="lower"))


def without_float_error(seconds: float) -> float:
    """Turn 3.9999999999999996 into 4, so that a span that ends with its video is not past the end."""
    rounded = round(float(seconds), 3)
    return rounded if rounded and abs(rounded - seconds) < 1e-9 else seconds


def plan_clips(times: np.ndarray, duration: float, length: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the clips' frame positions [T, length], and their start and end times [T, 2].

    The last clip is moved back to end with the video. A video shorter than a clip repeats its last frame.
    """
    last = max(len(times) - length, 0)
    starts = np.append(np.arange(0, last, stride), last)
    positions = np.minimum(starts[:, None] + np.arange(length), len(times) - 1)
    edges = np.append(times, duration)
    return positions, np.stack([edges[starts], edges[positions[:, -1] + 1]], axis=1)
