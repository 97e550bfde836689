"""Finds a folder's files, and matches the annotations' video names to them or to a feature file's entries."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import unquote

from extractors.feature_files import ARRAY_SUFFIXES
from extractors.support.errors import ErrorHandler, InputError, abbreviate, fail

VIDEO_SUFFIXES = (
    *(".3gp", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
)

_NO_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def _without(name: str, suffixes: tuple[str, ...]) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(suffixes) else name


def video_root(folder: Path) -> Path:
    return next((own for name in ("videos", "Videos") if (own := folder / name).is_dir()), folder)


def walk(root: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """By their paths from `root`. Hidden folders are left out, and so is a store."""
    found = {}
    for parent, folders, names in os.walk(root, followlinks=True):
        folder = Path(parent)
        folders[:] = [n for n in folders if not n.startswith(".") and not (folder / n / "ledger").is_dir()]
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        for name in names:
            if name.lower().endswith(suffixes) and not name.startswith("._") and (folder / name).exists():
                found[prefix + name] = folder / name
    return found


def check_name(where: object, name: str) -> None:
    if _NO_TEXT.search(name):
        raise InputError(f"{where}: the name {name!a} is not UTF-8 text")


def strip_extensions(name: str) -> str:
    return _without(_without(name, ARRAY_SUFFIXES), VIDEO_SUFFIXES)


def name_in_address(address: str) -> str:
    """The file's name in a URL or in a path of another machine. A relative path is kept whole."""
    address = address.replace("\\", "/")
    if re.match(r"\w{2,}:/", address):
        return unquote(address.partition("?")[0]).rpartition("/")[2]
    return address.rpartition("/")[2] if re.match(r"/|\.\./|\w:/", address) else address


@lru_cache(maxsize=4)  # a name is mostly asked for several times in a row
def _spellings(name: str) -> tuple[str, str, str]:
    """From strict to loose: as it is, without extensions, and without the public data sets' affixes."""
    exact = _without(unicodedata.normalize("NFC", name), ARRAY_SUFFIXES)
    plain = _without(exact, VIDEO_SUFFIXES)
    return exact, plain, plain.removeprefix("v_").removesuffix("-cam-002")


def match(
    names: Iterable[str],
    candidates: Iterable[str],
    where: Callable[[str], object],
    report: ErrorHandler = fail,
) -> dict[str, str]:
    """The candidate for each name that has one. A name without a folder may lie in any."""
    known = set(candidates)

    @cache
    def tables() -> list[defaultdict[str, list[str]]]:
        made: list[defaultdict[str, list[str]]] = [defaultdict(list) for _ in range(6)]
        for candidate in known:
            for table, spelling in zip(
                made, _spellings(candidate) + _spellings(candidate.rpartition("/")[2])
            ):
                table[spelling].append(candidate)
        return made

    def fitting(name: str) -> list[str]:
        keys = [
            *zip(tables(), _spellings(name) * 2),
            *zip(tables(), _spellings(name.removeprefix("videos/"))),
        ]
        return sorted(next((table[key] for table, key in keys if key in table), []))

    owners: dict[str, str] = {}
    matched = {}
    for name in names:
        found = [name] if name in known else fitting(name)
        if len(found) > 1:
            report(
                InputError(f"{where(name)}: {name!r} could be any of {abbreviate(found)}. Give its full name")
            )
        elif found and owners.setdefault(found[0], name) != name:
            problem = f"{owners[found[0]]!r} and {name!r} both name {found[0]}. Use one spelling"
            report(InputError(f"{where(name)}: {problem}"))
        if found:
            matched[name] = found[0]
    return matched
