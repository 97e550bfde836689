"""Where a backbone's weights are, and what they are by content."""

from pathlib import Path

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig
from extractors.support.errors import InputError
from extractors.video_encoder import NAMED_WEIGHTS, default_weights
from pipeline.store.ledger import Ledger


def identify_weights(config: BackboneConfig, ledger: Ledger) -> str:
    """The same whatever their file is called, and whether or not it is still there."""
    if config.weights in NAMED_WEIGHTS:
        return config.weights
    digest = ledger.digest_of_option("--weights", config.weights, NAMED_WEIGHTS)
    published = find_backbone(config.backbone).sha256_prefix
    return "default" if published and digest.startswith(published) else digest


def weights_file(config: BackboneConfig, ledger: Ledger) -> Path | None:
    """Downloads the default weights if need be. None for random weights, and for those of a hub."""
    if config.weights in NAMED_WEIGHTS:
        return default_weights(config.backbone, ledger.digest) if config.weights == "default" else None
    if not (path := Path(config.weights).expanduser()).is_file():
        raise InputError(f"{path}: the weights are gone, and some videos have no features yet")
    return path
