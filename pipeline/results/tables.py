"""A table of text and scores, as Markdown, CSV and LaTeX."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.csv_files import format_table

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
} | {mark: "\\" + mark for mark in "&%$#_{}"}


class Spread(NamedTuple):
    mean: float
    deviation: float | None = None  # the sample standard deviation; None for a single value


Cell = str | Spread | None


def spread(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(statistics.fmean(known), statistics.stdev(known) if len(known) > 1 else None)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # go wherever the scores go

    def markdown(self) -> str:
        header, *body = self._aligned(_plain_markdown, " ± ", 4)
        rule = [
            ("-" * (len(name) - 1)) + (":" if right else "-") for name, right in zip(header, self._scored())
        ]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
        before, after = (map(_plain_markdown, part) for part in ([self.title, *self.caveats], self.notes))
        return "\n\n".join([*before, lines, *after]) + "\n"

    def text(self) -> str:
        lines = ["  ".join(row).rstrip() for row in self._aligned(str, " ± ")]
        return "\n".join([self.title, *self.caveats, "", *lines, "", *self.notes]).strip()

    def latex(self) -> str:
        header, *body = (" & ".join(row) + r" \\" for row in self._aligned(_plain_latex, r" $\pm$ "))
        layout = "".join("r" if right else "l" for right in self._scored())
        caption = _plain_latex(" ".join([f"{self.title}.", *self.caveats, *self.notes]))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{layout}}}",
        ]
        lines += [r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}"]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        """A score that has a spread takes two columns."""
        wide = [
            any(isinstance(c, Spread) and c.deviation is not None for c in own) for own in zip(*self.rows)
        ]
        names = [part for name, two in zip(self.columns, wide) for part in (name, f"{name} sd")[: 1 + two]]
        rows = (
            [part for cell, two in zip(row, wide) for part in _numbers(cell)[: 1 + two]]
            + [" ".join(self.caveats)]
            for row in self.rows
        )
        return format_table([*names, "Caveats"], rows)

    def _scored(self) -> list[bool]:
        return [any(isinstance(cell, Spread) for cell in column) for column in zip(*self.rows)]

    def _aligned(self, plain: Callable[[str], str], sign: str, least: int = 0) -> list[list[str]]:
        def written(cell: Cell) -> str:
            if isinstance(cell, Spread):
                return sign.join(f"{value:.2f}" for value in cell if value is not None)
            return plain(cell or "")

        rows = [list(map(written, row)) for row in (self.columns, *self.rows)]
        widths = [max(least, *map(len, column)) for column in zip(*rows)]
        pads = [str.rjust if right else str.ljust for right in self._scored()]
        return [[pad(cell, width) for cell, pad, width in zip(row, pads, widths)] for row in rows]


def _numbers(cell: Cell) -> Sequence[object]:
    return [value and round(value, 4) for value in cell] if isinstance(cell, Spread) else [cell, None]


def _plain_markdown(text: str) -> str:
    # An underscore within a word is no emphasis, and names of settings are full of them.
    return re.sub(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _plain_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
