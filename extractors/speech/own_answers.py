"""Tells the subtitles that paraground wrote from real ones.

People save answers as talk.srt beside talk.mp4, so that a player shows them. They are not what is said.
SRT has no place for a mark, so the cache remembers the content.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from extractors import feature_cache
from extractors.support.checksums import sha256


def remember_answers(subtitles: str) -> str:
    """Remember that this text holds answers, and return it."""
    feature_cache.save_arrays(["answers", hashlib.sha256(subtitles.encode()).hexdigest()], {})
    return subtitles


def holds_own_answers(path: Path) -> bool:
    with suppress(OSError):  # whoever reads the file reports that
        return feature_cache.load_arrays(["answers", sha256(path)]) is not None
    return False
