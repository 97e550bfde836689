"""Reads Ego4D's natural language queries, such as nlq_val.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from extractors.support.errors import reporting_errors
from pipeline.datasets.readers.reading import Reading, as_number, as_object, as_text, expecting_layout
from pipeline.datasets.sentences import Sentence
from pipeline.datasets.splits import split_name


def is_ego4d(path: Path, content: object) -> bool:
    videos = content.get("videos") if isinstance(content, dict) else None
    return isinstance(videos, list) and any(isinstance(video, dict) and "clips" in video for video in videos)


def read_ego4d(path: Path, content: Any, reading: Reading) -> Iterator[Sentence]:
    """Read the queries about each clip or, with --columns video=video_uid, about each whole video."""
    for number, video in enumerate(content["videos"]):
        place = f"{path}, video {number}"
        with reporting_errors(reading.report), expecting_layout(place):
            yield from _read_video(place, as_object(video), reading)


def _read_video(place: str, video: dict[str, Any], reading: Reading) -> Iterator[Sentence]:
    by_video = reading.columns.chosen.get("video") == "video_uid"
    start, end = ("video_start_sec", "video_end_sec") if by_video else ("clip_start_sec", "clip_end_sec")
    split = split_name(video["split"]) if video.get("split") else None
    clips = map(as_object, video["clips"])
    annotations = [(clip, annotation) for clip in clips for annotation in clip["annotations"]]
    for paragraph, (clip, annotation) in enumerate(annotations):
        name, duration = as_text(video["video_uid"] if by_video else clip["clip_uid"]), None
        if not by_video and "video_start_sec" in clip:
            duration = as_number(clip["video_end_sec"]) - as_number(clip["video_start_sec"])
        for query in map(as_object, annotation["language_queries"]):
            has_times = any(key.endswith("_sec") for key in query)  # the test split's queries have none
            span = (as_number(query[start]), as_number(query[end])) if has_times else None
            text = as_text(query.get("query") or "")
            yield from reading.tidy_segment(Sentence(name, text, span, duration, split, paragraph, place))
