"""Chooses the reader of an annotation file. Each reader gives sentences in file order, with times in seconds.

A new format gets a module with a function that recognises it and one that reads it, and a branch here.
"""

from collections.abc import Iterator
from pathlib import Path

from extractors.support.errors import InputError, reporting_errors
from extractors.support.text_files import read_text
from pipeline.csv_files import Columns, has_header, parse_table
from pipeline.datasets.readers import charades, ego4d, elan, json_layouts, label_studio, via
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.readers.rows import read_rows
from pipeline.datasets.readers.workbooks import read_workbook
from pipeline.datasets.sentences import Sentence

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_LARGEST_TXT = 50_000_000  # bytes; a larger .txt file is something else, such as word vectors


def is_annotation_file(path: Path, columns: Columns) -> bool:
    """Whether a file may hold annotations. Few .txt files do, so these are judged by their content."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in SUFFIXES
    try:
        text = read_text(path) if path.stat().st_size <= _LARGEST_TXT else ""
    except InputError:
        text = ""
    is_elan = elan.is_elan_table(text) or elan.is_elan_list(text)
    return is_elan or charades.is_charades_sta(path, text) or has_header(text, columns)


def read_annotations(path: Path, reading: Reading | None = None) -> Iterator[Sentence]:
    reading = reading or Reading()
    with reporting_errors(reading.report):
        yield from _reader(path, reading)


def _reader(path: Path, reading: Reading) -> Iterator[Sentence]:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return read_rows(read_workbook(path, reading), reading)
    text = read_text(path)
    if suffix == ".jsonl":
        return json_layouts.read_entries(path, json_layouts.entries_of_lines(path, text, reading), reading)
    if suffix == ".json":
        return _json_reader(path, json_layouts.parse_json(text, str(path)), reading)
    if suffix == ".txt" and charades.is_charades_sta(path, text):
        return charades.read_charades_sta(path, text, reading.report)
    if via.is_via_table(text):
        return via.read_via_table(path, text, reading)
    if elan.is_elan_table(text):
        return elan.read_elan_table(path, text, reading)
    if elan.is_elan_list(text):
        return elan.read_elan_list(path, text, reading)
    return read_rows(parse_table(path, text, reading.columns, reading.report), reading)


def _json_reader(path: Path, content: object, reading: Reading) -> Iterator[Sentence]:
    if label_studio.is_label_studio(content):
        return label_studio.read_label_studio(path, content, reading)
    if ego4d.is_ego4d(content):
        return ego4d.read_ego4d(path, content, reading)
    if via.is_via_project(content):
        return via.read_via_project(path, content, reading)
    return json_layouts.read_entries(path, json_layouts.entries_of_document(path, content), reading)
