"""Clips a second for the backbones other than C3D, compared with the same network in plain float32."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import DEVICE, Options, matrix_rate, race
from extractors.backbones import find_backbone
from extractors.backbones.library import LibraryBackbone
from extractors.config import ExtractConfig
from extractors.support.devices import pick_dtype

IMAGE = ("vgg16", "resnet152", "timm:resnet18.a1_in1k", "timm:vit_base_patch32_clip_224.openai")
VIDEO = ("i3d", "slowfast", "x3d-s")


def run(options: Options) -> Iterator[str]:
    for name in IMAGE + VIDEO if find_spec("pytorchvideo") else IMAGE:
        entry = find_backbone(name)
        count = 32 if DEVICE.type == "cuda" else 2 if name in VIDEO else 8
        config = ExtractConfig.pick(entry.preset)
        plain, ours = (entry.load().build(name, config, None) for _ in range(2))
        assert isinstance(plain, LibraryBackbone)
        side = ours.geometry.crop
        shape = count, config.clip_length, side, side, 3
        clips = torch.randint(256, shape, dtype=torch.uint8, device=DEVICE)
        inputs = (clips if name in VIDEO else clips.flatten(0, 1)).movedim(-1, 1).contiguous() / 255
        contenders = {
            "plain": partial(plain.to(DEVICE).features, inputs),
            "ours": partial(ours.place(DEVICE, pick_dtype("auto", DEVICE)), clips, count),
        }
        with FlopCounterMode(display=False) as counter:
            contenders["plain"]()
        with torch.inference_mode():
            exact, tuned = plain(clips, count), contenders["ours"]()
            times = race(contenders, options.rounds)
        share = counter.get_total_flops() / times["ours"] / matrix_rate()
        error = float((tuned - exact).norm() / exact.norm())
        ratio = times["plain"] / times["ours"]
        rate = count / times["ours"]
        yield f"{name:40}{rate:8.1f} {ratio:5.1f}x {share:4.0%} of the matrix rate, error {error:.1%}"
