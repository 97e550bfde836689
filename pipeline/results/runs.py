"""`paraground runs`: the evaluations that a store holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from extractors.support.errors import DamagedFileError, InputError, abbreviate
from extractors.support.progress import count_noun
from grounding.scoring.metrics import ScoreConfig, Scorer
from pipeline.experiments.sweep import describe, show
from pipeline.results.predictions import read_predictions
from pipeline.results.result import TITLES, damaged_files, measure_title, read_result, result_caveats
from pipeline.results.run_inputs import differing_inputs
from pipeline.results.tables import Cell, Spread, Table, spread
from pipeline.store.artifacts import EVALUATION, key_of, read_recipe


@dataclass(frozen=True)
class Run:
    folder: Path
    finished: datetime
    result: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        features = {
            n: v for n, v in self.result["features"].items() if n not in ("stage", "version", "timelines")
        }
        return features | self.result["settings"] | {"sort_sentences": False} | self.result["protocol"]

    def miou(self, beside: str) -> Spread | None:
        return spread([(self.result["baselines"] | self.result["controls"]).get(beside, {}).get("miou")])


def find_runs(store: Path, dataset: str, names: Sequence[str]) -> list[Run]:
    """Those that are named, by their folder or the start of its name. Otherwise all, oldest first."""
    if not store.is_dir():
        raise InputError(f"--store {store}: no such folder")
    folders = [path.parent for path in store.glob(f"runs/*/*/{EVALUATION}")]
    if dataset:
        known, wanted = sorted({folder.parent.name for folder in folders}), Path(dataset).resolve().name
        if wanted not in known:
            raise InputError(
                f"{store}: has no run on {wanted}. It has runs on: {abbreviate(known, 20) or 'nothing'}"
            )
        folders = [folder for folder in folders if folder.parent.name == wanted]
    runs = [_read_run(folder) for folder in [_named(name, folders, store) for name in names] or folders]
    return runs if names else sorted(runs, key=lambda run: run.finished)


def _read_run(folder: Path) -> Run:
    evaluation = folder / EVALUATION
    key = re.fullmatch(r"\w+-([0-9a-f]{12})", folder.name)  # a folder that was renamed has none
    if key and not key_of(read_recipe(evaluation)).startswith(key[1]):  # another run's file
        raise DamagedFileError(evaluation)
    return Run(folder, datetime.fromtimestamp(evaluation.stat().st_mtime), read_result(folder))


def _named(name: str, folders: Sequence[Path], store: Path) -> Path:
    found = [f for f in folders if f.resolve() == Path(name).resolve() or f.name.startswith(name)]
    if len(found) != 1:
        problem = (
            f"could be {abbreviate([str(folder) for folder in found])}" if found else f"is no run in {store}"
        )
        raise InputError(f"{name} {problem}. paraground runs lists them")
    return found[0]


def list_runs(runs: Sequence[Run]) -> Table:
    caveats = list(dict.fromkeys(caveat for run in runs for caveat in result_caveats(run.result)))
    kinds = [(run.result["dataset"], run.result["method"]) for run in runs]
    differing = {kind: _differing([r for r, own in zip(runs, kinds) if own == kind]) for kind in set(kinds)}
    rows: list[list[Cell]] = [
        [
            run.folder.name,
            f"{run.finished:%Y-%m-%d %H:%M}",
            run.result["dataset"],
            run.result["split"],
            Spread(run.result["miou"]),
            run.miou("blind_prior"),
            ",".join(str(1 + caveats.index(caveat)) for caveat in result_caveats(run.result)),
            describe(
                {
                    name: run.settings[name]
                    for name in differing[kind]
                    if name in run.settings and name != "split"
                }
            ),
        ]
        for run, kind in zip(runs, kinds)
    ]
    columns = ["Run", "Finished", "Data set", "Split", "mIoU", "Blind prior", "Notes", "Settings that differ"]
    return Table(
        count_noun(len(runs), "run"), columns, rows, [f"{n}: {text}" for n, text in enumerate(caveats, 1)]
    )


def compare_runs(runs: Sequence[Run]) -> Table:
    """A column for each run."""
    measures = dict.fromkeys(name for run in runs for name in run.result["intervals"])
    rows: list[list[Cell]] = [
        *(
            [title, *(run.result[name] for run in runs)]
            for name, title in (("dataset", "Data set"), ("split", "Split"))
        ),
        *([measure_title(name), *(spread([run.result.get(name)]) for run in runs)] for name in measures),
        *([f"{title} mIoU", *(run.miou(name) for run in runs)] for name, title in TITLES.items()),
    ]
    for name in _differing(runs):
        rows.append([name, *(show(run.settings.get(name, "")) for run in runs)])
    for name, values in differing_inputs([run.folder for run in runs]).items():
        rows.append([name, *(value or "unknown" for value in values)])
    caveats = [f"{run.folder.name}: {caveat}" for run in runs for caveat in result_caveats(run.result)]
    notes = []
    for run in runs[1:]:
        notes.append(_difference(runs[0], run))
        if inputs := differing_inputs([runs[0].folder, run.folder]):
            notes.append(
                f"{run.folder.name} and {runs[0].folder.name} differ in their inputs: {'; '.join(inputs)}."
            )
    return Table(
        "Scores, and the settings and inputs that differ",
        ["", *(r.folder.name for r in runs)],
        rows,
        notes,
        caveats,
    )


def _differing(runs: Sequence[Run]) -> list[str]:
    settings = [run.settings for run in runs]
    names = dict.fromkeys(name for own in settings for name in own)
    return [name for name in names if len({own[name] for own in settings if name in own}) > 1]


def _difference(first: Run, other: Run) -> str:
    """Paired: both are scored on each resample of the videos."""
    for path in (run.folder / "predictions.csv" for run in (first, other)):
        if path in damaged_files(path.parent):
            raise DamagedFileError(path)
    (queries, a), (others, b) = (read_predictions(run.folder / "predictions.csv") for run in (first, other))
    names = f"{other.folder.name} less {first.folder.name}"
    if [(q.video, q.text, q.span) for q in queries] != [(q.video, q.text, q.span) for q in others]:
        return f"{names}: not comparable, since they answer different queries."
    asked = np.array([query.span is not None for query in queries])
    videos, truth, ends = zip(*((q.video, q.span, q.duration or np.inf) for q in queries if q.span))
    scorer = Scorer(videos, np.array(truth), np.array(ends), ScoreConfig())
    gain = scorer.ious(b[asked])[:, 0] - scorer.ious(a[asked])[:, 0]
    low, high = scorer.interval(gain)
    return f"{names}: {100 * gain.mean():+.2f} mIoU, 95% interval {low:+.1f} to {high:+.1f}."
