"""Luigi parameters made from the settings' own declarations, and where their values come from."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import Field
from typing import Any

import luigi
from luigi.configuration import get_config

from extractors.errors import InputError, unknown
from extractors.settings import described, parse
from pipeline.config import SECTION


class Setting(luigi.Parameter):
    """None stands for "not given", which leaves the choice to the data set's preset."""

    def __init__(self, field: Field[Any], **options: Any) -> None:
        super().__init__(
            default=None,
            description=described(field, ", unless a preset differs"),
            positional=False,
            **options,
        )
        self.field = field

    def parse(self, text: object) -> Any:
        return None if text is None or text == "" else parse(self.field, text)

    def normalize(self, value: object) -> Any:
        return self.parse(value)

    def serialize(self, value: object) -> str:
        return "" if value is None else str(value)


class Switch(Setting, luigi.BoolParameter):
    """Takes `--keep-frames` as well as `--keep-frames false`."""

    parsing = luigi.BoolParameter.EXPLICIT_PARSING


def parameter(field: Field[Any]) -> Setting:
    made = Switch(field) if isinstance(field.default, bool) else Setting(field)
    made.__set_name__(None, field.name)
    return made


def shared_value(name: str) -> object:
    return get_config().get(SECTION, name, None)


def check_config(sections: Mapping[str, Collection[str]]) -> None:
    """Luigi only warns of a misspelt key, and then runs for hours with the default."""
    config = get_config()
    for section in config.sections() if hasattr(config, "sections") else ():
        if section not in sections:
            if near := [name for name in sections if _alike(name, section)]:
                raise InputError(f"luigi.cfg: there is no section [{section}]. Did you mean [{near[0]}]?")
            continue
        for key in set(config[section]) - set(config.defaults()):
            if key.replace("-", "_") not in sections[section]:
                raise unknown(f"luigi.cfg: [{section}] has no setting", key, sorted(sections[section]))


def _alike(name: str, section: str) -> bool:
    # Other sections may belong to the user's own tasks, so only our shared one is matched loosely.
    return name.lower() == section.lower() or (
        name == SECTION and bool(difflib.get_close_matches(section, [name], 1, 0.8))
    )
