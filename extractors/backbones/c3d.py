"""C3D (Tran et al., ICCV 2015), and its two public checkpoints."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from extractors.backbones.base import Backbone
from extractors.backbones.checkpoints import read_state, take
from extractors.config import ExtractConfig
from extractors.geometry import Geometry

# Name: channels in and out, and the pooling that follows.
CONVOLUTIONS = {
    "conv1a": (3, 64, (1, 2, 2)),
    "conv2a": (64, 128, (2, 2, 2)),
    "conv3a": (128, 256, None),
    "conv3b": (256, 256, (2, 2, 2)),
    "conv4a": (256, 512, None),
    "conv4b": (512, 512, (2, 2, 2)),
    "conv5a": (512, 512, None),
    "conv5b": (512, 512, (2, 2, 2)),
}
SHAPES = {name: (out, inputs, 3, 3, 3) for name, (inputs, out, _) in CONVOLUTIONS.items()} | {
    "fc6": (4096, 8192),
    "fc7": (4096, 4096),
}


@dataclass(frozen=True)
class Flavour:
    """A checkpoint's names for the layers, and the input that it was trained on."""

    names: dict[str, str]
    geometry: Geometry
    mean: tuple[float, float, float]  # in the network's own channel order
    bgr: bool


MMACTION2 = Flavour(
    {name: f"{name}.conv" for name in CONVOLUTIONS}, Geometry(128, 112), (104, 117, 128), False
)
CAFFE = Flavour({"conv1a": "conv1", "conv2a": "conv2"}, Geometry(128, 112, 171), (90.25, 97.66, 101.41), True)


class C3D(Backbone):
    mean: Tensor

    def __init__(self, state: dict[str, Tensor], flavour: Flavour, layer: str) -> None:
        super().__init__()
        self.geometry, self.bgr = flavour.geometry, flavour.bgr
        self.dense = ("fc6", "fc7") if layer == "fc7" else ("fc6",)
        used = [*CONVOLUTIONS, *self.dense]
        self.weights = nn.ParameterDict({name: state[f"{name}.weight"] for name in used})
        self.biases = nn.ParameterDict({name: state[f"{name}.bias"] for name in used})
        self.register_buffer("mean", torch.tensor(flavour.mean, dtype=torch.float32))
        self.requires_grad_(False)

    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        state, flavour = read_checkpoint(weights) if weights else (random_state(config.layer), MMACTION2)
        return cls(state, flavour, config.layer)

    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        return (read_checkpoint(weights)[1] if weights else MMACTION2).geometry

    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        for name, weight in self.weights.items():
            layout = torch.channels_last_3d if name in CONVOLUTIONS else torch.contiguous_format
            weight.data = weight.to(device, dtype, memory_format=layout)
        self.biases.to(device, dtype)
        return self.to(device)

    def forward(self, clips: Tensor, count: int) -> Tensor:
        if clips.is_cuda:
            x = self._convolve(clips)
        else:  # one clip's activations stay in the cache, and padding costs nothing
            x = torch.cat([self._convolve(clip[None]) for clip in clips[:count]])
            x = F.pad(x, (0, 0, 0, len(clips) - count))
        for name in self.dense:
            x = F.linear(x, self.weights[name], self.biases[name]).relu_()
        return x[:count].float()

    def _convolve(self, clips: Tensor) -> Tensor:
        x = (clips.flip(-1) if self.bgr else clips) - self.mean
        x = x.to(self.weights["conv1a"].dtype).permute(0, 4, 1, 2, 3)  # already channels-last
        for name, (_, _, pool) in CONVOLUTIONS.items():
            x = F.conv3d(x, self.weights[name], self.biases[name], padding=1)
            if pool:  # before the ReLU, with which it commutes, so the ReLU has less to do
                window = (min(pool[0], x.shape[2]), *pool[1:])
                if name == "conv5b":  # the ports pad on both sides, and their fc6 expects it
                    x = F.pad(x, (1, 0, 1, 0), value=-math.inf)
                x = F.max_pool3d(x, window, ceil_mode=True)
            x = x.relu_()
        return x.mean(2).flatten(1)  # clips over 16 frames leave more than one step of time


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], Flavour]:
    """The weights under our layer names, and which checkpoint they came from."""
    found = read_state(path)
    flavour, state = CAFFE if "conv1.weight" in found else MMACTION2, {}
    for name, shape in SHAPES.items():
        for part, expected in (("weight", shape), ("bias", shape[:1])):
            key = f"{flavour.names.get(name, name)}.{part}"
            state[f"{name}.{part}"] = take(found, key, expected, path, "C3D")
    return state, flavour


def random_state(last_layer: str = "fc7") -> dict[str, Tensor]:
    """He-initialised weights from NumPy's frozen generator: the same on every machine and release."""
    rng, state = np.random.RandomState(0), {}
    for name, shape in SHAPES.items():
        weight = rng.normal(scale=math.sqrt(2 / math.prod(shape[1:])), size=shape)
        state[f"{name}.weight"] = torch.from_numpy(weight).float()
        state[f"{name}.bias"] = torch.from_numpy(rng.normal(scale=0.1, size=shape[0])).float()
        if name == last_layer:
            break
    return state
