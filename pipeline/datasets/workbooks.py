"""Excel workbooks, as the rows that their CSV would give if Excel wrote every time in full."""

import datetime
import re
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from extractors.errors import InputError, Report, blaming, some
from pipeline.tables import HEADER_WITHIN, Columns, Row


def read_workbook(path: Path, columns: Columns, report: Report, used: Collection[str]) -> Iterator[Row]:
    """From the one sheet that has the columns. Only the `used` ones have to be readable."""
    book = _load(path, values=False)
    found = [header for sheet in book.worksheets if (header := _find_header(path, sheet, columns))]
    if len(found) != 1:
        names = some([sheet.title for sheet, *_ in found])
        raise (
            InputError(f"{path}: the sheets {names} all hold annotations. Keep one")
            if found
            else columns.absent(path)
        )
    sheet, skipped, titles = found[0]
    needed = {position: name for name, (position, _) in titles.items() if name in used}
    width = 1 + max(position for position, _ in titles.values())
    rows = list(sheet.iter_rows(min_row=skipped + 1, max_col=width))
    has_formulas = any(cell.data_type == "f" for row in rows for cell in row)
    results = _load(path, values=True)[sheet.title] if has_formulas else sheet
    merged = {
        place: (span.min_row, span.min_col) for span in sheet.merged_cells.ranges for place in span.cells
    }
    for number in range(skipped + 1, skipped + 1 + len(rows)):
        place, cells = f"{path}, row {number}", [""] * width
        try:
            for position in range(width):
                at = merged.get((number, position + 1), (number, position + 1))
                cell, is_formula = results.cell(*at), sheet.cell(*at).data_type == "f"
                if position in needed:
                    cells[position] = _text(needed[position], cell, is_formula)
                else:
                    cells[position] = str(cell.value or "")
        except ValueError as error:
            report(InputError(f"{place}: {error}"))
        else:
            if any(cells[position].strip() for position in needed):
                yield Row.of(place, cells, titles)


def _load(path: Path, values: bool) -> Any:
    from openpyxl import load_workbook

    # openpyxl passes on whatever its ZIP and XML readers raise, and warns of styles that we do not read.
    with (
        blaming(path, "cannot be read as an Excel workbook", Exception),
        warnings.catch_warnings(action="ignore"),
    ):
        return load_workbook(path, data_only=values)


def _find_header(
    path: Path, sheet: Any, columns: Columns
) -> tuple[Any, int, dict[str, tuple[int, str]]] | None:
    for number, row in enumerate(sheet.iter_rows(max_row=HEADER_WITHIN, values_only=True), 1):
        if titles := columns.find((str(cell or "") for cell in row), f"{path}, row {number}"):
            return sheet, number, titles
    return None


def _text(column: str, cell: Any, is_formula: bool) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise ValueError(f"the {column} is the error {value}")
    if is_formula and value is None and cell.data_type == "n":
        raise ValueError(
            f"the {column} is a formula without a result. Save the file in Excel, or make it text"
        )
    if isinstance(value, datetime.date):
        raise ValueError(
            f"Excel has made the {column} a date, {value:%Y-%m-%d}. Format it as text, and type it again"
        )
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        shown = re.sub(r'\[\$.*?\]|".*?"', "", cell.number_format.lower())
        if minutes and "s" not in shown:
            typed = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
            raise ValueError(
                f"Excel took the {column} {typed} for hours and minutes. Type 0:{typed}, or {typed}:00"
            )
        return f"{minutes:.0f}:{seconds:09.6f}"
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
