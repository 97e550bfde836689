"""Converts frames to the RGB of an ordinary screen, also from HDR and wide colour gamuts."""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

# Colour matrices, numbered as in ITU-T H.273.
RGB_MATRIX, BT709_MATRIX, UNSPECIFIED_MATRIX, _BT2020_MATRIX = 0, 1, 2, 9
_KNOWN_MATRICES = (RGB_MATRIX, BT709_MATRIX, UNSPECIFIED_MATRIX, 4, 5, 6, 7, _BT2020_MATRIX)
_NEAREST_MATRIX = {10: _BT2020_MATRIX, 14: _BT2020_MATRIX}

_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_WHITE_NITS = 203  # the white of a page in HDR (ITU-R BT.2408)
_GAMMA = 2.4  # of an ordinary screen (ITU-R BT.1886)
_KNEE = 0.8  # of white; brighter light is compressed into the rest of the range
_LEVELS = 65_535
# From linear RGB in other primaries to linear RGB in those of BT.709.
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_FROM_PRIMARIES: dict[int, list[list[float]]] = {
    ColorPrimaries.BT709: np.eye(3).tolist(),
    ColorPrimaries.SMPTE432: _FROM_P3,
}


def has_unknown_matrix(frame: av.VideoFrame) -> bool:
    """Return whether the frame names a colour matrix that FFmpeg's scaler refuses."""
    return frame.colorspace not in _KNOWN_MATRICES


def replace_unknown_matrix(frame: av.VideoFrame) -> None:
    """Give a frame with an unknown colour matrix the nearest one that the scaler accepts."""
    if has_unknown_matrix(frame):
        frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, UNSPECIFIED_MATRIX)


def needs_mapping(frame: av.VideoFrame) -> bool:
    """Return whether the frame has brightness or colours that an ordinary screen cannot show."""
    return frame.color_trc in _HDR or frame.color_primaries == ColorPrimaries.BT2020


def to_rgb(
    scaler: VideoReformatter, frame: av.VideoFrame, width: int, height: int, kernel: str | int = "BILINEAR"
) -> np.ndarray:
    """Resize the frame and return it as RGB uint8 [height, width, 3]."""
    if not needs_mapping(frame):
        return scaler.reformat(frame, width, height, "rgb24", interpolation=kernel, threads=1).to_ndarray()
    rgb48 = scaler.reformat(frame, width, height, "rgb48le", interpolation=kernel, threads=1)
    signal = np.asarray(rgb48.to_ndarray(), np.uint16)
    primaries = np.array(_FROM_PRIMARIES.get(frame.color_primaries, _FROM_BT2020), np.float32)
    light = primaries @ _light_of_signal(frame.color_trc).take(signal).reshape(-1, 3).T  # [3, pixels]
    if frame.color_trc in _HDR:
        light *= _highlight_gain(light.max(axis=0))
    levels = (light.clip(0, 1) * _LEVELS + 0.5).astype(np.uint16)
    return np.stack(list(_signal_of_light().take(levels)), axis=-1).reshape(height, width, 3)


def _highlight_gain(brightest: np.ndarray) -> np.ndarray:
    """Return the factor that brings each pixel's brightest channel below 1.

    All channels of a pixel share the factor, so that its hue does not change.
    """
    excess = np.maximum(brightest - _KNEE, 0)
    return (_KNEE + (1 - _KNEE) * excess / (1 - _KNEE + excess)) / (_KNEE + excess)


@cache
def _light_of_signal(transfer: int) -> np.ndarray:
    """Return a table from 16-bit level to light, where white is 1. The curves are from ITU-R BT.2100."""
    signal = np.linspace(0, 1, _LEVELS + 1)
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        light = scene**1.2 * 1000 / _WHITE_NITS  # a screen of 1,000 nits, with its gamma on each channel
    else:
        light = signal**_GAMMA
    return light.astype(np.float32)


@cache
def _signal_of_light() -> np.ndarray:
    """Return a table from 16-bit linear light to the 8-bit level of an ordinary screen."""
    return np.round(255 * np.linspace(0, 1, _LEVELS + 1) ** (1 / _GAMMA)).astype(np.uint8)
