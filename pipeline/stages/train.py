"""Train<Method>."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.support.atomic import undo_hard_link
from grounding.bundle import WEIGHTS
from grounding.config import TrainConfig
from grounding.methods import METHODS
from pipeline.datasets.spans import check_spans
from pipeline.execution.devices import reserve_device
from pipeline.plans.run import Plan
from pipeline.stages.feature_io import FeatureIndex, read_features
from pipeline.stages.ownership import NAMES_OWNER, verify_weights
from pipeline.stages.text import Tokens, read_tokens
from pipeline.store.artifacts import TRAINING, Output
from pipeline.store.references import record_needs

if TYPE_CHECKING:
    import torch

    from grounding.corpus import Corpus
    from grounding.methods.base import Method

CHECKPOINT = "checkpoint.safetensors"


def weights_path(plan: Plan) -> Path:
    return plan.model.path.with_name(WEIGHTS)


def is_trained(folder: Path) -> bool:
    return (folder / TRAINING).exists() and (folder / WEIGHTS).exists()


def outputs(plan: Plan) -> list[Output]:
    return [plan.model, weights_path(plan)]


def has_its_weights(plan: Plan) -> bool:
    """Whether the model's folder holds the weights that were trained there. Any others are set aside."""
    undo_hard_link(weights_path(plan))
    return verify_weights(weights_path(plan), plan.model)


def new_method(plan: Plan, feature_dim: int, word_dim: int) -> "Method":
    """From the run's seed."""
    import torch

    entry = METHODS[plan.method]
    torch.manual_seed(plan.config(TrainConfig).seed)
    return entry.load()(plan.config(entry.config), feature_dim, word_dim)


def prepare(plan: Plan, index: FeatureIndex, tokens: Tokens) -> "tuple[Method, Corpus]":
    """A new model, and the data that it reads."""
    from grounding.corpus import Corpus

    method, shelf = new_method(plan, index.width, tokens.vectors.shape[1]), plan.projected
    return method, Corpus(lambda video: read_features(shelf[video]), tokens.rows, tokens.vectors)


def train_model(plan: Plan) -> None:
    with reserve_device(plan) as device:
        _train(plan, device)


def _train(plan: Plan, device: "torch.device") -> None:
    from grounding.training.checkpoints import save_weights
    from grounding.training.trainer import Trainer

    index, folder = FeatureIndex.read(plan.projected), plan.model.path.parent
    check_spans(plan.dataset, index.durations)
    method, corpus = prepare(plan, index, read_tokens(plan.tokens))
    typed = {name: video for video, name in plan.dataset.standard_names.items()}
    corpus = replace(corpus, features=lambda name: read_features(plan.projected[typed[name]]))
    train = [p.clipped(index.durations[typed[p.video]]) for p in plan.training_paragraphs("train")]
    trainer = Trainer(
        method, corpus, train, plan.training_paragraphs("val"), plan.config(TrainConfig), device
    )
    record_needs(plan, plan.model)
    checkpoint = folder / CHECKPOINT
    trainer.fit(
        checkpoint, folder / "tensorboard", f"Train {plan.method}", index.all_caveats(), plan.model.key
    )
    summary = {
        "videos": len({p.video for p in train}),
        "labeled_videos": len({p.video for p in trainer.labeled}),
        "labeled_val_videos": len({p.video for p in trainer.val}),
        "epochs": len(trainer.history),
        "best_epoch": trainer.best_epoch,
        "val_miou": trainer.history[trainer.best_epoch - 1].get("val_miou"),
        "device": device.type,
    }
    save_weights(method, weights_path(plan), plan.model.key)
    with plan.model.write() as file:
        file.attrs[NAMES_OWNER] = True
        file.attrs.update(summary=json.dumps(summary), caveats=json.dumps(index.all_caveats()))
        file.update({name: [epoch[name] for epoch in trainer.history] for name in trainer.history[0]})
    checkpoint.unlink(missing_ok=True)
