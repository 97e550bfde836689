"""The registry of backbones. Listing them imports no torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from extractors.support.errors import InputError
from extractors.support.registry import Registry

if TYPE_CHECKING:
    from extractors.backbones.base import Backbone

ENCODER_PREFIX = "encoder:"  # an encoder's picture tower is the backbone "encoder:<name>"
ENCODER_SAMPLING = {"clip_length": 1, "fps": 1, "decoding": "fast"}  # of an encoder
TIMM = "timm:"
QUICK_GELU = "_quickgelu"
# timm runs these weights with GELU under their usual names, though they were trained with QuickGELU.
_NEEDS_QUICK_GELU = re.compile(
    rf"{TIMM}(vit_(base|large|huge|gigantic)_patch\d+_clip_\d+\.(openai|dfn5b|metaclip_400m|metaclip_2pt5b)"
    r"|vit_large_patch14_clip_224\.dfn2b|vit_huge_patch14_clip_224\.metaclip2_worldwide"
    r"|vit_base_patch32_clip_224\.laion400m_e32)"
)


@dataclass(frozen=True)
class Entry:
    network: str  # module:class
    url: str = ""  # of the default weights; empty if the network's library fetches them
    sha256_prefix: str = ""  # empty if none is published
    preset: Mapping[str, object] = field(default_factory=dict)  # how it samples a video
    has_layers: bool = False  # takes --layer
    has_int8: bool = False

    def load(self) -> "type[Backbone]":
        return resolve_name(self.network)


def _torchvision(network: str, file: str, **preset: object) -> Entry:
    url = f"https://download.pytorch.org/models/{file}.pth"
    return Entry(
        f"extractors.backbones.frames:{network}", url, file[-8:], {"clip_length": 5, **preset}, bool(preset)
    )


def _kinetics(network: str, file: str, frames: int, step: int) -> Entry:
    """Return the entry of a network that was trained on every `step`-th frame of 30 a second."""
    url = f"https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/{file}.pyth"
    return Entry(
        f"extractors.backbones.kinetics:{network}", url, "", {"clip_length": frames, "fps": 30 / step}
    )


BACKBONES = Registry(
    "paraground.backbones",
    {
        "c3d": Entry(
            "extractors.backbones.c3d:C3D",
            "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth",
            "dcc47ddc",
            has_layers=True,
            has_int8=True,
        ),
        "vgg16": _torchvision("VGG16", "vgg16-397923af", layer="fc7"),
        "resnet152": _torchvision("ResNet152", "resnet152-394f9c45"),
        "i3d": _kinetics("I3D", "I3D_8x8_R50", 8, 8),
        "slowfast": _kinetics("SlowFast", "SLOWFAST_8x8_R50", 32, 2),
        "x3d-xs": _kinetics("X3D", "X3D_XS", 4, 12),
        "x3d-s": _kinetics("X3D", "X3D_S", 13, 6),
        "x3d-m": _kinetics("X3DM", "X3D_M", 16, 5),
        f"{TIMM}NAME": Entry("extractors.backbones.timm_models:Timm", preset={"clip_length": 1, "fps": 3}),
    },
)


def find_backbone(name: str) -> Entry:
    if name.startswith(ENCODER_PREFIX):
        return Entry("extractors.encoders.pictures:EncoderBackbone", preset=ENCODER_SAMPLING)
    if entry := BACKBONES.get(f"{TIMM}NAME" if name.startswith(TIMM) else name):
        return entry
    raise InputError(f"--backbone must be one of {', '.join(BACKBONES)}, not {name!r}")


def as_trained(name: str) -> str:
    """Return the name under which timm builds a network with the activation that it was trained with."""
    return name.replace("_clip_", f"_clip{QUICK_GELU}_") if _NEEDS_QUICK_GELU.fullmatch(name) else name
