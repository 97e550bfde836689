"""Tells a model's weights from those of another model that were put in their place.

The checksum of the weights names their model. Older weights name none, so they are judged by what the store
remembers: when they were written, and what they answered.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from extractors.support.atomic import undo_hard_link
from extractors.support.checksums import checksum_of, owner_of
from extractors.support.errors import DamagedFileError, InputError
from grounding.bundle import WEIGHTS
from pipeline.plans.run import RunPlan
from pipeline.store.artifacts import Artifact, quarantine, verify_or_quarantine
from pipeline.store.kinds import NEEDS

if TYPE_CHECKING:
    from grounding.corpus import Corpus
    from grounding.methods.base import Method

NAMES_OWNER = "weights_name_owner"  # set in training.h5 if the weights were written with their owner
# How far rounding may move the same weights' validation mIoU, in points. A GPU's is the coarser.
CPU_TOLERANCE, GPU_TOLERANCE = 0.02, 0.25
SAME_SECONDS, SAME_SHARE = 0.01, 0.9  # the same weights repeat this share of their answers this closely


def weights_path(plan: RunPlan) -> Path:
    return plan.model.path.with_name(WEIGHTS)


def has_its_weights(plan: RunPlan) -> bool:
    """Tell whether the model's folder holds the weights that were trained there. Any others are set aside."""
    undo_hard_link(weights_path(plan))
    return verify_weights(weights_path(plan), plan.model)


def verify_weights(path: Path, model: Artifact) -> bool:
    """Tell whether `path` holds undamaged weights of this model. Other weights are set aside."""
    if verify_or_quarantine(path) and _are_of_another_model(path, model):
        quarantine(path)
    return path.exists()


def _are_of_another_model(path: Path, model: Artifact) -> bool:
    if owner := owner_of(path):
        return owner != model.key
    if not model.verify_or_quarantine():
        return False
    with model.read() as file:
        if NAMES_OWNER in file.attrs:
            return True
    # Neither sign is enough alone: copying a store changes its times, and two trainings may end alike.
    return not _written_during_training(path, model) and _another_model_has(path, model)


def _written_during_training(path: Path, model: Artifact) -> bool:
    needs = model.path.with_name(NEEDS)
    start = needs.stat().st_mtime_ns if needs.exists() else 0
    return start <= path.stat().st_mtime_ns <= model.path.stat().st_mtime_ns


def _another_model_has(path: Path, model: Artifact) -> bool:
    folder, size, checksum = model.path.parent, path.stat().st_size, checksum_of(path)
    return any(
        other.parent != folder and other.stat().st_size == size and checksum_of(other) == checksum
        for other in folder.parent.glob(f"*/{WEIGHTS}")
    )


def load_verified_weights(plan: RunPlan, method: "Method", corpus: "Corpus") -> None:
    """Load a model's weights. Those that name no owner must answer as they did, or they count as damaged."""
    from grounding.training.checkpoints import WeightsMismatchError, load_weights

    path = weights_path(plan)
    try:
        load_weights(method, path)
    except WeightsMismatchError as error:
        raise DamagedFileError(path) from error
    owner = owner_of(path)
    if not (owner == plan.model.key if owner else _answers_as_before(plan, method, corpus)):
        raise DamagedFileError(path)


def _answers_as_before(plan: RunPlan, method: "Method", corpus: "Corpus") -> bool:
    """Compare with the validation score, or else with an earlier evaluation. True if there is neither."""
    from grounding.corpus import condensed_corpus
    from grounding.predict import predict
    from grounding.training.trainer import first_answer_ious

    corpus = condensed_corpus(corpus, method)
    with plan.model.read() as file:
        summary = json.loads(file.attrs["summary"])
    if summary["val_miou"] is not None:
        val = [p for p in plan.paragraphs.usable("val") if p.labeled]
        miou = 100 * float(np.nanmean(first_answer_ious(predict(method, corpus, val), val, corpus)))
        on_cpu = summary["device"] == next(method.parameters()).device.type == "cpu"
        return abs(miou - summary["val_miou"]) <= (CPU_TOLERANCE if on_cpu else GPU_TOLERANCE)
    try:
        if not plan.evaluation.verify_or_quarantine():
            return True
    except InputError:  # the data set has nothing to score
        return True
    with plan.evaluation.read() as file:
        before = file["predictions"][:, 0]
    before = before[~np.isnan(before[:, 0])]  # skipped videos have no answers
    now = predict(method, corpus, plan.paragraphs.usable(plan.evaluation.recipe["split"])).spans[:, 0]
    return bool((np.abs(now - before).max(1) <= SAME_SECONDS).mean() >= SAME_SHARE)
