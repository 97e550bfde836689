"""The output formats of `paraground ground`. In each, a sentence stays text and never becomes markup.

To add a format, write a function like `as_json` and list it in `FORMATS`. The choices of `--format`, the
extensions of `--output` and their help follow from that table.
"""

import html
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from extractors.support.progress import count_noun
from extractors.support.settings import Config, setting
from grounding.moments import Moment
from pipeline.csv_files import format_table
from pipeline.results.tables import Cell, Spread, Table

# `Moment.absent` assumes even odds, but most sentences that people type are in the video.
ABSENT_ABOVE = 0.75


@dataclass(frozen=True)
class GroundedVideo:
    """The moments that were found in one video."""

    name: str
    duration: float  # seconds
    moments: Sequence[Moment]

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each moment, without the columns that the method does not give."""
        return [
            {
                name: round(value, 3) if isinstance(value, float) else value
                for name, value in asdict(moment).items()
                if value is not None and name != "unread_words"  # the caveats report these
            }
            for moment in self.moments
        ]


def clock(seconds: float) -> str:
    """Write a time as HH:MM:SS.mmm."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def remark(moment: Moment) -> str:
    """Return the warnings to show beside a moment, or an empty string."""
    remarks = []
    if (moment.absent or 0) > ABSENT_ABOVE:
        remarks.append("probably not in this video")
    if moment.unread_words:
        remarks.append(f"last {count_noun(moment.unread_words, 'word')} not read")
    return ", ".join(remarks)


def as_table(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    parts = ["\n".join(caveats)] if caveats else []
    for video in videos:
        numbers = ["start", "end"] if video.moments[0].confidence is None else ["start", "end", "confidence"]
        rows = [_table_row(moment, numbers) for moment in video.moments]
        columns = ["", *map(str.capitalize, numbers), "Sentence"]
        parts.append(Table(f"{video.name}, {video.duration:.1f} s", columns, rows).text())
    return "\n\n".join(parts) + "\n"


def _table_row(moment: Moment, numbers: Sequence[str]) -> list[Cell]:
    cells = [Spread(getattr(moment, name)) for name in numbers]
    if moment.rank > 1:
        return ["  or", *cells, ""]
    warning = remark(moment)
    return [str(moment.index + 1), *cells, f"{moment.sentence}  ({warning})" if warning else moment.sentence]


def as_json(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    entries = [{"video": v.name, "duration": round(v.duration, 3), "moments": v.rows()} for v in videos]
    return json.dumps({"caveats": caveats, "videos": entries}, indent=2, ensure_ascii=False) + "\n"


def as_csv(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    caveat_column = {"caveats": " ".join(caveats)} if caveats else {}
    rows = [
        {"video": video.name, **row, "duration": round(video.duration, 3), **caveat_column}
        for video in videos
        for row in video.rows()
    ]
    return format_table(list(rows[0]), (list(row.values()) for row in rows))


def as_vtt(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    """Write each sentence's best moment in one video. WebVTT requires them in order of their starts."""
    (video,) = videos
    best = sorted((m for m in video.moments if m.rank == 1), key=lambda m: (round(m.start, 3), -m.end))
    notes = [f"NOTE {html.escape(caveat, quote=False)}" for caveat in caveats]
    cues = [
        f"{moment.index + 1}\n{clock(moment.start)} --> {clock(max(moment.end, moment.start + 0.001))}\n"
        + html.escape(moment.sentence, quote=False)
        for moment in best
    ]
    return "\n\n".join(["WEBVTT", *notes, *cues]) + "\n"


class Format(NamedTuple):
    title: str  # for the help and for messages
    extension: str
    render: Callable[[Sequence[GroundedVideo], Sequence[str]], str]  # from the videos and the caveats
    one_video: bool = False  # whether a file can hold only one video


FORMATS = {
    "table": Format("text", ".txt", as_table),
    "json": Format("JSON", ".json", as_json),
    "csv": Format("CSV", ".csv", as_csv),
    "vtt": Format("WebVTT", ".vtt", as_vtt, one_video=True),
}
_ONE_VIDEO_TITLES = " or ".join(format.title for format in FORMATS.values() if format.one_video)


@dataclass(frozen=True)
class ExportConfig(Config):
    """In which format the answers are written, and where."""

    format: str = setting("auto", "auto follows --output, or is a table", choices=("auto", *FORMATS))
    output: str = setting("", f"File to write; for the {_ONE_VIDEO_TITLES} of several videos, a folder")
    clips: str = setting("", "Folder for the moments, cut out as MP4 files")
    overwrite: bool = setting(False, "Replace files that are already there", keyed=False)
