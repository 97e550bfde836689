"""Reads and writes times as people and subtitle files write them."""

import math
import re

FRAMES_ADVICE = "Give the frame rate with --annotation-fps"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):((?(1)[0-5]?|[0-5])\d(?:\.\d+)?)", re.ASCII)
_TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")


def parse_time(cell: str, rate: float = 1, decimal_mark: str = ".") -> float:
    """Return the seconds in m:ss, h:mm:ss, a timecode, or a number of which `rate` make a second.

    Raises ValueError for anything else, and for a number that could be read in two ways.
    """
    if timecode := _TIMECODE.fullmatch(cell):
        return _timecode_seconds(timecode, rate)
    if (grouped := _THOUSANDS.fullmatch(cell)) and (grouped[1] != decimal_mark or rate != 1):
        raise ValueError(f"{cell!r} could be thousands or decimals; write a plain number")
    text = cell.replace(",", ".")
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        value = round(3600 * hours + 60 * minutes + seconds, 9)  # the float that the plain number gives
    elif _NUMBER.fullmatch(number := text.removesuffix("s").rstrip()):
        value = float(number) / (rate if number == text else 1)
    else:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{cell!r} is not a time; write seconds, such as 12.5, or h:mm:ss")
    return value


def _timecode_seconds(timecode: re.Match[str], fps: float) -> float:
    """Return the seconds in hh:mm:ss:ff, or in drop-frame hh:mm:ss;ff. A timecode counts frames."""
    hours, minutes, seconds, frames = map(int, timecode.group(1, 2, 3, 5))
    if not 1 < fps < 1000:
        raise ValueError(f"{timecode[0]!r} is a timecode, which ends in frames. {FRAMES_ADVICE}")
    whole_fps, minutes = round(fps), 60 * hours + minutes
    if frames >= whole_fps:
        raise ValueError(f"{timecode[0]!r} has more frames than a second has at --annotation-fps {fps:g}")
    frames += whole_fps * (60 * minutes + seconds)
    if timecode[4] == ";":
        if whole_fps % 30:
            advice = "Give --annotation-fps 29.97 or 59.94"
            raise ValueError(f"{timecode[0]!r} is a drop-frame timecode. {advice}")
        frames -= whole_fps // 15 * (minutes - minutes // 10)  # numbers skipped in nine minutes out of ten
        fps = whole_fps / 1.001
    return frames / fps


def clock(seconds: float) -> str:
    """Write a time as HH:MM:SS.mmm."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
