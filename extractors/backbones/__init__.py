"""The registry of backbones. Listing them imports no torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from extractors.backbones.base import Backbone


@dataclass(frozen=True)
class Entry:
    network: str  # module:class
    url: str  # of the default weights
    sha256_prefix: str

    def load(self) -> "type[Backbone]":
        return resolve_name(self.network)


BACKBONES = {
    "c3d": Entry(
        "extractors.backbones.c3d:C3D",
        "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth",
        "dcc47ddc",
    ),
}
