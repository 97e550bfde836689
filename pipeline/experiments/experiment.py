"""Compare and Reproduce: the finished runs of each row, summed up as tables and plots."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from extractors.support.atomic import write_text
from extractors.support.checksums import key_of
from grounding.config import TrainConfig
from pipeline.csv_files import format_table
from pipeline.experiments import plots
from pipeline.experiments.published import PAPERS
from pipeline.experiments.sweep import Row, Settings
from pipeline.plans.run import RunPlan
from pipeline.results.result import BASELINE_TITLES, measure_title, read_result, result_caveats
from pipeline.results.settings_text import describe_settings, format_setting
from pipeline.results.tables import Cell, Spread, Table, spread
from pipeline.store.artifacts import Store, Stored

BLIND = ("equal_split", "blind_prior")
SPREAD_NOTE = "Scores are percent: the mean over the seeds and, after ±, their standard deviation."


@dataclass(frozen=True)
class Group:
    """A row, and its run for each seed."""

    row: Row
    plans: Sequence[RunPlan]

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        return [read_result(plan.evaluation.path.parent) for plan in self.plans]

    def score(self, measure: str, beside: str = "") -> Spread | None:
        """Return the model's score, or the mean score of the baseline or control that `beside` names."""
        if not beside:
            return spread(result.get(measure) for result in self.results)
        found = spread((r["baselines"] | r["controls"]).get(beside, {}).get(measure) for r in self.results)
        return found and Spread(found.mean)


@dataclass(frozen=True)
class Experiment(ABC):
    name: str
    groups: Sequence[Group]

    @property
    def store(self) -> Store:
        return self.groups[0].plans[0].store

    @cached_property
    def folder(self) -> Path:
        rows = [(g.row.varied, [plan.evaluation.key for plan in g.plans]) for g in self.groups]
        dataset = self.groups[0].plans[0].context.dataset.name
        return self.store.root / "experiments" / dataset / f"{self.name.lower()}-{key_of([1, rows])[:12]}"

    def artifacts_in_use(self) -> list[Stored]:
        plans = [plan for group in self.groups for plan in group.plans]
        return [stored for plan in plans for stored in (plan.evaluation, *plan.artifacts_in_use())]

    def outputs(self) -> list[Path]:
        files = ["table.md", "table.csv", "table.tex", "runs.csv"]
        files += [f"{stem}.{kind}" for stem in self.plot_names() for kind in plots.FORMATS]
        return [self.folder / file for file in files]

    def build(self) -> None:
        table = self.table()
        self.plot(table)
        for path, text in zip(self.outputs(), (table.markdown(), table.csv(), table.latex(), self._runs())):
            write_text(path, text)

    def report(self) -> str:
        return f"{self.table().text()}\nSaved in {self.folder}"

    def plot_names(self) -> list[str]:
        return ["scores"]

    @abstractmethod
    def table(self) -> Table: ...

    @abstractmethod
    def plot(self, table: Table) -> None: ...

    def distinct(self, field: str) -> list[Any]:
        return _unique(result[field] for group in self.groups for result in group.results)

    def caveats(self) -> list[str]:
        return _unique(caveat for group in self.groups for r in group.results for caveat in result_caveats(r))

    def notes(self) -> list[str]:
        results = [result for group in self.groups for result in group.results]
        seeds = _unique(str(result["settings"]["seed"]) for result in results if "seed" in result["settings"])
        selection = _unique(f"{result['training']['labeled_val_videos']:,}" for result in results)
        return [
            f"{SPREAD_NOTE} Seeds: {', '.join(seeds) or 'none'}.",
            *self._encoder_note(),
            f"A hit is {' or '.join(self.distinct('threshold_rule'))}. "
            f"Sentences: {' or '.join(self.distinct('sentence_order'))}. "
            f"Labelled validation videos that chose the epoch: {' or '.join(selection)}.",
        ]

    def _encoder_note(self) -> list[str]:
        """Name the methods that used an encoder, since on a folder some do by default and others do not."""
        users = _unique(
            f"{r['method']} ({r['encoder']})" for g in self.groups for r in g.results if "encoder" in r
        )
        return [f"With a pretrained encoder: {', '.join(users)}."] if users else []

    def _runs(self) -> str:
        rows = (
            (
                g.row.method,
                describe_settings(g.row.varied),
                r["settings"].get("seed", ""),
                r["miou"],
                plan.evaluation.path.parent.name,
                " ".join(r["caveats"]),
            )
            for g in self.groups
            for plan, r in zip(g.plans, g.results)
        )
        return format_table(("Method", "Settings", "Seed", "mIoU", "Run", "Caveats"), rows)


class Comparison(Experiment):
    def table(self) -> Table:
        names = _unique(name for group in self.groups for name in group.row.varied)
        measures, beside = self._measures(), ("wrong_video", "wrong_words", *BLIND)
        rows: list[list[Cell]] = [
            [
                group.row.method,
                *(format_setting(group.row.varied.get(name, "")) for name in names),
                *map(group.score, measures),
                *(group.score("miou", name) for name in beside),
            ]
            for group in self.groups
        ]
        columns = [
            "Method",
            *names,
            *map(measure_title, measures),
            *(BASELINE_TITLES[name] for name in beside),
        ]
        title = f"{', '.join(self.distinct('dataset'))}, split {', '.join(self.distinct('split'))}"
        notes = [*self.notes(), "The last four columns are the mIoU of the controls and the blind baselines."]
        return Table(title, columns, rows, notes, self.caveats())

    def plot_names(self) -> list[str]:
        return (
            ["scores", "fractions"]
            if any("labeled_fraction" in g.row.varied for g in self.groups)
            else ["scores"]
        )

    def plot(self, table: Table) -> None:
        series = {
            BASELINE_TITLES.get(n, "Model"): [g.score("miou", n) for g in self.groups] for n in ("", *BLIND)
        }
        names = [_name(group.row.method, group.row.varied) for group in self.groups]
        plots.plot_rows(self.folder / "scores", table, "mIoU", names, series)
        if "fractions" in self.plot_names():
            measures = [name for name in self._measures() if name.startswith(("r1", "miou"))]
            plots.plot_fractions(
                self.folder / "fractions", table, {measure_title(m): self._curves(m) for m in measures}
            )

    def _measures(self) -> list[str]:
        names = _unique(
            name for intervals in self.distinct("intervals") for name in intervals if name != "miou"
        )
        return [*(name for name in names if not name.startswith("r5")), "miou"]

    def _curves(self, measure: str) -> dict[str, dict[float, Spread]]:
        curves = defaultdict[str, dict[float, Spread]](dict)
        for group in self.groups:
            rest = {name: value for name, value in group.row.varied.items() if name != "labeled_fraction"}
            data = {
                name: value for name, value in rest.items() if name in ("dataset", "split", "max_sentences")
            }
            fraction = group.plans[0].config(TrainConfig).labeled_fraction
            for label, beside in (
                (_name(group.row.method, rest), ""),
                (_name("Blind prior", data), "blind_prior"),
            ):
                if score := group.score(measure, beside):
                    curves[label][fraction] = score
        return curves


class Reproduction(Experiment):
    """A paper's published rows beside ours. It has one group for each of the paper's claims, in order."""

    def table(self) -> Table:
        paper, dataset = PAPERS[self.name.removeprefix("Reproduce")], self.distinct("dataset")[0]
        rows: list[list[Cell]] = [
            [
                claim.title,
                measure_title(measure),
                Spread(published),
                *(group.score(measure, n) for n in ("", *BLIND)),
            ]
            for claim, group in zip(paper.claims[dataset], self.groups, strict=True)
            for measure, published in claim.scores.items()
        ]
        columns = ["Row", "Measure", "Published", "Ours", *(BASELINE_TITLES[name] for name in BLIND)]
        changes = {
            n: v
            for g in self.groups
            for n, v in g.plans[0].changed_settings().items()
            if n not in g.row.varied
        }
        changed = [f"NOT THE PAPER'S SETTINGS: {describe_settings(changes)}."] if changes else []
        return Table(f"{paper.citation}, on {dataset}", columns, rows, self.notes(), self.caveats() + changed)

    def plot(self, table: Table) -> None:
        names = [f"{row[0]}: {row[1]}" for row in table.rows]
        series = {
            table.columns[n]: [cell if isinstance(cell := row[n], Spread) else None for row in table.rows]
            for n in (3, 2, 4, 5)
        }
        plots.plot_rows(self.folder / "scores", table, "Percent", names, series)


def _name(method: str, varied: Settings) -> str:
    return f"{method} {describe_settings(varied)}".strip()


def _unique(values: Iterable[Any]) -> list[Any]:
    seen: list[Any] = []
    for value in values:
        if value not in seen:
            seen.append(value)
    return seen
