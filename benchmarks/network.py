"""Clips a second for C3D alone, and its share of the matrix rate at a plain C3D's 77 GFLOP a clip."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.measure import DEVICE, Options, matrix_rate, race
from extractors.backbones.c3d import C3D, CONVOLUTIONS, MMACTION2, random_state
from extractors.support.devices import has_int8, pick_dtype

FLOP = 77e9
PRECISIONS = ("auto", "int8") if has_int8(DEVICE) else ("auto",)


def textbook(state: dict[str, Tensor]) -> Callable[[Tensor], Tensor]:
    """Return C3D as it is usually written, in float32, for RGB uint8 [B, 16, 112, 112, 3]."""
    layers = list[nn.Module]()
    for name, (inputs, outputs, pool) in CONVOLUTIONS.items():
        layers += [nn.Conv3d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
        layers[-2].load_state_dict({part: state[f"{name}.{part}"] for part in ("weight", "bias")})
        if pool:
            layers.append(nn.MaxPool3d(pool, padding=(0, 1, 1) if name == "conv5b" else 0))
    dense = nn.Linear(8192, 4096)
    dense.load_state_dict({part: state[f"fc6.{part}"] for part in ("weight", "bias")})
    network = nn.Sequential(*layers, nn.Flatten(), dense, nn.ReLU()).to(DEVICE).requires_grad_(False)
    mean = torch.tensor(MMACTION2.mean, dtype=torch.float32, device=DEVICE)
    return lambda clips: network((clips.to(DEVICE) - mean).movedim(-1, 1).contiguous())


def run(options: Options) -> Iterator[str]:
    state, count = random_state("fc6"), 32 if DEVICE.type == "cuda" else 8
    clips = torch.randint(256, (count, 16, 112, 112, 3), dtype=torch.uint8, device=DEVICE)
    contenders = {"plain float32": partial(textbook(state), clips)}
    for precision in ("float32", *PRECISIONS):
        network = C3D(dict(state), MMACTION2, "fc6").place(DEVICE, pick_dtype(precision, DEVICE))
        contenders[f"ours, {precision}"] = partial(network, clips, count)
    race(contenders, 1)  # warm up
    times = race(contenders, options.rounds)
    for name, time in times.items():
        share = count * FLOP / time / matrix_rate()
        yield f"{name:16}{count / time:8.1f} {times['plain float32'] / time:5.1f}x {share:5.0%}"
