"""Reads the project file and both CSV exports of the VGG Image Annotator (VIA 3)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from extractors.support.errors import InputError, reporting_errors
from pipeline.csv_files import Columns, Row, parse_table
from pipeline.datasets.names import name_in_address
from pipeline.datasets.readers.json_layouts import parse_json
from pipeline.datasets.readers.reading import Reading, as_number, as_object, as_text, expecting_layout
from pipeline.datasets.sentences import Sentence

_HEADER = re.compile(r'^"?# CSV_HEADER = metadata_id', re.MULTILINE)
_ATTRIBUTES = re.compile(r"^# ATTRIBUTES? = (.*)", re.MULTILINE)
_COLUMNS = Columns(("file_list", "metadata"))
_UNSET = ("", "_DEFAULT")  # the second is the name of the timeline that a new project has


class _Segment(NamedTuple):
    place: str
    video: str
    times: list[float]  # two, or fewer for a label of one frame or of the whole file
    values: dict[str, str]  # by the attribute's name


def is_via_table(path: Path, text: str) -> bool:
    return bool(_HEADER.search(text))


def is_via_project(path: Path, content: object) -> bool:
    return isinstance(content, dict) and {"project", "file", "view", "metadata"} <= content.keys()


def read_via_table(path: Path, text: str, reading: Reading) -> Iterator[Sentence]:
    attribute_line = _ATTRIBUTES.search(text)
    attributes = parse_json(attribute_line[1], f"{path}, its attributes") if attribute_line else {}
    segments = []
    for row in parse_table(path, text, _COLUMNS, reading.report):
        with reporting_errors(reading.report), expecting_layout(row.place):
            files = row.cells["file_list"]
            video = _single_file(parse_json(files, row.place)) if files.startswith("[") else files
            values = _values_by_name(parse_json(row.cells["metadata"], row.place), attributes)
            segments.append(_Segment(row.place, as_text(video), _times(row), values))
    yield from _sentences(path, segments, reading)


def read_via_project(path: Path, content: Any, reading: Reading) -> Iterator[Sentence]:
    segments = []
    with expecting_layout(path):
        entries = as_object(content["metadata"])
    for key, entry in entries.items():
        place = f"{path}, entry {key}"
        with reporting_errors(reading.report), expecting_layout(place):
            file = content["file"][str(_single_file(content["view"][str(entry["vid"])]["fid_list"]))]
            times, values = (
                list(map(as_number, entry["z"])),
                _values_by_name(entry["av"], content["attribute"]),
            )
            segments.append(_Segment(place, as_text(file["fname"]), times, values))
    yield from _sentences(path, segments, reading)


def _single_file(files: Any) -> Any:
    if not isinstance(files, list) or len(files) != 1:
        raise ValueError(f"expected one video, not {files!r:.200}")
    return files[0]


def _times(row: Row) -> list[float]:
    if "temporal_coordinates" in row.cells:
        return list(map(as_number, parse_json(row.cells["temporal_coordinates"], row.place)))
    cells = row.cells["temporal_segment_start"], row.cells["temporal_segment_end"]
    return [as_number(cell.replace(",", ".")) for cell in cells if cell]


def _values_by_name(values: object, attributes: object) -> dict[str, str]:
    """Return an entry's values, with names in place of the ids of attributes and of their options."""
    named = {}
    for key, value in as_object(values).items():
        attribute = as_object(attributes).get(key, key)
        attribute = {"aname": attribute} if isinstance(attribute, str) else as_object(attribute)
        options, ids = as_object(attribute.get("options") or {}), str(value).split(",")
        if value in _UNSET:
            continue
        is_choice = attribute.get("type") != 1 and all(part in options for part in ids)  # 1 is free text
        text = ", ".join(as_text(options[part]) for part in ids) if is_choice else as_text(value)
        named[as_text(attribute["aname"])] = text
    return named


def _sentences(path: Path, segments: list[_Segment], reading: Reading) -> Iterator[Sentence]:
    """Yield a sentence for each segment with two times. One attribute of all segments holds the text."""
    names = dict.fromkeys(name for segment in segments if len(segment.times) == 2 for name in segment.values)
    with expecting_layout(path):
        attribute = reading.choose_key("sentence", names) if names else ""
    for place, video, times, values in segments:
        if len(times) != 2:
            reading.note("Labels without a start and an end were dropped", place)
            continue
        text, span = values.get(attribute, ""), (times[0], times[1])
        if text.isdecimal():
            problem = f"{attribute} is the id of an option, not its text"
            raise InputError(f"{place}: {problem}. Use VIA's project file")
        with reporting_errors(reading.report):
            yield from reading.tidy_segment(Sentence(name_in_address(video), text, span, None, place=place))
