"""Feature artifacts: one for each video, and an index of a data set's."""

from collections.abc import Sequence

from extractors.errors import InputError
from extractors.features import ClipFeatures
from extractors.progress import tell
from pipeline.store import Artifact, Shelf

RANDOM_WEIGHTS = "RANDOM WEIGHTS: the features come from an untrained backbone."
SIMULATED = "SIMULATED FEATURES: scores on them say nothing about the real data set."


def write_features(artifact: Artifact, clips: ClipFeatures, caveat: str, **attributes: str) -> None:
    """`caveat` is what every result made from these features has to say, if anything."""
    with artifact.write() as file:
        file["values"], file["times"] = clips.values, clips.times
        file.attrs.update(duration=clips.duration, caveat=caveat, **attributes)


def read_features(artifact: Artifact) -> ClipFeatures:
    with artifact.read() as file:
        return ClipFeatures(file["values"][()], file["times"][()], float(file.attrs["duration"]))


class FeatureIndex:
    """What the later stages need to know of a data set's features without opening them all."""

    def __init__(self, shelf: Shelf) -> None:
        with shelf.index.read() as file:
            videos = file["videos"].asstr()[()]
            self.durations: dict[str, float] = dict(zip(videos, file["durations"][()].tolist()))
            self.caveats: dict[str, str] = dict(zip(videos, file["caveats"].asstr()[()]))
            self.width = int(file.attrs["width"])

    def all_caveats(self) -> list[str]:
        return sorted(set(self.caveats.values()) - {""})


def index_features(shelf: Shelf) -> None:
    durations, caveats, widths = [], [], {}
    for video in shelf.items:
        with shelf[video].read() as file:
            durations.append(file.attrs["duration"])
            caveats.append(file.attrs["caveat"])
            widths[file["values"].shape[1]] = video
    if len(widths) > 1:
        found = ", ".join(f"{width} for {video}" for width, video in list(widths.items())[:3])
        raise InputError(f"The features differ in width: {found}. Each video's must be [clips, width]")
    write_index(shelf, durations, caveats, next(iter(widths)))
    for caveat in set(caveats) - {""}:
        tell(caveat)


def write_index(shelf: Shelf, durations: Sequence[float], caveats: Sequence[str], width: int) -> None:
    with shelf.write_index() as file:
        file["durations"], file["caveats"], file.attrs["width"] = durations, caveats, width
