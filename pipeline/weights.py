"""Where a backbone's weights are, and what they are by content."""

import os
from pathlib import Path

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig
from extractors.errors import InputError
from pipeline.download import download
from pipeline.ledger import Ledger

NAMES = ("default", "random")


def identify_weights(config: BackboneConfig, ledger: Ledger) -> str:
    """The same whatever their file is called, and whether or not it is still there."""
    if config.weights in NAMES:
        return config.weights
    digest = ledger.digest_of_option("--weights", config.weights, NAMES)
    published = find_backbone(config.backbone).sha256_prefix
    return "default" if published and digest.startswith(published) else digest


def weights_file(config: BackboneConfig, ledger: Ledger) -> Path | None:
    """Downloads the default weights if need be. None for random weights, and for those of a hub."""
    entry = find_backbone(config.backbone)
    if config.weights not in NAMES:
        if not (path := Path(config.weights).expanduser()).is_file():
            raise InputError(f"{path}: the weights are gone, and some videos have no features yet")
        return path
    if config.weights == "random" or not entry.url:
        return None
    home = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    path = Path(home, "hub", "checkpoints", Path(entry.url).name).expanduser()  # where torch keeps them
    if not path.exists():
        download(entry.url, path, entry.sha256_prefix)
    if not (ledger.digest(path) or "").startswith(entry.sha256_prefix):
        raise InputError(f"{path}: wrong checksum. Delete it, and it is downloaded again")
    return path
