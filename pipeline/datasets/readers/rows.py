"""Tables with a row for each sentence: our own layout, and EPIC-KITCHENS'."""

import re
from collections.abc import Iterable, Iterator

from extractors.support.errors import reporting_errors
from pipeline.csv_files import Row
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import USED, Sentence, check_other_columns, from_row


def read_rows(rows: Iterable[Row], reading: Reading) -> Iterator[Sentence]:
    seen, next_column = list[Row](), None
    for row in rows:
        if not seen:
            next_column = _unused_column_after_sentence(row)
        seen.append(row)
        with reporting_errors(reading.report):
            sentence = from_row(row, reading.fps)
            if next_column:
                _check_not_cut(row, next_column, reading)
            yield sentence
    check_other_columns(seen)


def _unused_column_after_sentence(row: Row) -> str | None:
    position = row.titles["sentence"][0] + 1
    names = [name for name, (at, _) in row.titles.items() if at == position]
    return names[0] if names and not set(names) & set(USED) else None


def _check_not_cut(row: Row, next_column: str, reading: Reading) -> None:
    """Find a sentence without quotes whose comma has pushed its end into the next column."""
    text, rest = row.cells["sentence"], row.cells[next_column]
    if not rest or text.endswith((".", "!", "?")):
        return
    for delimiter in ",;":
        before, spaced, _ = row.typed.partition(f"{text}{delimiter} {rest}")
        if spaced and re.search(rf"{delimiter}(?! )", before):  # only this delimiter has a space after it
            raise row.error(
                f"the sentence {text[:60]!r} seems to go on in the column {next_column}. "
                "Put quotes around the whole sentence"
            )
        reads_on = text[0].isupper() and rest[0].islower() and " " in rest
        if reads_on and (spaced or f"{text}{delimiter}{rest}" in row.typed):
            reading.note(f"Sentences without quotes may go on in the column {next_column}", row.place)
