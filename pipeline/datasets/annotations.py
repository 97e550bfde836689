"""Readers of annotation files. Each gives sentences in file order, with times in seconds."""

import json
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import InputError, blaming
from grounding.paragraph import Span
from pipeline.tables import read_table, read_text

SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {word: split for split, words in SPLIT_WORDS.items() for word in words}


class Sentence(NamedTuple):
    video: str
    text: str
    span: Span | None
    duration: float | None  # of the video, where the file states it
    split: str | None = None  # where the file states it
    paragraph: int = 0  # differs between a video's paragraphs, where the file has several


def _name(video: str) -> str:
    return unicodedata.normalize("NFC", video.strip()).replace("\\", "/")


def _text(sentence: str) -> str:
    return " ".join(sentence.replace("\0", " ").split())


def _split(fields: Mapping[str, Any]) -> str | None:
    for name in ("split", "subset", "set"):
        if name in fields:
            if split := _SPLIT_OF.get(str(fields[name]).lower()):
                return split
            raise ValueError(f"{name} {fields[name]!r} is none of train, val and test")
    return None


def read_csv(path: Path) -> Iterator[Sentence]:
    for row in read_table(path, ("video", "start", "end", "sentence")):
        cells, span, duration = row.cells, row.span("start", "end"), row.seconds("duration")
        for column in ("video", "sentence"):
            if not _text(cells[column]):
                raise row.error(f"the {column} is empty")
        if span and span[0] >= span[1]:
            raise row.error(f"start {cells['start']} is not before end {cells['end']}")
        if duration is not None and duration <= 0:
            raise row.error(f"duration {cells['duration']} is not above 0")
        try:
            split = _split(cells)
        except ValueError as error:
            raise row.error(str(error)) from error
        yield Sentence(_name(cells["video"]), _text(cells["sentence"]), span, duration, split)


def read_json(path: Path) -> Iterator[Sentence]:
    """ActivityNet's layout, TACoS's (frames and `fps`), Charades-CD's, or a list of paragraphs."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path}: {twice!r} is given twice")
        return members

    with blaming(path, "is not valid JSON", ValueError, RecursionError):
        content = json.loads(read_text(path), object_pairs_hook=unique)
    if not isinstance(content, dict | list):
        raise InputError(f"{path}: expected an object with an entry for each video")
    for key, entry in content.items() if isinstance(content, dict) else enumerate(content):
        try:
            if not isinstance(entry, dict):
                raise TypeError("expected an object with sentences and timestamps")
            yield from (
                _entry(key, entry, 0) if isinstance(key, str) else _entry(str(entry["video"]), entry, key)
            )
        except KeyError as error:
            raise InputError(f"{path}, entry {key}: it has no {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}, entry {key}: {error}") from error


def _entry(video: str, entry: dict[str, Any], paragraph: int) -> Iterator[Sentence]:
    sentences, times = entry["sentences"], entry["timestamps"]
    if not isinstance(sentences, list) or not all(isinstance(s, str) and _text(s) for s in sentences):
        raise ValueError("sentences must be a list of texts, none of them empty")
    times = times or [None] * len(sentences)
    if len(times) != len(sentences):
        raise ValueError(f"it has {len(sentences)} sentences but {len(times)} timestamps")
    if entry.keys() & {"fps", "num_frames"} and ("duration" in entry or "num_frames" not in entry):
        raise ValueError("its times could be frames or seconds. Give fps and num_frames, or else a duration")
    fps = _positive(entry["fps"]) if "num_frames" in entry else 1.0
    stated = entry.get("num_frames", entry.get("duration", entry.get("video_duration")))
    duration = None if stated is None else _positive(stated) / fps
    for sentence, pair in zip(sentences, times):
        if pair is not None and (not isinstance(pair, list) or len(pair) != 2):
            raise ValueError(f"timestamp {pair!r} is not [start, end]")
        span = None if pair is None else (_finite(pair[0]) / fps, _finite(pair[1]) / fps)
        yield Sentence(_name(video), _text(sentence), span, duration, _split(entry), paragraph)


def read_charades_sta(path: Path, lengths: Path) -> Iterator[Sentence]:
    """Lines of `video start end##sentence`, with durations from Charades' own table."""
    durations = {row.cells["id"]: row.seconds("length") for row in read_table(lengths, ("id", "length"))}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            with blaming(f"{path}, line {number}", "expected 'video start end##sentence'", ValueError):
                head, sentence = line.split("##", 1)
                video, start, end = head.split()
                if not _text(sentence):
                    raise ValueError("the sentence is empty")
                yield Sentence(video, _text(sentence), (_finite(start), _finite(end)), durations.get(video))


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(float(value)):
        raise ValueError(f"{value!r} is not a time")
    return float(value)


def _positive(value: Any) -> float:
    if _finite(value) <= 0:
        raise ValueError(f"a duration or frame rate must be above 0, not {value!r}")
    return float(value)
