"""CSV files as spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from extractors.errors import InputError, blaming

_HEADER_WITHIN = 20  # lines; a title may stand above it
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:\.\d+)?)", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_DECIMAL_COMMA = re.compile(r"(^|;)\d+,\d+(;|$)", re.MULTILINE)
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path) -> str:
    with (
        blaming(path, "cannot be read", OSError),
        blaming(path, "is not UTF-8; save it as UTF-8", UnicodeError),
    ):
        return path.read_text(encoding="utf-8-sig")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]  # by lower-case column name; stripped
    decimal_mark: str  # the one that the file uses

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def seconds(self, column: str) -> float | None:
        """A time as seconds, m:ss or h:mm:ss, with a decimal point or comma. None for an empty cell."""
        cell = self.cells.get(column)
        if not cell:
            return None
        if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] != self.decimal_mark:
            raise self.error(f"{column} {cell!r} could be thousands or decimals; write plain seconds")
        text = cell.replace(",", ".")
        if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            return 3600 * hours + 60 * minutes + seconds
        raise self.error(f"{column} {cell!r} is not a time; write seconds, such as 12.5, or h:mm:ss")

    def span(self, start: str, end: str) -> tuple[float, float] | None:
        first, last = self.seconds(start), self.seconds(end)
        if first is None and last is None:
            return None
        if first is None or last is None:
            raise self.error(f"give both {start} and {end}, or neither")
        return first, last


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names every required column."""
    text = read_text(path)
    lines = io.StringIO(text).readlines()
    skipped, delimiter, columns = _find_header(path, lines, required)
    mark = "," if delimiter == ";" and _DECIMAL_COMMA.search(text) else "."
    reader, line = (
        csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True),
        skipped + 1,
    )
    try:
        for fields in reader:
            cells = [field.strip() for field in fields]
            row = Row(path, line, dict(zip(columns, cells + [""] * len(columns))), mark)
            if any(cells[len(columns) :]):
                raise row.error(f"more cells than columns; put quotes around text that holds {delimiter!r}")
            if any(cells):
                yield row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is out of place or never closed ({error})") from error


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in ",;\t":
            names = ["_".join(name.strip().strip('"').lower().split()) for name in line.split(delimiter)]
            if set(required) <= set(names):
                if twice := {name for name in names if name and names.count(name) > 1}:
                    raise InputError(f"{path}, line {number}: two columns are named {min(twice)}")
                while not names[-1]:
                    names.pop()
                return number, delimiter, names
    raise InputError(f"{path}: found no header row with the columns {', '.join(required)}")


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
