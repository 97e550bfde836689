"""Feature artifacts: one for each video, and an index of a data set's."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from extractors.feature_files import stored_clips
from extractors.features import ClipFeatures
from extractors.support.errors import DamagedFileError, InputError, abbreviate
from extractors.support.progress import log
from extractors.video.timeline import without_float_error
from pipeline.store.artifacts import Artifact, PerVideoArtifacts

RANDOM_WEIGHTS = "RANDOM WEIGHTS: the features come from an untrained backbone."
SIMULATED = "SIMULATED FEATURES: scores on them say nothing about the real data set."


def write_features(artifact: Artifact, clips: ClipFeatures, caveat: str, **attributes: str) -> None:
    """`caveat` is what every result made from these features has to say, if anything."""
    with artifact.write() as file:
        file["values"], file["times"] = clips.values, clips.times
        file.attrs.update(duration=clips.duration, caveat=caveat, **attributes)
        file.attrs["digest"] = _digest(clips)  # finds copies


def read_features(artifact: Artifact) -> ClipFeatures:
    with artifact.read() as file:
        clips = stored_clips(file)
        if not file.userblock_size and file.attrs["digest"] != _digest(clips):  # stored without a seal
            raise DamagedFileError(artifact.path)
        return clips


def _digest(clips: ClipFeatures) -> str:
    return hashlib.sha256(clips.values.ravel().data).hexdigest()[:24]


@dataclass(frozen=True)
class FeatureIndex:
    """What the later stages need to know of a data set's features, by video, without opening them all."""

    durations: dict[str, float]
    caveats: dict[str, str]
    digests: dict[str, str]
    width: int

    @classmethod
    def read(cls, shelf: PerVideoArtifacts) -> Self:
        with shelf.index.read() as file:
            videos, caveats, digests = (file[name].asstr()[()] for name in ("videos", "caveats", "digests"))
            durations = dict(zip(videos, map(without_float_error, file["durations"][()].tolist())))
            return cls(
                durations, dict(zip(videos, caveats)), dict(zip(videos, digests)), int(file.attrs["width"])
            )

    def write(self, shelf: PerVideoArtifacts) -> None:
        with shelf.write_index() as file:
            for name in ("durations", "caveats", "digests"):
                file[name] = [getattr(self, name)[video] for video in shelf.items]
            file.attrs["width"] = self.width

    def all_caveats(self) -> list[str]:
        return sorted(set(self.caveats.values()) - {""})


def check_widths(videos: Mapping[int, str]) -> None:
    """`videos` has an example of each width."""
    if len(videos) > 1:
        found = abbreviate([f"{width} for {video}" for width, video in videos.items()])
        raise InputError(f"The features differ in width: {found}. Each video's must be [clips, width]")


def index_features(shelf: PerVideoArtifacts) -> None:
    durations, caveats, digests, widths = {}, {}, {}, {}
    for video in shelf.items:
        with shelf[video].read() as file:
            attrs = file.attrs
            durations[video], caveats[video], digests[video] = (
                attrs["duration"],
                attrs["caveat"],
                attrs["digest"],
            )
            widths[file["values"].shape[1]] = video
    check_widths(widths)
    index = FeatureIndex(durations, caveats, digests, next(iter(widths)))
    index.write(shelf)
    for caveat in index.all_caveats():
        log(caveat)
