"""An annotated sentence, and how a row of a table becomes one."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from extractors.text_files import one_line
from grounding.paragraph import Span
from pipeline.tables import Columns, Row, unescape

SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
SPLIT_OF = {word: split for split, words in SPLIT_WORDS.items() for word in words}
FRAMES_ADVICE = "Give the frame rate with --annotation-fps"

_SECONDS, _OTHER_UNITS = (
    r"(_?time(stamp)?)?(_(in_)?(s|secs?|seconds|(h?h_)?mm_ss))?",
    r"(_?time)?_?(ms|frames?)",
)
COLUMNS = Columns(
    ("video", "start", "end", "sentence"),
    {
        "video": (r"video_?(id|name|file|path)|vid|file(_?name)?",),
        "start": (f"(start|begin|from){_SECONDS}", f"(start|begin){_OTHER_UNITS}"),
        "end": (f"(end|stop|to){_SECONDS}", f"(end|stop){_OTHER_UNITS}"),
        "sentence": (r"text|caption|query|description",),
        "split": (r"subset|set|partition",),
        "duration": (r"video_?duration",),
    },
)
USED = (*COLUMNS.required, "split", "duration", "fps")


class Sentence(NamedTuple):
    video: str
    text: str
    span: Span | None
    duration: float | None  # of the video, where the file states it
    split: str | None = None  # where the file states it
    paragraph: int = 0  # differs between a video's paragraphs, where the file has several
    place: str = ""  # the file and line, for messages


def video_name(video: str) -> str:
    return unicodedata.normalize("NFC", video.strip()).replace("\\", "/").removeprefix("./")


def split_name(word: object) -> str:
    if split := SPLIT_OF.get(str(word).lower()):
        return split
    raise ValueError(f"split {word!r} is none of train, val and test")


def subfolder_splits(names: Sequence[str]) -> list[str]:
    """Of videos that all lie in folders named after splits, train and another among them. Otherwise empty."""
    folders = (name.lower().removeprefix("videos/").rpartition("/")[0].partition("/")[0] for name in names)
    splits = [SPLIT_OF[folder] for folder in takewhile(SPLIT_OF.__contains__, folders)]
    return splits if len(splits) == len(names) and "train" in splits and len(set(splits)) > 1 else []


def check_other_columns(rows: Sequence[Row]) -> None:
    """Those that we do not know may hide a lost row, or the splits: test videos would be trained on."""
    times = [name for name in rows[0].cells if re.fullmatch(r"[\d_]+", name)] if rows else []
    if len(times) > 1 and not any(row.cells[name] for row in rows for name in times):
        raise rows[0].error("the header above ends in times, as if a row had run into it")
    for name in rows[0].cells if rows and "split" not in rows[0].cells else ():
        splits = {SPLIT_OF.get(cell.lower()) for row in rows if (cell := row.cells.get(name))}
        if len(splits) > 1 and None not in splits and name not in USED:
            raise rows[0].error(f"the column {name} seems to hold the splits. Name it split")


def from_row(row: Row, fps: float) -> Sentence:
    """`fps` is that of --annotation-fps."""
    cells, rate = row.cells, _rate(row, fps)
    span, duration = row.span("start", "end", rate), row.seconds("duration", rate)
    for column in ("video", "sentence"):
        if not one_line(cells[column]):
            raise row.error(f"the {column} is empty")
    if not any(map(str.isalpha, cells["sentence"])):
        raise row.error(f"the sentence {cells['sentence'][:40]!r} has no word. Are the columns shifted?")
    if span and span[0] >= span[1]:
        raise row.error(f"start {cells['start']} is not before end {cells['end']}")
    if duration is not None and duration <= 0:
        raise row.error(f"duration {cells['duration']} is not above 0")
    try:
        split = split_name(cells["split"]) if "split" in cells else None
    except ValueError as error:
        raise row.error(str(error)) from error
    video, text = video_name(unescape(cells["video"])), one_line(unescape(cells["sentence"]))
    return Sentence(video, text, span, duration, split, place=row.place)


def _rate(row: Row, fps: float) -> float:
    """How many of the row's numbers make a second."""
    start, end = (_unit(row.titles[column][1]) for column in ("start", "end"))
    if start != end and {start, end} != {"s", ""}:
        raise row.error("the start and the end are in different units")
    if "s" in (start, end):
        return 1
    if start == "frame" and not fps:
        raise row.error(f"the times are frames. {FRAMES_ADVICE}")
    if not (start or fps) and row.cells.get("fps") and (row.cells["start"] + row.cells["end"]).isdecimal():
        raise row.error(
            f"beside an fps, the times could be frames or seconds. {FRAMES_ADVICE}, or 1 for seconds"
        )
    if start and row.cells.get("duration"):
        raise row.error("the duration could be in seconds or in the unit of the start. Give all in seconds")
    return 1000 if start == "ms" else fps or 1


def _unit(title: str) -> str:
    units = {"ms": r"ms$", "frame": r"frames?$", "s": r"_(s|secs?|seconds)$"}
    return next((unit for unit, pattern in units.items() if re.search(pattern, title)), "")
