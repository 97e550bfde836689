"""Reads ELAN's .eaf files and its tab-delimited exports."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from extractors.support.errors import InputError, as_input_error, reporting_errors
from extractors.support.times import parse_time
from grounding.paragraph import Span
from pipeline.csv_files import Columns, has_header, parse_table
from pipeline.datasets.names import VIDEO_SUFFIXES, name_in_address, strip_extensions
from pipeline.datasets.readers.reading import Reading, as_number, expecting_layout
from pipeline.datasets.sentences import Sentence

_TIME_FORMATS = ("ss_msec", "hh_mm_ss_ms", "msec")  # an export may have each time in several of these
_COLUMNS = Columns(
    ("start", "end"),
    {"start": [f"begin_time_{f}" for f in _TIME_FORMATS], "end": [f"end_time_{f}" for f in _TIME_FORMATS]},
)
_NOT_A_TIER = re.compile(r"(begin_time|end_time|duration)_.*|start|end|file|file_path|video")
_CLOCK, _SECONDS = r"\d\d:[0-5]\d:[0-5]\d\.\d{3}", r"\d+\.\d{1,3}"
# Tier, perhaps the participant, start, end and duration in one or more formats, text, perhaps the file.
_LIST_LINE = re.compile(
    rf"(?P<tier>[^\t]+)(\t[^\t]*)??(?P<times>(\t({_CLOCK}|{_SECONDS}|\d+)){{3,9}})"
    r"\t(?P<text>[^\t]*)(\t(?P<file>[^\t]+\.eaf)(\t[^\t]+\.eaf)?)?\t?"
)


def is_elan_list(path: Path, text: str) -> bool:
    """Return whether this is the default export, which has no header and names the tier in each line."""
    line = _LIST_LINE.fullmatch(text[:20_000].lstrip("\n").partition("\n")[0])
    return bool(line and _span_in_line(line["times"]))


def read_elan_list(path: Path, text: str, reading: Reading) -> Iterator[Sentence]:
    """Read one tier of the default export.

    An export of one document names no file, so its own name is taken for the video's.
    """
    tiers: dict[str, list[Sentence]] = {}
    for number, line_text in enumerate(text.split("\n"), 1):
        place = f"{path}, line {number}"
        if (line := _LIST_LINE.fullmatch(line_text)) and (span := _span_in_line(line["times"])):
            video = name_in_address(line["file"] or path.stem).removesuffix(".eaf")
            tiers.setdefault(line["tier"], []).append(Sentence(video, line["text"], span, None, place=place))
        elif line_text.strip():
            problem = "expected a tier, a start, an end, their duration and a text"
            reading.report(InputError(f"{place}: {problem}"))
    with expecting_layout(path):
        tier = reading.choose_key("sentence", tiers)
    for sentence in tiers[tier]:
        yield from reading.tidy_segment(sentence)


def _span_in_line(cells: str) -> Span | None:
    """Return the start and the end, if the duration after them confirms which is which."""
    for time_format in (_CLOCK, _SECONDS):
        times = [
            cell for cell in cells.split() if re.fullmatch(time_format, cell, re.ASCII) and len(cell) < 20
        ]
        if len(times) == 3:
            start, end, duration = map(parse_time, times)
            return (start, end) if abs(start + duration - end) < 0.002 else None
    return None


def is_elan_table(path: Path, text: str) -> bool:
    """Return whether this is the export with a header, and a column for each tier."""
    has_time_column = re.search(r"begin.time\W+(ss|hh|msec)", text[:20_000], re.IGNORECASE)
    return bool(has_time_column) and has_header(text, _COLUMNS)


def read_elan_table(path: Path, text: str, reading: Reading) -> Iterator[Sentence]:
    """Read one tier of the export with a header.

    An export of one document has no File column, so its own name is taken for the video's.
    """
    rows = list(parse_table(path, text, _COLUMNS, reading.report))
    tiers = [name for name in (rows[0].cells if rows else ()) if not _NOT_A_TIER.fullmatch(name)]
    filled_tiers = [name for name in tiers if any(row.cells[name] for row in rows)]
    with expecting_layout(path):
        tier = reading.choose_key("sentence", filled_tiers)
    for row in rows:
        if not row.cells[tier] and any(row.cells[name] for name in tiers):
            continue  # a row of another tier
        with reporting_errors(reading.report):
            document = row.cells.get("video", row.cells.get("file", row.cells.get("file_path", path.stem)))
            video = name_in_address(document).removesuffix(".eaf")
            span = row.span("start", "end", 1000 if row.titles["start"][1] == "begin_time_msec" else 1)
            yield from reading.tidy_segment(Sentence(video, row.cells[tier], span, None, place=row.place))


def read_eaf(path: Path, video: str, reading: Reading) -> Iterator[Sentence]:
    """Read one tier of an .eaf file, about its linked video. `video` is used if it links to none."""
    causes = ElementTree.ParseError, OSError, LookupError, ValueError
    with as_input_error(path, "cannot be read as an ELAN file", *causes):
        document = ElementTree.parse(path).getroot()
    with expecting_layout(path):
        video, origin = _linked_video(document, video)
        tiers = {tier.attrib["TIER_ID"]: tier for tier in document.iter("TIER") if len(tier)}
        if not tiers:
            reading.note("ELAN files without annotations were not used", str(path))
            return
        tier = tiers[reading.choose_key("sentence", tiers)]
        slots = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
        by_id = {node.attrib["ANNOTATION_ID"]: node for node in document.iterfind("TIER/ANNOTATION/*")}
    for annotation in tier.iterfind("ANNOTATION/*"):
        place = f"{path}, annotation {annotation.get('ANNOTATION_ID')}"
        with reporting_errors(reading.report), expecting_layout(place):
            aligned = _aligned_annotation(annotation, by_id, len(tiers))
            times = [slots[aligned.attrib[key]] for key in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")]
            if None in times:
                raise ValueError("it is not aligned with the video. Give it a start and an end in ELAN")
            start, end = ((as_number(time) + origin) / 1000 for time in times)
            text = annotation.findtext("ANNOTATION_VALUE", "")
            yield from reading.tidy_segment(Sentence(video, text, (start, end), None, place=place))


def _linked_video(document: Element, default: str) -> tuple[str, float]:
    """Return the video's name, and the millisecond of it at which the document's times start."""
    links = {name_in_address(link.attrib["MEDIA_URL"]): link for link in document.iter("MEDIA_DESCRIPTOR")}
    videos = [name for name in links if name.lower().endswith(VIDEO_SUFFIXES)]
    stem = strip_extensions(default.rpartition("/")[2])
    same_name = [name for name in videos if strip_extensions(name) == stem]
    if not videos:
        return default, 0
    origin = as_number(links[(same_name or videos)[0]].get("TIME_ORIGIN", 0))
    return default if same_name else videos[0], origin


def _aligned_annotation(annotation: Element, by_id: dict[str, Element], tier_count: int) -> Element:
    """Return the annotation with the times: this one, or the one in a parent tier to which it refers."""
    for _ in range(tier_count):
        if "ANNOTATION_REF" in annotation.attrib:
            annotation = by_id[annotation.attrib["ANNOTATION_REF"]]
    return annotation
