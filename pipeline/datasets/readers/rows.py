"""Reads tables with a row for each sentence: our own layout, and EPIC-KITCHENS'."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from extractors.support.errors import reporting_errors
from pipeline.csv_files import Row, parse_table
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import USED_COLUMNS, Sentence, check_other_columns, sentence_from_row


def read_text_table(path: Path, text: str, reading: Reading) -> Iterator[Sentence]:
    """Read a CSV or TSV file."""
    return read_rows(parse_table(path, text, reading.columns, reading.report), reading)


def read_rows(rows: Iterable[Row], reading: Reading) -> Iterator[Sentence]:
    """Yield the sentence of each good row, and report the bad rows."""
    all_rows, next_column = list[Row](), None
    for row in rows:
        if not all_rows:
            next_column = _unused_column_after_sentence(row)
        all_rows.append(row)
        with reporting_errors(reading.report):
            sentence = sentence_from_row(row, reading.fps)
            if next_column:
                _check_not_cut(row, next_column, reading)
            yield sentence
    check_other_columns(all_rows)


def _unused_column_after_sentence(row: Row) -> str | None:
    position = row.titles["sentence"][0] + 1
    names = [name for name, (column, _) in row.titles.items() if column == position]
    return names[0] if names and not set(names) & set(USED_COLUMNS) else None


def _check_not_cut(row: Row, next_column: str, reading: Reading) -> None:
    """Refuse or note a sentence without quotes whose comma has pushed its end into the next column."""
    text, rest = row.cells["sentence"], row.cells[next_column]
    if not rest or text.endswith((".", "!", "?")):
        return
    for delimiter in ",;":
        before, with_space, _ = row.raw_text.partition(f"{text}{delimiter} {rest}")
        if with_space and re.search(rf"{delimiter}(?! )", before):  # only this delimiter has a space after it
            raise row.error(
                f"the sentence {text[:60]!r} seems to go on in the column {next_column}. "
                "Put quotes around the whole sentence"
            )
        seems_to_continue = text[0].isupper() and rest[0].islower() and " " in rest
        if seems_to_continue and (with_space or f"{text}{delimiter}{rest}" in row.raw_text):
            reading.note(f"Sentences without quotes may go on in the column {next_column}", row.place)
