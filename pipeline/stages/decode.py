"""DecodeVideos: stores each video's timeline and, on request, its resized frames."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial

import numpy as np

from extractors.config import DecodeConfig
from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.support.progress import log
from extractors.video.reading import sample, scan, stream_frames
from extractors.video.timeline import Timeline
from extractors.video_encoder import VideoInput
from pipeline.execution.claims import index_good_videos, write_missing
from pipeline.plans.features import ExtractionPlan
from pipeline.store.artifacts import Artifact, PerVideoArtifacts


def outputs(plan: ExtractionPlan) -> list[PerVideoArtifacts]:
    return [plan.timelines, *plan.kept_frames]


def decode_videos(plan: ExtractionPlan) -> None:
    if plan.sources.unused:
        log(f"Leaving out {plan.sources.unused:,} videos that no annotation names.")
    for files, write in zip(outputs(plan), (write_timeline, _write_frames)):
        write_missing(plan, files, f"Decode {files.recipe['stage']}", partial(write, plan))
    if not leaves_errors_to_extraction(plan):
        write_indexes(plan, outputs(plan))


def leaves_errors_to_extraction(plan: ExtractionPlan) -> bool:
    """Tell whether there are bad videos that extraction will name, once it has done the others."""
    if not plan.context.given.get("for_extraction") or plan.skips_bad_videos:
        return False
    return any(map(plan.bad_videos, outputs(plan)))


def write_indexes(plan: ExtractionPlan, finished: Sequence[PerVideoArtifacts]) -> None:
    def write(files: PerVideoArtifacts) -> None:
        with files.write_index():
            pass

    for files in reversed(finished):  # the last knows of every bad video
        index_good_videos(plan, files, write)


def video_input(plan: ExtractionPlan, video: str, to_the_end: bool = True) -> VideoInput:
    """Return a video for the encoder, read from its own file. Late damage shows only `to_the_end`."""
    timeline, config = read_timeline(plan.timelines[video]), plan.config(DecodeConfig)
    if config.is_fast and not timeline.knows_keyframes:
        with suppress(InputError):  # reading the frames reports it
            timeline = scan(plan.source_file(video), config)

    def read(geometry: Geometry, positions: np.ndarray) -> Iterator[np.ndarray]:
        with plan.context.ledger.unchanged(path := plan.source_file(video)):
            yield from stream_frames(path, timeline, config, geometry, positions, to_the_end)

    return VideoInput(video, timeline, read)


def stored_frames(artifact: Artifact, _: Geometry, positions: np.ndarray) -> Iterator[np.ndarray]:
    with artifact.read() as file:
        frames = file["frames"]
        yield from (frames[position] for position in positions)


def read_timeline(artifact: Artifact) -> Timeline:
    with artifact.read() as file:
        names = [field.name for field in fields(Timeline) if field.name in file.attrs]
        stored = {name: np.asarray(file.attrs[name]).item() for name in names}
        stored["notes"] = tuple(stored.get("notes", "").splitlines())
        # Frames that were stored beside a timeline without this field are all of the video's frames.
        stored.setdefault("takes_every_frame", True)
        if "keyframes" in file:
            stored["keyframes"] = file["keyframes"][()]
        return Timeline(file["times"][()], **stored)


def write_timeline(plan: ExtractionPlan, video: str) -> None:
    with plan.context.ledger.unchanged(path := plan.source_file(video)):
        timeline = scan(path, plan.config(DecodeConfig))
    for note in timeline.notes:
        log(f"{path}: {note}")
    with plan.timelines[video].write() as file:
        attributes = vars(timeline) | {"notes": "\n".join(timeline.notes)}
        file["times"], file["keyframes"] = attributes.pop("times"), attributes.pop("keyframes")
        file.attrs.update(attributes)


def _write_frames(plan: ExtractionPlan, video: str) -> None:
    source, (files,) = video_input(plan, video), plan.kept_frames
    geometry, times = (
        Geometry(**files.recipe["geometry"]),
        sample(source.timeline, plan.config(DecodeConfig))[1],
    )
    with files[video].write() as file:
        file["times"] = times
        frames = file.create_dataset("frames", (len(times), geometry.crop, geometry.crop, 3), np.uint8)
        for position, frame in enumerate(source.read(geometry, np.arange(len(times)))):
            frames[position] = frame
