"""Reads Excel workbooks, as the rows that their CSV would give if Excel wrote every time in full."""

import datetime
import difflib
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from extractors.support.errors import InputError, abbreviate, as_input_error
from pipeline.csv_files import HEADER_WITHIN, Columns, Row, Titles, plain_title
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.readers.rows import read_rows
from pipeline.datasets.sentences import USED_COLUMNS, Sentence


@dataclass
class _Sheet:
    """The filled cells of a sheet. Rows and columns are numbered from 1.

    Empty cells are not kept, so that distant cells and large merged ranges cost nothing.
    """

    title: str
    rows: dict[int, dict[int, Any]] = field(default_factory=dict)  # cells by row and column
    formulas: set[tuple[int, int]] = field(default_factory=set)
    merged: list[Any] = field(default_factory=list)  # ranges, from top to bottom

    def first_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number and the texts of each row that could be the header."""
        for number in sorted(self.rows)[:HEADER_WITHIN]:
            texts = [""] * max(self.rows[number])
            for column, cell in self.rows[number].items():
                texts[column - 1] = str(cell.value or "")
            yield number, texts


def read_workbook(path: Path, content: None, reading: Reading) -> Iterator[Sentence]:
    """Read the one sheet that has the columns of annotations."""
    sheets, columns = _load(path), reading.columns
    with_header = [(sheet, *header) for sheet in sheets if (header := _find_header(path, sheet, columns))]
    if not with_header:
        rows = ((f"Row {n} of {sheet.title}", texts) for sheet in sheets for n, texts in sheet.first_rows())
        raise columns.no_header_error(path, rows)
    if len(with_header) > 1:
        names = abbreviate([sheet.title for sheet, *_ in with_header])
        raise InputError(f"{path}: the sheets {names} all hold annotations. Keep one")
    for other in sheets:
        if other.rows and other is not with_header[0][0]:
            _report_unread_sheet(path, other, reading)
    yield from read_rows(_rows(path, *with_header[0], reading), reading)


def _rows(path: Path, sheet: _Sheet, header_row: int, titles: Titles, reading: Reading) -> Iterator[Row]:
    """Yield the rows below the header. Every cell of a merged range has the range's value."""
    used = {position + 1: name for name, (position, _) in titles.items() if name in USED_COLUMNS}
    merged = {
        column: [area for area in sheet.merged if area.min_col <= column <= area.max_col] for column in used
    }
    for number, filled in sorted(sheet.rows.items()):
        if number <= header_row or not used.keys() & filled.keys():
            continue
        place, texts = f"{path}, row {number}", {n: str(cell.value or "") for n, cell in filled.items()}
        try:
            for column, name in used.items():
                source = _top_left(merged[column], number, column)
                cell = sheet.rows.get(source[0], {}).get(source[1])
                texts[column] = "" if cell is None else _cell_text(name, cell, source in sheet.formulas)
        except ValueError as error:
            reading.report(InputError(f"{place}: {error}"))
            continue
        if any(texts[column].strip() for column in used):
            cells = {name: texts.get(position + 1, "").strip() for name, (position, _) in titles.items()}
            yield Row(place, cells, titles)


def _top_left(merged: list[Any], row: int, column: int) -> tuple[int, int]:
    """Return the cell that holds this cell's value. `merged` are the ranges that cross its column."""
    above = bisect_right(merged, row, key=lambda area: area.min_row)
    if above and (area := merged[above - 1]).max_row >= row:
        return area.min_row, area.min_col
    return row, column


def _report_unread_sheet(path: Path, sheet: _Sheet, reading: Reading) -> None:
    """Report a sheet that seems meant to hold annotations, and note any other."""
    for number, header in sheet.first_rows():
        titles = list(map(plain_title, filter(None, header)))
        missing = reading.columns.missing(titles)
        not_even_misspelt = [name for name in missing if not difflib.get_close_matches(name, titles, 1, 0.7)]
        if len(not_even_misspelt) <= 1 and number < max(sheet.rows):
            problem = replace(reading.columns, advice="").describe_missing(header)
            advice = "Move its rows to the sheet of annotations, or take it out of the workbook"
            reading.report(InputError(f"{path}: row {number} of the sheet {sheet.title} {problem}. {advice}"))
            return
    reading.note("Sheets without the columns of annotations were not read", f"{path}, sheet {sheet.title}")


def _load(path: Path) -> list[_Sheet]:
    from openpyxl import load_workbook

    # openpyxl passes on whatever its ZIP and XML readers raise, and warns of styles that we do not read.
    with (
        as_input_error(path, "cannot be read as an Excel workbook", Exception),
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as file,
    ):
        return list(map(_load_sheet, load_workbook(file, read_only=True).worksheets))


def _load_sheet(source: Any) -> _Sheet:
    sheet = _Sheet(source.title)
    cells, sheet.merged = _parse_sheet(source, results=False)
    sheet.formulas = {(cell.row, cell.column) for cell in cells if cell.data_type == "f"}
    if sheet.formulas:
        cells, _ = _parse_sheet(source, results=True, keep=frozenset(sheet.formulas))
    for cell in cells:
        _ = cell.number_format  # fails here, where the file is named, if the style does not exist
        sheet.rows.setdefault(cell.row, {})[cell.column] = cell
    return sheet


def _parse_sheet(
    source: Any, results: bool, keep: frozenset[tuple[int, int]] = frozenset()
) -> tuple[Any, Any]:
    """Return a sheet's cells that are filled or whose place is in `keep`, and its merged ranges.

    With `results`, a formula gives its stored result. This uses openpyxl's internal parser, because its
    public readers make every empty cell up to the last one, or leave the merged ranges out.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    book = source.parent
    with source._get_source() as xml:
        parser = WorkSheetParser(
            xml, source._shared_strings, results, book.epoch, book._date_formats, book._timedelta_formats
        )
        cells = [
            ReadOnlyCell(source, **cell)
            for _, row in parser.parse()
            for cell in row
            if cell["value"] is not None or (cell["row"], cell["column"]) in keep
        ]
    merged = parser.merged_cells.mergeCell if parser.merged_cells else ()
    return cells, sorted(merged, key=lambda area: area.min_row)


def _find_header(path: Path, sheet: _Sheet, columns: Columns) -> tuple[int, Titles] | None:
    for number, header in sheet.first_rows():
        if titles := columns.find(header, f"{path}, row {number}"):
            return number, titles
    return None


def _cell_text(column: str, cell: Any, is_formula: bool) -> str:
    """Return a cell's value as text. Raises ValueError if Excel has changed or lost what was typed."""
    value = cell.value
    if cell.data_type == "e":
        raise ValueError(f"the {column} is the error {value}")
    if is_formula and value is None and cell.data_type == "n":
        advice = "Save the file in Excel, or make it text"
        raise ValueError(f"the {column} is a formula without a result. {advice}")
    if isinstance(value, datetime.date):
        advice = "Format it as text, and type it again"
        raise ValueError(f"Excel has made the {column} a date, {value:%Y-%m-%d}. {advice}")
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        number_format = re.sub(r'\[\$.*?\]|".*?"', "", cell.number_format.lower())
        if minutes and "s" not in number_format:
            typed = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
            advice = f"Type 0:{typed}, or {typed}:00"
            raise ValueError(f"Excel took the {column} {typed} for hours and minutes. {advice}")
        return f"{minutes:.0f}:{seconds:09.6f}"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)
