"""Chapters as YouTube reads them from a video's description."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from extractors.support.errors import InputError
from extractors.support.progress import count_noun
from pipeline.results.grounded_video import GroundedVideo, caption

FEWEST_CHAPTERS = 3
SHORTEST_SECONDS = 10
DESCRIPTION_BYTES = 5000
_ROUNDING_SECONDS = 1e-6
_ANGLE_BRACKETS = str.maketrans("<>", "\uff1c\uff1e")  # a description may hold only their wide forms
_COLON_IN_A_TIME = re.compile(r"(?<=\d):(?=\d\d)")


def require_enough_chapters(count: int) -> None:
    if count < FEWEST_CHAPTERS:
        raise InputError(
            f"YouTube needs at least {FEWEST_CHAPTERS} chapters, but there would be {count}. "
            "Give more sentences, or --keep-absent if some were left out"
        )


def as_youtube(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    """Write a line for each chapter of one video. Raises if YouTube would not accept them."""
    (video,) = videos
    chapters = video.best
    require_enough_chapters(len(chapters))
    if video.duration < SHORTEST_SECONDS * len(chapters):
        raise InputError(
            f"{video.name}: lasts {video.duration:.1f} s, which is too short for "
            f"{count_noun(len(chapters), 'chapter')}. YouTube needs {SHORTEST_SECONDS} s for each"
        )
    starts = [math.floor(moment.start + _ROUNDING_SECONDS) for moment in chapters]
    if starts[0] or any(end - start < SHORTEST_SECONDS for start, end in pairwise([*starts, video.duration])):
        raise InputError(
            f"{video.name}: these moments are not YouTube chapters, which start at 0:00, "
            f"are in order, and last at least {SHORTEST_SECONDS} s each"
        )
    text = "".join(f"{_timestamp(start)} {_title(caption(m))}\n" for start, m in zip(starts, chapters))
    if (size := len(text.encode())) > DESCRIPTION_BYTES:
        raise InputError(
            f"{video.name}: the chapters take {size:,} bytes, and a YouTube description holds "
            f"{DESCRIPTION_BYTES:,}. Give fewer or shorter sentences"
        )
    return text


def _timestamp(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours}:{minutes:02d}:{seconds % 60:02d}" if hours else f"{minutes}:{seconds % 60:02d}"


def _title(text: str) -> str:
    """A time within a title gets a sign that only looks like a colon, so that it is no timestamp."""
    return _COLON_IN_A_TIME.sub("\u2236", text.translate(_ANGLE_BRACKETS))
