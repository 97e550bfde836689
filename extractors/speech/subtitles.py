"""Reads the cues of WebVTT and SRT files, whether they are labels or a transcript."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from extractors.support.errors import ErrorHandler, InputError
from extractors.support.text_files import one_line, read_text
from extractors.support.times import parse_time

_TIMING = re.compile(r"\s*(\d[\d:.,]*)\s*-+>\s*(\d[\d:.,]*)(\s+\S+:\S+)*\s*")
_NEARLY_TIMING = re.compile(r"\s*\d+:\d\S*\s*([-\u2013\u2014]+>|[-\u2013\u2014>=]+\s*\d+:\d\S*\s*$)")
_HOLDS_TIMING = re.compile(r"[.,]\d{3}\s*-+>|-+>\s*[\d:]{4,12}[.,]\d{3}")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|ruby|rt|lang)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
_WORD_TIME = re.compile(r"<\d[\d:.]+>")
_UNPADDED = re.compile(r"^\d+:(\d:\d+|\d+:\d)\.\d+ --> ", re.MULTILINE)
_WHOLE_MILLISECONDS = re.compile(r"\.\d\d0( -->|$)", re.MULTILINE)
_FLASH_SECONDS = 0.05  # seconds; rolling captions show the finished line again for 0.01


class SubtitleCue(NamedTuple):
    place: str
    span: tuple[float, float]
    lines: list[str]  # without markup
    timed_words: bool  # whether single words have times, as in automatic captions


def read_cues(path: Path, report: ErrorHandler) -> list[SubtitleCue]:
    """Return a file's cues, and report those that cannot be read. A rolling line is given once."""
    cues = list(_cues(path, report))
    return _without_repeats(cues) if _is_rolling(cues) else cues


def shown_lines(marked_up: str) -> list[str]:
    """Return the lines of a cue's text as a player shows them, without markup."""
    return list(filter(None, map(one_line, html.unescape(_MARKUP.sub("", marked_up)).split("\n"))))


def _cues(path: Path, report: ErrorHandler) -> Iterator[SubtitleCue]:
    text = read_text(path)
    # Microsoft Teams pads no number, so that its 0:0:2.40 is 2 seconds and 40 milliseconds.
    unpadded = bool(_UNPADDED.search(text) and _WHOLE_MILLISECONDS.search(text))
    for number, lines in _join_text_to_timings(_blocks(text.split("\n"))):
        start = next((n for n, line in enumerate(lines[:2]) if _is_timing(line)), None)
        place = f"{path}, line {number + (start or 0)}"
        try:
            if stray := [line for n, line in enumerate(lines) if n != start and _HOLDS_TIMING.search(line)]:
                raise ValueError(f"{stray[0].strip()[:200]!r} is not like 00:00:01.000 --> 00:00:04.000")
            if start is None:
                if _NOT_A_CUE.match(lines[0]):
                    continue
                raise ValueError("text without a line like 00:00:01.000 --> 00:00:04.000 above it")
            if not (timing := _TIMING.fullmatch(lines[start])):
                raise ValueError(f"{lines[start].strip()!r} is not like 00:00:01.000 --> 00:00:04.000")
            span = _seconds(timing[1], unpadded), _seconds(timing[2], unpadded)
            if span[0] > span[1]:
                raise ValueError(f"start {timing[1]} is not before end {timing[2]}")
        except ValueError as error:
            report(InputError(f"{place}: {error}"))
        else:
            marked_up = "\n".join(lines[start + 1 :])
            yield SubtitleCue(place, span, shown_lines(marked_up), bool(_WORD_TIME.search(marked_up)))


def _seconds(clock: str, unpadded: bool) -> float:
    whole, point, fraction = clock.partition(".")
    return parse_time(f"{whole}.{fraction:0>3}" if unpadded and point else clock)


def _repeated_lines(before: SubtitleCue, cue: SubtitleCue) -> int:
    """Return how many of a cue's first lines were the last lines of the cue before it."""
    may_add_no_line = _is_flash(cue) or (cue.span[0] == before.span[1] and not cue.timed_words)
    most = min(len(cue.lines) if may_add_no_line else len(cue.lines) - 1, len(before.lines), 3)
    return next((count for count in range(most, 0, -1) if before.lines[-count:] == cue.lines[:count]), 0)


def _is_flash(cue: SubtitleCue) -> bool:
    return cue.span[1] - cue.span[0] < _FLASH_SECONDS


def _is_rolling(cues: list[SubtitleCue]) -> bool:
    """Return whether lines scroll up from cue to cue, as in automatic captions."""
    repeats = [(cue, count) for before, cue in pairwise(cues) if (count := _repeated_lines(before, cue))]
    scrolled = [cue for cue, count in repeats if count < len(cue.lines)]
    if any(_is_flash(cue) for cue, _ in repeats) or any(cue.timed_words for cue in scrolled):
        return True
    return len(scrolled) > max(1, len(cues) / 2)


def _without_repeats(cues: list[SubtitleCue]) -> list[SubtitleCue]:
    """Return rolling captions with each line only in the cue where it first appears."""
    cues = [cues[0], *(cue for cue in cues[1:] if len(cue.lines) > 1 or not _is_flash(cue))]
    new = [cue._replace(lines=cue.lines[_repeated_lines(before, cue) :]) for before, cue in pairwise(cues)]
    return [cue for cue in [cues[0], *new] if cue.lines]


def _join_text_to_timings(blocks: Iterator[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Join each block of text to a timing without text above it.

    In automatic captions, a blank line stands between the two.
    """
    joined: list[tuple[int, list[str]]] = []
    for number, lines in blocks:
        is_text = not any(map(_is_timing, lines)) and not _NOT_A_CUE.match(lines[0])
        if joined and is_text and _is_timing(joined[-1][1][-1]):
            joined[-1][1].extend(lines)
        else:
            joined.append((number, lines))
    return joined


def _is_timing(line: str) -> bool:
    return bool(_TIMING.fullmatch(line) or _NEARLY_TIMING.match(line))


def _blocks(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each block of lines, with the number of its first line.

    A cue starts a new block even if the blank line above it was left out.
    """
    first, block = 0, list[str]()
    for number, line in enumerate([*lines, ""], 1):
        if _is_timing(line) and (len(block) > 1 or any(map(_is_timing, block))):
            counter = [block.pop()] if block[-1].strip().isdecimal() else []
            yield first, block
            first, block = number - len(counter), counter
        if line.strip():
            first = first if block else number
            block = [*block, line]
        elif block and not (line and _is_timing(block[-1])):  # spaces below a timing only pad its text
            yield first, block
            block = []
