"""Reads and writes features in a store: one artifact for each video, and an index of a data set's."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from extractors.feature_files import stored_clips
from extractors.features import ClipFeatures
from extractors.support.errors import InputError, abbreviate
from extractors.support.progress import log
from extractors.video.timeline import without_float_error
from pipeline.store.artifacts import Artifact, PerVideoArtifacts

RANDOM_WEIGHTS = "RANDOM WEIGHTS: the features come from an untrained backbone."
SIMULATED = "SIMULATED FEATURES: scores on them say nothing about the real data set."


def write_features(artifact: Artifact, clips: ClipFeatures, caveat: str, **attributes: str) -> None:
    """Store a video's features. `caveat` is what every result made from them has to say, if anything."""
    with artifact.write() as file:
        file["values"], file["times"] = clips.values, clips.times
        file.attrs.update(duration=clips.duration, caveat=caveat, **attributes)
        file.attrs["digest"] = hashlib.sha256(clips.values.ravel().data).hexdigest()[:24]  # finds copies


def read_features(artifact: Artifact) -> ClipFeatures:
    with artifact.read() as file:
        return stored_clips(file)


@dataclass(frozen=True)
class FeatureIndex:
    """What the later stages need to know of a data set's features, by video, without opening them all."""

    durations: dict[str, float]
    caveats: dict[str, str]
    digests: dict[str, str]
    width: int

    @classmethod
    def read(cls, files: PerVideoArtifacts) -> Self:
        with files.index.read() as file:
            videos, caveats, digests = (file[name].asstr()[()] for name in ("videos", "caveats", "digests"))
            durations = dict(zip(videos, map(without_float_error, file["durations"][()].tolist())))
            return cls(
                durations, dict(zip(videos, caveats)), dict(zip(videos, digests)), int(file.attrs["width"])
            )

    def write(self, files: PerVideoArtifacts) -> None:
        with files.write_index() as file:
            for name in ("durations", "caveats", "digests"):
                file[name] = [getattr(self, name)[video] for video in files.items]
            file.attrs["width"] = self.width

    def all_caveats(self) -> list[str]:
        return sorted(set(self.caveats.values()) - {""})


def check_widths(examples: Mapping[int, str]) -> None:
    """Refuse features of several widths. `examples` names a video of each width."""
    if len(examples) > 1:
        widths = abbreviate([f"{width} for {video}" for width, video in examples.items()])
        raise InputError(f"The features differ in width: {widths}. Each video's must be [clips, width]")


def index_features(files: PerVideoArtifacts) -> None:
    durations, caveats, digests, examples = {}, {}, {}, {}
    for video in files.items:
        with files[video].read() as file:
            durations[video], caveats[video] = file.attrs["duration"], file.attrs["caveat"]
            digests[video], examples[file["values"].shape[1]] = file.attrs["digest"], video
    check_widths(examples)
    index = FeatureIndex(durations, caveats, digests, next(iter(examples)))
    index.write(files)
    for caveat in index.all_caveats():
        log(caveat)
