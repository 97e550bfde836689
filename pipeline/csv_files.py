"""Rows, columns and times as spreadsheets save them, and CSV in and out."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from extractors.support.errors import ErrorHandler, InputError, abbreviate, fail
from extractors.support.text_files import read_text

FRAMES_ADVICE = "Give the frame rate with --annotation-fps"
HEADER_WITHIN = 20  # lines; a title may stand above it
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):((?(1)[0-5]?|[0-5])\d(?:\.\d+)?)", re.ASCII)
_TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_DECIMAL_COMMA = re.compile(r"(^|[;\t])\d+,\d+([;\t]|$)", re.MULTILINE)
_FORMULA = ("=", "+", "-", "@", "\t", "\r")

Titles = dict[str, tuple[int, str]]  # by a column's name: its position, and its own plain title


def parse_time(cell: str, rate: float = 1, decimal_mark: str = ".") -> float:
    """Seconds, from m:ss, h:mm:ss, a timecode, or a number of which `rate` make a second.

    Raises ValueError.
    """
    if timecode := _TIMECODE.fullmatch(cell):
        return _timecode_seconds(timecode, rate)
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


def _timecode_seconds(timecode: re.Match[str], fps: float) -> float:
    """Seconds from hh:mm:ss:ff, or from drop-frame hh:mm:ss;ff. A timecode counts frames, not seconds."""
    hours, minutes, seconds, frames = map(int, timecode.group(1, 2, 3, 5))
    if not 1 < fps < 1000:
        raise ValueError(f"{timecode[0]!r} is a timecode, which ends in frames. {FRAMES_ADVICE}")
    whole_fps, minutes = round(fps), 60 * hours + minutes
    if frames >= whole_fps:
        raise ValueError(f"{timecode[0]!r} has more frames than a second has at --annotation-fps {fps:g}")
    frames += whole_fps * (60 * minutes + seconds)
    if timecode[4] == ";":
        if whole_fps % 30:
            raise ValueError(
                f"{timecode[0]!r} is a drop-frame timecode. Give --annotation-fps 29.97 or 59.94"
            )
        frames -= whole_fps // 15 * (minutes - minutes // 10)  # numbers skipped in nine minutes out of ten
        fps = whole_fps / 1.001
    return frames / fps


def plain_title(title: str) -> str:
    """A column's title in lower case, with an underscore between its words."""
    return "_".join(re.findall(r"[^\W_]+", title.lower()))


@dataclass(frozen=True)
class Columns:
    """The columns that a table must or may have."""

    required: Sequence[str]
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)  # patterns, of which the first counts
    chosen: Mapping[str, str] = field(
        default_factory=dict
    )  # plain titles that the user gave; they come first
    advice: str = ""  # for a table that lacks a column, whose name replaces {}

    def find(self, header: Iterable[str], place: str) -> Titles | None:
        """Each column's position and own title. None if this is no header with the required columns."""
        titles = list(map(plain_title, header))
        if self.missing(titles):
            return None
        found = self._positions(titles)
        for name, positions in found.items():
            if len(positions) > 1 and (name in self.required or name in self.aliases):
                rivals = abbreviate([titles[n] for n in positions])
                raise InputError(f"{place}: two columns could be the {name}: {rivals}{self._advise(name)}")
        return {name: (positions[0], titles[positions[0]]) for name, positions in found.items() if positions}

    def missing(self, header: Iterable[str]) -> list[str]:
        """The required or chosen columns that a header lacks."""
        found = self._positions(list(map(plain_title, header)))
        return [name for name in dict.fromkeys([*self.required, *self.chosen]) if not found.get(name)]

    def known_titles(self, header: Iterable[str]) -> set[str]:
        """The plain titles in a header that stand for one of our columns."""
        titles = list(map(plain_title, header))
        found = self._positions(titles)
        return {titles[n] for name in (*self.required, *self.aliases) for n in found.get(name, ())}

    def describe_missing(self, header: Sequence[str]) -> str:
        """Say which columns a header has, and which it lacks."""
        missing = self.missing(header)
        seen = abbreviate([repr(title.strip()[:40]) for title in header if title.strip()], 20)
        names = [f"{name} ({self.chosen[name]})" if name in self.chosen else name for name in missing]
        return f"has {seen}, but no {' and no '.join(names)}{self._advise(missing[0])}"

    def absent(self, path: Path, candidates: Iterable[tuple[str, Sequence[str]]]) -> InputError:
        """The error for a table without a header. `candidates` are its first rows, each with its place."""
        problem = f"{path}: found no header row with the columns {', '.join(self.required)}"
        if rows := [row for row in candidates if "".join(row[1]).strip()]:
            place, header = min(rows, key=lambda row: (len(self.missing(row[1])), -len(row[1])))
            problem += f". {place} {self.describe_missing(header)}"
        return InputError(problem)

    def _positions(self, titles: Sequence[str]) -> dict[str, list[int]]:
        by_title: dict[str, list[int]] = {}
        for position, title in enumerate(titles):
            if title:
                by_title.setdefault(title, []).append(position)
        found = by_title | {name: by_title.get(title, []) for name, title in self.chosen.items()}
        free = [(n, title) for n, title in enumerate(titles) if title and title not in self.chosen.values()]
        for name, patterns in self.aliases.items():
            for pattern in patterns:
                if not found.get(name) and name not in self.chosen:
                    found[name] = [n for n, title in free if re.fullmatch(pattern, title)]
        return found

    def _advise(self, name: str) -> str:
        return f". {self.advice.format(name)}" if self.advice else ""


@dataclass(frozen=True)
class Row:
    place: str  # the file, and where in it
    cells: dict[str, str]  # by lower-case column name; stripped
    titles: Mapping[str, tuple[int, str]]
    decimal_mark: str = "."  # the one that the file uses
    typed: str = ""  # the row as a text file has it

    @classmethod
    def of(cls, place: str, cells: Sequence[str], titles: Titles, mark: str = ".", typed: str = "") -> "Row":
        named = {name: cells[n].strip() if n < len(cells) else "" for name, (n, _) in titles.items()}
        return cls(place, named, titles, mark, typed)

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


def read_table(path: Path, columns: Columns, report: ErrorHandler = fail) -> Iterator[Row]:
    """The rows of a CSV or TSV file, under the first line that names every required column."""
    return parse_table(path, read_text(path), columns, report)


def parse_table(path: Path, text: str, columns: Columns, report: ErrorHandler = fail) -> Iterator[Row]:
    """The rows of a CSV or TSV file whose text has been read."""
    lines = io.StringIO(text).readlines()
    skipped, delimiter, titles = _find_header(path, lines, columns)
    mark = "," if delimiter != "," and _DECIMAL_COMMA.search(text) else "."
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line, width = skipped + 1, 1 + max(position for position, _ in titles.values())
    try:
        for cells in reader:
            typed = "".join(lines[line - 1 : skipped + reader.line_num])
            row = Row.of(f"{path}, line {line}", cells, titles, mark, typed)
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


def has_header(text: str, columns: Columns) -> bool:
    """Whether one of a text's first lines names every required column."""
    lines = text.split("\n", HEADER_WITHIN)
    return any(not columns.missing(header) for _, _, header in _possible_headers(lines))


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            yield number, delimiter, cells


def _find_header(path: Path, lines: list[str], columns: Columns) -> tuple[int, str, Titles]:
    for number, delimiter, header in _possible_headers(lines):
        if titles := columns.find(header, f"{path}, line {number}"):
            return number, delimiter, titles
    raise columns.absent(path, ((f"Line {number}", header) for number, _, header in _possible_headers(lines)))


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
