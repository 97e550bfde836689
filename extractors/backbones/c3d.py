"""C3D (Tran et al., ICCV 2015), and its two public checkpoints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from extractors.backbones.base import Backbone
from extractors.backbones.checkpoints import read_state, take
from extractors.backbones.convolutions import Direct, Int8, Winograd
from extractors.config import ExtractConfig
from extractors.geometry import Geometry
from extractors.support.devices import pick_dtype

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
EARLY = 4  # layers whose activations outweigh their weights, so that a CPU does best with one clip at a time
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
        self.geometry, self.bgr, self.state = flavour.geometry, flavour.bgr, state
        self.names = ("fc6", "fc7") if layer == "fc7" else ("fc6",)
        self.convolutions, self.dense, self.dtype = nn.ModuleDict(), nn.Sequential(), torch.float32
        self.register_buffer("mean", torch.tensor(flavour.mean, dtype=torch.float32))

    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        state, flavour = read_checkpoint(weights) if weights else (random_state(config.layer), MMACTION2)
        return cls(state, flavour, config.layer)

    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        return (read_checkpoint(weights)[1] if weights else MMACTION2).geometry

    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        state, self.state = self.state, {}
        self.dtype = pick_dtype("auto", device) if dtype == torch.int8 else dtype
        for name in CONVOLUTIONS:
            kind: Callable[..., nn.Module] = Direct
            if (
                device.type == "cpu" and name != "conv1a"
            ):  # which has too few channels to gain, and signed input
                kind = Int8 if dtype == torch.int8 else Direct if name.startswith("conv5") else Winograd
            self.convolutions[name] = kind(state[f"{name}.weight"], state[f"{name}.bias"], self.dtype)
        for name in self.names:
            linear = nn.Linear(SHAPES[name][1], SHAPES[name][0], device="meta")
            linear.load_state_dict(
                {part: state[f"{name}.{part}"] for part in ("weight", "bias")}, assign=True
            )
            self.dense.extend([linear.to(self.dtype), nn.ReLU(inplace=True)])
        return self.requires_grad_(False).to(device)

    def forward(self, clips: Tensor, count: int) -> Tensor:
        early, late = list(CONVOLUTIONS)[:EARLY], list(CONVOLUTIONS)[EARLY:]
        if clips.is_cuda:
            x = self._convolve(self._normalised(clips), early)
        else:  # one clip's activations stay in the cache, and padding costs nothing
            x = torch.cat([self._convolve(self._normalised(clip[None]), early) for clip in clips[:count]])
            x = F.pad(x, (0,) * 9 + (len(clips) - count,))
        # Clips over 16 frames leave more than one step of time.
        return self.dense(self._convolve(x, late).mean(1).movedim(-1, 1).flatten(1))[:count].float()

    def _normalised(self, clips: Tensor) -> Tensor:
        rows = (clips.flip(-1) if self.bgr else clips).flatten(3)  # an inner loop of 3 would be slow
        return (rows - self.mean.repeat(clips.shape[3])).to(self.dtype).view(clips.shape)

    def _convolve(self, x: Tensor, names: Sequence[str]) -> Tensor:
        for name in names:
            x = self.convolutions[name](x)
            if name == "conv5b":  # the ports pad on both sides, and their fc6 expects it
                x = F.pad(x, (0, 0, 1, 0, 1, 0))
            x = _pool_and_rectify(x, CONVOLUTIONS[name][2] or (1, 1, 1))
        return x


def _pool_and_rectify(x: Tensor, window: tuple[int, int, int]) -> Tensor:
    """Floats that are not negative order as their bits do, and the ReLU discards the others."""
    bits = x.view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32)
    for axis, size in enumerate(window, 1):
        if size == 2:
            if bits.shape[axis] % 2:
                bits = torch.cat([bits, bits.narrow(axis, -1, 1)], axis)
            bits = torch.maximum(*bits.unflatten(axis, (-1, 2)).unbind(axis + 1))
    return bits.relu_().view(x.dtype)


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
