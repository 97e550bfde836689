"""The moments found in videos, as a table, JSON, CSV or WebVTT. A sentence stays text in each."""

import html
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from extractors.support.progress import count_noun
from grounding.moments import Moment
from pipeline.csv_files import format_table
from pipeline.results.tables import Cell, Spread, Table

ABSENT_ABOVE = 0.75  # the signal assumes even odds, but most sentences that people type are in the video


@dataclass(frozen=True)
class Found:
    video: str
    duration: float
    moments: Sequence[Moment]

    def rows(self) -> list[dict[str, Any]]:
        """Without the columns that the method does not give."""
        return [
            {
                name: round(value, 3) if isinstance(value, float) else value
                for name, value in asdict(m).items()
                if value is not None and name != "unread_words"  # the caveats tell of those
            }
            for m in self.moments
        ]


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def remark(moment: Moment) -> str:
    remarks = []
    if (moment.absent or 0) > ABSENT_ABOVE:
        remarks.append("probably not in this video")
    if moment.unread_words:
        remarks.append(f"last {count_noun(moment.unread_words, 'word')} not read")
    return ", ".join(remarks)


def as_table(videos: Sequence[Found], caveats: Sequence[str]) -> str:
    tables = ["\n".join(caveats)] if caveats else []
    for found in videos:
        numbers = ["start", "end"] + ["confidence"] * (found.moments[0].confidence is not None)
        rows: list[list[Cell]] = [
            [
                f"{m.index + 1}" if m.rank == 1 else "  or",
                *(Spread(getattr(m, name)) for name in numbers),
                (m.sentence + (remark(m) and f"  ({remark(m)})")) * (m.rank == 1),
            ]
            for m in found.moments
        ]
        columns = ["", *map(str.capitalize, numbers), "Sentence"]
        tables.append(Table(f"{found.video}, {found.duration:.1f} s", columns, rows).text())
    return "\n\n".join(tables) + "\n"


def as_json(videos: Sequence[Found], caveats: Sequence[str]) -> str:
    listed = [{"video": f.video, "duration": round(f.duration, 3), "moments": f.rows()} for f in videos]
    return json.dumps({"caveats": caveats, "videos": listed}, indent=2, ensure_ascii=False) + "\n"


def as_csv(videos: Sequence[Found], caveats: Sequence[str]) -> str:
    said = {"caveats": " ".join(caveats)} if caveats else {}
    rows = [
        {"video": f.video, **row, "duration": round(f.duration, 3), **said}
        for f in videos
        for row in f.rows()
    ]
    return format_table(list(rows[0]), (list(row.values()) for row in rows))


def as_vtt(videos: Sequence[Found], caveats: Sequence[str]) -> str:
    """Of one video: each sentence's best moment, in the order of their starts, as the format demands."""
    (found,) = videos
    best = sorted((m for m in found.moments if m.rank == 1), key=lambda m: (round(m.start, 3), -m.end))
    notes = [f"NOTE {html.escape(caveat, quote=False)}" for caveat in caveats]
    cues = [
        f"{m.index + 1}\n{clock(m.start)} --> {clock(max(m.end, m.start + 0.001))}\n"
        + html.escape(m.sentence, quote=False)
        for m in best
    ]
    return "\n\n".join(["WEBVTT", *notes, *cues]) + "\n"


FORMATS: dict[str, Callable[[Sequence[Found], Sequence[str]], str]] = {
    "table": as_table,
    "json": as_json,
    "csv": as_csv,
    "vtt": as_vtt,
}
