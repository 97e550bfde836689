"""The base class and helpers for backbones whose network comes from another library."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from extractors.backbones.base import Backbone
from extractors.backbones.checkpoints import checked_weight, read_state
from extractors.geometry import Geometry

_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


class LibraryBackbone(Backbone):
    """A network from another library, with the normalisation of its input."""

    cpu_chunk: ClassVar[int] = 1  # inputs at a time; few enough that activations stay in the cache
    mean: Tensor
    scale: Tensor

    def __init__(
        self, network: nn.Module, geometry: Geometry, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        """Wrap a network. `mean` and `std` are for RGB values from 0 to 1."""
        super().__init__()
        self.network, self.geometry, self.dtype = network, geometry, torch.float32
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)))
        self.requires_grad_(False).eval()

    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Move to the device. Convolutions and linear layers use `dtype`; normalisation stays float32."""
        self.dtype = dtype
        for module in self.to(device).modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d | nn.Linear):
                module.to(dtype)
                layout = _LAYOUTS.get(module.weight.ndim, torch.contiguous_format)
                module.weight.data = module.weight.to(memory_format=layout)
        return self

    def run(self, pixels: Tensor, count: int) -> Tensor:
        """Turn uint8 [N, ..., 3] into float32 [count, D].

        All chunks have the same size, so that a result never depends on the other inputs in its batch.
        """
        size = self.cpu_chunk if pixels.is_cpu else len(pixels)
        rows = []
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            for start in range(0, count, size):
                normalised = (pixels[start : start + size] - self.mean) * self.scale
                rows.append(self.features(normalised.movedim(-1, 1)).float())
        return torch.cat(rows)[:count]

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """Turn normalised input [N, 3, ...], with channels last in memory, into features [N, D]."""


def seeded(make: Callable[[], nn.Module]) -> nn.Module:
    """Build a network with fixed random weights, without changing the caller's random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return make()


def load_into(network: nn.Module, path: Path | None, name: str) -> None:
    """Load a checkpoint into the network, or do nothing if `path` is None.

    The file must hold every weight of the network. Other weights in it, such as a classifier, are ignored.
    """
    if path:
        load_state(network, read_state(path), path, name)


def load_state(network: nn.Module, state: Mapping[str, Tensor], path: Path, name: str) -> None:
    """Load weights that were read from `path`. Raise an InputError if one is missing or not finite."""
    shapes = {key: weight.shape for key, weight in network.state_dict().items()}
    keys = [key for key in shapes if not key.endswith("num_batches_tracked")]
    weights = {key: checked_weight(state, key, shapes[key], path, name) for key in keys}
    network.load_state_dict(weights, strict=False)
