"""Everything that decides a video's features, as one value that a model can carry."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from extractors.backbones import find_backbone
from extractors.config import DecodeConfig, ExtractConfig
from extractors.support.downloads import download
from extractors.support.errors import InputError
from extractors.video.timeline import Timeline, plan_clips

if TYPE_CHECKING:
    import torch

    from extractors.backbones.base import Backbone
    from extractors.engine import Job

NAMED_WEIGHTS = ("default", "random")


@dataclass(frozen=True)
class VideoEncoder:
    backbone: str
    weights: str  # one of NAMED_WEIGHTS, or a file's SHA-256
    decode: DecodeConfig
    config: ExtractConfig

    def load(self, file: Path | None, device: "torch.device") -> "Backbone":
        """`file` holds the weights, unless those are random or its library fetches them."""
        from extractors.support.devices import pick_dtype

        network = find_backbone(self.backbone).load()
        if file is None and self.weights == "default":
            backbone = network.pretrained(self.backbone, self.config)
        else:
            backbone = network.build(self.backbone, self.config, file)
        return backbone.place(device, pick_dtype(self.config.precision, device))

    def clips(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """Their positions among the sampled frames, and their times."""
        times = timeline.sample(self.decode.fps)[1]
        return plan_clips(times, timeline.duration, self.config.clip_length, self.config.stride)

    def job(self, name: str, timeline: Timeline, read: Callable[[np.ndarray], Iterator[np.ndarray]]) -> "Job":
        from extractors.engine import Job

        return Job(name, *self.clips(timeline), timeline.duration, read)


def default_weights(backbone: str, digest: Callable[[Path], str | None]) -> Path | None:
    """Downloaded if need be, to where torch keeps checkpoints. None if the network's library fetches them."""
    entry = find_backbone(backbone)
    if not entry.url:
        return None
    home = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    path = Path(home, "hub", "checkpoints", Path(entry.url).name).expanduser()
    if not path.exists():
        download(entry.url, path, entry.sha256_prefix)
    if not (digest(path) or "").startswith(entry.sha256_prefix):
        raise InputError(f"{path}: wrong checksum. Delete it, and it is downloaded again")
    return path
