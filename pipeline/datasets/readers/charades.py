"""Reads Charades-STA's text files."""

import re
from collections.abc import Iterator
from pathlib import Path

from extractors.support.errors import as_input_error, reporting_errors
from extractors.support.text_files import one_line
from extractors.support.times import parse_time
from pipeline.csv_files import Columns, read_table
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import Sentence

_DURATION_TABLES = "Charades_v1_t*.csv"


def is_charades_sta(path: Path, text: str) -> bool:
    return path.match("charades_sta_*.txt") or bool(re.match(r"\s*\S+ [\d.]+ [\d.]+##", text))


def read_charades_sta(path: Path, text: str, reading: Reading) -> Iterator[Sentence]:
    """Read lines of `video start end##sentence`, with durations from Charades' tables beside the file."""
    tables = sorted(path.parent.glob(_DURATION_TABLES))
    rows = (row for table in tables for row in read_table(table, Columns(("id", "length"))))
    durations = {row.cells["id"]: row.seconds("length") for row in rows}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            with (
                reporting_errors(reading.report),
                as_input_error(place, "expected 'video start end##sentence'", ValueError),
            ):
                head, sentence = line.split("##", 1)
                video, start, end = head.split()
                if not one_line(sentence):
                    raise ValueError("the sentence is empty")
                if re.search(r"\d##", sentence):
                    raise ValueError("two lines have run together")
                span = parse_time(start), parse_time(end)
                yield Sentence(video, one_line(sentence), span, durations.get(video), place=place)


def is_charades_table(path: Path) -> bool:
    """Return whether this is one of Charades' tables of durations, which hold no sentences."""
    return path.match(_DURATION_TABLES)
