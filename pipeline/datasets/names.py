"""Matches the video names of annotations to files, or to the entries of a feature file."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from extractors.errors import InputError, some
from extractors.feature_files import ARRAY_SUFFIXES

VIDEO_SUFFIXES = (
    *(".3gp", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
)


def _without(name: str, suffixes: tuple[str, ...]) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(suffixes) else name


def _spellings(name: str) -> tuple[str, str, str]:
    """From strict to loose: as it is, without extensions, and without the public data sets' affixes."""
    exact = _without(unicodedata.normalize("NFC", name), ARRAY_SUFFIXES)
    bare = _without(exact, VIDEO_SUFFIXES)
    return exact, bare, bare.removeprefix("v_").removesuffix("-cam-002")


def match(names: Iterable[str], candidates: Iterable[str], where: object) -> dict[str, str]:
    """The candidate for each name that has one. A name without a folder may lie in any."""
    tables: list[defaultdict[str, list[str]]] = [defaultdict(list) for _ in range(6)]
    for candidate in candidates:
        for table, spelling in zip(tables, _spellings(candidate) + _spellings(candidate.rpartition("/")[2])):
            table[spelling].append(candidate)
    owners: dict[str, str] = {}
    for name in names:
        found = next((table[key] for table, key in zip(tables, _spellings(name) * 2) if key in table), [])
        if len(found) > 1:
            raise InputError(f"{where}: {name!r} could be any of {some(sorted(found))}. Give its full name")
        if found and owners.setdefault(found[0], name) != name:
            raise InputError(
                f"{where}: {owners[found[0]]!r} and {name!r} both name {found[0]}. Use one spelling"
            )
    return {name: candidate for candidate, name in owners.items()}
