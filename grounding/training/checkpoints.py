"""Weights, and nested training state, as safetensors, so that loading them runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from extractors.support.atomic import atomic_write
from extractors.support.checksums import blank_checksum, is_damaged, owner_of, write_checksum
from extractors.support.errors import DamagedFileError, InputError


class OtherWeights(InputError):
    """The weights do not fit the model."""


def save_state(path: Path, state: Any, owner: str = "") -> None:
    """`state` is tensors and JSON values, in lists and in dicts with string or integer keys."""
    tensors: dict[str, torch.Tensor] = {}
    tree = json.dumps(_flatten(state, "", tensors))
    _save(path, tensors, {"format": "1", "tree": tree}, owner)


def load_state(path: Path, owner: str = "") -> Any:
    """Given an `owner`, a state that was saved for another counts as damaged."""
    with _loading(path), safe_open(path, "pt") as file:
        if owner and owner_of(path) not in ("", owner):
            raise DamagedFileError(path)
        return _build(json.loads(file.metadata()["tree"]), file)


def save_weights(model: torch.nn.Module, path: Path, owner: str = "") -> None:
    """`owner` is the key of the model, which the file's seal then names."""
    _save(path, {name: value.cpu().clone() for name, value in model.state_dict().items()}, {}, owner)


def load_weights(model: torch.nn.Module, path: Path) -> None:
    with _loading(path):
        weights = load_file(path)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise OtherWeights(f"{path}: holds the weights of another kind of model ({error})") from error


def _save(path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str], owner: str) -> None:
    with atomic_write(path) as aside:
        aside.write_bytes(save(tensors, {**metadata, "seal": blank_checksum(owner)}))
        write_checksum(aside)


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        if is_damaged(path):
            raise DamagedFileError(path)
        yield
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(path, isinstance(error, FileNotFoundError)) from error


# Not a closure: one that calls itself is a cycle, which would keep each epoch's tensors alive.
def _flatten(value: Any, name: str, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"items": [[key, _flatten(item, f"{name}/{key}", tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_flatten(item, f"{name}/{i}", tensors) for i, item in enumerate(value)]
    return value


def _build(node: Any, file: Any) -> Any:
    if isinstance(node, list):
        return [_build(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    if "tensor" in node:
        return file.get_tensor(node["tensor"]).clone()
    return {key: _build(item, file) for key, item in node["items"]}
