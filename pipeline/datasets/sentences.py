"""An annotated sentence, and how a row of a table becomes one."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from extractors.support.errors import InputError
from extractors.support.text_files import one_line
from grounding.paragraph import Span
from pipeline.csv_files import FRAMES_ADVICE, Columns, Row, plain_title, unescape

SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
SPLIT_OF = {word: split for split, words in SPLIT_WORDS.items() for word in words}
_SPLIT_FOLDER = re.compile(rf"({'|'.join(SPLIT_OF)})([_ -]?(set|split|data|videos?|clips))?")
_SPLIT_TITLE = re.compile(r"(\w+_)?(fold|split|subset|set|partition|phase|stage|usage)s?(_\w+)?")
_SPLIT_FLAG = re.compile(rf"((is|in|for)_?)?({'|'.join(SPLIT_OF)}|hold_?out|held_?out)(_?set)?")
_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "y", "n", "x", ""}

_SECONDS, _OTHER_UNITS = (
    r"(_?time(stamp)?)?(_(in_)?(s|secs?|seconds|(h?h_)?mm_ss))?",
    r"(_?time)?_?(ms|frames?)",
)
_TIMECODE = r"(tc|time_?code)"
COLUMNS = Columns(
    ("video", "start", "end", "sentence"),
    {
        "video": (r"video_?(id|name|file|path)|vid|file(_?name)?",),
        "start": (
            f"(start|begin|from){_SECONDS}",
            f"(start|begin){_OTHER_UNITS}",
            f"(start|begin)_?{_TIMECODE}|({_TIMECODE}_?)?in",
        ),
        "end": (
            f"(end|stop|to){_SECONDS}",
            f"(end|stop){_OTHER_UNITS}",
            f"(end|stop)_?{_TIMECODE}|({_TIMECODE}_?)?out",
        ),
        "sentence": (r"text|caption|query|description", r"narration|annotation"),
        "split": (r"subset|set|partition",),
        "duration": (r"video_?duration",),
    },
    advice="Name the column with --columns {}=NAME",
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


def choose_columns(setting: str) -> Columns:
    """The columns of an annotation table, with the titles that --columns gives them."""
    chosen: dict[str, str] = {}
    for pair in filter(str.strip, re.split(r"[,; ]+(?=\w+ *=)", setting)):
        name, _, title = map(plain_title, pair.partition("="))
        if name not in COLUMNS.aliases or name in chosen or not title:
            raise InputError(
                f"--columns has {pair.strip()!r}. Write pairs such as sentence=narration,video=clip, "
                f"with each of these at most once on the left: {', '.join(COLUMNS.aliases)}"
            )
        chosen[name] = title
    return replace(COLUMNS, chosen=chosen)


def video_name(video: str) -> str:
    return unicodedata.normalize("NFC", video.strip()).replace("\\", "/").removeprefix("./")


def split_name(word: object) -> str:
    if split := SPLIT_OF.get(str(word).lower()):
        return split
    raise ValueError(f"split {word!r} is none of train, val and test")


def stated_split(entry: Mapping[str, object], columns: Columns) -> str | None:
    """The split of a JSON object, if it has a key for that."""
    names = (
        [columns.chosen["split"]] if "split" in columns.chosen else ("split", "subset", "set", "partition")
    )
    values = {plain_title(key): value for key, value in entry.items()}
    return next((split_name(values[name]) for name in names if name in values), None)


def subfolder_splits(names: Sequence[str]) -> list[str | None]:
    """Each video's split by the folder that it lies in, or None. Empty if the folders divide nothing."""
    splits = [_folder_split(name) for name in names]
    found = set(splits)
    return splits if len(found) > 1 and ("test" in found or len(found - {None}) > 1) else []


def _folder_split(name: str) -> str | None:
    folders = map(_SPLIT_FOLDER.fullmatch, name.lower().split("/")[:-1])
    return next((SPLIT_OF[folder[1]] for folder in folders if folder), None)


def check_other_columns(rows: Sequence[Row]) -> None:
    """Refuse columns that we do not know, if they hide a lost row or the splits."""
    if not rows:
        return
    times = [name for name in rows[0].cells if re.fullmatch(r"[\d_]+", name)]
    if len(times) > 1 and not any(row.cells[name] for row in rows for name in times):
        raise rows[0].error("the header above ends in times, as if a row had run into it")
    if "split" not in rows[0].cells:
        used = {title for name, (_, title) in rows[0].titles.items() if name in USED}
        check_hidden_splits(rows[0].place, [row.cells for row in rows], {*used, *USED})


def check_hidden_splits(place: str, records: Sequence[Mapping[str, object]], used: set[str]) -> None:
    """Refuse an unknown column or key that holds the splits, since test videos would be trained on."""
    for name in dict.fromkeys(name for record in records for name in record if name not in used):
        cells = (record.get(name, "") for record in records)
        values = {str(cell).strip().lower() for cell in cells if isinstance(cell, str | int)}
        splits = {SPLIT_OF[value] for value in values if value in SPLIT_OF}
        others = values - SPLIT_OF.keys() - {""}
        if len(values) < 2:
            continue
        if (
            (len(splits) > 1 and len(others) <= 2)
            or (splits == {"test"} and not others)
            or (splits and _SPLIT_TITLE.fullmatch(name))
        ):
            raise InputError(
                f"{place}: the column {name} seems to hold the splits. "
                f"Name it split, or give --columns split={name}"
            )
        if _SPLIT_FLAG.fullmatch(name) and values <= _YES_OR_NO:
            raise InputError(
                f"{place}: the column {name} seems to hold the splits. "
                "Replace it with a column named split that holds train, val or test"
            )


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
