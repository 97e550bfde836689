"""Describes how a frame is resized and cropped to a network's input size."""

from dataclasses import dataclass

import numpy as np

# After the name of an interpolation, it resizes colour as finely as brightness. Without it, FFmpeg takes
# a shortcut at even widths that also darkens the picture by about one level.
FULL_COLOUR = ", full colour"


@dataclass(frozen=True)
class Geometry:
    """Resize the upright frame, then crop a square from its centre."""

    short_side: int
    crop: int
    fixed_width: int = 0  # if set, every frame becomes fixed_width x short_side, whatever its shape
    interpolation: str = "bilinear"  # or bicubic; FULL_COLOUR may follow

    @property
    def is_bilinear(self) -> bool:
        return self.interpolation.startswith("bilinear")

    def resized(self, width: int, height: int) -> tuple[int, int]:
        """Return the width and height that a frame has after resizing and before cropping."""
        if self.fixed_width:
            return self.fixed_width, self.short_side
        scale = self.short_side / min(width, height)
        return int(width * scale + 0.5), int(height * scale + 0.5)

    def cropped(self, frame: np.ndarray) -> np.ndarray:
        """Cut the centre [crop, crop, 3] out of a frame [H, W, 3]."""
        top, left = ((side - self.crop) // 2 for side in frame.shape[:2])
        return frame[top : top + self.crop, left : left + self.crop]
