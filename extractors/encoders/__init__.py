"""Pretrained models that put pictures and text in one space. Listing and finding them imports no torch."""

import re
from dataclasses import dataclass
from pathlib import Path

from extractors.backbones import ENCODER_PREFIX
from extractors.support.errors import InputError, unknown_name_error
from extractors.support.registry import Registry

_CONTENT_KEY = re.compile("[0-9a-f]{24}")  # how a model from a folder is named in keys and bundles
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Encoder:
    """Where a model comes from: the Hugging Face hub, or a folder."""

    hub_name: str = ""
    files: tuple[str, ...] = ()  # what a person with no network has to fetch; empty if not known
    sha256: str = ""  # of the published weights
    settings_key: str = ""  # `ModelFiles.settings_key` of the published files
    folder: Path | None = None


DEFAULT_ENCODER = "clip"
ENCODERS = Registry(
    "paraground.encoders",
    {
        "clip": Encoder(
            "timm/vit_base_patch32_clip_224.openai",
            ("open_clip_config.json", "open_clip_model.safetensors"),
            "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
            "0245620610c9bb036370c376",
        ),
        "siglip": Encoder(
            "google/siglip-base-patch16-224",
            (
                "config.json",
                "preprocessor_config.json",
                "tokenizer.json",
                "tokenizer_config.json",
                "model.safetensors",
            ),
            "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
            "a93ba4cd737d281c59f67d37",
        ),
    },
)


def find_encoder(name: str) -> Encoder:
    """Return the encoder for a name in `ENCODERS`, a hub name or a local path. It uses no network."""
    name = name.removeprefix(ENCODER_PREFIX)
    hub_name = name.removeprefix("hf-hub:")  # as open_clip writes it
    for short_name, encoder in ENCODERS.items():
        if hub_name.lower() in (short_name.lower(), encoder.hub_name.lower()):
            return encoder
    if _CONTENT_KEY.fullmatch(name):
        return Encoder()
    path = Path(name).expanduser()
    if name and path.exists():
        return Encoder(folder=path)
    if _HUB_NAME.fullmatch(hub_name):
        return Encoder(hub_name)
    if len(path.parts) > 1 or name.startswith("."):
        raise InputError(f"--encoder {name}: there is no such folder")
    raise unknown_name_error("There is no encoder", name, [*ENCODERS, "a hub name (OWNER/MODEL)", "a folder"])
