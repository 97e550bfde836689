"""What the backbones that come from other libraries have in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from extractors.backbones.base import Backbone
from extractors.backbones.checkpoints import read_state, take
from extractors.geometry import Geometry

_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


class LibraryBackbone(Backbone):
    cpu_chunk: ClassVar[int] = 1  # inputs at a time; few enough that activations stay in the cache
    mean: Tensor
    scale: Tensor

    def __init__(
        self, network: nn.Module, geometry: Geometry, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        """`mean` and `std` are of RGB from 0 to 1."""
        super().__init__()
        self.network, self.geometry, self.dtype = network, geometry, torch.float32
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)))
        self.requires_grad_(False).eval()

    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Only the products are rounded: normalisation keeps its statistics in float32."""
        self.dtype = dtype
        for module in self.to(device).modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d | nn.Linear):
                module.to(dtype)
                layout = _LAYOUTS.get(module.weight.ndim, torch.contiguous_format)
                module.weight.data = module.weight.to(memory_format=layout)
        return self

    def run(self, pixels: Tensor, count: int) -> Tensor:
        """uint8 [N, ..., 3] to float32 [count, D], in chunks of one size, so that neighbours never count."""
        size = len(pixels) if pixels.is_cuda else self.cpu_chunk
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            rows = [
                self.features(
                    ((pixels[start : start + size] - self.mean) * self.scale).movedim(-1, 1)
                ).float()
                for start in range(0, count, size)
            ]
        return torch.cat(rows)[:count]

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """Normalised [N, 3, ...], channels last in memory, to [N, D]."""


def seeded(make: Callable[[], nn.Module]) -> nn.Module:
    """A network whose random start is always the same, and leaves the caller's random numbers alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return make()


def load_into(network: nn.Module, path: Path | None, name: str) -> None:
    """Every weight that `network` has must be in the file. The file's classifier may be any, or none."""
    if path:
        load_state(network, read_state(path), path, name)


def load_state(network: nn.Module, state: Mapping[str, Tensor], path: Path, name: str) -> None:
    """Load the weights that were read from `path`. Raises if one is missing or not finite."""
    wanted = network.state_dict()
    keys = [key for key in wanted if not key.endswith("num_batches_tracked")]
    network.load_state_dict({k: take(state, k, wanted[k].shape, path, name) for k in keys}, strict=False)
