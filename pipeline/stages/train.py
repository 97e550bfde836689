"""Train<Method>."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.config import DeviceConfig
from grounding.config import TrainConfig
from grounding.methods import METHODS
from pipeline.datasets.spans import check_spans
from pipeline.plan import Plan
from pipeline.stages.feature_io import FeatureIndex, read_features
from pipeline.stages.text import Tokens, read_tokens

if TYPE_CHECKING:
    from grounding.corpus import Corpus
    from grounding.methods.base import Method


def weights_path(plan: Plan) -> Path:
    return plan.model.path.with_name("weights.safetensors")


def outputs(plan: Plan) -> list[Path]:
    return [plan.model.path, weights_path(plan)]


def prepare(plan: Plan, index: FeatureIndex, tokens: Tokens) -> "tuple[Method, Corpus]":
    """A new model, from the run's seed, and the data that it reads."""
    import torch

    from grounding.corpus import Corpus

    entry, shelf = METHODS[plan.method], plan.projected
    torch.manual_seed(plan.config(TrainConfig).seed)
    method = entry.load()(plan.config(entry.config), index.width, tokens.vectors.shape[1])
    return method, Corpus(lambda video: read_features(shelf[video]), tokens.rows, tokens.vectors)


def train_model(plan: Plan) -> None:
    from safetensors.torch import save

    from extractors.atomic import writing
    from extractors.devices import pick_device
    from grounding.trainer import Trainer

    index, folder = FeatureIndex.read(plan.projected), plan.model.path.parent
    check_spans(plan.dataset, index.durations)
    method, corpus = prepare(plan, index, read_tokens(plan.tokens))
    train = [p.clipped(index.durations[p.video]) for p in plan.paragraphs("train")]
    device = pick_device(plan.config(DeviceConfig).device)
    trainer = Trainer(method, corpus, train, plan.paragraphs("val"), plan.config(TrainConfig), device)
    checkpoint = folder / "checkpoint.safetensors"
    trainer.fit(checkpoint, folder / "tensorboard", f"Train {plan.method}", index.all_caveats())
    summary = {
        "videos": len({p.video for p in train}),
        "labeled_videos": len({p.video for p in trainer.labeled}),
        "labeled_val_videos": len({p.video for p in trainer.val}),
        "epochs": len(trainer.history),
        "best_epoch": trainer.best_epoch,
        "val_miou": trainer.history[trainer.best_epoch - 1].get("val_miou"),
        "device": device.type,
    }
    with writing(weights_path(plan)) as aside:
        aside.write_bytes(save({name: value.cpu().clone() for name, value in method.state_dict().items()}))
    with plan.model.write() as file:
        file.attrs.update(summary=json.dumps(summary), caveats=json.dumps(index.all_caveats()))
        file.update({name: [epoch[name] for epoch in trainer.history] for name in trainer.history[0]})
    checkpoint.unlink()
