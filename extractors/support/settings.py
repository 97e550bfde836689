"""Declare a setting once: its default, help, valid values and place in an artifact's key."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from extractors.support.errors import InputError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


def setting(
    default: Any,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    low: float = 0,
    high: float = math.inf,
    keyed: bool = True,
) -> Any:
    """A field of a `Config`. It is `keyed` unless it has no bearing on the result, or enters by content."""
    metadata = {"help": help, "choices": choices, "low": low, "high": high, "keyed": keyed}
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def described(field: dataclasses.Field[Any], remark: str = "") -> str:
    """A setting's help, with a `remark` on its default."""
    choices, default = field.metadata["choices"], field.default
    text = field.metadata["help"] + (f": {', '.join(choices)}" if choices else "")
    return text if default == "" else f"{text} (default {default}{remark})"


def parse(field: dataclasses.Field[Any], value: object) -> Any:
    """The checked value of a setting, from text or from a Python value."""
    kind: type = type(field.default)
    text, limits = str(value), field.metadata
    try:
        parsed = _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise InputError(f"{flag(field.name)} must be {_KINDS[kind]}, not {text!r}") from None
    if limits["choices"] and parsed not in limits["choices"]:
        raise InputError(f"{flag(field.name)} must be one of {', '.join(limits['choices'])}, not {text!r}")
    if kind in (int, float) and not (math.isfinite(parsed) and limits["low"] <= parsed <= limits["high"]):
        most = "" if math.isinf(limits["high"]) else f" and at most {limits['high']}"
        raise InputError(f"{flag(field.name)} must be at least {limits['low']}{most}, not {text}")
    return parsed


@dataclasses.dataclass(frozen=True)
class Config:
    """The settings of one stage."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, parse(field, getattr(self, field.name)))

    @classmethod
    def pick(cls, values: Mapping[str, object]) -> Self:
        """Build from those of `values` that this stage declares."""
        return cls(**{f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values})

    def keyed(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.metadata["keyed"]}
