"""The time and disk that a run still needs, from a few seconds of its own work on this machine."""

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from extractors.config import DeviceConfig, PCAConfig
from extractors.features import ClipFeatures
from extractors.pca import reduces_enough
from extractors.support.errors import InputError
from extractors.support.progress import format_size, progress_bar
from grounding.config import TrainConfig
from grounding.methods import METHODS
from pipeline.plans.run import Plan
from pipeline.results.tables import Table
from pipeline.stages.decode import read_timeline, video_frames
from pipeline.stages.text import read_tokens
from pipeline.stages.train import new_method

SAMPLE_VIDEOS, SAMPLE_CLIPS, SAMPLE_STEPS = 4, 8, 3
FILE_BYTES = 8192  # of an artifact beyond its arrays


class Shape(NamedTuple):
    duration: float
    clips: int
    width: int  # 0 until the backbone has run


@dataclass(frozen=True)
class Cost:
    stage: str
    seconds: float | None
    bytes: int


def estimate(plan: Plan, shapes: Mapping[str, Shape], word_dim: int) -> list[Cost]:
    """`word_dim` is 0 if there are no word vectors, and then training is left out."""
    missing = [video for video in plan.features.missing() if video in shapes]
    clips, seconds = sum(shapes[video].clips for video in missing), None
    width = max(shape.width for shape in shapes.values())
    if plan.sources.kind == "videos" and (
        present := [video for video, shape in shapes.items() if not shape.width]
    ):
        each, width = _time_extraction(plan, present)
        seconds = each * clips
    title = (
        f"{'Extract' if plan.sources.kind == 'videos' else 'Import'} {len(missing):,} videos, {clips:,} clips"
    )
    costs = [Cost(title, seconds, 4 * width * clips + FILE_BYTES * len(missing))] if missing else []
    if reduces_enough(width, dim := plan.config(PCAConfig).pca_dim):
        width = dim  # a new training video changes the components, and so every projection
        costs.append(Cost("PCA", None, sum(4 * dim * s.clips + FILE_BYTES for s in shapes.values())))
    if word_dim:
        costs += _training(plan, shapes, width)
    needed, place = sum(cost.bytes for cost in costs), plan.store.root
    if needed > (free := shutil.disk_usage(place).free) and plan.report:
        plan.report(
            InputError(f"{place}: has {format_size(free)} free, and the run needs {format_size(needed)}")
        )
    return costs


def _time_extraction(plan: Plan, videos: Sequence[str]) -> tuple[float, int]:
    """Seconds a clip, and the features' width. Random weights cost as much to run, and need no download."""
    from extractors.engine import extract
    from extractors.support.devices import pick_device

    device, extractor = (
        pick_device(plan.config(DeviceConfig).device),
        replace(plan.extractor, weights="random"),
    )
    backbone, jobs = extractor.load(None, device), []
    for video in videos[:: -(-len(videos) // SAMPLE_VIDEOS)]:
        timeline = read_timeline(plan.timelines[video])
        read = partial(video_frames, plan, video, timeline, backbone.geometry, to_the_end=False)
        job = extractor.job(video, timeline, read)
        jobs.append(replace(job, positions=job.positions[:SAMPLE_CLIPS], times=job.times[:SAMPLE_CLIPS]))
    list(extract(backbone, jobs[:1], device, int))  # kernels are chosen on first use
    start = time.perf_counter()
    results = [clips for _, clips in extract(backbone, jobs, device, int)]
    seconds = time.perf_counter() - start
    for clips in results:
        if isinstance(clips, InputError):
            raise clips
        width = clips.values.shape[1]
    return seconds / sum(len(job.times) for job in jobs), width


def _training(plan: Plan, shapes: Mapping[str, Shape], width: int) -> list[Cost]:
    """On noise of the real features' shapes."""
    from extractors.support.devices import pick_device
    from grounding.corpus import Corpus
    from grounding.predict import predict
    from grounding.training.trainer import Trainer

    config, entry, tokens = plan.config(TrainConfig), METHODS[plan.method], read_tokens(plan.tokens)
    splits = {
        name: [p for p in plan.paragraphs(name) if p.video in shapes] for name in ("train", "val", "test")
    }
    train = [p.clipped(shapes[p.video].duration) for p in splits["train"]]
    if not train or (
        entry.times == "needed" and not (config.labeled_fraction and any(p.labeled for p in train))
    ):
        return []
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((max(shape.clips for shape in shapes.values()), width), np.float32)
    corpus = Corpus(
        cache(lambda video: ClipFeatures.evenly(noise[: shapes[video].clips], shapes[video].duration)),
        tokens.rows,
        tokens.vectors,
    )
    method = new_method(plan, width, tokens.vectors.shape[1])
    trainer = Trainer(method, corpus, train, [], config, pick_device(plan.config(DeviceConfig).device))
    sample = [train[i] for i in rng.permutation(len(train))[:64]]
    method.calibrate(corpus, sample if config.labeled_fraction else [p.unlabeled() for p in sample])
    steps, quiet = trainer.steps * config.epochs, progress_bar("", 0, "")
    for count in (1, SAMPLE_STEPS):  # the first warms up
        trainer.steps, start = count, time.perf_counter()
        trainer.train_epoch(1, quiet)
    trained = time.perf_counter()
    predict(method, trainer.corpus, sample)
    each = (time.perf_counter() - trained) / len(sample)
    asked = config.epochs * len(splits["val"]) + 5 * len(splits["test"])  # with the controls
    weights = sum(value.nbytes for value in method.state_dict().values())
    sentences = sum(len(p.sentences) for p in splits["test"])
    seconds = (trained - start) / SAMPLE_STEPS * steps + each * asked
    return [Cost(f"Train and evaluate {plan.method}", seconds, 5 * weights + 1500 * sentences)]


def format_costs(costs: Sequence[Cost]) -> str:
    rows = [[cost.stage, _time(cost.seconds), format_size(cost.bytes)] for cost in costs]
    return Table("A run would take about:", ["", "Time", "Disk"], rows).text() if rows else ""


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = next(
        ((u, s) for u, s in (("days", 86400), ("h", 3600), ("min", 60)) if seconds >= 2 * s), ("s", 1)
    )
    return f"{seconds / size:.0f} {unit}"
