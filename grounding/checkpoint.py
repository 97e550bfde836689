"""Nested training state in one safetensors file, so that loading it runs no code."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from extractors.atomic import writing
from extractors.errors import blaming


def save_state(path: Path, state: Any) -> None:
    """`state` is tensors and JSON values, in lists and in dicts with string or integer keys."""
    tensors: dict[str, torch.Tensor] = {}
    tree = json.dumps(_flatten(state, "", tensors))
    with writing(path) as aside:
        aside.write_bytes(save(tensors, {"format": "1", "tree": tree}))


def load_state(path: Path) -> Any:
    problem = "is damaged; delete it to train again"
    with blaming(path, problem, SafetensorError), safe_open(path, "pt") as file:
        return _build(json.loads(file.metadata()["tree"]), file)


def load_weights(model: torch.nn.Module, path: Path, problem: str) -> None:
    with blaming(path, problem, SafetensorError, OSError, RuntimeError):
        model.load_state_dict(load_file(path))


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
