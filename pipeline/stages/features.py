"""ExtractFeatures and ImportFeatures."""

from dataclasses import fields
from functools import partial

import numpy as np

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig, DecodeConfig, DeviceConfig, ExtractConfig, ImportConfig
from extractors.errors import InputError, fail_together
from extractors.feature_files import read_rows
from extractors.features import ClipFeatures
from extractors.progress import progress_bar, tell
from extractors.settings import flag
from pipeline.plan import Plan
from pipeline.stages.decode import (
    fill,
    read_timeline,
    stored_frames,
    video_file,
    video_frames,
)
from pipeline.stages.feature_io import RANDOM_WEIGHTS, SIMULATED, index_features, write_features


def check_backbone(plan: Plan) -> None:
    """Only if it will have to run, since this imports its library."""
    if plan.sources.kind == "videos" and plan.features.missing():
        name = plan.config(BackboneConfig).backbone
        find_backbone(name).load().check(name, plan.config(ExtractConfig))


def extract_features(plan: Plan) -> None:
    if missing := plan.features.missing():
        _extract(plan, missing)
    index_features(plan.features)


def _extract(plan: Plan, videos: list[str]) -> None:
    from extractors.devices import pick_device, pick_dtype
    from extractors.engine import Job, extract

    extractor, file, device = (
        plan.extractor,
        plan.weights_file(),
        pick_device(plan.config(DeviceConfig).device),
    )
    backbone, dtype = extractor.load(file, device), pick_dtype(extractor.config.precision, device)
    kept = plan.frames_of(backbone.geometry)

    def job(video: str) -> Job:
        timeline = read_timeline(plan.timelines[video])
        if kept[video].exists():
            return extractor.job(video, timeline, partial(stored_frames, kept[video]))
        return extractor.job(video, timeline, partial(video_frames, plan, video, timeline, backbone.geometry))

    precision, errors = str(dtype).removeprefix("torch."), []
    caveat = RANDOM_WEIGHTS if plan.weights == "random" else ""
    tell(f"Extracting {len(videos):,} of {len(plan.features.items):,} videos on {device}, in {precision}.")
    with progress_bar("Extract", sum(len(job(video).times) for video in videos), "clip") as bar:
        for done, clips in extract(backbone, map(job, videos), device, bar.update):
            if isinstance(clips, InputError):
                errors.append(clips)
            elif not np.isfinite(clips.values).all():
                raise InputError(
                    f"{file or extractor.backbone}: these weights give NaN features for {done.name}"
                )
            else:
                write_features(
                    plan.features[done.name], clips, caveat, precision=precision, device=device.type
                )
    fail_together(errors, "videos failed")


def import_features(plan: Plan) -> None:
    fill(plan, plan.features, "Import", _import)
    index_features(plan.features)


def read_ready(plan: Plan, video: str) -> tuple[ClipFeatures, str]:
    """And their caveat."""
    rate, path = plan.config(ImportConfig).feature_rate, video_file(plan, video)
    rows, simulated = read_rows(path, plan.sources.by_video[video].entry)
    clips = ClipFeatures.timed(rows, plan.dataset.stated_durations.get(video), rate, f"{path}: {video}")
    return clips, SIMULATED if simulated else ""


def _import(plan: Plan, video: str) -> None:
    write_features(plan.features[video], *read_ready(plan, video))


def tell_sources(plan: Plan) -> None:
    """Where the features came from, if the user might think otherwise."""
    if gone := sum(source.path is None for source in plan.sources.by_video.values()):
        tell(f"{gone:,} videos are no longer in {plan.dataset.folder}; their stored features were used.")
    extraction = (DecodeConfig, BackboneConfig, ExtractConfig)
    idle = extraction if plan.sources.kind == "features" else (ImportConfig,)
    if names := [flag(f.name) for config in idle for f in fields(config) if f.name in plan.given]:
        tell(f"Not used, as this data set is read from its {plan.sources.kind}: {', '.join(names)}")
