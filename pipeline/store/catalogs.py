"""Catalogs: for one folder of videos, the list of what its search index holds.

An index is a catalog and some segments. A segment holds the shortlist's vectors for many videos, and never
changes. The catalog is replaced in one step once its segments are there, so a reader sees a whole index.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from extractors.support.checksums import key_of
from pipeline.store.artifacts import Artifact, PerVideoArtifacts, Recipe, open_artifact
from pipeline.store.kinds import INDEXES

Stamps = dict[str, list[int]]  # by video: the size and times of its file


def catalog_artifact(root: Path, folder: Path, recipe: Recipe) -> Artifact:
    """Name a folder's catalog. A folder has one for each way of making its features."""
    recipe = {"stage": INDEXES, **recipe}
    return Artifact(root / INDEXES / f"catalog-{_folder_key(folder)}-{key_of(recipe)}.h5", recipe)


def catalog_paths(root: Path, folder: Path | None = None) -> list[Path]:
    """Return the catalogs of a folder, or of all folders. The one that was indexed last comes first."""
    paths = root.glob(f"{INDEXES}/catalog-{_folder_key(folder) if folder else '*'}-*.h5")
    return sorted(paths, key=lambda path: -path.stat().st_mtime_ns)


def _folder_key(folder: Path) -> str:
    return key_of(str(folder.resolve()))


@dataclass(frozen=True)
class Catalog:
    root: Path  # of the store
    recipe: dict[str, Any]  # has the recipe of the `features`, and the `encoder` if there is one
    folder: str
    source: str  # videos or features
    options: dict[str, str]  # the settings that index the folder in this way again
    stamps: Stamps  # of every video, bad ones too
    contents: dict[str, str]  # by good video: the key of its features
    segments: dict[str, list[str]]  # by a segment's key: the contents in it
    caveats: list[str]
    earlier_stages: list[str]  # other files and folders of the store that indexing again needs
    reference: np.ndarray  # [R, E]: the encoder's vectors of the reference sentences; empty if there is none

    @property
    def features(self) -> PerVideoArtifacts:
        return PerVideoArtifacts(self.root, self.recipe["features"], self.contents)

    def segment(self, key: str) -> Artifact:
        return segment_artifact(self.root, self.recipe, self.segments[key])

    def needs(self) -> list[Path]:
        """Return what `paraground gc` has to keep for this index."""
        features = [self.features.folder / f"{content}.h5" for content in self.contents.values()]
        segments = [self.segment(key).path for key in self.segments]
        return [*features, *segments, *(self.root / name for name in self.earlier_stages)]

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_artifact(path) as file:
            listed, recipe = json.loads(file["listed"][()].tobytes()), json.loads(file.attrs["recipe"])
            return cls(path.parents[1], recipe, reference=file["reference"][()], **listed)

    def write(self, artifact: Artifact) -> None:
        listed = {name: value for name, value in vars(self).items() if name not in _NOT_LISTED}
        with artifact.write() as file:
            file["listed"] = np.frombuffer(json.dumps(listed).encode(), np.uint8)
            file["reference"] = self.reference


_NOT_LISTED = ("root", "recipe", "reference")


def segment_artifact(root: Path, recipe: Recipe, contents: list[str]) -> Artifact:
    recipe = {**recipe, "contents": key_of(contents)}
    return Artifact(root / INDEXES / f"{key_of(recipe)}.h5", recipe)
