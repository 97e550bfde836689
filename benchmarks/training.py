"""Training at the papers' sizes, against plain eager float32 on the same batches. Timed on 4 steps."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.inputs import write_features, write_vectors
from benchmarks.measure import DEVICE, Options, matrix_rate, race, task
from extractors.config import PCAConfig
from extractors.support.progress import progress_bar
from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.training.trainer import Trainer
from pipeline.plans.context import Context
from pipeline.plans.run import RunPlan
from pipeline.stages.feature_io import FeatureIndex
from pipeline.stages.text import read_tokens
from pipeline.stages.train import new_method, open_corpus

STEPS = 4


def trainer_of(plan: RunPlan, plain: bool) -> tuple[Trainer, int]:
    """On a sample of the paragraphs, whose features are then in memory. Also the steps of a whole epoch."""
    index, config = FeatureIndex.read(plan.projection.files), plan.config(TrainConfig)
    text = read_tokens(plan.text.tokens)
    method, corpus = new_method(plan, index.width, text.vectors.shape[1]), open_corpus(plan, text)
    train = [p.clipped(index.durations[p.video]) for p in plan.paragraphs.usable("train")]
    sample = [train[i] for i in np.random.default_rng(0).permutation(len(train))[: STEPS * config.batch_size]]
    trainer = Trainer(method, corpus, sample, [], config, DEVICE)
    method.calibrate(corpus, sample)
    if plain:
        trainer.mixed_precision, trainer.optimizer = False, torch.optim.Adam(trainer.weights)
    trainer.steps = STEPS
    return trainer, math.ceil(len(train) / config.batch_size)


def steps(trainer: Trainer, plain: bool) -> None:
    trainer.rng = np.random.default_rng(0)
    with patch("grounding.methods.spanchain.method.PART_COST", math.inf) if plain else nullcontext():
        trainer.train_epoch(1, progress_bar("", 0, ""))


def run(options: Options) -> Iterator[str]:
    store, glove = (
        options.store or options.scratch / "store",
        options.glove or write_vectors(options.scratch / "v"),
    )
    if options.data_root:
        datasets = {
            name: {"dataset": name, "data_root": options.data_root} for name in ("tacos", "activitynet")
        }
    else:
        folders = {
            clips: write_features(options.scratch / str(clips), 200, clips, 500) for clips in (100, 1000)
        }
        datasets = {f"{clips} clips": {"dataset": folder} for clips, folder in folders.items()}
    for title, dataset in datasets.items():
        task("TokenizeParagraphs", **dataset, store=store, glove=glove)
        for name, entry in METHODS.items():
            papers = {**vars(TrainConfig()), **vars(entry.config()), **entry.training}
            plan = RunPlan(
                Context(
                    {**({} if options.data_root else papers), **dataset, "store": store, "glove": glove}, name
                )
            )
            task("ProjectFeatures", **dataset, store=store, **vars(plan.config(PCAConfig)))  # a method's own
            (plain, count), (ours, _) = trainer_of(plan, True), trainer_of(plan, False)
            contenders = {"plain": partial(steps, plain, True), "ours": partial(steps, ours, False)}
            with FlopCounterMode(display=False) as counter:
                contenders["ours"]()
            contenders["plain"]()
            times = race(contenders, options.rounds)
            share = counter.get_total_flops() / times["ours"] / matrix_rate()
            yield (
                f"{title:12}{name:10}{times['ours'] / STEPS * count:6.0f} s an epoch "
                f"{times['plain'] / times['ours']:5.1f}x {share:4.0%} of the matrix rate"
            )
