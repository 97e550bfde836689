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
from extractors.backbones.checkpoints import checked_weight, read_state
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
# In the first layers the activations are larger than the weights, so a CPU is fastest on one clip at a time.
EARLY_LAYERS = 4
SHAPES = {name: (out, inputs, 3, 3, 3) for name, (inputs, out, _) in CONVOLUTIONS.items()} | {
    "fc6": (4096, 8192),
    "fc7": (4096, 4096),
}


@dataclass(frozen=True)
class Variant:
    """One public checkpoint's names for the layers, and the input that it was trained on."""

    names: dict[str, str]
    geometry: Geometry
    mean: tuple[float, float, float]  # in the network's own channel order
    bgr: bool


MMACTION2 = Variant(
    {name: f"{name}.conv" for name in CONVOLUTIONS}, Geometry(128, 112), (104, 117, 128), False
)
CAFFE = Variant({"conv1a": "conv1", "conv2a": "conv2"}, Geometry(128, 112, 171), (90.25, 97.66, 101.41), True)


class C3D(Backbone):
    """The C3D network up to fc6 or fc7. Its layers are built by `place`, to suit the device."""

    mean: Tensor

    def __init__(self, state: dict[str, Tensor], variant: Variant, layer: str) -> None:
        super().__init__()
        self.geometry, self.bgr, self.state = variant.geometry, variant.bgr, state
        self.dense_names = ("fc6", "fc7") if layer == "fc7" else ("fc6",)
        self.convolutions, self.dense, self.dtype = nn.ModuleDict(), nn.Sequential(), torch.float32
        self.register_buffer("mean", torch.tensor(variant.mean, dtype=torch.float32))

    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        state, variant = read_checkpoint(weights) if weights else (random_state(config.layer), MMACTION2)
        return cls(state, variant, config.layer)

    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        return (read_checkpoint(weights)[1] if weights else MMACTION2).geometry

    def place(self, device: torch.device, dtype: torch.dtype) -> Self:
        state, self.state = self.state, {}
        self.dtype = pick_dtype("auto", device) if dtype == torch.int8 else dtype
        for name in CONVOLUTIONS:
            convolution: Callable[..., nn.Module] = Direct
            # conv1a stays direct: it has too few channels to gain speed, and its input can be negative.
            if device.type == "cpu" and name != "conv1a":
                if dtype == torch.int8:
                    convolution = Int8
                elif not name.startswith("conv5"):
                    convolution = Winograd
            self.convolutions[name] = convolution(state[f"{name}.weight"], state[f"{name}.bias"], self.dtype)
        for name in self.dense_names:
            linear = nn.Linear(SHAPES[name][1], SHAPES[name][0], device="meta")
            parameters = {part: state[f"{name}.{part}"] for part in ("weight", "bias")}
            linear.load_state_dict(parameters, assign=True)
            self.dense.extend([linear.to(self.dtype), nn.ReLU(inplace=True)])
        return self.requires_grad_(False).to(device)

    def forward(self, clips: Tensor, count: int) -> Tensor:
        early, late = list(CONVOLUTIONS)[:EARLY_LAYERS], list(CONVOLUTIONS)[EARLY_LAYERS:]
        if not clips.is_cpu:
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
            if name == "conv5b":  # the public PyTorch versions pad here, and their fc6 expects it
                x = F.pad(x, (0, 0, 1, 0, 1, 0))
            x = _pool_and_rectify(x, CONVOLUTIONS[name][2] or (1, 1, 1))
        return x


def _pool_and_rectify(x: Tensor, window: tuple[int, int, int]) -> Tensor:
    """Apply max pooling and then ReLU to [B, T, H, W, C], comparing the floats as integers for speed.

    Floats that are not negative have the same order as their bits, and the ReLU discards the others.
    """
    bits = x.view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32)
    for axis, size in enumerate(window, 1):
        if size == 2:
            if bits.shape[axis] % 2:
                bits = torch.cat([bits, bits.narrow(axis, -1, 1)], axis)
            bits = torch.maximum(*bits.unflatten(axis, (-1, 2)).unbind(axis + 1))
    return bits.relu_().view(x.dtype)


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], Variant]:
    """Return a checkpoint's weights under our layer names, and which variant it is."""
    stored = read_state(path)
    variant, state = CAFFE if "conv1.weight" in stored else MMACTION2, {}
    for name, shape in SHAPES.items():
        for part, expected in (("weight", shape), ("bias", shape[:1])):
            key = f"{variant.names.get(name, name)}.{part}"
            state[f"{name}.{part}"] = checked_weight(stored, key, expected, path, "C3D")
    return state, variant


def random_state(last_layer: str = "fc7") -> dict[str, Tensor]:
    """Return He-initialised random weights. NumPy's legacy generator gives the same ones everywhere."""
    rng, state = np.random.RandomState(0), {}
    for name, shape in SHAPES.items():
        weight = rng.normal(scale=math.sqrt(2 / math.prod(shape[1:])), size=shape)
        state[f"{name}.weight"] = torch.from_numpy(weight).float()
        state[f"{name}.bias"] = torch.from_numpy(rng.normal(scale=0.1, size=shape[0])).float()
        if name == last_layer:
            break
    return state
