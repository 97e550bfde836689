"""Artifacts: HDF5 files named after a hash of everything that went into them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py

from extractors.atomic import writing
from extractors.errors import InputError, blaming

FORMAT = 1

Recipe = Mapping[str, Any]


def key_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Artifact:
    path: Path
    recipe: Recipe

    @property
    def key(self) -> str:
        return key_of(self.recipe)

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def write(self) -> Iterator[h5py.File]:
        # No lock is needed on a file that only we know of, and many network file systems have none.
        with writing(self.path) as aside, h5py.File(aside, "w", locking=False) as file:
            file.attrs["format"] = FORMAT
            file.attrs["recipe"] = json.dumps(self.recipe, sort_keys=True)
            yield file

    @contextmanager
    def read(self) -> Iterator[h5py.File]:
        with blaming(self.path, "cannot be read; delete it, and the same command makes it again", OSError):
            file = h5py.File(self.path, "r", locking=False)
        with file:
            if file.attrs.get("format") != FORMAT:
                raise InputError(
                    f"{self.path}: has format {file.attrs.get('format')}; this release reads {FORMAT}"
                )
            yield file


@dataclass(frozen=True)
class Shelf:
    """One artifact for each video, in a folder that every data set with the same recipe shares."""

    folder: Path
    recipe: Recipe
    items: Mapping[str, str]  # a video's name in the data set: the key of its content
    index_folder: Path

    @cached_property
    def index(self) -> Artifact:
        """Says which file is whose, for one data set."""
        recipe = {**self.recipe, "videos": key_of(self.items)}
        return Artifact(self.index_folder / f"index-{key_of(recipe)}.h5", recipe)

    def __getitem__(self, video: str) -> Artifact:
        item = self.items[video]
        return Artifact(self.folder / f"{item}.h5", {**self.recipe, "video": item})

    def missing(self) -> list[str]:
        """The videos still to do. Of several names for one content, only one."""
        have = {path.stem for path in self.folder.glob("*.h5")}
        return list({item: video for video, item in self.items.items() if item not in have}.values())

    def exists(self) -> bool:
        return self.index.exists() and not self.missing()

    @contextmanager
    def write_index(self) -> Iterator[h5py.File]:
        with self.index.write() as file:
            file["videos"] = list(self.items)
            file["files"] = [
                f"{self.folder.parent.name}/{self.folder.name}/{i}.h5" for i in self.items.values()
            ]
            yield file


@dataclass(frozen=True)
class Store:
    root: Path

    def artifact(self, stage: str, recipe: Recipe) -> Artifact:
        recipe = {"stage": stage, **recipe}
        return Artifact(self.root / stage / f"{key_of(recipe)}.h5", recipe)

    def shelf(self, stage: str, recipe: Recipe, items: Mapping[str, str]) -> Shelf:
        recipe = {"stage": stage, **recipe}
        return Shelf(self.root / stage / key_of(recipe), recipe, items, self.root / stage)
