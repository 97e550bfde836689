"""Readers of annotation files. Each gives sentences in file order, with times in seconds.

A bad row goes to `report`, and reading goes on. `fps` is that of --annotation-fps.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from extractors.errors import InputError, Report, blaming, fail, reporting
from extractors.text_files import one_line, read_text
from pipeline.datasets.sentences import (
    COLUMNS,
    FRAMES_ADVICE,
    USED,
    Sentence,
    check_other_columns,
    from_row,
    split_name,
    video_name,
)
from pipeline.datasets.workbooks import read_workbook
from pipeline.tables import Columns, Row, parse_time, read_table

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")


def read_annotations(path: Path, fps: float = 0, report: Report = fail) -> Iterator[Sentence]:
    suffix = path.suffix.lower()
    if suffix == ".txt":
        yield from _read_charades_sta(path, report)
    elif suffix in (".json", ".jsonl"):
        for place, key, entry in _json_entries(path, report):
            with reporting(report):
                yield from _from_entry(place, key, entry, fps)
    else:
        read = partial(read_workbook, used=USED) if suffix == ".xlsx" else read_table
        rows = []
        with reporting(report):
            for row in read(path, COLUMNS, report=report):
                rows.append(row)
                with reporting(report):
                    yield from_row(row, fps)
            check_other_columns(rows)


def _json_entries(path: Path, report: Report) -> Iterator[tuple[str, str | int, Any]]:
    """Each with its place, and with its video if that is its key, or else its number."""
    text = read_text(path)
    if path.suffix.lower() == ".jsonl":
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                with reporting(report):
                    yield f"{path}, line {number}", number, _parse_json(line, f"{path}, line {number}")
        return
    content = _parse_json(text, str(path))
    if isinstance(content, dict):
        content = content.get("database", content)  # as YouCook2 publishes it
    if not isinstance(content, dict | list):
        raise InputError(f"{path}: expected an object with an entry for each video, or a list of rows")
    entries: Iterable[tuple[Any, Any]] = content.items() if isinstance(content, dict) else enumerate(content)
    yield from ((f"{path}, entry {key}", key, entry) for key, entry in entries)


def _parse_json(text: str, place: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{place}: {twice!r} is given twice")
        return members

    with blaming(place, "is not valid JSON", ValueError, RecursionError):
        return json.loads(text, object_pairs_hook=unique)


def _from_entry(place: str, key: str | int, entry: Any, fps: float) -> list[Sentence]:
    try:
        if not isinstance(entry, dict):
            raise TypeError("expected an object with sentences and timestamps")
        entry = {name.lower(): value for name, value in entry.items()}
        if "relevant_windows" in entry or entry.keys() - {"duration"} == {
            "qid",
            "query",
            "vid",
        }:  # lighthouse
            windows = entry.get("relevant_windows") or [None]
            if len(windows) > 1:
                raise ValueError(f"it has {len(windows)} windows. A sentence has one; give each its own line")
            entry, key = {**entry, "sentences": [entry["query"]], "timestamps": windows}, str(entry["vid"])
        elif "annotations" in entry:  # YouCook2
            own = entry["annotations"]
            entry = {
                **entry,
                "sentences": [a["sentence"] for a in own],
                "timestamps": [a["segment"] for a in own],
            }
        elif isinstance(key, int) and "sentences" not in entry:
            return [from_row(_as_row(place, entry), fps)]
        video, paragraph = (key, 0) if isinstance(key, str) else (str(entry["video"]), key)
        return list(_paragraph(video, entry, paragraph, fps, place))
    except KeyError as error:
        raise InputError(f"{place}: it has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: {error}") from error


def _as_row(place: str, entry: dict[str, Any]) -> Row:
    """A sentence without times may leave out their keys, unless some other key might hold them."""
    untimed = {**entry, "start": None, "end": None}
    titles = COLUMNS.find(entry, place)
    if not titles and (titles := COLUMNS.find(untimed, place)):
        known = {position for name, (position, _) in titles.items() if name in USED}
        entry, titles = (
            untimed,
            titles if len(known) == len(untimed) and len(untimed) == len(entry) + 2 else None,
        )
    if not titles:
        raise ValueError(f"expected the keys {', '.join(COLUMNS.required)}, not {', '.join(entry)[:200]}")
    values = list(entry.values())
    if any(isinstance(values[titles[name][0]], list | dict) for name in COLUMNS.required):
        raise ValueError("a row holds one video, start, end and sentence, not lists of them")
    return Row.of(place, ["" if value is None or value != value else str(value) for value in values], titles)


def _paragraph(
    video: str, entry: dict[str, Any], paragraph: int, fps: float, place: str
) -> Iterator[Sentence]:
    """ActivityNet's layout, TACoS's (frames and `fps`), or Charades-CD's."""
    sentences, times = entry["sentences"], entry["timestamps"]
    if not isinstance(sentences, list) or not all(isinstance(s, str) and one_line(s) for s in sentences):
        raise ValueError("sentences must be a list of texts, none of them empty")
    times = times or [None] * len(sentences)
    if len(times) != len(sentences):
        raise ValueError(f"it has {len(sentences)} sentences but {len(times)} timestamps")
    if "num_frames" in entry and "duration" not in entry:
        fps = _positive(entry["fps"], 1)
    elif entry.keys() & {"fps", "num_frames"} and not fps:
        raise ValueError(f"its times could be frames or seconds. {FRAMES_ADVICE}, or 1 for seconds")
    stated = entry.get("duration", entry.get("num_frames", entry.get("video_duration")))
    duration = None if stated is None else _positive(stated, fps or 1)
    split = next(
        (split_name(entry[name]) for name in ("split", "subset", "set", "partition") if name in entry), None
    )
    for sentence, pair in zip(sentences, times):
        if pair is not None and (not isinstance(pair, list) or len(pair) != 2):
            raise ValueError(f"timestamp {pair!r} is not [start, end]")
        span = None if pair in (None, [None, None]) else (_time(pair[0], fps or 1), _time(pair[1], fps or 1))
        yield Sentence(video_name(video), one_line(sentence), span, duration, split, paragraph, place)


def _read_charades_sta(path: Path, report: Report) -> Iterator[Sentence]:
    """Lines of `video start end##sentence`, with durations from Charades' own tables beside the file."""
    rows = (
        row for table in charades_tables(path.parent) for row in read_table(table, Columns(("id", "length")))
    )
    durations = {row.cells["id"]: row.seconds("length") for row in rows}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            with reporting(report), blaming(place, "expected 'video start end##sentence'", ValueError):
                head, sentence = line.split("##", 1)
                video, start, end = head.split()
                if not one_line(sentence):
                    raise ValueError("the sentence is empty")
                if re.search(r"\d##", sentence):
                    raise ValueError("two lines have run together")
                span = parse_time(start), parse_time(end)
                yield Sentence(video, one_line(sentence), span, durations.get(video), place=place)


def charades_tables(folder: Path) -> list[Path]:
    return sorted(folder.glob("Charades_v1_t*.csv"))


def _time(value: Any, rate: float) -> float:
    if type(value) in (int, float) and math.isfinite(value):
        return value / rate
    return parse_time(str(value), rate)


def _positive(value: Any, rate: float) -> float:
    if _time(value, rate) <= 0:
        raise ValueError(f"a duration or frame rate must be above 0, not {value!r}")
    return _time(value, rate)
