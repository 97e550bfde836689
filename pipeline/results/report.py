"""Writes `report.html`, which shows one evaluation and needs no network."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import numpy as np

from grounding.paragraph import Paragraph, true_spans
from grounding.scoring.metrics import iou
from pipeline.results.pages import render
from pipeline.results.result import FEW_VIDEOS, measure_title, result_caveats, result_notes, result_rows

if TYPE_CHECKING:
    from grounding.predict import Predictions

_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


class _SentenceRow(NamedTuple):
    """One sentence on the page. `drawRow` in report.js reads the fields in this order."""

    text: str
    answer: list[float]
    truth: list[float] | None
    iou: float | None
    confidence: float | None
    heat: str  # where the model looked: a hexadecimal digit for each stretch of the video


def format_report(
    result: Mapping[str, Any],
    curves: Mapping[str, list[float]],
    paragraphs: Sequence[Paragraph],
    durations: Mapping[str, float],
    predictions: "Predictions",
    files: Mapping[str, Path | None],
    folder: Path,
) -> str:
    """Return the page. `files` are the videos, to which it links from `folder`, where it will be saved."""
    videos = []
    for video, rows in _sentence_rows(paragraphs, durations, predictions).items():
        ious = [row.iou for row in rows if row.iou is not None]
        file = files.get(video)
        videos.append(
            {
                "name": video,
                "duration": durations[video],
                "url": _url(file, folder) if file else None,
                "miou": sum(ious) / len(ious) if ious else None,
                "sentences": rows,
            }
        )
    losses = {name.removeprefix("loss/"): curve for name, curve in curves.items() if name.startswith("loss/")}
    charts = [("Validation mIoU", {"": curves["val_miou"]})] if "val_miou" in curves else []
    return render(
        "report.html",
        result=result,
        caveats=result_caveats(result),
        few_videos=result["videos"] < FEW_VIDEOS,
        measures={name: measure_title(name) for name in result["intervals"]},
        rows=result_rows(result),
        notes=result_notes(result),
        data={
            "videos": videos,
            "charts": [*charts, ("Loss:", losses)] if losses else [],
            "kept": result["training"]["best_epoch"],
        },
    )


def _sentence_rows(
    paragraphs: Sequence[Paragraph], durations: Mapping[str, float], predictions: "Predictions"
) -> dict[str, list[_SentenceRow]]:
    """Return the rows of each video."""
    truth, answers = true_spans(paragraphs, durations), predictions.spans[:, 0]
    ious = iou(answers, truth).round(4).tolist()
    confidence = (
        [None] * len(truth)
        if predictions.confidence is None
        else predictions.confidence[:, 0].round(2).tolist()
    )
    digits = _HEX_DIGITS[(15 * predictions.heat).round().astype(int).clip(0, 15)]
    sentences = ((p.video, text, span) for p in paragraphs for text, span in zip(p.sentences, p.spans))
    by_video: dict[str, list[_SentenceRow]] = {}
    for n, (video, text, span) in enumerate(sentences):
        true_span, overlap = (truth[n].round(3).tolist(), ious[n]) if span else (None, None)
        answer, heat = answers[n].round(3).tolist(), digits[n].tobytes().decode()
        by_video.setdefault(video, []).append(
            _SentenceRow(text, answer, true_span, overlap, confidence[n], heat)
        )
    return by_video


def _url(file: Path, folder: Path) -> str:
    """Return a link to the file. It is relative, so that the store and the videos can move together."""
    file, folder = file.resolve(), folder.resolve()
    if file.drive != folder.drive:
        return file.as_uri()
    return quote(Path(os.path.relpath(file, folder)).as_posix())
