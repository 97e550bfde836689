"""What a store's runs were made from, and what in it could not be made again."""

import json
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import Damaged
from extractors.extractor import NAMED_WEIGHTS
from extractors.vectors import GENSIM_NAMES
from pipeline.ledger import Ledger
from pipeline.store import key_of, opened


class _Index(NamedTuple):
    path: Path
    recipe: dict[str, Any]
    shelf: str  # the key of its shelf's recipe


class References:
    """Follows the recipes within the artifacts. One that a run needs and that is damaged raises."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._recipe_of_folder = cache(self._first_recipe)

    @cached_property
    def of_runs(self) -> set[Path]:
        """Files, and the folders of models."""
        kept: set[Path] = set()
        models = {
            self.root / "models" / _recipe(path)["model"] for path in self.root.glob("runs/*/*/evaluation.h5")
        }
        recipes = [_recipe(path) for model in models if (path := model / "training.h5").exists()]
        texts = {recipe["text"] for recipe in recipes}
        for path in self.root.glob("tokens/*.h5"):
            recipe = _recipe(path)
            if key_of({name: recipe[name] for name in ("version", "vectors")}) in texts:
                kept |= {path, self.root / "vectors" / f"{recipe['vectors']}.h5"}
        shelves = {recipe["features"] for recipe in recipes}
        for index in self._indexes["projected"]:
            if index.shelf in shelves:
                kept.update(self._behind(index))
        return kept | models

    def cannot_be_made_again(self, path: Path) -> bool:
        """Whether what a file was made from is gone. In doubt, it is."""
        stage = path.relative_to(self.root).parts[0]
        try:
            if path.name.startswith("index-"):
                return stage != "projected" and any(map(self.cannot_be_made_again, self._files(path)))
            if stage == "features":
                weights = self._recipe_of_folder(path.parent)["weights"]
                return not self._is_present(path.stem) or not (
                    weights in NAMED_WEIGHTS or self._is_present(weights)
                )
            if stage in ("timelines", "frames", "backbones"):
                return not self._is_present(path.stem)
            if stage == "imported":
                with opened(path) as file:
                    return not self._is_present(file.attrs.get("source", ""))
            if stage == "vectors":
                source = _recipe(path)["vectors"]
                return source not in GENSIM_NAMES and not self._is_present(source)
        except Damaged:
            return path.exists()
        return False

    def _behind(self, projected: _Index) -> Iterator[Path]:
        """An index of projected features, and all that led to it."""
        files, pca = self._files(projected.path), self.root / "pca" / f"{projected.recipe['pca']}.h5"
        yield from (projected.path, pca, *files)
        for stage in ("features", "imported", "timelines"):
            for index in self._indexes[stage]:
                if index.recipe["videos"] == projected.recipe["videos"] and (
                    stage == "timelines" or not pca.exists() or index.shelf == _recipe(pca)["features"]
                ):
                    yield from (index.path, *self._files(index.path))
                    yield from self.root.glob(f"backbones/{index.recipe.get('weights', 'none')}.*")

    @cached_property
    def _indexes(self) -> dict[str, list[_Index]]:
        def read(path: Path) -> _Index:
            recipe = _recipe(path)
            return _Index(path, recipe, key_of({n: value for n, value in recipe.items() if n != "videos"}))

        stages = ("timelines", "features", "imported", "projected")
        return {stage: [*map(read, self.root.glob(f"{stage}/index-*.h5"))] for stage in stages}

    def _files(self, index: Path) -> list[Path]:
        with opened(index) as file:
            return [self.root / name for name in file["files"].asstr()[()]]

    def _first_recipe(self, shelf: Path) -> dict[str, Any]:
        return _recipe(next(shelf.glob("*.h5"), shelf / "none"))

    def _is_present(self, digest: str) -> bool:
        return digest[:32] in self._present

    @cached_property
    def _present(self) -> set[str]:
        return {digest[:32] for digest in Ledger(self.root / "ledger").present()}


def _recipe(path: Path) -> dict[str, Any]:
    with opened(path) as file:
        return json.loads(file.attrs["recipe"])
