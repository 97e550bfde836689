"""What is asked of an encoder's two networks, its towers, and which code builds them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from extractors.backbones.checkpoints import checked_weight
from extractors.encoders.files import ModelFiles
from extractors.geometry import Geometry
from extractors.support.errors import as_input_error

CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True)
class Preprocessing:
    geometry: Geometry
    mean: Sequence[float]  # of RGB from 0 to 1
    std: Sequence[float]


class TextTower(nn.Module, ABC):
    width: int
    context_length: int  # in tokens, with those that mark the start and the end
    vocabulary_size: int

    @abstractmethod
    def tokenize(self, sentence: str) -> list[int]:
        """Return all of a sentence's tokens, with those that mark its start and its end."""

    @abstractmethod
    def forward(self, sentences: Sequence[str]) -> Tensor:
        """Return [N, width], projected into the joint space."""

    def padded_tokens(self, sentences: Sequence[str], padding: int, to_longest: bool) -> Tensor:
        """Return [N, L] on the tower's device. A sentence that is too long is cut, and keeps its end mark."""
        rows = [self.tokenize(sentence) for sentence in sentences]
        rows = [[*row[:-1][: self.context_length - 1], *row[-1:]] for row in rows]
        length = max(map(len, rows)) if to_longest else self.context_length
        return torch.tensor([row + [padding] * (length - len(row)) for row in rows], device=self.device)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Format(Protocol):
    """A module that builds the towers of the models in one format."""

    def preprocessing(self, files: ModelFiles) -> Preprocessing: ...

    def picture_tower(self, files: ModelFiles) -> nn.Module:
        """Return a network from normalised [N, 3, H, W] to [N, E], projected into the joint space."""

    def text_tower(self, files: ModelFiles) -> TextTower: ...


def format_of(files: ModelFiles) -> Format:
    name = "open_clip_format" if files.is_open_clip else "transformers_format"
    return cast(Format, import_module(f"extractors.encoders.{name}"))


def reporting_bad_files(files: ModelFiles) -> AbstractContextManager[None]:
    """Turn what the libraries raise for a foreign or damaged model into an error that names the folder."""
    causes = SafetensorError, OSError, ValueError, LookupError, TypeError, RuntimeError, AssertionError
    return as_input_error(files.folder, "cannot be loaded as an encoder", *causes)


def read_weights(files: ModelFiles) -> dict[str, Tensor]:
    """Map the weights into memory. Only those that are then used are read from the disk."""
    weights: dict[str, Tensor] = {}
    for path in files.weights:
        with as_input_error(path, "is damaged or incomplete. Download it again", SafetensorError):
            weights |= load_file(path)
    return weights


def load_weights(network: nn.Module, files: ModelFiles, stored_name: Callable[[str], str]) -> None:
    """Give a network with empty parameters its weights. Raises if one is missing or not finite."""
    found = read_weights(files)
    state = {
        name: checked_weight(found, stored_name(name), empty.shape, files.weights[0], "matching").to(
            empty.dtype
        )
        for name, empty in network.state_dict().items()
    }
    network.load_state_dict(state, assign=True)
