"""An encoder's picture tower, as a backbone."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from extractors.backbones.frames import FrameBackbone
from extractors.config import ExtractConfig
from extractors.encoders import find_encoder
from extractors.encoders.files import ModelFiles, find_files
from extractors.encoders.towers import format_of, reporting_bad_files
from extractors.geometry import FULL_COLOUR, Geometry


class EncoderBackbone(FrameBackbone):
    """Gives each frame's vector in the space that it shares with text, not normalised.

    `name` is "encoder:<name>". `weights` is a folder of the model's files, or the weights file in one.
    """

    @classmethod
    def check(cls, name: str, config: ExtractConfig) -> None:
        find_encoder(name)

    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        files = find_files(name, weights, with_weights=weights is not None)
        with reporting_bad_files(files):
            return _in_full_colour(format_of(files).preprocessing(files).geometry)

    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        return cls._from_files(find_files(name, weights, with_weights=weights is not None))

    @classmethod
    def pretrained(cls, name: str, config: ExtractConfig) -> Self:
        return cls._from_files(find_files(name))

    @classmethod
    def _from_files(cls, files: ModelFiles) -> Self:
        with reporting_bad_files(files):
            steps = format_of(files).preprocessing(files)
            tower = format_of(files).picture_tower(files)
            return cls(tower, _in_full_colour(steps.geometry), steps.mean, steps.std)


def _in_full_colour(geometry: Geometry) -> Geometry:
    return replace(geometry, interpolation=geometry.interpolation + FULL_COLOUR)
