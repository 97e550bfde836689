"""Artifacts: HDF5 files named after a hash of everything that went into them."""

import json
import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py

from extractors.support.atomic import atomic_write
from extractors.support.checksums import BLANK_CHECKSUM, is_damaged, key_of, write_checksum
from extractors.support.errors import DamagedFileError, InputError
from extractors.support.progress import log
from pipeline.store.deferred_error_file import DeferredErrorFile
from pipeline.store.kinds import EVALUATION, TRAINING

FORMAT = 1
DAMAGED = ".damaged"

Recipe = Mapping[str, Any]


@contextmanager
def open_artifact(path: Path) -> Iterator[h5py.File]:
    """Open an artifact for reading. Raises `DamagedFileError` if it is gone, or not as it was written."""
    try:
        if is_damaged(path):
            raise DamagedFileError(path)
        with h5py.File(path, "r", locking=False) as file:
            if (found := file.attrs["format"]) != FORMAT:
                raise InputError(f"{path}: has format {found}; this release reads {FORMAT}")
            yield file
    except FileNotFoundError as error:
        raise DamagedFileError(path, gone=True) from error


def read_recipe(path: Path) -> dict[str, Any]:
    """Return what an artifact says that it was made from."""
    with open_artifact(path) as file:
        return json.loads(file.attrs["recipe"])


def quarantine(path: Path) -> None:
    """Rename a damaged file. It is not deleted: it may be all that is left of a video, or hold edits."""
    with suppress(FileNotFoundError):
        path.rename(path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{DAMAGED}"))
        log(f"{path} is damaged, or belongs elsewhere. It is set aside, and made again.")


@dataclass(frozen=True)
class Artifact:
    path: Path
    recipe: Recipe

    @property
    def key(self) -> str:
        return key_of(self.recipe)

    def exists(self) -> bool:
        return self.path.exists()

    def verify_or_quarantine(self) -> bool:
        """Tell whether the file is there and whole. A damaged one is set aside."""
        try:
            with self.read():
                return True
        except DamagedFileError as error:
            if not error.gone:
                quarantine(self.path)
            return False

    @contextmanager
    def write(self) -> Iterator[h5py.File]:
        with atomic_write(self.path) as aside:
            with DeferredErrorFile(aside) as raw:
                with h5py.File(raw, "w", userblock_size=512) as file:
                    file.attrs["format"] = FORMAT
                    file.attrs["recipe"] = json.dumps(self.recipe, sort_keys=True)
                    yield file
                raw.seek(0)
                raw.write(BLANK_CHECKSUM)
            write_checksum(aside)

    @contextmanager
    def read(self) -> Iterator[h5py.File]:
        with open_artifact(self.path) as file:
            if file.attrs["recipe"] != json.dumps(self.recipe, sort_keys=True):  # another file, by this name
                raise DamagedFileError(self.path)
            yield file


@dataclass(frozen=True)
class PerVideoArtifacts:
    """One artifact for each video, in a folder that every data set with the same recipe shares."""

    root: Path  # of the store
    recipe: Recipe
    items: Mapping[str, str]  # a video's name in the data set: the key of its content
    borrowed: Recipe | None = None  # the recipe of other files that serve as these

    @cached_property
    def folder(self) -> Path:
        recipe = self.borrowed or self.recipe
        return self.root / recipe["stage"] / key_of(recipe)

    @cached_property
    def index(self) -> Artifact:
        """The artifact that lists each video's file, for one data set."""
        recipe = {**self.recipe, "videos": key_of(self.items)}
        return Artifact(self.root / self.recipe["stage"] / f"index-{key_of(recipe)}.h5", recipe)

    def __getitem__(self, video: str) -> Artifact:
        item = self.items[video]
        return Artifact(self.folder / f"{item}.h5", {**(self.borrowed or self.recipe), "video": item})

    def without(self, videos: Collection[str]) -> Self:
        return (
            replace(self, items={v: i for v, i in self.items.items() if v not in videos}) if videos else self
        )

    def missing(self) -> list[str]:
        """Return the videos that have no file. Of several names for one content, only one is given."""
        have = {path.stem for path in self.folder.glob("*.h5")}
        return list({item: video for video, item in self.items.items() if item not in have}.values())

    def verify_or_quarantine(self) -> bool:
        """Tell whether all files are there, and check those that changed after the index was written."""
        if not self.index.verify_or_quarantine():
            return False
        since, folder = self.index.path.stat().st_mtime_ns, f"{self.folder}{os.sep}"
        try:
            times = {v: os.stat(f"{folder}{item}.h5").st_ctime_ns for v, item in self.items.items()}  # noqa: PTH116
        except FileNotFoundError:
            return False
        checks = [self[video].verify_or_quarantine() for video, changed in times.items() if changed > since]
        if checks and all(checks):
            with suppress(OSError):  # a store may be read-only
                os.utime(self.index.path)
        return all(checks)

    @contextmanager
    def write_index(self) -> Iterator[h5py.File]:
        with self.index.write() as file:
            file["videos"] = list(self.items)
            file["files"] = [
                f"{self.folder.parent.name}/{self.folder.name}/{i}.h5" for i in self.items.values()
            ]
            yield file


Stored = Artifact | PerVideoArtifacts
Output = Stored | Path


def path_of(output: Output) -> Path:
    """Return the one file that stands for an output."""
    if isinstance(output, PerVideoArtifacts):
        return output.index.path
    return output if isinstance(output, Path) else output.path


def paths_of(stored: Stored) -> list[Path]:
    """Return the files and folders that belong to an artifact."""
    if isinstance(stored, PerVideoArtifacts):
        return [stored.index.path, stored.folder]
    return [stored.path.parent if stored.path.name in (TRAINING, EVALUATION) else stored.path]


def verify_or_quarantine(output: Output) -> bool:
    """Tell whether an output is there and whole. A damaged one is set aside."""
    if not isinstance(output, Path):
        return output.verify_or_quarantine()
    if output.suffix in (".h5", ".safetensors") and output.exists() and is_damaged(output):
        quarantine(output)
    return output.exists()


@dataclass(frozen=True)
class Store:
    root: Path

    def artifact(self, stage: str, recipe: Recipe) -> Artifact:
        recipe = {"stage": stage, **recipe}
        return Artifact(self.root / stage / f"{key_of(recipe)}.h5", recipe)

    def per_video(self, stage: str, recipe: Recipe, items: Mapping[str, str]) -> PerVideoArtifacts:
        return PerVideoArtifacts(self.root, {"stage": stage, **recipe}, items)
