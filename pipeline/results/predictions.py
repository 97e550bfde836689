"""Writes our `predictions.csv`, and reads such a file from any program."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from extractors.support.errors import InputError
from grounding.paragraph import Paragraph, Span
from pipeline.csv_files import Columns, Row, format_table, read_table, unescape
from pipeline.datasets.sentences import Sentence

COLUMNS = ("video", "index", "sentence", "rank", "start", "end", "true_start", "true_end", "duration")
_COLUMNS_TO_READ = Columns(
    ("video", "start", "end", "true_start", "true_end"), {"index": (), "rank": (), "duration": ()}
)
TOP = 5  # only this many answers to a query are scored


def format_predictions(
    paragraphs: Sequence[Paragraph],
    durations: Mapping[str, float],
    spans: np.ndarray,
    confidence: np.ndarray | None = None,
    absent: np.ndarray | None = None,
) -> str:
    """Return the text of `predictions.csv`, with a row for each answer.

    `spans` is [sentences, ranks, 2], in seconds. True times are written as annotated, before clipping.
    """
    queries = ((p, i) for p in paragraphs for i in range(len(p.sentences)))
    extra_columns = {
        name: np.broadcast_to(values.reshape(len(spans), -1), spans.shape[:2]).round(4).tolist()
        for name, values in (("confidence", confidence), ("absent", absent))
        if values is not None
    }
    rows = (
        (
            p.video,
            p.first_index + i,
            p.sentences[i],
            rank + 1,
            *map(_blank_if_nan, span),
            *(p.spans[i] or ("", "")),
            durations.get(p.video, ""),
            *(_blank_if_nan(column[row][rank]) for column in extra_columns.values()),
        )
        for row, ((p, i), ranked) in enumerate(zip(queries, spans.tolist(), strict=True))
        for rank, span in enumerate(ranked)
    )
    return format_table((*COLUMNS, *extra_columns), rows)


def _blank_if_nan(value: float) -> float | str:
    return "" if math.isnan(value) else value


def read_predictions(path: Path) -> tuple[list[Sentence], np.ndarray]:
    """Return the queries, video after video, and their [queries, ranks, 2] answers, with NaN for none."""
    # By video and then by index: the query, and its answers by rank.
    videos: dict[str, dict[int, tuple[Sentence, dict[int, Span | None]]]] = {}
    for row in read_table(path, _COLUMNS_TO_READ):
        cells, duration = row.cells, row.seconds("duration")
        if not cells["video"]:
            raise row.error("the video is empty")
        if "duration" in cells and (cells["start"] or cells["duration"]) and not (duration and duration > 0):
            raise row.error("the duration must be above 0")
        query = Sentence(
            unescape(cells["video"]), cells.get("sentence", ""), row.span("true_start", "true_end"), duration
        )
        rank = _whole_number(row, "rank", 1)
        queries = videos.setdefault(query.video, {})
        if rank < 1 or (rank > 1 and "index" not in cells):
            raise row.error("ranks start at 1, and need an index column that says whose they are")
        first, answers = queries.setdefault(_whole_number(row, "index", len(queries)), (query, {}))
        first_of_video, _ = next(iter(queries.values()))
        if first != query or first_of_video.duration != duration:
            raise row.error(f"the truth, sentence or duration differs from an earlier row of {query.video}")
        if rank in answers:
            raise row.error(f"a second answer of rank {rank} to one query")
        answers[rank] = row.span("start", "end")
    ordered = [queries[index] for queries in videos.values() for index in sorted(queries)]
    if not any(query.span for query, _ in ordered):
        raise InputError(f"{path}: has no row with a true_start and a true_end")
    last_rank = max(max(answers) for _, answers in ordered)
    spans = np.full((len(ordered), min(TOP, last_rank), 2), np.nan)
    for ranked, (_, answers) in zip(spans, ordered):
        for rank, span in answers.items():
            if span and rank <= TOP:
                ranked[rank - 1] = span
    return [query for query, _ in ordered], spans


def _whole_number(row: Row, column: str, default: int) -> int:
    text = row.cells.get(column, str(default)).removesuffix(".0")
    if not text.isdecimal():
        raise row.error(f"{column} {text!r} is not a whole number")
    return int(text)
