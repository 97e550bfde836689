"""Declares each setting once, with its default, its help, its valid values and its part in a key."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from extractors.support.errors import InputError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}


def setting(
    default: Any,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    low: float = 0,
    high: float = math.inf,
    keyed: bool = True,
) -> Any:
    """Declare a field of a `Config`.

    A `keyed` setting is part of an artifact's key. Pass False if the setting does not affect the result, or
    if it names a file whose content goes into the key.
    """
    metadata = {"help": help, "choices": choices, "low": low, "high": high, "keyed": keyed}
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """Return a setting's command-line flag, such as --clip-length for clip_length."""
    return "--" + name.replace("_", "-")


def help_text(field: dataclasses.Field[Any], remark: str = "") -> str:
    """Return a setting's help text with its choices and default. `remark` follows the default."""
    choices, default = field.metadata["choices"], field.default
    text = field.metadata["help"] + (f": {', '.join(choices)}" if choices else "")
    return text if default == "" else f"{text} (default {default}{remark})"


def parse(field: dataclasses.Field[Any], value: object) -> Any:
    """Convert text or a Python value to the setting's type, and raise an InputError if it is not valid."""
    kind: type = type(field.default)
    text, limits = str(value), field.metadata
    try:
        parsed = _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise InputError(f"{flag(field.name)} must be {_TYPE_DESCRIPTIONS[kind]}, not {text!r}") from None
    if limits["choices"] and parsed not in limits["choices"]:
        raise InputError(f"{flag(field.name)} must be one of {', '.join(limits['choices'])}, not {text!r}")
    if kind in (int, float) and not (math.isfinite(parsed) and limits["low"] <= parsed <= limits["high"]):
        upper_limit = "" if math.isinf(limits["high"]) else f" and at most {limits['high']}"
        raise InputError(f"{flag(field.name)} must be at least {limits['low']}{upper_limit}, not {text}")
    return parsed


@dataclasses.dataclass(frozen=True)
class Config:
    """The settings of one stage."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, parse(field, getattr(self, field.name)))

    @classmethod
    def pick(cls, values: Mapping[str, object]) -> Self:
        """Build the settings from `values`, ignoring the names that this class does not declare."""
        return cls(**{f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values})

    def keyed(self) -> dict[str, Any]:
        """Return the settings that are part of an artifact's key."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.metadata["keyed"]}
