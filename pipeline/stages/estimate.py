"""Estimates the time and disk that a run still needs, from a few seconds of its own work on this machine."""

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from extractors.config import DeviceConfig, PCAConfig
from extractors.features import ClipFeatures
from extractors.pca import reduces_enough
from extractors.support.errors import ErrorHandler, InputError
from extractors.support.progress import count_noun, format_size, progress_bar
from grounding.config import TrainConfig
from pipeline.plans.features import ExtractionPlan
from pipeline.plans.run import RunPlan
from pipeline.stages.decode import video_input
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


def estimate(
    plan: RunPlan, shapes: Mapping[str, Shape], with_training: bool, on_error: ErrorHandler
) -> list[Cost]:
    """Return the cost of each stage that is left. `on_error` is told if the disk is too small."""
    missing = [video for video in plan.features.files.missing() if video in shapes]
    clips, width = (
        sum(shapes[video].clips for video in missing),
        max(shape.width for shape in shapes.values()),
    )
    verb, seconds = plan.features.task.removesuffix("Features"), None
    if isinstance(plan.features, ExtractionPlan) and (
        at_hand := [v for v, shape in shapes.items() if not shape.width]
    ):
        seconds_per_clip, width = _time_extraction(plan.features, at_hand)
        seconds = seconds_per_clip * clips
    title = f"{verb} {count_noun(len(missing), 'video')}, {count_noun(clips, 'clip')}"
    costs = [Cost(title, seconds, 4 * width * clips + FILE_BYTES * len(missing))] if missing else []
    if reduces_enough(width, dim := plan.config(PCAConfig).pca_dim):
        width = dim  # a new training video changes the components, and so every projection
        costs.append(Cost("PCA", None, sum(4 * dim * shape.clips + FILE_BYTES for shape in shapes.values())))
    if with_training:
        costs += _time_training(plan, shapes, width)
    needed, store = sum(cost.bytes for cost in costs), plan.store.root
    if needed > (free := shutil.disk_usage(store).free):
        on_error(
            InputError(f"{store}: has {format_size(free)} free, and the run needs {format_size(needed)}")
        )
    return costs


def _time_extraction(plan: ExtractionPlan, videos: Sequence[str]) -> tuple[float, int]:
    """Return the seconds for one clip, and the features' width."""
    from extractors.support.devices import pick_device

    device = pick_device(plan.config(DeviceConfig).device)
    if plan.encoder.is_picture_tower:
        encoder = plan.encoder.load(plan.weights_file(), device)
    else:  # random weights cost as much to run, and need no download
        encoder = replace(plan.encoder, weights="random").load(None, device)
    sample = [
        video_input(plan, video, to_the_end=False) for video in videos[:: -(-len(videos) // SAMPLE_VIDEOS)]
    ]
    list(encoder.encode(sample[:1], most_clips=SAMPLE_CLIPS))  # kernels are chosen on first use
    start, count = time.perf_counter(), 0
    for _, clips in encoder.encode(sample, most_clips=SAMPLE_CLIPS):
        if isinstance(clips, InputError):
            raise clips
        count, width = count + len(clips.values), clips.values.shape[1]
    return (time.perf_counter() - start) / count, width


def _time_training(plan: RunPlan, shapes: Mapping[str, Shape], width: int) -> list[Cost]:
    """Time a few steps on noise that has the real features' shapes."""
    from extractors.support.devices import pick_device
    from grounding.corpus import Corpus
    from grounding.predict import predict
    from grounding.training.trainer import Trainer

    config, text = plan.config(TrainConfig), read_tokens(plan.text.tokens)
    train, val, test = (
        [p for p in plan.paragraphs.usable(split) if p.video in shapes] for split in ("train", "val", "test")
    )
    train = [p.clipped(shapes[p.video].duration) for p in train]
    has_times = config.labeled_fraction and any(p.labeled for p in train)
    if not train or (plan.context.method_entry.times == "needed" and not has_times):
        return []
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((max(shape.clips for shape in shapes.values()), width), np.float32)
    features = cache(
        lambda video: ClipFeatures.evenly_spaced(noise[: shapes[video].clips], shapes[video].duration)
    )
    corpus, method = Corpus(features, text.rows, text.vectors), new_method(plan, width, text.vectors.shape[1])
    trainer = Trainer(method, corpus, train, [], config, pick_device(plan.config(DeviceConfig).device))
    sample = [train[i] for i in rng.permutation(len(train))[:64]]
    method.calibrate(corpus, sample if config.labeled_fraction else [p.unlabeled() for p in sample])
    steps, start = trainer.steps * config.epochs, time.perf_counter()
    for count in (1, SAMPLE_STEPS) if trainer.weights else ():  # the first warms up
        trainer.steps, start = count, time.perf_counter()
        trainer.train_epoch(1, progress_bar("", 0, ""))
    trained = time.perf_counter()
    predict(method, trainer.corpus, sample)
    per_paragraph = (time.perf_counter() - trained) / len(sample)
    paragraphs = config.epochs * len(val) + 5 * len(test)  # with the controls
    seconds = (trained - start) / SAMPLE_STEPS * steps + per_paragraph * paragraphs
    weights = sum(value.nbytes for value in method.state_dict().values())
    copies = 2 * plan.text.vectors.path.stat().st_size  # in the model's bundle, and in the run's
    report = 1500 * sum(len(p.sentences) for p in test)
    return [Cost(f"Train and evaluate {plan.method}", seconds, 5 * weights + copies + report)]
