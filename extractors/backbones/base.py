"""The interface that every backbone implements."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from extractors.config import ExtractConfig
from extractors.geometry import Geometry


class Backbone(nn.Module, ABC):
    """A network that turns each clip of a video into one feature vector."""

    geometry: Geometry

    @classmethod
    def check(cls, name: str, config: ExtractConfig) -> None:
        """Raise an InputError for settings that cannot work. `name` is the value of `--backbone`.

        This is called before any video is read.
        """

    @classmethod
    @abstractmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        """Build the network and its preprocessing from a checkpoint, or with fixed random weights if None."""

    @classmethod
    def pretrained(cls, name: str, config: ExtractConfig) -> Self:
        """Build the network with weights that its library downloads. Used if its entry has no URL."""
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        """Return the frame size that a checkpoint needs, without building the network."""

    @abstractmethod
    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Move the network to the device, in the memory layout that is fastest there."""

    @abstractmethod
    def forward(self, clips: Tensor, count: int) -> Tensor:
        """Turn RGB uint8 [B, frames, H, W, 3] into float32 [count, D]. Clips after `count` are padding."""
