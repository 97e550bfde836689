"""SMPTE timecodes, which label each frame as HH:MM:SS:FF."""

import re
from dataclasses import dataclass
from typing import Self

_TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.])(\d\d)")


@dataclass(frozen=True)
class Timecodes:
    """The timecodes of one video.

    Drop-frame timecodes keep up with a clock at 29.97 and 59.94 frames a second. They skip the first two
    or four labels of each minute, except in every tenth minute. No picture is dropped.
    """

    rate: float  # frames a second
    drop_frame: bool

    @classmethod
    def of_video(cls, rate: float, first: str = "") -> Self:
        """Use drop-frame where the rate has it, unless the video's own `first` timecode does not."""
        can_drop = any(abs(rate - whole / 1.001) < 0.005 for whole in (30, 60))
        match = _TIMECODE.fullmatch(first)
        return cls(rate, can_drop and not (match and match[4] == ":"))

    @property
    def labels_per_second(self) -> int:
        return max(1, round(self.rate))

    @property
    def _skipped(self) -> int:
        return self.labels_per_second // 15 if self.drop_frame else 0

    def frame(self, timecode: str) -> int:
        """Return the number of the frame with this timecode, or 0 if the text is no timecode."""
        if not (match := _TIMECODE.fullmatch(timecode)):
            return 0
        minutes = 60 * int(match[1]) + int(match[2])
        label = (60 * minutes + int(match[3])) * self.labels_per_second + int(match[5])
        return label - self._skipped * (minutes - minutes // 10)

    def text(self, frame: int) -> str:
        """Return a frame's timecode. It starts again after 24 hours."""
        short_minute = 60 * self.labels_per_second - self._skipped
        tens, rest = divmod(frame, 10 * short_minute + self._skipped)
        short_minutes = 9 * tens + max(rest - self._skipped, 0) // short_minute
        seconds, label = divmod(frame + self._skipped * short_minutes, self.labels_per_second)
        separator = ";" if self.drop_frame else ":"
        return f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{separator}{label:02d}"
