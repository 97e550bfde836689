"""Reads Label Studio's JSON export: regions on a video's timeline, or on its sound track."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from extractors.support.errors import reporting_errors
from extractors.support.times import FRAMES_ADVICE
from grounding.paragraph import Span
from pipeline.datasets.names import VIDEO_SUFFIXES, name_in_address
from pipeline.datasets.readers.json_layouts import check_unknown_keys
from pipeline.datasets.readers.reading import Reading, as_number, as_object, as_text, expecting_layout
from pipeline.datasets.sentences import Sentence
from pipeline.datasets.splits import stated_split

_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?(.+)")  # uploads get a random prefix
_LABELS = ("timelinelabels", "labels")


def is_label_studio(path: Path, content: object) -> bool:
    return isinstance(content, list) and any(
        isinstance(task, dict) and isinstance(task.get("data"), dict) and "annotations" in task
        for task in content
    )


def read_label_studio(path: Path, content: Any, reading: Reading) -> Iterator[Sentence]:
    """Read each annotation of a task as a paragraph. Predictions and skipped annotations are left out."""
    without_split = []
    for number, task in enumerate(content):
        place = f"{path}, task {number + 1}"
        with reporting_errors(reading.report), expecting_layout(place):
            data = as_object(task["data"])
            video, split = _video(data, reading), stated_split(data, reading.columns)
            if not split:
                without_split.append(data)
            finished = [item for item in map(as_object, task["annotations"]) if not item.get("was_cancelled")]
            for paragraph, annotation in enumerate(finished):
                for text, span in _regions(place, annotation["result"], reading):
                    sentence = Sentence(video, text, span, None, split, paragraph, place)
                    yield from reading.tidy_segment(sentence)
    check_unknown_keys(path, without_split, reading.columns)


def _video(data: dict[str, Any], reading: Reading) -> str:
    """Return the name of a task's video, from the one key of its data that holds a video."""
    names = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    videos = {name for name in names.values() if name.lower().endswith(VIDEO_SUFFIXES)}
    if len(videos) == 1 and "video" not in reading.columns.chosen:
        return videos.pop()
    return names[reading.choose_key("video", names)]


def _file_name(address: str) -> str:
    if upload := _UPLOAD.search(address):
        return unquote(upload[1])
    _, is_local, local_path = address.partition("/data/local-files/?d=")
    return unquote(local_path).rpartition("/")[2] if is_local else name_in_address(address)


def _regions(place: str, results: Any, reading: Reading) -> Iterator[tuple[str, Span]]:
    """Yield each region's text and span. The results that describe one region share its id."""
    regions: dict[object, list[dict[str, Any]]] = {}
    for number, result in enumerate(map(as_object, results)):
        if result.get("type") != "relation":
            regions.setdefault(result.get("id", number), []).append(result)
    for region in regions.values():
        values = [as_object(result["value"]) for result in region]
        if timed := [value for value in values if value.keys() & {"ranges", "start", "end"}]:
            text = _text(region, reading)
            yield from ((text, span) for span in _spans(timed[0], reading.fps))
        else:
            reading.note("Labels without a start and an end were dropped", place)


def _text(region: list[dict[str, Any]], reading: Reading) -> str:
    """Return the text that was typed for a region, or else its labels."""
    is_chosen = "sentence" in reading.columns.chosen
    for kinds in [("text", *_LABELS, "choices")] if is_chosen else [("text",), _LABELS]:
        texts = {
            str(result.get("from_name", kind)): result["value"][kind]
            for result in region
            for kind in kinds
            if isinstance(result["value"].get(kind), list)
        }
        if texts:
            return " ".join(map(as_text, texts[reading.choose_key("sentence", texts)]))
    return ""


def _spans(value: dict[str, Any], fps: float) -> list[Span]:
    if "ranges" not in value:
        return [(as_number(value["start"]), as_number(value["end"]))]
    if fps <= 1:
        raise ValueError(
            f"Label Studio's timeline counts frames. {FRAMES_ADVICE}: "
            "the frameRate of the project's Video tag, which is 24 unless it was set"
        )
    # The first frame is number 1, and a range includes its last frame.
    return [((as_number(part["start"]) - 1) / fps, as_number(part["end"]) / fps) for part in value["ranges"]]
