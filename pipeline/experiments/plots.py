"""The plots of an experiment. Each shows its caveats, because plots are shared without their tables."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from extractors.support.atomic import atomic_write
from pipeline.results.tables import Spread, Table

FORMATS = ("png", "pdf")


@contextmanager
def _figure(stem: Path, table: Table, width: float, height: float) -> Iterator[Any]:
    """Yield a figure under the table's title and caveats, and then save it in each of `FORMATS`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style):
        lines = [
            line for text in (table.title, *table.caveats) for line in textwrap.wrap(text, int(12 * width))
        ]
        figure = Figure((width, height + 0.2 * len(lines)), dpi=150, layout="constrained")
        figure.suptitle("\n".join(lines), fontsize="medium")
        yield figure
        for extension in FORMATS:
            with atomic_write(stem.with_suffix(f".{extension}")) as temporary:
                figure.savefig(temporary, format=extension)


def plot_rows(
    stem: Path,
    table: Table,
    measure: str,
    names: Sequence[str],
    series: Mapping[str, Sequence[Spread | None]],
) -> None:
    """Plot each name's scores: a bar for the first of the `series`, and a mark for each of the others."""
    with _figure(stem, table, 9, 1.4 + 0.4 * len(names)) as figure:
        axes = figure.subplots()
        for (label, values), mark in zip(series.items(), ("", "D", "o", "s", "x")):
            known = [(position, value) for position, value in enumerate(values) if value]
            positions, means = [position for position, _ in known], [value.mean for _, value in known]
            if not mark:
                errors = [value.deviation or 0 for _, value in known]
                axes.barh(positions, means, 0.6, xerr=errors, color="#b8cde4", label=label)
            elif known:
                axes.plot(means, positions, mark, label=label)
        axes.set_yticks(range(len(names)), [textwrap.fill(name, 50) for name in names])
        axes.set(xlabel=measure, ylim=(len(names) - 0.5, -0.5))
        figure.legend(loc="outside lower center", ncols=len(series), frameon=False)


def plot_fractions(
    stem: Path, table: Table, panels: Mapping[str, Mapping[str, Mapping[float, Spread]]]
) -> None:
    """Plot scores against the share of labelled videos, a panel for each measure, as in SVPTR's figure 4."""
    with _figure(stem, table, max(7, 3.2 * len(panels)), 3.8) as figure:
        for axes, (measure, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items()):
            for label, points in curves.items():
                shares = sorted(points)
                means, errors = [points[s].mean for s in shares], [points[s].deviation or 0 for s in shares]
                axes.errorbar([100 * s for s in shares], means, errors, marker="o", capsize=3, label=label)
            axes.set(xlabel="Labelled training videos, %", ylabel=measure)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
