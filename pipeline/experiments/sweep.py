"""From the settings of `Compare` to its rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, fields
from itertools import product
from typing import Any

from extractors.support.errors import InputError, unknown_name_error
from extractors.support.settings import Config, flag, parse, setting
from grounding.config import TrainConfig
from grounding.methods import METHODS

Settings = Mapping[str, object]
Declared = Mapping[str, Mapping[str, Field[Any]]]  # by method, the settings that its evaluation takes


@dataclass(frozen=True)
class SeedsConfig(Config):
    seeds: str = setting("", "Seeds of each row, such as 0,1,2; by default the one of --seed")


@dataclass(frozen=True)
class SweepConfig(Config):
    methods: str = setting("", "Methods to compare, such as VPTR,SVPTR; by default all")
    labeled_fractions: str = setting("", "Values of --labeled-fraction, such as 0.1,0.3,1")
    grid: str = setting("", "Settings to try in every combination, such as 'hidden=32,64; dropout=0,0.1'")
    variants: str = setting("", "Changes to try one at a time, such as 'beta=0; beta=0 gamma=0'")


@dataclass(frozen=True)
class Row:
    """What is run once for each seed."""

    method: str
    varied: Settings


def seeds_of(given: Settings) -> list[Settings]:
    seeds = SeedsConfig.pick(given).seeds
    if seeds and "seed" in given:
        raise InputError("Give --seed or --seeds, not both")
    field = next(field for field in fields(TrainConfig) if field.name == "seed")
    return [{"seed": seed} for seed in dict.fromkeys(parse(field, text) for text in _values(seeds))] or [{}]


def sweep_rows(given: Settings, declared: Declared) -> list[Row]:
    """A method ignores the settings that only other methods take, and skips labels that it cannot use."""
    config = SweepConfig.pick(given)
    methods = [_method(name) for name in _values(config.methods)] or list(METHODS)
    takes = {name: field for method in methods for name, field in declared[method].items()}
    if idle := [
        name for name in given if name not in takes and any(name in own for own in declared.values())
    ]:
        raise InputError(f"{flag(idle[0])} is not a setting of {' or '.join(methods)}")
    fractions = f"labeled_fraction={config.labeled_fractions};" if config.labeled_fractions else ""
    axes = _assignments("--grid", fractions + config.grid, takes)
    if twice := [name for name in axes if name in given]:
        raise InputError(f"{flag(twice[0])} is given one value, and also several to compare")
    grid = [dict(zip(axes, values)) for values in product(*map(_values, axes.values()))]
    variants = [_assignments("--variants", text, takes) for text in config.variants.split(";")]
    rows = []
    for method, point, variant in product(methods, grid, [{}, *variants]):
        own = declared[method]
        varied = {name: parse(own[name], text) for name, text in (point | variant).items() if name in own}
        if METHODS[method].times == "unused":
            varied.pop("labeled_fraction", None)
        impossible = METHODS[method].times == "needed" and varied.get("labeled_fraction") == 0
        if not impossible and Row(method, varied) not in rows:
            rows.append(Row(method, varied))
    if not rows:
        raise InputError(f"{' and '.join(methods)} must learn from times, so give a label fraction above 0")
    return rows


def describe(settings: Settings) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in settings.items())


def show(value: object) -> str:
    """As it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _method(name: str) -> str:
    if method := {method.lower(): method for method in METHODS}.get(name.lower()):
        return method
    raise unknown_name_error("--methods: there is no method", name, METHODS)


def _values(text: str) -> list[str]:
    """Separated by commas, or by bars if the values hold commas themselves."""
    return [value.strip() for value in text.split("|" if "|" in text else ",") if value.strip()]


def _assignments(option: str, text: str, takes: Iterable[str]) -> dict[str, str]:
    """`a=1 b=2`, with or without a comma or semicolon between the two."""
    before, *parts = re.split(r"(?:^|[\s;,])\s*-*([A-Za-z][\w-]*)\s*=", text)
    values = [value.strip(" ;,\t\n") for value in parts[1::2]]
    if before.strip(" ;\t\n") or not all(map(_values, values)) or any(";" in value for value in values):
        raise InputError(f"{option} takes name=value, not {text.strip()!r}")
    names = [name.replace("-", "_") for name in parts[::2]]
    for name in names:
        if name in ("seed", "store"):
            raise InputError(f"{option} cannot vary {name}" + ": use --seeds" * (name == "seed"))
        if name not in takes:
            raise unknown_name_error(f"{option}: there is no setting", name, sorted(takes))
        if names.count(name) > 1:
            raise InputError(f"{option} names {name} twice")
    return dict(zip(names, values))
