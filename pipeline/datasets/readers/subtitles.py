"""WebVTT and SRT files beside the videos. Strict, since a cue that is skipped is a label lost unnoticed."""

import html
import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from extractors.support.errors import ErrorHandler, InputError
from extractors.support.text_files import one_line, read_text
from grounding.paragraph import Span
from pipeline.csv_files import parse_time
from pipeline.datasets.names import strip_extensions
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import Sentence, video_name

SUBTITLE_SUFFIXES = (".vtt", ".srt")
_TIMING = re.compile(r"\s*(\d[\d:.,]*)\s*-+>\s*(\d[\d:.,]*)(\s+\S+:\S+)*\s*")
_NEARLY_TIMING = re.compile(r"\s*\d+:\d\S*\s*([-\u2013\u2014]+>|[-\u2013\u2014>=]+\s*\d+:\d\S*\s*$)")
_HOLDS_TIMING = re.compile(r"[.,]\d{3}\s*-+>|-+>\s*[\d:]{4,12}[.,]\d{3}")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|ruby|rt|lang)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
_WORD_TIME = re.compile(r"<\d[\d:.]+>")
_UNPADDED = re.compile(r"^\d+:(\d:\d+|\d+:\d)\.\d+ --> ", re.MULTILINE)
_WHOLE_MILLISECONDS = re.compile(r"\.\d\d0( -->|$)", re.MULTILINE)
_FLASH = 0.05  # seconds; rolling captions show the finished line again for 0.01

_KINDS = r"en|eng|english|sdh|cc|forced|default|auto|auto-generated|captions?|subs?|subtitles?|transcript"
_ENGLISH_TAG = re.compile(rf"[._ -]+[(\[]?({_KINDS})([-_](us|gb|uk|ca|au|orig))?[)\]]?$", re.IGNORECASE)
_LANGUAGE_TAG = re.compile(r"\.[a-z]{2,3}([-_]\w{2,12}){0,2}$", re.IGNORECASE)
_USUAL_TAGS = re.compile(r"\.([a-z]{2}|eng)([-_]\w{2,4})?(\.(sdh|cc|forced))*$")
_OWN_FOLDER = re.compile(r"(^|(?<=/))(subs|subtitles|captions)/", re.IGNORECASE)


class _Cue(NamedTuple):
    place: str
    span: Span
    lines: list[str]  # without markup
    timed_words: bool


def video_of_subtitles(name: str, videos: Collection[str]) -> str:
    """The video that a subtitle file is about: a for a.srt, a.en_US.sdh.srt, a_English.srt or subs/a.srt.

    `videos` are the names of the folder's videos, without extensions.
    """
    stem = name.rpartition(".")[0]
    for shorter in (stem, _OWN_FOLDER.sub("", stem)):
        while strip_extensions(shorter) not in videos and (
            tag := _ENGLISH_TAG.search(shorter) or _LANGUAGE_TAG.search(shorter)
        ):
            shorter = shorter[: tag.start()]
        if strip_extensions(shorter) in videos:
            return video_name(shorter)
    return video_name(_USUAL_TAGS.sub("", stem))


def read_subtitles(path: Path, video: str, reading: Reading) -> Iterator[Sentence]:
    """Each cue is a sentence. Of rolling captions, each new line is one."""
    cues = list(_cues(path, reading.report))
    if not cues:
        reading.note("Subtitle files without a cue were not used", str(path))
    for cue in _without_repeats(cues) if _is_rolling(cues) else cues:
        yield from reading.segment(Sentence(video, " ".join(cue.lines), cue.span, None, place=cue.place))


def _cues(path: Path, report: ErrorHandler) -> Iterator[_Cue]:
    text = read_text(path)
    # Microsoft Teams pads no number, so that its 0:0:2.40 is 2 seconds and 40 milliseconds.
    unpadded = bool(_UNPADDED.search(text) and _WHOLE_MILLISECONDS.search(text))
    for number, lines in _rejoined(_blocks(text.split("\n"))):
        start = next((n for n, line in enumerate(lines[:2]) if _is_timing(line)), None)
        place = f"{path}, line {number + (start or 0)}"
        try:
            if stray := [line for n, line in enumerate(lines) if n != start and _HOLDS_TIMING.search(line)]:
                raise ValueError(f"{stray[0].strip()[:200]!r} is not like 00:00:01.000 --> 00:00:04.000")
            if start is None:
                if _NO_CUE.match(lines[0]):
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
            shown = map(one_line, html.unescape(_MARKUP.sub("", marked_up)).split("\n"))
            yield _Cue(place, span, list(filter(None, shown)), bool(_WORD_TIME.search(marked_up)))


def _seconds(clock: str, unpadded: bool) -> float:
    whole, point, fraction = clock.partition(".")
    return parse_time(f"{whole}.{fraction:0>3}" if unpadded and point else clock)


def _repeated_lines(before: _Cue, cue: _Cue) -> int:
    """How many of a cue's first lines were the last lines of the cue before it."""
    only_holds = _is_flash(cue) or (cue.span[0] == before.span[1] and not cue.timed_words)
    most = min(len(cue.lines) if only_holds else len(cue.lines) - 1, len(before.lines), 3)
    return next((count for count in range(most, 0, -1) if before.lines[-count:] == cue.lines[:count]), 0)


def _is_flash(cue: _Cue) -> bool:
    return cue.span[1] - cue.span[0] < _FLASH


def _is_rolling(cues: list[_Cue]) -> bool:
    """Whether lines scroll up from cue to cue, as in automatic captions."""
    repeats = [(cue, count) for before, cue in pairwise(cues) if (count := _repeated_lines(before, cue))]
    scrolled = [cue for cue, count in repeats if count < len(cue.lines)]
    if any(_is_flash(cue) for cue, _ in repeats) or any(cue.timed_words for cue in scrolled):
        return True
    return len(scrolled) > max(1, len(cues) / 2)


def _without_repeats(cues: list[_Cue]) -> list[_Cue]:
    cues = [cues[0], *(cue for cue in cues[1:] if len(cue.lines) > 1 or not _is_flash(cue))]
    new = [cue._replace(lines=cue.lines[_repeated_lines(before, cue) :]) for before, cue in pairwise(cues)]
    return [cue for cue in [cues[0], *new] if cue.lines]


def _rejoined(blocks: Iterator[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """The blocks, with text joined to a bare timing above it. Automatic captions start with a blank line."""
    joined: list[tuple[int, list[str]]] = []
    for number, lines in blocks:
        is_text = not any(map(_is_timing, lines)) and not _NO_CUE.match(lines[0])
        if joined and is_text and _is_timing(joined[-1][1][-1]):
            joined[-1][1].extend(lines)
        else:
            joined.append((number, lines))
    return joined


def _is_timing(line: str) -> bool:
    return bool(_TIMING.fullmatch(line) or _NEARLY_TIMING.match(line))


def _blocks(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, and the number of the first. A cue starts a run even if the blank line was left out."""
    first, block = 0, list[str]()
    for number, line in enumerate([*lines, ""], 1):
        if _is_timing(line) and (len(block) > 1 or any(map(_is_timing, block))):
            counter = [block.pop()] if block[-1].strip().isdecimal() else []
            yield first, block
            first, block = number - len(counter), counter
        if line.strip():
            first, block = first if block else number, [*block, line]
        elif block and not (line and _is_timing(block[-1])):  # spaces below a timing only pad its text
            yield first, block
            block = []
