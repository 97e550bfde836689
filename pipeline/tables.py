"""Rows, columns and times as spreadsheets save them, and CSV in and out."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from extractors.errors import InputError, Report, fail, some
from extractors.text_files import read_text

HEADER_WITHIN = 20  # lines; a title may stand above it
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:\.\d+)?)", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_DECIMAL_COMMA = re.compile(r"(^|[;\t])\d+,\d+([;\t]|$)", re.MULTILINE)
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def parse_time(cell: str, rate: float = 1, decimal_mark: str = ".") -> float:
    """Seconds, from m:ss, h:mm:ss, or a number of which `rate` make a second. Raises ValueError."""
    if (grouped := _THOUSANDS.fullmatch(cell)) and (grouped[1] != decimal_mark or rate != 1):
        raise ValueError(f"{cell!r} could be thousands or decimals; write a plain number")
    text = cell.replace(",", ".")
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        value = round(3600 * hours + 60 * minutes + seconds, 9)  # the float that the plain number gives
    elif _NUMBER.fullmatch(number := text.removesuffix("s").rstrip()):
        value = float(number) / (rate if number == text else 1)
    else:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{cell!r} is not a time; write seconds, such as 12.5, or h:mm:ss")
    return value


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)  # patterns, of which the first counts

    def find(self, header: Iterable[str], place: str) -> dict[str, tuple[int, str]] | None:
        """Each column's position and own title. None if this is no header with the required columns."""
        titles = ["_".join(re.findall(r"[^\W_]+", title.lower())) for title in header]
        found = {title: [n for n, own in enumerate(titles) if own == title] for title in titles if title}
        for name, patterns in self.aliases.items():
            for pattern in patterns:
                if not found.get(name):
                    found[name] = [n for n, title in enumerate(titles) if re.fullmatch(pattern, title)]
        if not all(found.get(name) for name in self.required):
            return None
        for name, own in found.items():
            if len(own) > 1 and (name in self.required or name in self.aliases):
                raise InputError(
                    f"{place}: two columns could be the {name}: {some([titles[n] for n in own])}"
                )
        return {name: (own[0], titles[own[0]]) for name, own in found.items() if own}

    def absent(self, path: Path) -> InputError:
        return InputError(f"{path}: found no header row with the columns {', '.join(self.required)}")


@dataclass(frozen=True)
class Row:
    place: str  # the file, and where in it
    cells: dict[str, str]  # by lower-case column name; stripped
    titles: Mapping[str, tuple[int, str]]
    decimal_mark: str = "."  # the one that the file uses

    @classmethod
    def of(
        cls, place: str, cells: Sequence[str], titles: Mapping[str, tuple[int, str]], mark: str = "."
    ) -> "Row":
        named = {name: cells[n].strip() if n < len(cells) else "" for name, (n, _) in titles.items()}
        return cls(place, named, titles, mark)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def seconds(self, column: str, rate: float = 1) -> float | None:
        """None for an empty cell."""
        try:
            return parse_time(cell, rate, self.decimal_mark) if (cell := self.cells.get(column)) else None
        except ValueError as error:
            raise self.error(f"{column} {error}") from error

    def span(self, start: str, end: str, rate: float = 1) -> tuple[float, float] | None:
        first, last = self.seconds(start, rate), self.seconds(end, rate)
        if first is None and last is None:
            return None
        if first is None or last is None:
            raise self.error(f"give both {start} and {end}, or neither")
        return first, last


def read_table(path: Path, columns: Columns, report: Report = fail) -> Iterator[Row]:
    """The rows of a CSV or TSV file, under the first line that names every required column."""
    text = read_text(path)
    lines = io.StringIO(text).readlines()
    skipped, delimiter, titles = _find_header(path, lines, columns)
    mark = "," if delimiter != "," and _DECIMAL_COMMA.search(text) else "."
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line, width = skipped + 1, 1 + max(position for position, _ in titles.values())
    try:
        for cells in reader:
            row = Row.of(f"{path}, line {line}", cells, titles, mark)
            if reader.line_num > line - skipped and any(_holds_row(cell, delimiter) for cell in cells):
                report(row.error("a quote that opens here is closed only in a later row"))
            elif "".join(cells[width:]).strip():
                report(row.error(f"more cells than columns; put quotes around text that holds {delimiter!r}"))
            elif any(row.cells.values()):
                yield row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        problem = "a quote is out of place or never closed, or a cell is too long"
        raise InputError(f"{path}, line {line}: {problem} ({error})") from error


def _holds_row(cell: str, delimiter: str) -> bool:
    """Prose does not go on to a line with a number between two delimiters."""
    return bool(re.search(rf"\n.*{delimiter}[\d:.,]*{delimiter}", cell))


def _find_header(
    path: Path, lines: list[str], columns: Columns
) -> tuple[int, str, dict[str, tuple[int, str]]]:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for delimiter in ",;\t":
            header = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if titles := columns.find(header, f"{path}, line {number}"):
                return number, delimiter, titles
    raise columns.absent(path)


def format_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text is a formula to a spreadsheet."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell for cell in row
        )
    return out.getvalue()


def unescape(cell: str) -> str:
    """The text that `format_table` was given."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
