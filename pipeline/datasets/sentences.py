"""An annotated sentence, and how a row of a table becomes one."""

import re
import unicodedata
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
        "split": (r"subset|set",),
        "duration": (r"video_?duration",),
    },
)
USED = (*COLUMNS.required, "split", "duration")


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


def from_row(row: Row, fps: float) -> Sentence:
    """`fps` is that of --annotation-fps."""
    cells, rate = row.cells, _rate(row, fps)
    span, duration = row.span("start", "end", rate), row.seconds("duration", rate)
    for column in ("video", "sentence"):
        if not one_line(cells[column]):
            raise row.error(f"the {column} is empty")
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
    start, end = (re.sub(r".*?(ms|frame|)s?$", r"\1", row.titles[column][1]) for column in ("start", "end"))
    if start != end:
        raise row.error("the start and the end are in different units")
    if start == "frame" and not fps:
        raise row.error(f"the times are frames. {FRAMES_ADVICE}")
    if start and row.cells.get("duration"):
        raise row.error("the duration could be in seconds or in the unit of the start. Give all in seconds")
    return 1000 if start == "ms" else fps or 1
