"""Shows progress bars and messages on standard error, so that results can be piped."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(
    title: str, total: int | None, unit: str, quiet: bool = False, delay: float = 0
) -> "tqdm[Any]":
    """Return a progress bar. It appears only if the work takes longer than `delay` seconds."""
    # A log file gets a line now and then, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 15
    options: dict[str, Any] = {"mininterval": interval, "delay": delay, "disable": quiet or total == 0}
    return tqdm(desc=title, total=total, unit=unit, unit_scale=unit == "B", **options)


def count_noun(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 video" or "2,000 videos"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_size(count: int) -> str:
    """Return a number of bytes in kB, MB or GB."""
    unit, size = ("GB", 1e9) if count >= 1e9 else ("MB", 1e6) if count >= 1e6 else ("kB", 1e3)
    return f"{count / size:,.1f} {unit}"


def log(message: str) -> None:
    """Print a message to standard error without breaking a progress bar."""
    tqdm.write(message, file=sys.stderr)
