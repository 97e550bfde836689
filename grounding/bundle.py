"""A model bundle: a folder with all that it takes to go from a video and words to spans."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from extractors.atomic import write_text
from extractors.config import DecodeConfig, ExtractConfig
from extractors.errors import InputError, blaming
from extractors.extractor import Extractor
from extractors.signature import Signature

FORMAT = 1
MANIFEST = "model.json"  # written last, so it marks the folder as whole
WEIGHTS, VECTORS, PCA_FILE = "weights.safetensors", "vectors.h5", "pca.h5"


@dataclass(frozen=True)
class Manifest:
    method: str
    settings: dict[str, Any]
    dataset: str
    features: dict[str, Any]  # the recipe of the features that it was trained on
    feature_width: int  # before PCA
    signature: dict[str, Any] | None  # of ready features, which do not say what made them
    backbone_file: str  # in the bundle; empty for weights that have a name
    caveats: list[str]  # what every answer has to say

    @property
    def extractor(self) -> Extractor | None:
        """None if the features came ready."""
        recipe = self.features
        if recipe["stage"] != "features":
            return None
        return Extractor(
            recipe["backbone"], recipe["weights"], DecodeConfig.pick(recipe), ExtractConfig.pick(recipe)
        )

    def check_rows(self, values: np.ndarray, where: object) -> None:
        if values.shape[1] != self.feature_width:
            raise InputError(
                f"{where}: the features are {values.shape[1]} wide; the model's were {self.feature_width}"
            )
        if self.signature and (reason := Signature(**self.signature).objection(values)):
            raise InputError(
                f"{where}: these are not from the extractor that the model was trained on: {reason}"
            )

    def check_recipe(self, recipe: dict[str, Any], where: object) -> None:
        """Of features that say how they were made. Versions and precision only change the last digits."""
        own = self.features
        if own["stage"] == recipe["stage"] == "imported":
            return
        names = ("stage",) if own["stage"] != recipe["stage"] else own.keys() | recipe.keys()
        ignored = ("video", "timelines", "precision", "version")
        if differing := [
            name for name in sorted(names) if name not in ignored and own.get(name) != recipe.get(name)
        ]:
            changes = "; ".join(f"{name} is {recipe.get(name)}, not {own.get(name)}" for name in differing)
            raise InputError(
                f"{where}: these are not from the extractor that the model was trained on: {changes}"
            )

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST, json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder}: is no model bundle. Give a run's folder, or the model/ within it")
        with blaming(path, "is damaged", ValueError, KeyError, TypeError, OSError):
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise InputError(f"{path}: has format {content['format']}; this release reads {FORMAT}")
            manifest = cls(**{field.name: content[field.name] for field in fields(cls)})
            _ = manifest.extractor, manifest.settings["max_sentences"]  # raise here, not at a query
            return manifest
