"""What extraction asks of a backbone."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from extractors.config import ExtractConfig
from extractors.geometry import Geometry


class Backbone(nn.Module, ABC):
    geometry: Geometry

    @classmethod
    def check(cls, name: str, config: ExtractConfig) -> None:
        """Refuse what cannot work, before any video is read. `name` is that of `--backbone`."""

    @classmethod
    @abstractmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        """From a checkpoint, with the preprocessing that belongs to it. None gives fixed random weights."""

    @classmethod
    def pretrained(cls, name: str, config: ExtractConfig) -> Self:
        """With weights that its own library fetches. Asked only of a backbone whose entry has no URL."""
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        """The frame size that a checkpoint wants, without building the network."""

    @abstractmethod
    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Move to the device, in the layout that is fastest there."""

    @abstractmethod
    def forward(self, clips: Tensor, count: int) -> Tensor:
        """RGB uint8 [B, frames, H, W, 3] to float32 [count, D]. Clips past `count` are padding."""
