"""DecodeVideos: each video's timeline and, on request, its resized frames."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from extractors.config import DecodeConfig
from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.support.progress import log
from extractors.video.reading import scan, stream_frames
from extractors.video.timeline import Timeline
from pipeline.execution.claims import fill, write_index
from pipeline.plans.run import Plan
from pipeline.store.artifacts import Artifact, PerVideoArtifacts


def shelves(plan: Plan) -> list[PerVideoArtifacts]:
    return [plan.timelines, plan.frames] if plan.config(DecodeConfig).keep_frames else [plan.timelines]


def decode_videos(plan: Plan) -> None:
    if plan.sources.unused:
        log(f"Leaving out {plan.sources.unused:,} videos that no annotation names.")
    for shelf, write in zip(shelves(plan), (write_timeline, _write_frames)):
        fill(plan, shelf, f"Decode {shelf.recipe['stage']}", write)
    if not is_deferred(plan):
        index(plan, shelves(plan))


def is_deferred(plan: Plan) -> bool:
    """Whether there are bad videos that extraction is to name, once it has done the others."""
    return bool(
        plan.given.get("for_extraction") and not plan.skips and any(map(plan.bad_videos, shelves(plan)))
    )


def index(plan: Plan, filled: Sequence[PerVideoArtifacts]) -> None:
    for shelf in reversed(filled):  # the last knows of every bad video
        write_index(plan, shelf, _write_index)


def _write_index(shelf: PerVideoArtifacts) -> None:
    with shelf.write_index():
        pass


def video_file(plan: Plan, video: str) -> Path:
    if path := plan.sources.by_video[video].path:
        return path
    raise InputError(
        f"{video}: is not among the {plan.sources.kind} of {plan.dataset.folder}, "
        "and the store has nothing made from it with these settings"
    )


def read_timeline(artifact: Artifact) -> Timeline:
    with artifact.read() as file:
        names = [field.name for field in fields(Timeline) if field.name in file.attrs]
        stored = {name: np.asarray(file.attrs[name]).item() for name in names}
        stored["notes"] = tuple(stored.get("notes", "").splitlines())
        # Frames that were stored beside a timeline without this field are all of the video's frames.
        stored.setdefault("takes_every_frame", True)
        return Timeline(file["times"][()], **stored)


def video_frames(
    plan: Plan,
    video: str,
    timeline: Timeline,
    geometry: Geometry,
    positions: np.ndarray,
    to_the_end: bool = True,
) -> Iterator[np.ndarray]:
    path, config = video_file(plan, video), plan.config(DecodeConfig)
    with plan.ledger.unchanged(path):
        yield from stream_frames(path, timeline, config, geometry, positions, to_the_end)


def stored_frames(artifact: Artifact, positions: np.ndarray) -> Iterator[np.ndarray]:
    with artifact.read() as file:
        frames = file["frames"]
        yield from (frames[position] for position in positions)


def write_timeline(plan: Plan, video: str) -> None:
    with plan.ledger.unchanged(path := video_file(plan, video)):
        timeline = scan(path, plan.config(DecodeConfig))
    for note in timeline.notes:
        log(f"{path}: {note}")
    with plan.timelines[video].write() as file:
        file["times"] = timeline.times
        attributes = vars(timeline) | {"notes": "\n".join(timeline.notes)}
        file.attrs.update({name: value for name, value in attributes.items() if name != "times"})


def _write_frames(plan: Plan, video: str) -> None:
    timeline, geometry = read_timeline(plan.timelines[video]), Geometry(**plan.frames.recipe["geometry"])
    times = timeline.sample(plan.config(DecodeConfig).fps)[1]
    with plan.frames[video].write() as file:
        file["times"] = times
        frames = file.create_dataset("frames", (len(times), geometry.crop, geometry.crop, 3), np.uint8)
        for position, frame in enumerate(
            video_frames(plan, video, timeline, geometry, np.arange(len(times)))
        ):
            frames[position] = frame
