"""Turns the settings of `Compare` into the rows of its table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, fields
from itertools import product
from typing import Any

from extractors.support.errors import InputError, unknown_name_error
from extractors.support.settings import flag, parse
from grounding.config import TrainConfig
from grounding.methods import METHODS, all_methods
from pipeline.config import SeedsConfig, SweepConfig

Settings = Mapping[str, object]
Declared = Mapping[str, Mapping[str, Field[Any]]]  # by method, the settings that its evaluation takes


@dataclass(frozen=True)
class Row:
    """A method with the settings that set it apart from other rows. It is run once for each seed."""

    method: str
    varied: Settings


def seeds_of(given: Settings) -> list[Settings]:
    """Return the settings to add for each seed, or one empty set if `--seeds` is not given."""
    seeds = SeedsConfig.pick(given).seeds
    if seeds and "seed" in given:
        raise InputError("Give --seed or --seeds, not both")
    field = next(field for field in fields(TrainConfig) if field.name == "seed")
    return [
        {"seed": seed} for seed in dict.fromkeys(parse(field, text) for text in _split_values(seeds))
    ] or [{}]


def sweep_rows(given: Settings, declared: Declared) -> list[Row]:
    """Return a row for each method, point of the grid and variant, without repeats.

    A method ignores the settings that only other methods take, and label fractions that it cannot use.
    """
    config = SweepConfig.pick(given)
    methods = [_find_method(name) for name in _split_values(config.methods)] or list(METHODS)
    accepted = {name: field for method in methods for name, field in declared[method].items()}
    of_any_method = {name for settings in declared.values() for name in settings}
    if unused := [name for name in given if name in of_any_method and name not in accepted]:
        raise InputError(f"{flag(unused[0])} is not a setting of {' or '.join(methods)}")
    fractions = f"labeled_fraction={config.labeled_fractions};" if config.labeled_fractions else ""
    axes = _parse_assignments("--grid", fractions + config.grid, accepted)
    if twice := [name for name in axes if name in given]:
        raise InputError(f"{flag(twice[0])} is given one value, and also several to compare")
    grid = [dict(zip(axes, values)) for values in product(*map(_split_values, axes.values()))]
    variants = [_parse_assignments("--variants", text, accepted) for text in config.variants.split(";")]
    rows = []
    for method, point, variant in product(methods, grid, [{}, *variants]):
        settings = declared[method]
        varied = {
            name: parse(settings[name], text) for name, text in (point | variant).items() if name in settings
        }
        if all_methods()[method].times == "unused":
            varied.pop("labeled_fraction", None)
        impossible = all_methods()[method].times == "needed" and varied.get("labeled_fraction") == 0
        if not impossible and Row(method, varied) not in rows:
            rows.append(Row(method, varied))
    if not rows:
        raise InputError(f"{' and '.join(methods)} must learn from times, so give a label fraction above 0")
    return rows


def _find_method(name: str) -> str:
    for method in all_methods():
        if method.lower() == name.lower():
            return method
    raise unknown_name_error("--methods: there is no method", name, all_methods())


def _split_values(text: str) -> list[str]:
    """Split a list of values at its commas, or at its bars if the values contain commas themselves."""
    return [value.strip() for value in text.split("|" if "|" in text else ",") if value.strip()]


def _parse_assignments(option: str, text: str, accepted: Iterable[str]) -> dict[str, str]:
    """Parse text such as `a=1 b=2`. A comma or a semicolon may stand between the assignments."""
    before, *parts = re.split(r"(?:^|[\s;,])\s*-*([A-Za-z][\w-]*)\s*=", text)
    values = [value.strip(" ;,\t\n") for value in parts[1::2]]
    if before.strip(" ;\t\n") or not all(map(_split_values, values)) or any(";" in value for value in values):
        raise InputError(f"{option} takes name=value, not {text.strip()!r}")
    names = [name.replace("-", "_") for name in parts[::2]]
    for name in names:
        if name in ("seed", "store"):
            advice = ": use --seeds" if name == "seed" else ""
            raise InputError(f"{option} cannot vary {name}{advice}")
        if name not in accepted:
            raise unknown_name_error(f"{option}: there is no setting", name, sorted(accepted))
        if names.count(name) > 1:
            raise InputError(f"{option} names {name} twice")
    return dict(zip(names, values))
