"""The registry of methods. Listing them imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from extractors.support.registry import Registry
from extractors.support.settings import Config
from grounding.config import (
    CRMConfig,
    PretrainedSpanChainConfig,
    SpanChainConfig,
    SVPTRConfig,
    VPTRConfig,
    ZeroShotConfig,
)

if TYPE_CHECKING:
    from grounding.methods.base import Method


@dataclass(frozen=True)
class Entry:
    model: str  # module:class
    config: type[Config]
    small_data: Mapping[str, object]  # what a folder's defaults change of the paper's settings
    training: Mapping[str, object] = field(
        default_factory=dict
    )  # where its defaults differ from `TrainConfig`'s
    times: Literal["needed", "optional", "unused"] = "needed"  # those of the training sentences
    on_encoder: "Entry | None" = None  # takes its place with --encoder, and makes that a folder's default
    trains: bool = True  # if false, it learns nothing from a data set, and it needs an encoder

    def load(self) -> "type[Method]":
        return resolve_name(self.model)


_SMALL_VPTR = {
    "video_length": 64,
    "hidden": 64,
    "heads": 4,
    "feedforward": 128,
    "learning_rate": 1e-3,
    "lr_schedule": "cosine",
    "epochs": 16,
    "min_epoch_steps": 25,
    "subset_rate": 0.3,
    "sample_sentences": 64,
    "query_dropout": 0.6,
    "crop": 0.3,
    "beta": 5,
    "shortcuts": True,
}
_SMALL_SVPTR = {**_SMALL_VPTR, "teacher_momentum": 0.995, "shift_channels": 200}
_CRM_TRAINING = {"epochs": 50, "batch_size": 64, "learning_rate": 1e-4, "weight_decay": 0, "gradient_clip": 0}
_SMALL_CRM = {
    "hidden": 64,
    "batch_size": 32,
    "learning_rate": 3e-3,
    "lr_schedule": "cosine",
    "input_dropout": 0.7,
    "epochs": 16,
    "min_epoch_steps": 25,
}
_SPANCHAIN_TRAINING = {
    "epochs": 12,
    "batch_size": 16,
    "min_epoch_steps": 25,
    "learning_rate": 3e-3,
    "lr_schedule": "cosine",
    "optimizer": "adamw",
    "weight_decay": 1,
}

_ENCODER_TRAINING = {**_SPANCHAIN_TRAINING, "epochs": 14, "learning_rate": 0.012, "weight_decay": 0.3}
_SPANCHAIN_ON_ENCODER = Entry(
    "grounding.methods.spanchain.pretrained:PretrainedSpanChain",
    PretrainedSpanChainConfig,
    {},
    _ENCODER_TRAINING,
    "optional",
)
ZERO_SHOT = "ZeroShot"
_ZERO_SHOT = Entry(
    "grounding.methods.spanchain.zeroshot:ZeroShot", ZeroShotConfig, {}, times="unused", trains=False
)

# The methods that are trained.
METHODS = Registry(
    "paraground.methods",
    {
        "VPTR": Entry("grounding.methods.vptr.method:VPTR", VPTRConfig, _SMALL_VPTR),
        "SVPTR": Entry("grounding.methods.vptr.semi_supervised:SVPTR", SVPTRConfig, _SMALL_SVPTR),
        "CRM": Entry("grounding.methods.crm.method:CRM", CRMConfig, _SMALL_CRM, _CRM_TRAINING, "unused"),
        "SpanChain": Entry(
            "grounding.methods.spanchain.method:SpanChain",
            SpanChainConfig,
            {},
            _SPANCHAIN_TRAINING,
            "optional",
            _SPANCHAIN_ON_ENCODER,
        ),
    },
)


def all_methods() -> dict[str, Entry]:
    """Return the methods that can be evaluated: those that are trained, and the one that is not."""
    return {**METHODS, ZERO_SHOT: _ZERO_SHOT}


def find_method(name: str, has_encoder: bool) -> Entry:
    entry = all_methods()[name]
    return (has_encoder and entry.on_encoder) or entry


def uses_speech(name: str, has_encoder: bool = True) -> bool:
    """Tell whether a method compares sentences with what is said, as well as with the picture."""
    return has_encoder and name in (ZERO_SHOT, "SpanChain")
