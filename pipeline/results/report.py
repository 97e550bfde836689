"""report.html: one evaluation, as a file that needs no network."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from grounding.paragraph import Paragraph, true_spans
from grounding.scoring.metrics import iou
from pipeline.results.pages import render
from pipeline.results.result import FEW_VIDEOS, measure_title, result_caveats, result_notes, result_rows

if TYPE_CHECKING:
    from grounding.predict import Predictions

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def format_report(
    result: Mapping[str, Any],
    curves: Mapping[str, list[float]],
    paragraphs: Sequence[Paragraph],
    durations: Mapping[str, float],
    found: "Predictions",
    files: Mapping[str, Path | None],
    folder: Path,
) -> str:
    """`files` are the videos, which the page finds from its own `folder`."""
    truth, answers = true_spans(paragraphs, durations), found.spans[:, 0]
    ious = iou(answers, truth).round(4).tolist()
    confidence = [None] * len(truth) if found.confidence is None else found.confidence[:, 0].round(2).tolist()
    heat = [row.tobytes().decode() for row in _DIGITS[(15 * found.heat).round().astype(int).clip(0, 15)]]
    asked = ((p.video, text, span) for p in paragraphs for text, span in zip(p.sentences, p.spans))
    by_video: dict[str, list[list[Any]]] = {}
    for n, (video, text, span) in enumerate(asked):
        known = (truth[n].round(3).tolist(), ious[n]) if span else (None, None)
        by_video.setdefault(video, []).append(
            [text, answers[n].round(3).tolist(), *known, confidence[n], heat[n]]
        )
    videos = [
        {
            "name": video,
            "duration": durations[video],
            "url": (file := files.get(video)) and _url(file, folder),
            "miou": sum(own) / len(own) if (own := [row[3] for row in rows if row[2]]) else None,
            "sentences": rows,
        }
        for video, rows in by_video.items()
    ]
    losses = {name.removeprefix("loss/"): own for name, own in curves.items() if name.startswith("loss/")}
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
            "charts": [*charts, ("Loss:", losses)],
            "kept": result["training"]["best_epoch"],
        },
    )


def _url(file: Path, folder: Path) -> str:
    """Relative, so that it holds when store and videos move together."""
    file, folder = file.resolve(), folder.resolve()
    return (
        quote(Path(os.path.relpath(file, folder)).as_posix()) if file.drive == folder.drive else file.as_uri()
    )
