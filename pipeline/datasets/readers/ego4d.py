"""Ego4D's natural language queries, such as nlq_val.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from extractors.support.errors import reporting_errors
from pipeline.datasets.readers.reading import Reading, as_number, as_object, as_text, expecting_layout
from pipeline.datasets.sentences import Sentence, split_name


def is_ego4d(content: object) -> bool:
    videos = content.get("videos") if isinstance(content, dict) else None
    return isinstance(videos, list) and any(isinstance(video, dict) and "clips" in video for video in videos)


def read_ego4d(path: Path, content: Any, reading: Reading) -> Iterator[Sentence]:
    """The queries about each clip or, with --columns video=video_uid, about each whole video."""
    for number, video in enumerate(content["videos"]):
        place = f"{path}, video {number}"
        with reporting_errors(reading.report), expecting_layout(place):
            yield from _read_video(place, as_object(video), reading)


def _read_video(place: str, video: dict[str, Any], reading: Reading) -> Iterator[Sentence]:
    whole = reading.columns.chosen.get("video") == "video_uid"
    start, end = ("video_start_sec", "video_end_sec") if whole else ("clip_start_sec", "clip_end_sec")
    split = split_name(video["split"]) if video.get("split") else None
    passes = [(clip, one_pass) for clip in map(as_object, video["clips"]) for one_pass in clip["annotations"]]
    for paragraph, (clip, one_pass) in enumerate(passes):
        name, duration = as_text(video["video_uid"] if whole else clip["clip_uid"]), None
        if not whole and "video_start_sec" in clip:
            duration = as_number(clip["video_end_sec"]) - as_number(clip["video_start_sec"])
        for query in map(as_object, one_pass["language_queries"]):
            timed = any(key.endswith("_sec") for key in query)  # the test split's queries are not
            span = (as_number(query[start]), as_number(query[end])) if timed else None
            text = as_text(query.get("query") or "")
            yield from reading.segment(Sentence(name, text, span, duration, split, paragraph, place))
