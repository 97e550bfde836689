"""Luigi parameters made from the settings' own declarations, and where their values come from."""

from dataclasses import Field
from typing import Any

import luigi
from luigi.configuration import get_config

from extractors.support.settings import help_text, parse
from pipeline.config import SECTION


class Setting(luigi.Parameter):
    """None stands for "not given", which leaves the choice to the data set's preset."""

    def __init__(self, field: Field[Any], **options: Any) -> None:
        super().__init__(
            default=None,
            description=help_text(field, ", unless a preset differs"),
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
