"""Recognises train, val and test in values, in column titles and in the names of files and folders."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from extractors.support.errors import InputError
from pipeline.csv_files import Columns, plain_title

_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_SPLIT_OF_WORD = {word: split for split, words in _WORDS.items() for word in words}
SPLIT_OF_STEM = {**_SPLIT_OF_WORD, "val_1": "val", "val_2": "test"}  # the last two are ActivityNet's files
_ANY_WORD = "|".join(_SPLIT_OF_WORD)
_SPLIT_FOLDER = re.compile(rf"({_ANY_WORD})([_ -]?(set|split|data|videos?|clips))?")
_SPLIT_TITLE = re.compile(r"(\w+_)?(fold|split|subset|set|partition|phase|stage|usage)s?(_\w+)?")
_SPLIT_FLAG = re.compile(rf"((is|in|for)_?)?({_ANY_WORD}|hold_?out|held_?out)(_?set)?")
_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "y", "n", "x", ""}


def split_name(word: object) -> str:
    """Return train, val or test for a word such as "Validation". Raises ValueError for any other word."""
    if split := _SPLIT_OF_WORD.get(str(word).lower()):
        return split
    raise ValueError(f"split {word!r} is none of train, val and test")


def stated_split(entry: Mapping[str, object], columns: Columns) -> str | None:
    """Return the split of a JSON object, if it has a key for that."""
    keys = [columns.chosen["split"]] if "split" in columns.chosen else ["split", "subset", "set", "partition"]
    values = {plain_title(key): value for key, value in entry.items()}
    return next((split_name(values[key]) for key in keys if key in values), None)


def split_of_file(path: Path) -> str | None:
    """Return the split that a file's name says it holds, as in train.csv or yc2_val.json."""
    words = re.findall(r"[a-z]+", path.stem.lower())
    splits = {_SPLIT_OF_WORD[word] for word in words if word in _SPLIT_OF_WORD}
    if splits == {"test"} and "iid" in words:
        return "test_iid"
    return SPLIT_OF_STEM.get(path.stem.lower(), splits.pop() if len(splits) == 1 else None)


def subfolder_splits(names: Sequence[str]) -> list[str | None]:
    """Return for each video the split that its folder is named after, or None.

    The list is empty if the folders do not divide the videos into splits.
    """
    splits = [_split_of_folder(name) for name in names]
    distinct = set(splits)
    return splits if len(distinct) > 1 and ("test" in distinct or len(distinct - {None}) > 1) else []


def _split_of_folder(name: str) -> str | None:
    folders = map(_SPLIT_FOLDER.fullmatch, name.lower().split("/")[:-1])
    return next((_SPLIT_OF_WORD[folder[1]] for folder in folders if folder), None)


def check_hidden_splits(place: str, records: Sequence[Mapping[str, object]], used: set[str]) -> None:
    """Refuse an unknown column or key that holds the splits, since test videos would be trained on."""
    for name in dict.fromkeys(name for record in records for name in record if name not in used):
        cells = (record.get(name, "") for record in records)
        values = {str(cell).strip().lower() for cell in cells if isinstance(cell, str | int)}
        if len(values) < 2:
            continue
        splits = {_SPLIT_OF_WORD[value] for value in values if value in _SPLIT_OF_WORD}
        other_values = values - _SPLIT_OF_WORD.keys() - {""}
        problem = f"{place}: the column {name} seems to hold the splits"
        if (
            (len(splits) > 1 and len(other_values) <= 2)
            or (splits == {"test"} and not other_values)
            or (splits and _SPLIT_TITLE.fullmatch(name))
        ):
            raise InputError(f"{problem}. Name it split, or give --columns split={name}")
        if _SPLIT_FLAG.fullmatch(name) and values <= _YES_OR_NO:
            raise InputError(f"{problem}. Replace it with a column named split that holds train, val or test")
