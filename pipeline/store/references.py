"""What a store's runs are made from, and what in it could not be made again."""

import json
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from extractors.support.errors import DamagedFileError
from extractors.text.word_vectors import GENSIM_NAMES
from extractors.video_encoder import NAMED_WEIGHTS
from pipeline.plans.run import Plan
from pipeline.store.artifacts import EVALUATION, Artifact, open_artifact
from pipeline.store.ledger import Ledger

NEEDS = "needs.h5"
INPUTS = ("timelines", "features", "imported", "pca", "projected", "vectors", "tokens")


def record_needs(plan: Plan, made: Artifact) -> None:
    """In the folder of a model or a run, before the work starts, so that an interrupted one counts too."""
    shelves = [plan.features, plan.projected, *([plan.timelines] if plan.sources.kind == "videos" else [])]
    named = {
        "paths": [plan.model.path.parent, plan.pca.path, plan.vectors.path, plan.tokens.path],
        "indexes": [shelf.index.path for shelf in shelves],
        "shelves": [shelf.folder for shelf in shelves],
    }
    with Artifact(made.path.with_name(NEEDS), {"stage": made.recipe["stage"]}).write() as file:
        for name, paths in named.items():
            file[name] = [path.relative_to(plan.store.root).as_posix() for path in paths]


class References:
    """Wherever a file that would tell is gone or damaged, more is kept."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._recipe_of_shelf, self._files = cache(self._first_recipe), cache(self._read_index)

    def needs(self, folder: Path) -> Iterator[Path]:
        """Of a run or a model: files, and whole folders."""
        try:
            with open_artifact(folder / NEEDS) as file:
                paths, indexes, shelves = (
                    [self.root / name for name in file[part].asstr()[()]]
                    for part in ("paths", "indexes", "shelves")
                )
        except DamagedFileError:
            yield from (self.root / stage for stage in INPUTS)
            yield self._model(folder)
            return
        yield from paths
        for index, shelf in zip(indexes, shelves):
            yield from (index, *(self._files(index) or [shelf]))

    def cannot_be_made_again(self, path: Path) -> bool:
        """Whether what a file was made from is gone."""
        stage = path.relative_to(self.root).parts[0]
        if path.name.startswith("index-"):
            return stage != "projected" and any(map(self.cannot_be_made_again, self._files(path)))
        try:
            if stage == "features":
                weights = self._recipe_of_shelf(path.parent)["weights"]
                return not (
                    self._is_present(path.stem) and (weights in NAMED_WEIGHTS or self._is_present(weights))
                )
            if stage == "imported":
                with open_artifact(path) as file:
                    return not self._is_present(file.attrs.get("source", ""))
            if stage == "vectors":
                source = _recipe(path)["vectors"]
                return source not in GENSIM_NAMES and not self._is_present(source)
        except DamagedFileError:
            return path.exists()
        return stage in ("timelines", "frames", "backbones") and not self._is_present(path.stem)

    def is_indexed(self, features: Path) -> bool:
        """Those of an interrupted extraction are not."""
        return features in self._indexed

    @cached_property
    def _indexed(self) -> set[Path]:
        return {
            path for index in self.root.glob("features/index-*.h5") for path in (index, *self._files(index))
        }

    def _model(self, folder: Path) -> Path:
        if folder.parent == self.root / "models":
            return folder
        try:
            return self.root / "models" / _recipe(folder / EVALUATION)["model"]
        except DamagedFileError:
            return self.root / "models"

    def _read_index(self, index: Path) -> list[Path]:
        try:
            with open_artifact(index) as file:
                return [self.root / name for name in file["files"].asstr()[()]]
        except DamagedFileError:
            return []

    def _first_recipe(self, shelf: Path) -> dict[str, Any]:
        return _recipe(next(shelf.glob("*.h5"), shelf / "none"))

    def _is_present(self, digest: str) -> bool:
        return digest[:32] in self._present

    @cached_property
    def _present(self) -> set[str]:
        return {digest[:32] for digest in Ledger(self.root / "ledger").present()}


def _recipe(path: Path) -> dict[str, Any]:
    with open_artifact(path) as file:
        return json.loads(file.attrs["recipe"])
