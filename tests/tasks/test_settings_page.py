import re
from pathlib import Path

from extractors.settings import flag
from grounding.methods import METHODS
from tasks.methods import METHOD_TASKS


def test_the_page_lists_every_setting_with_its_defaults():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    rows = {name: re.findall("`(.*?)`", rest) for name, rest in re.findall(r"^\| `(--.*?)` (.*)", page, re.M)}
    declared = set()
    for task in METHOD_TASKS.values():
        folder = METHODS[task.method].small_data
        for name, param in task.get_params():
            declared.add(flag(name))
            expected = [value for value in (param.field.default, folder.get(name, "")) if value != ""]
            assert [param.parse(text) for text in rows[flag(name)]] == expected, name
    assert declared == set(rows)
