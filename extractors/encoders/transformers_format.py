"""The towers of a CLIP or SigLIP model in the format of transformers."""

import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from extractors.backbones.library import seeded
from extractors.encoders.files import ModelFiles, read_json
from extractors.encoders.towers import CLIP_MEAN, CLIP_STD, Preprocessing, TextTower, read_weights
from extractors.geometry import Geometry
from extractors.support.errors import InputError, abbreviate, as_input_error

# For each model type, the classes of transformers that hold one tower with its projection.
_CLASSES = {
    "clip": {"vision": "CLIPVisionModelWithProjection", "text": "CLIPTextModelWithProjection"},
    "siglip": {"vision": "SiglipVisionModel", "text": "SiglipTextModel"},  # also SigLIP 2 at a fixed size
}
_BILINEAR = 2  # Pillow's number for it
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def preprocessing(files: ModelFiles) -> Preprocessing:
    settings, is_clip = files.preprocessing, _model_type(files) == "clip"
    size = settings.get("size", 224)
    if isinstance(size, int):
        size = {"shortest_edge": size} if is_clip else {"height": size, "width": size}
    short_side = size.get("shortest_edge") or size["height"]
    crop = files.config.get("vision_config", {}).get("image_size", 224)
    interpolation = "bilinear" if settings.get("resample") == _BILINEAR else "bicubic"
    geometry = Geometry(short_side, crop, size.get("width") or 0, interpolation)
    mean, std = (CLIP_MEAN, CLIP_STD) if is_clip else ((0.5,) * 3, (0.5,) * 3)
    return Preprocessing(geometry, settings.get("image_mean", mean), settings.get("image_std", std))


def picture_tower(files: ModelFiles) -> nn.Module:
    return _PictureTower(files)


def text_tower(files: ModelFiles) -> TextTower:
    return _TextTower(files)


class _PictureTower(nn.Module):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__()
        self.network = _load(files, "vision")
        self.output = "image_embeds" if _model_type(files) == "clip" else "pooler_output"

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(pixel_values=pictures)[self.output]


class _TextTower(TextTower):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__()
        self.network, self.is_clip = _load(files, "text"), _model_type(files) == "clip"
        config, path = self.network.config, files.folder / "tokenizer.json"
        with as_input_error(path, "is not a tokenizer", Exception):  # the library raises nothing narrower
            self.tokenizer = Tokenizer.from_file(str(path))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # so "</s>" in a sentence is only text
        settings = read_json(files.folder / "tokenizer_config.json")
        padding = settings.get("pad_token") or ""
        self.padding = (
            self.tokenizer.token_to_id(padding["content"] if isinstance(padding, dict) else padding) or 0
        )
        self.drops_punctuation = settings.get("tokenizer_class") == "SiglipTokenizer"
        self.width = config.projection_dim if self.is_clip else config.projection_size
        self.context_length, self.vocabulary_size = config.max_position_embeddings, config.vocab_size

    def tokenize(self, sentence: str) -> list[int]:
        if self.drops_punctuation:  # its tokenizer.json keeps a few marks that the library's class drops
            sentence = sentence.translate(_NO_PUNCTUATION)
        return self.tokenizer.encode(sentence if self.is_clip else sentence.lower()).ids

    def forward(self, sentences: Sequence[str]) -> Tensor:
        # CLIP reads its vector at a sentence's end. SigLIP reads it at the last position, after all padding.
        output = self.network(input_ids=self.padded_tokens(sentences, self.padding, to_longest=self.is_clip))
        return output.text_embeds if self.is_clip else output.pooler_output


def _model_type(files: ModelFiles) -> str:
    model_type = files.config.get("model_type")
    if model_type not in _CLASSES:
        raise InputError(
            f"{files.folder}: its model type is {model_type}. In the format of transformers, an encoder must "
            f"be of type {' or '.join(_CLASSES)}. Other kinds work in open_clip's format"
        )
    return model_type


def _load(files: ModelFiles, side: str) -> Any:
    """Return one tower. `side` is "vision" or "text"."""
    import transformers

    model_type = _model_type(files)
    tower_class = getattr(transformers, _CLASSES[model_type][side])
    with _quiet_library():
        whole = transformers.CONFIG_MAPPING[model_type].from_dict(files.config)
        config = getattr(whole, f"{side}_config")
        if model_type == "clip":
            config.projection_dim = whole.projection_dim  # the tower's own value is often left at a default
        if not files.weights:
            return seeded(lambda: tower_class(config))
        tower, report = tower_class.from_pretrained(
            None,
            config=config,
            state_dict=read_weights(files),
            dtype=torch.float32,
            use_kernels=False,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):  # the library would leave these random
        raise InputError(f"{files.weights[0]}: does not have the weights {abbreviate(missing, 3)}")
    return tower


@contextmanager
def _quiet_library() -> Iterator[None]:
    """Hide the library's progress bar, and its report of weights that it did not use."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
