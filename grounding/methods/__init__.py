"""The registry of methods. Listing them imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from extractors.settings import Config
from grounding.config import SVPTRConfig, VPTRConfig

if TYPE_CHECKING:
    from grounding.methods.base import Method


@dataclass(frozen=True)
class Entry:
    model: str  # module:class
    config: type[Config]
    small_data: Mapping[str, object]  # what a folder's defaults change of the paper's settings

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

METHODS = {
    "VPTR": Entry("grounding.methods.vptr:VPTR", VPTRConfig, _SMALL_VPTR),
    "SVPTR": Entry("grounding.methods.svptr:SVPTR", SVPTRConfig, _SMALL_SVPTR),
}
