"""When a video's frames are shown, and which of them make each clip."""

from dataclasses import dataclass

import numpy as np

from extractors.limits import check_length


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray  # [frames] seconds from the first frame, rising
    duration: float  # seconds, to the end of the last frame
    width: int  # as stored, before rotation
    height: int
    rotation: int  # degrees counter-clockwise that make the picture upright
    container: str  # FFmpeg's name for the format
    notes: tuple[str, ...] = ()  # what the user should know about the file, without its name
    needs_correction: bool = False  # whether the frames, as they are stored, differ from what a player shows

    def sample(self, fps: float) -> tuple[np.ndarray, np.ndarray]:
        """Numbers and times of the frames on screen `fps` times a second; of every frame if `fps` is 0."""
        if not fps:
            return np.arange(len(self.times)), self.times
        check_length(f"At --fps {fps:g}, a video of {self.duration:,.0f} s", 0, self.duration * fps)
        times = np.arange(max(1, int(np.ceil(self.duration * fps - 0.05)))) / fps
        slack = 1e-3  # Matroska rounds times to milliseconds
        return np.searchsorted(self.times, times + slack, side="right") - 1, times


def plan_clips(times: np.ndarray, duration: float, length: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The clips' frame positions [T, length], and their start and end times [T, 2].

    The last clip is moved back to end with the video. A video shorter than a clip repeats its last frame.
    """
    last = max(len(times) - length, 0)
    starts = np.append(np.arange(0, last, stride), last)
    positions = np.minimum(starts[:, None] + np.arange(length), len(times) - 1)
    edges = np.append(times, duration)
    return positions, np.stack([edges[starts], edges[positions[:, -1] + 1]], axis=1)
