"""Any image model of timm, with the preprocessing that timm keeps for its weights."""

import difflib
import inspect
from pathlib import Path
from typing import Any, Self

import timm

from extractors.backbones import TIMM
from extractors.backbones.frames import FrameBackbone
from extractors.backbones.library import load_into, load_state, seeded
from extractors.config import ExtractConfig
from extractors.geometry import Geometry
from extractors.support.errors import InputError, as_input_error


class Timm(FrameBackbone):
    """An image model that `--backbone timm:NAME` names."""

    @classmethod
    def check(cls, name: str, config: ExtractConfig) -> None:
        cls.geometry_of(name, None)

    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        preprocessing = _preprocessing_of(name)
        channels, height, width = preprocessing.input_size
        if (channels, height) != (3, width):
            raise InputError(f"--backbone {name}: takes {preprocessing.input_size}, not a square RGB picture")
        side = max(int(width / preprocessing.crop_pct), width)
        fixed_width = side if preprocessing.crop_mode == "squash" else 0
        return Geometry(side, width, fixed_width, preprocessing.interpolation)

    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        network = seeded(lambda: timm.create_model(name.removeprefix(TIMM), num_classes=0))
        if weights:
            _load(network, weights, name)
        return cls._with_preprocessing(network, name)

    @classmethod
    def pretrained(cls, name: str, config: ExtractConfig) -> Self:
        hub_name = (_preprocessing_of(name).hf_hub_id or "").rstrip("/")
        file = f"its weights file from https://huggingface.co/{hub_name}" if hub_name else "its checkpoint"
        with as_input_error(
            name, f"cannot get its weights. Fetch {file}, and give it with --weights", Exception
        ):
            network = timm.create_model(name.removeprefix(TIMM), pretrained=True, num_classes=0)
        return cls._with_preprocessing(network, name)

    @classmethod
    def _with_preprocessing(cls, network: Any, name: str) -> Self:
        preprocessing = _preprocessing_of(name)
        return cls(network, cls.geometry_of(name, None), preprocessing.mean, preprocessing.std)


def _load(network: Any, path: Path, name: str) -> None:
    """Load plain weights, or any file that timm converts: a training checkpoint, open_clip's, or JAX's."""
    try:
        load_into(network, path, name)
    except InputError as plain_error:
        model = name.removeprefix(TIMM).partition(".")[0]
        module = inspect.getmodule(timm.models.model_entrypoint(model))
        convert = getattr(module, "checkpoint_filter_fn", None)
        try:
            if path.suffix == ".npz":
                network.load_pretrained(str(path))
                state = network.state_dict()
            else:
                state = timm.models.load_state_dict(str(path))
                state = convert(state, network) if convert else state
        except Exception as error:  # the converters can raise any error on a file of the wrong kind
            raise plain_error from error
        load_state(network, state, path, name)  # timm itself would ignore weights that the file lacks


def _preprocessing_of(name: str) -> Any:
    """Return timm's settings for a model. An unknown name raises an InputError that suggests others."""
    model = name.removeprefix(TIMM)
    tagged = timm.list_models(include_tags=True)
    if model in tagged or model in timm.list_models():
        return timm.get_pretrained_cfg(model)
    nearest = difflib.get_close_matches(model.rpartition("/")[2].partition(".")[0], timm.list_models(), 8, 0)
    tags = [known for known in tagged if known.startswith(f"{nearest[0]}.")]
    raise InputError(
        f"--backbone {name}: timm has no such model. Nearest: {', '.join(tags[:4] + nearest)}. "
        "timm.list_pretrained() gives them all"
    )
