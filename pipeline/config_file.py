"""Reads `luigi.cfg` as people type it, and refuses what Luigi would ignore or misread."""

import configparser
import difflib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from extractors.support.errors import InputError, unknown_name_error
from extractors.support.progress import log
from extractors.support.settings import parse
from extractors.support.text_files import read_text
from grounding.methods import METHODS
from pipeline.config import SECTION, DataConfig
from pipeline.task_table import sections_read_by, settings_by_task

# Luigi reads all of these, and a later one overrides an earlier one.
_USUAL_PATHS = ("/etc/luigi/client.cfg", "/etc/luigi/luigi.cfg", "client.cfg", "luigi.cfg")
_LUIGI_SECTIONS = ("core", "resources", "retcode", "scheduler", "worker")
_LIST_SETTINGS = ("grid", "variants", "slurm_options")  # these may hold semicolons, and go over several lines
_QUOTED = re.compile(
    r"""(?:"([^"]*)"|'([^']*)'|[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d])\s*(?:[#;].*)?"""
)
_REFERENCE = re.compile(
    r"%%|%\((?P<key>[^)]+)\)s|%(?P<windows>[A-Z_]{3,})%"
    r"|\$\{(?P<braced>[^}]+)\}|(?<![^\s/=])\$(?P<bare>[A-Za-z_]\w*)"
)

Values = dict[str, dict[str, str]]  # by section, then by key


@dataclass(frozen=True)
class ConfigFile:
    """One file's values as they were typed. Each section also holds those of `[DEFAULT]`."""

    path: Path
    sections: Values
    defaults: dict[str, str]


def config_paths() -> list[Path]:
    """Return the files that Luigi reads from this folder. There are none if it is set to read TOML."""
    if os.environ.get("LUIGI_CONFIG_PARSER") == "toml":
        return []
    paths = [Path(path) for path in _USUAL_PATHS if Path(path).is_file()]
    if named := os.environ.get("LUIGI_CONFIG_PATH"):
        paths.append(Path(named))
    return list(dict.fromkeys(paths))


def luigi_can_read(path: Path) -> bool:
    """Return whether Luigi can start with this file.

    It accepts only the system's encoding, and no byte order mark.
    """
    try:
        _new_parser().read(path)
    except (configparser.Error, UnicodeError):
        return False
    return True


def read_files() -> list[ConfigFile]:
    """Read every file of `config_paths`, in the order in which Luigi reads them."""
    return [_read_file(path) for path in config_paths()]


def checked_values(
    files: Iterable[ConfigFile],
    keys_by_task: Mapping[str, Collection[str]],
    other_tasks: Collection[str] = (),
) -> Values:
    """Check and return the values in our sections and in Luigi's main ones.

    Comments and quotes are removed, and references are replaced. Sections of the user's own tasks are left
    out. `other_tasks` names those that are known to exist.
    """
    allowed = {**keys_by_task, SECTION: set[str]().union(*keys_by_task.values())}
    values: Values = {}
    earlier: Values = {}  # the raw values of all files so far, to which a value may refer
    for file in files:
        for section, raw_values in file.sections.items():
            keys = [key for key in raw_values if key not in file.defaults]
            if section not in allowed and section not in _LUIGI_SECTIONS:
                if section not in other_tasks:
                    _check_other_section(file.path, section, keys, allowed)
                continue
            place = f"{file.path}: [{section}]"
            _check_keys(place, keys, allowed.get(section), allowed[SECTION])
            earlier[section] = earlier.get(section, {}) | raw_values
            for key in raw_values:
                if key in keys or section in _LUIGI_SECTIONS or _setting_name(key) in allowed[section]:
                    values.setdefault(section, {})[key] = _resolved_value(place, key, earlier[section])
            if section in allowed:
                _check_values(place, section, values.get(section, {}))
    return values


def settings_of(task: str) -> dict[str, str]:
    """Return the settings that a run of this task would take from the files."""
    return _settings_of(task, _current_values())


def choose_store(given: str = "") -> str:
    """Return the store that is `given` by a flag, or else the one that runs from this folder use."""
    values = _current_values()
    if given:
        return given
    tasks = [f"Evaluate{method}" for method in METHODS]
    tasks += [task for task in settings_by_task() if "store" in values.get(task, {})]
    stores = sorted({_settings_of(task, values).get("store", DataConfig.store) for task in tasks})
    if len(stores) > 1:
        raise InputError(f"luigi.cfg: its tasks use the stores {', '.join(stores)}. Choose one with --store")
    return stores[0]


def _current_values() -> Values:
    keys = {task: {field.name for field in fields} for task, fields in settings_by_task().items()}
    return checked_values(read_files(), keys)


def _settings_of(task: str, values: Values) -> dict[str, str]:
    sections = reversed([*sections_read_by(task), SECTION])
    pairs = (pair for section in sections for pair in values.get(section, {}).items())
    return {_setting_name(key): value for key, value in pairs if value}


def _setting_name(key: str) -> str:
    return key.replace("-", "_")


def _new_parser() -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str  # type: ignore[method-assign, assignment]
    return parser


def _read_file(path: Path) -> ConfigFile:
    if not path.is_file():
        raise InputError(f"LUIGI_CONFIG_PATH names {path}, which is not a file")
    if path.suffix == ".toml":
        raise InputError(f"{path}: Luigi reads TOML only with LUIGI_CONFIG_PARSER=toml")
    parser = _new_parser()
    try:
        parser.read_file(read_text(path).splitlines())
    except configparser.MissingSectionHeaderError as error:
        problem = f"{error.line.strip()!r} is not in a section. Put the line [{SECTION}] above it"
        raise InputError(f"{path}, line {error.lineno}: {problem}") from None
    except configparser.DuplicateOptionError as error:
        problem = f"[{error.section}] sets {error.option} twice"
        raise InputError(f"{path}, line {error.lineno}: {problem}") from None
    except configparser.DuplicateSectionError as error:
        problem = f"[{error.section}] appears twice. Join the two sections"
        raise InputError(f"{path}, line {error.lineno}: {problem}") from None
    except configparser.ParsingError as error:
        problem = "a line must be a [section], a name = value, or a comment that starts with #"
        raise InputError(f"{path}, line {error.errors[0][0]}: {problem}") from None
    defaults = dict(parser.defaults())
    sections = {SECTION: defaults} | {name: dict(parser[name]) for name in parser.sections()}
    return ConfigFile(path, sections, defaults)


def _check_keys(place: str, keys: list[str], allowed: Collection[str] | None, ours: Collection[str]) -> None:
    """Refuse a key that would have no effect. `allowed` is None for Luigi's own sections."""
    names = [_setting_name(key) for key in keys]
    for key, name in zip(keys, names):
        if names.count(name) > 1:
            raise InputError(f"{place} sets {name} twice")
        if allowed is None:
            if name in ours and not place.endswith("[resources]"):
                raise InputError(f"{place} is Luigi's own section. Put {key} under [{SECTION}]")
        elif name != name.lower() and name.lower() in allowed:
            raise InputError(f"{place} has no setting {key}. Did you mean {key.lower()}?")
        elif name not in allowed:
            raise unknown_name_error(f"{place} has no setting", key, sorted(allowed))


def _check_other_section(
    path: Path, section: str, keys: list[str], allowed: Mapping[str, Collection[str]]
) -> None:
    """Refuse a section that looks like one of ours. Any other may belong to a task of the user's."""
    public = {name.lower(): name for name in (*allowed, *_LUIGI_SECTIONS) if not name.startswith("_")}
    lowered = section.strip().lower()
    similar = difflib.get_close_matches(lowered, public, 1, 0.8)
    similar += [name for name in public if len(lowered) > 2 and lowered in name]
    names = [_setting_name(key) for key in keys]
    has_our_keys = any(difflib.get_close_matches(name, allowed[SECTION], 1, 0.8) for name in names)
    if lowered in public or (similar and has_our_keys):
        raise InputError(f"{path}: there is no section [{section}]. Did you mean [{public[similar[0]]}]?")
    if names and all(name in allowed[SECTION] for name in names):
        log(f"{path}: [{section}] is not used, as no task has that name. [{SECTION}] is for every task.")


def _check_values(place: str, section: str, values: Mapping[str, str]) -> None:
    """Refuse a value that no declaration of its setting accepts."""
    by_task = settings_by_task()
    declared = by_task["Compare"] if section == SECTION else by_task.get(section, [])
    for key, value in values.items():
        fields, errors = [field for field in declared if field.name == _setting_name(key)], []
        for field in fields:
            try:
                parse(field, value)
            except InputError as error:
                errors.append(error)
        if value and errors and len(errors) == len(fields):
            raise InputError(f"{place} {key}: {errors[0]}")


def _resolved_value(place: str, key: str, section: Mapping[str, str], referring: tuple[str, ...] = ()) -> str:
    """Return a key's value, with `${VARIABLE}`, `%(key)s` and `%%` replaced as Luigi does.

    Any other % stays. `referring` holds the keys whose references led here, so that a circle is refused.
    """

    def replace(reference: re.Match[str]) -> str:
        if other := reference["key"]:
            if other not in section or other in (key, *referring):
                raise InputError(f"{place} {key} refers to {reference[0]}, which has no value")
            return _resolved_value(place, other, section, (key, *referring))
        if name := reference["windows"]:
            raise InputError(f"{place} {key}: write ${{{name}}} for a variable, or %% for each % sign")
        if name := reference["braced"] or reference["bare"]:
            if name not in os.environ:
                raise InputError(f"{place} {key} needs the environment variable {name}, which is not set")
            return os.environ[name]
        return "%"

    is_list = _setting_name(key) in _LIST_SETTINGS
    lines = [_without_comment(f"{place} {key}", line, is_list) for line in section[key].splitlines()]
    lines = [line for line in lines if line]
    if len(lines) > 1 and not is_list:
        raise InputError(f"{place} the line {lines[1]!r} is indented, which makes it part of {key}")
    return _REFERENCE.sub(replace, "\n".join(lines))


def _without_comment(place: str, line: str, is_list: bool) -> str:
    """Return one line of a value, without its comment or the quotes around it."""
    if quoted := _QUOTED.fullmatch(line):
        return quoted[quoted.lastindex or 0]
    if line.startswith(('"', "'")) and line.count(line[0]) == 1:
        raise InputError(f"{place}: the quote in {line} is not closed")
    comment_signs = "#" if is_list else "#;"
    if not (comment := re.search(rf"(^|\s+)([{comment_signs}])\2*(\S?)", line)):
        return line
    if comment[1] == " " and comment[3]:  # as in "take #6"
        raise InputError(
            f"{place}: is {line[comment.end(1) :]!r} a comment? If so, put a space after the {comment[2]}. "
            "If not, put quotes around the value"
        )
    return line[: comment.start()]
