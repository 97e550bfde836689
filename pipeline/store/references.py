"""What a store's runs are made from, and what in it could not be made again."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from extractors.backbones import ENCODER_PREFIX
from extractors.support.errors import DamagedFileError
from extractors.text.word_vectors import GENSIM_NAMES
from extractors.video_encoder import NAMED_WEIGHTS
from pipeline.store.artifacts import Artifact, PerVideoArtifacts, Stored, open_artifact, paths_of, read_recipe
from pipeline.store.catalogs import Catalog
from pipeline.store.kinds import EVALUATION, INDEXES, KINDS, NEEDS, made_from
from pipeline.store.ledger import Ledger


def record_needs(root: Path, made: Artifact, used: Iterable[Stored]) -> None:
    """List beside `made` what it is made from. Call this first, so that interrupted work counts too."""
    inputs = [stored for stored in used if stored.recipe["stage"] in made_from(made.recipe["stage"])]
    per_video = [stored for stored in inputs if isinstance(stored, PerVideoArtifacts)]
    lists = {
        "paths": [paths_of(stored)[0] for stored in inputs if isinstance(stored, Artifact)],
        "indexes": [files.index.path for files in per_video],
        "shelves": [files.folder for files in per_video],
    }
    with Artifact(made.path.with_name(NEEDS), {"stage": made.recipe["stage"]}).write() as file:
        for name, paths in lists.items():
            file[name] = [path.relative_to(root).as_posix() for path in paths]


class References:
    """Reads what refers to what. Where a file that would tell is gone or damaged, more is kept."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._recipe_of_folder, self._files = cache(self._first_recipe), cache(self._read_index)

    def needs(self, folder: Path) -> Iterator[Path]:
        """Yield the files and the whole folders that a run or a model is made from."""
        kind = folder.relative_to(self.root).parts[0]
        try:
            with open_artifact(folder / NEEDS) as file:
                paths, indexes, folders = (
                    [self.root / name for name in file[part].asstr()[()]]
                    for part in ("paths", "indexes", "shelves")
                )
        except DamagedFileError:
            yield from (self.root / name for name in made_from(kind) - {"models"})
            paths, indexes, folders = [self._model_of_run(folder)] if kind == "runs" else [], [], []
        yield from (folder, *paths)
        for index, files in zip(indexes, folders):
            yield from (index, *(self._files(index) or [files]))

    def needs_of_index(self, catalog: Path) -> list[Path]:
        """Return the files and the whole folders that a search index is made from."""
        try:
            return Catalog.read(catalog).needs()
        except DamagedFileError:
            return [self.root / name for name in (INDEXES, *made_from(INDEXES))]

    def cannot_be_made_again(self, path: Path) -> bool:
        """Tell whether the user's file that this one was made from is gone."""
        kind = path.relative_to(self.root).parts[0]
        if not KINDS[kind].from_outside:
            return False
        if path.name.startswith("index-"):
            return any(map(self.cannot_be_made_again, self._files(path)))
        try:
            return not all(digest[:32] in self._present for digest in self._sources(kind, path))
        except DamagedFileError:
            return path.exists()

    def _sources(self, kind: str, path: Path) -> set[str]:
        """Return the digests of the user's files that a file was made from."""
        if kind == "features":
            return {path.stem, self._recipe_of_folder(path.parent)["weights"]} - set(NAMED_WEIGHTS)
        if kind in ("imported", "transcripts"):
            with open_artifact(path) as file:
                return {file.attrs["source"]} - {""}
        if kind == "vectors":
            source = read_recipe(path)["vectors"]
            return set() if source in GENSIM_NAMES or source.startswith(ENCODER_PREFIX) else {source}
        return {path.stem}

    @cached_property
    def indexed_features(self) -> set[Path]:
        """The features whose extraction has finished, and their indexes."""
        return {
            path for index in self.root.glob("features/index-*.h5") for path in (index, *self._files(index))
        }

    def _model_of_run(self, folder: Path) -> Path:
        try:
            return self.root / "models" / read_recipe(folder / EVALUATION)["model"]
        except DamagedFileError:
            return self.root / "models"

    def _read_index(self, index: Path) -> list[Path]:
        try:
            with open_artifact(index) as file:
                return [self.root / name for name in file["files"].asstr()[()]]
        except DamagedFileError:
            return []

    def _first_recipe(self, folder: Path) -> dict[str, Any]:
        return read_recipe(next(folder.glob("*.h5"), folder / "none"))

    @cached_property
    def _present(self) -> set[str]:
        return {digest[:32] for digest in Ledger(self.root / "ledger").digests_of_existing_files()}
