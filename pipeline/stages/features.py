"""ExtractFeatures and ImportFeatures."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig, DecodeConfig, ExtractConfig, ImportConfig
from extractors.feature_files import read_rows
from extractors.features import ClipFeatures
from extractors.support.errors import InputError
from extractors.support.progress import count_noun, log, progress_bar
from extractors.support.settings import flag
from pipeline.execution.claims import Outcomes, fill, process_unclaimed, write_index
from pipeline.execution.devices import reserve_device
from pipeline.plans.run import Plan
from pipeline.stages.decode import index, read_timeline, shelves, stored_frames, video_file, video_frames
from pipeline.stages.feature_io import RANDOM_WEIGHTS, SIMULATED, index_features, write_features
from pipeline.store.locks import use

if TYPE_CHECKING:
    import torch


def check_backbone(plan: Plan) -> None:
    """Only if it will have to run, since this imports its library."""
    if plan.sources.kind == "videos" and plan.pending(plan.all_features):
        name = plan.config(BackboneConfig).backbone
        find_backbone(name).load().check(name, plan.config(ExtractConfig))


def extract_features(plan: Plan) -> None:
    """As many of the missing videos as nobody else takes first."""
    if plan.pending(plan.all_features):
        with reserve_device(plan) as device:
            if videos := plan.pending(plan.all_features):  # there may have been a wait for the device
                _extract(plan, videos, device)


def _extract(plan: Plan, videos: list[str], device: "torch.device") -> None:
    from extractors.engine import Job, extract
    from extractors.support.devices import pick_dtype

    extractor, file, shelf = plan.extractor, plan.weights_file(), plan.all_features
    with plan.ledger.unchanged(file):
        backbone, dtype = extractor.load(file, device), pick_dtype(extractor.config.precision, device)
    kept, precision = plan.frames_of(backbone.geometry), str(dtype).removeprefix("torch.")
    use(shelf.root, [kept.folder])
    caveat = RANDOM_WEIGHTS if plan.weights == "random" else ""

    def job(video: str) -> Job:
        timeline = read_timeline(plan.timelines[video])
        if kept[video].exists():
            return extractor.job(video, timeline, partial(stored_frames, kept[video]))
        return extractor.job(video, timeline, partial(video_frames, plan, video, timeline, backbone.geometry))

    def work(claimed: Iterator[str]) -> Outcomes:
        for done, clips in extract(backbone, map(job, claimed), device, bar.update):
            if isinstance(clips, InputError):
                yield done.name, clips
                continue
            if not np.isfinite(clips.values).all():
                raise InputError(
                    f"{file or extractor.backbone}: these weights give NaN features for {done.name}"
                )
            write_features(shelf[done.name], clips, caveat, precision=precision, device=device.type)
            yield done.name, None

    def passed(video: str) -> None:
        bar.total = (bar.total or 0) - sizes[video]

    log(f"Extracting {len(videos):,} of {len(shelf.items):,} videos on {device}, in {precision}.")
    sizes = {video: len(job(video).times) for video in videos}
    with progress_bar("Extract", sum(sizes.values()), "clip") as bar:
        process_unclaimed(plan, shelf, videos, work, passed)


def collect_features(plan: Plan) -> None:
    write_index(plan, plan.all_features, index_features)
    index(plan, shelves(plan)[1:])  # frames are asked for too


def import_features(plan: Plan) -> None:
    fill(plan, plan.all_features, "Import", _import)
    write_index(plan, plan.all_features, index_features)


def read_ready(plan: Plan, video: str) -> tuple[ClipFeatures, str]:
    """And their caveat."""
    rate, path = plan.config(ImportConfig).feature_rate, video_file(plan, video)
    with plan.ledger.unchanged(path):
        rows, simulated = read_rows(path, plan.sources.by_video[video].entry)
    clips = ClipFeatures.timed(rows, plan.dataset.stated_durations.get(video), rate, f"{path}: {video}")
    return clips, SIMULATED if simulated else ""


def _import(plan: Plan, video: str) -> None:
    source = plan.sources.by_video[video].digest  # tells `gc` whether they can be made again
    write_features(plan.all_features[video], *read_ready(plan, video), source=source)


def tell_sources(plan: Plan) -> None:
    """Where the features came from, if the user might think otherwise."""
    if gone := sum(plan.sources.by_video[video].path is None for video in plan.features.items):
        log(f"Stored features were used for {count_noun(gone, 'video')} no longer in {plan.dataset.folder}.")
    extraction = (DecodeConfig, BackboneConfig, ExtractConfig)
    idle = extraction if plan.sources.kind == "features" else (ImportConfig,)
    if names := [flag(f.name) for config in idle for f in fields(config) if f.name in plan.given]:
        log(f"Not used, as this data set is read from its {plan.sources.kind}: {', '.join(names)}")
