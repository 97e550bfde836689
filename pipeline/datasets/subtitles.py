"""WebVTT and SRT files beside the videos. Strict, since a cue that is skipped is a label lost unnoticed."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from extractors.errors import InputError, Report
from extractors.text_files import one_line, read_text
from pipeline.datasets.sentences import Sentence
from pipeline.tables import parse_time

SUBTITLE_SUFFIXES = (".vtt", ".srt")
_TIMING = re.compile(r"\s*(\d[\d:.,]*)\s*-+>\s*(\d[\d:.,]*)(\s+\S+:\S+)*\s*")
_NEARLY_TIMING = re.compile(r"\s*\d+:\d\S*\s*([-\u2013\u2014]+>|[-\u2013\u2014>=]+\s*\d+:\d\S*\s*$)")
_HOLDS_TIMING = re.compile(r"[.,]\d{3}\s*-+>|-+>\s*[\d:]{4,12}[.,]\d{3}")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|ruby|rt|lang)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)


def read_subtitles(path: Path, video: str, report: Report) -> Iterator[Sentence]:
    """Each cue is a sentence."""
    for number, lines in _blocks(read_text(path).split("\n")):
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
            span, text = (parse_time(timing[1]), parse_time(timing[2])), " ".join(lines[start + 1 :])
            if span[0] >= span[1]:
                raise ValueError(f"start {timing[1]} is not before end {timing[2]}")
            if not (text := one_line(html.unescape(_MARKUP.sub("", text)))):
                raise ValueError("the cue has no text")
        except ValueError as error:
            report(InputError(f"{place}: {error}"))
        else:
            yield Sentence(video, text, span, None, place=place)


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
        elif block:
            yield first, block
            block = []
