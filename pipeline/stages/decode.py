"""DecodeVideos: each video's timeline and, on request, its resized frames."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path

import numpy as np

from extractors.config import DecodeConfig
from extractors.errors import InputError, fail_together
from extractors.extractor import stream_frames
from extractors.geometry import Geometry
from extractors.progress import progress_bar, tell
from extractors.timeline import Timeline
from pipeline.plan import Plan
from pipeline.store import Artifact, Shelf


def outputs(plan: Plan) -> list[Shelf]:
    return [plan.timelines, plan.frames] if plan.config(DecodeConfig).keep_frames else [plan.timelines]


def decode_videos(plan: Plan) -> None:
    if plan.sources.unused:
        tell(f"Leaving out {plan.sources.unused:,} videos that no annotation names.")
    for shelf in outputs(plan):
        write = write_timeline if shelf is plan.timelines else _write_frames
        fill(plan, shelf, f"Decode {shelf.recipe['stage']}", write)
        with shelf.write_index():
            pass


def fill(plan: Plan, shelf: Shelf, title: str, write: Callable[[Plan, str], None]) -> None:
    """Call `write` for each video that the shelf lacks. The good ones are finished, then the bad named."""
    missing, errors = shelf.missing(), []
    with progress_bar(title, len(missing), "video") as bar:
        for video in missing:
            try:
                write(plan, video)
            except InputError as error:
                errors.append(error)
            bar.update()
    fail_together(errors, "videos failed")


def video_file(plan: Plan, video: str) -> Path:
    if path := plan.sources.by_video[video].path:
        return path
    raise InputError(
        f"{video}: no longer among the {plan.sources.kind} of {plan.dataset.folder}, "
        "and the store has nothing made from it with these settings"
    )


def read_timeline(artifact: Artifact) -> Timeline:
    with artifact.read() as file:
        return Timeline(file["times"][()], *(file.attrs[field.name] for field in fields(Timeline)[1:]))


def video_frames(
    plan: Plan, video: str, timeline: Timeline, geometry: Geometry, positions: np.ndarray
) -> Iterator[np.ndarray]:
    return stream_frames(video_file(plan, video), timeline, plan.config(DecodeConfig), geometry, positions)


def stored_frames(artifact: Artifact, positions: np.ndarray) -> Iterator[np.ndarray]:
    with artifact.read() as file:
        frames = file["frames"]
        yield from (frames[position] for position in positions)


def write_timeline(plan: Plan, video: str) -> None:
    from extractors.decoding import probe

    timeline = probe(video_file(plan, video))
    with plan.timelines[video].write() as file:
        file["times"] = timeline.times
        file.attrs.update({name: value for name, value in vars(timeline).items() if name != "times"})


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
