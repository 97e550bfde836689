"""ExtractFeatures and ImportFeatures."""

from dataclasses import fields
from functools import partial

import numpy as np

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig, DecodeConfig, DeviceConfig, ExtractConfig, ImportConfig
from extractors.errors import InputError
from extractors.feature_files import read_rows
from extractors.features import ClipFeatures
from extractors.progress import progress_bar, tell
from extractors.settings import flag
from extractors.timeline import Timeline, plan_clips
from pipeline.plan import Plan
from pipeline.stages.decode import (
    fail_together,
    fill,
    read_timeline,
    stored_frames,
    stream_frames,
    video_file,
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

    config, fps = plan.config(ExtractConfig), plan.config(DecodeConfig).fps
    device = pick_device(plan.config(DeviceConfig).device)
    dtype = pick_dtype(config.precision, device)
    name = plan.config(BackboneConfig).backbone
    network, file = find_backbone(name).load(), plan.weights_file()
    from_hub = file is None and plan.weights == "default"
    backbone = network.pretrained(name, config) if from_hub else network.build(name, config, file)
    backbone.place(device, dtype)
    kept = plan.frames_of(backbone.geometry)

    def job(video: str) -> Job:
        timeline: Timeline = read_timeline(plan.timelines[video])
        clips = plan_clips(timeline.sample(fps)[1], timeline.duration, config.clip_length, config.stride)
        if kept[video].exists():
            return Job(video, *clips, timeline.duration, partial(stored_frames, kept[video]))
        return Job(
            video, *clips, timeline.duration, partial(stream_frames, plan, video, timeline, backbone.geometry)
        )

    precision, errors = str(dtype).removeprefix("torch."), []
    caveat = RANDOM_WEIGHTS if plan.weights == "random" else ""
    tell(f"Extracting {len(videos):,} of {len(plan.features.items):,} videos on {device}, in {precision}.")
    with progress_bar("Extract", sum(len(job(video).times) for video in videos), "clip") as bar:
        for done, clips in extract(backbone, map(job, videos), device, bar.update):
            if isinstance(clips, InputError):
                errors.append(clips)
            elif not np.isfinite(clips.values).all():
                raise InputError(f"{file or name}: these weights give NaN features for {done.name}")
            else:
                write_features(
                    plan.features[done.name], clips, caveat, precision=precision, device=device.type
                )
    fail_together(errors)


def import_features(plan: Plan) -> None:
    fill(plan, plan.features, "Import", _import)
    index_features(plan.features)


def _import(plan: Plan, video: str) -> None:
    rate, path = plan.config(ImportConfig).feature_rate, video_file(plan, video)
    rows, simulated = read_rows(path, plan.sources.by_video[video].entry)
    duration = plan.dataset.stated_durations.get(video) or len(rows) / rate
    if rate and abs(len(rows) / rate - duration) > max(0.2 * duration, 4 / rate):
        raise InputError(
            f"{path}: {len(rows)} rows at --feature-rate {rate:g} last {len(rows) / rate:.1f} s, "
            f"but {video} lasts {duration:.1f} s"
        )
    write_features(
        plan.features[video], ClipFeatures.evenly(rows, duration, rate), SIMULATED if simulated else ""
    )


def tell_sources(plan: Plan) -> None:
    """Where the features came from, if the user might think otherwise."""
    if gone := sum(source.path is None for source in plan.sources.by_video.values()):
        tell(f"{gone:,} videos are no longer in {plan.dataset.folder}; their stored features were used.")
    extraction = (DecodeConfig, BackboneConfig, ExtractConfig)
    idle = extraction if plan.sources.kind == "features" else (ImportConfig,)
    if names := [flag(f.name) for config in idle for f in fields(config) if f.name in plan.given]:
        tell(f"Not used, as this data set is read from its {plan.sources.kind}: {', '.join(names)}")
