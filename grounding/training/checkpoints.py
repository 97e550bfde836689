"""Saves and loads weights and training state. The files are safetensors, so loading them runs no code."""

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


class WeightsMismatchError(InputError):
    """The weights do not fit the model."""


def save_state(path: Path, state: Any, owner: str = "") -> None:
    """Save tensors and JSON values, nested in lists and in dicts with string or integer keys.

    `owner` is the key of the training run. It is stored with the file's checksum.
    """
    tensors: dict[str, torch.Tensor] = {}
    tree = json.dumps(_flatten(state, "", tensors))
    _save(path, tensors, {"format": "1", "tree": tree}, owner)


def load_state(path: Path, owner: str = "") -> Any:
    """Load what `save_state` saved. If `owner` is given, a state of another owner counts as damaged."""
    with _loading(path), safe_open(path, "pt") as file:
        if owner and owner_of(path) not in ("", owner):
            raise DamagedFileError(path)
        return _unflatten(json.loads(file.metadata()["tree"]), file)


def save_weights(model: torch.nn.Module, path: Path, owner: str = "") -> None:
    """Save a model's weights. `owner` is the model's key, which is stored with the file's checksum."""
    _save(path, {name: value.cpu().clone() for name, value in model.state_dict().items()}, {}, owner)


def load_weights(model: torch.nn.Module, path: Path) -> None:
    """Load weights into `model`, or raise `WeightsMismatchError` if they do not fit it."""
    with _loading(path):
        weights = load_file(path)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise WeightsMismatchError(f"{path}: holds the weights of another kind of model ({error})") from error


def _save(path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str], owner: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(save(tensors, {**metadata, "seal": blank_checksum(owner)}))
        write_checksum(temporary)


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    """Verify a file's checksum, and turn any failure to read the file into `DamagedFileError`."""
    try:
        if is_damaged(path):
            raise DamagedFileError(path)
        yield
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(path, isinstance(error, FileNotFoundError)) from error


# This is not a nested function: one that calls itself is a reference cycle, and would keep the tensors alive.
def _flatten(value: Any, name: str, tensors: dict[str, torch.Tensor]) -> Any:
    """Move the tensors of `value` into `tensors`, and return a JSON tree that refers to them by name."""
    if isinstance(value, torch.Tensor):
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"items": [[key, _flatten(item, f"{name}/{key}", tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_flatten(item, f"{name}/{i}", tensors) for i, item in enumerate(value)]
    return value


def _unflatten(node: Any, file: Any) -> Any:
    """Rebuild the value that `_flatten` described, reading its tensors from `file`."""
    if isinstance(node, list):
        return [_unflatten(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    if "tensor" in node:
        return file.get_tensor(node["tensor"]).clone()
    return {key: _unflatten(item, file) for key, item in node["items"]}
