"""The readers of annotation files. Each gives sentences in the file's order, with times in seconds.

To add a format, write a module with a function that recognises it and a function that reads it, and add a
row to `FORMATS`. Subtitles and ELAN's .eaf files are not in that table, because they lie beside each video:
`folders.py` finds those.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from extractors.support.errors import InputError, reporting_errors
from extractors.support.text_files import read_text
from pipeline.csv_files import Columns, has_header
from pipeline.datasets.readers import charades, ego4d, elan, json_layouts, label_studio, rows, via, workbooks
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import Sentence


class Format(NamedTuple):
    """A format of annotation files. Both functions are given the file's path and its content.

    The content is the parsed value of a .json file, None for an .xlsx file, and the text of any other.
    """

    suffixes: tuple[str, ...]
    recognises: Callable[[Path, Any], bool] | None  # None accepts every file with one of the suffixes
    read: Callable[[Path, Any, Reading], Iterator[Sentence]]


_TEXT_TABLES = (".csv", ".tsv", ".txt")
FORMATS = (  # the first row that fits a file is used
    Format((".txt",), charades.is_charades_sta, charades.read_charades_sta),
    Format(_TEXT_TABLES, via.is_via_table, via.read_via_table),
    Format(_TEXT_TABLES, elan.is_elan_table, elan.read_elan_table),
    Format(_TEXT_TABLES, elan.is_elan_list, elan.read_elan_list),
    Format(_TEXT_TABLES, None, rows.read_text_table),
    Format((".xlsx",), None, workbooks.read_workbook),
    Format((".json",), label_studio.is_label_studio, label_studio.read_label_studio),
    Format((".json",), ego4d.is_ego4d, ego4d.read_ego4d),
    Format((".json",), via.is_via_project, via.read_via_project),
    Format((".json",), None, json_layouts.read_json),
    Format((".jsonl",), None, json_layouts.read_json_lines),
)
_LARGEST_TXT = 50_000_000  # bytes; a larger .txt file is something else, such as word vectors


def is_annotation_file(path: Path, columns: Columns) -> bool:
    """Return whether a file may hold annotations. Few .txt files do, so these are judged by their content.

    VIA saves its tables as .csv, so a .txt file is not searched for one.
    """
    formats, text = _formats_for(path), ""
    if path.suffix.lower() != ".txt":
        return bool(formats)
    with suppress(InputError):
        text = read_text(path) if path.stat().st_size <= _LARGEST_TXT else ""
    tests = [row.recognises for row in formats if row.recognises and row.read is not via.read_via_table]
    return any(test(path, text) for test in tests) or has_header(text, columns)


def read_annotations(path: Path, reading: Reading | None = None) -> Iterator[Sentence]:
    """Yield the sentences of a file in any of the `FORMATS`. Problems go to `reading.report`."""
    reading = reading or Reading()
    with reporting_errors(reading.report):
        content = _content(path)
        for _, recognises, read in _formats_for(path):
            if recognises is None or recognises(path, content):
                yield from read(path, content, reading)
                return
        raise InputError(f"{path}: is in no known format of annotations")


def _formats_for(path: Path) -> list[Format]:
    return [row for row in FORMATS if path.suffix.lower() in row.suffixes]


def _content(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return json_layouts.parse_json(read_text(path), str(path))
    return None if path.suffix.lower() == ".xlsx" else read_text(path)
