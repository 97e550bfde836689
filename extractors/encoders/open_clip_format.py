"""The towers of a model in open_clip's format."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from extractors.backbones.library import seeded
from extractors.encoders import plain_clip
from extractors.encoders.files import TRANSFORMERS_CONFIG, ModelFiles, cached_folder
from extractors.encoders.towers import (
    CLIP_MEAN,
    CLIP_STD,
    Preprocessing,
    TextTower,
    load_weights,
    read_weights,
)
from extractors.geometry import Geometry
from extractors.support.errors import InputError


def preprocessing(files: ModelFiles) -> Preprocessing:
    settings, size = files.preprocessing, files.config["model_cfg"]["vision_cfg"].get("image_size", 224)
    height, width = (size, size) if isinstance(size, int) else size
    mode = settings.get("resize_mode", "shortest")
    if height != width or mode not in ("shortest", "squash"):
        raise InputError(
            f"{files.folder}: only encoders that crop or squash pictures to a square can be used"
        )
    interpolation = "bilinear" if settings.get("interpolation") == "bilinear" else "bicubic"
    geometry = Geometry(height, height, height if mode == "squash" else 0, interpolation)
    return Preprocessing(geometry, settings.get("mean", CLIP_MEAN), settings.get("std", CLIP_STD))


def picture_tower(files: ModelFiles) -> nn.Module:
    config = files.config["model_cfg"]
    if files.weights and plain_clip.is_plain(config):
        with torch.device("meta"):
            tower = plain_clip.PictureTower(config)
        load_weights(tower, files, lambda name: f"visual.{plain_clip.stored_name(name)}")
        return tower
    from open_clip.model import _build_vision_tower

    settings = _without_remote_code(config["vision_cfg"]) | {"timm_model_pretrained": False}
    return _Pooled(_build(_build_vision_tower, settings, files, "visual."))


def text_tower(files: ModelFiles) -> TextTower:
    config = files.config["model_cfg"]
    if files.weights and plain_clip.is_plain(config):
        with torch.device("meta"):
            tower = plain_clip.PlainTextTower(config)
        prefix = _text_prefix(files)
        load_weights(tower, files, lambda name: prefix + plain_clip.stored_name(name))
        return tower
    return _LibraryTextTower(files)


class _Pooled(nn.Module):
    """Keeps the one vector for each input, of a tower that may return a vector for each token too."""

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, x: Tensor) -> Tensor:
        output = self.tower(x)
        if isinstance(output, dict):
            return output["pooled"]
        return output[0] if isinstance(output, tuple) else output


class _LibraryTextTower(TextTower):
    def __init__(self, files: ModelFiles) -> None:
        import open_clip
        from open_clip.model import _build_text_tower

        super().__init__()
        config = files.config["model_cfg"]
        settings = _without_remote_code(config["text_cfg"]) | {"hf_model_pretrained": False}
        if base_model := settings.get("hf_model_name"):
            settings["hf_model_name"] = _checked_base_model(str(base_model))
        self.network = _Pooled(_build(_build_text_tower, settings, files, _text_prefix(files)))
        safety = {"trust_remote_code": False} if files.tokenizer_files else {}
        self.tokenizer = open_clip.get_tokenizer(f"local-dir:{files.folder}", **safety)
        self.width, self.context_length = config["embed_dim"], self.tokenizer.context_length
        self.vocabulary_size = self.tokenizer.vocab_size

    def tokenize(self, sentence: str) -> list[int]:
        return self.tokenizer.encode(sentence, add_special_tokens=True)

    def forward(self, sentences: Sequence[str]) -> Tensor:
        return self.network(self.tokenizer(list(sentences)).to(self.device))


def _text_prefix(files: ModelFiles) -> str:
    """Return the start of the text weights' names, which depends on the class that saved them."""
    return "text." if any(name.startswith("text.") for name in read_weights(files)) else ""


def _without_remote_code(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if "trust_remote_code" not in name}


def _checked_base_model(hub_name: str) -> str:
    """Return where to read the settings of a text tower that is a transformers model, such as XLM-R."""
    from transformers import AutoConfig

    source = str(cached_folder(hub_name, TRANSFORMERS_CONFIG) or hub_name)
    AutoConfig.from_pretrained(source, trust_remote_code=False)  # raises if it needs code from the hub
    return source


def _build(
    builder: Callable[..., nn.Module], settings: dict[str, Any], files: ModelFiles, prefix: str
) -> nn.Module:
    config = files.config["model_cfg"]

    def make() -> nn.Module:
        return builder(config["embed_dim"], settings, config.get("quick_gelu", False))

    if not files.weights:
        return seeded(make)
    thread = threading.get_ident()

    def leave_empty(module: nn.Module, name: str, parameter: nn.Parameter) -> Any:
        return nn.Parameter(parameter.to("meta")) if threading.get_ident() == thread else None

    # Only parameters stay empty. Buffers, such as attention masks, are computed and are not in the file.
    with nn.modules.module.register_module_parameter_registration_hook(leave_empty):
        tower = seeded(make)
    load_weights(tower, files, lambda name: prefix + name)
    return tower
