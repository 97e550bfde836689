"""Where each video's pixels or ready features are, or what they were before they were deleted."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from extractors.feature_files import ARRAY_SUFFIXES, HDF5_SUFFIXES, list_entries
from extractors.support.errors import ErrorHandler, InputError, abbreviate, fail
from pipeline.datasets.dataset import DRAWN, Dataset
from pipeline.datasets.names import VIDEO_SUFFIXES, check_name, match, video_root, walk
from pipeline.datasets.sentences import subfolder_splits
from pipeline.store.artifacts import key_of
from pipeline.store.ledger import Ledger

KINDS = ("videos", "features")


class Source(NamedTuple):
    path: Path | None  # None if only the ledger knows the video
    entry: str  # within an HDF5 file
    digest: str


@dataclass(frozen=True)
class Sources:
    kind: str  # one of KINDS
    by_video: Mapping[str, Source]
    unused: int  # files or entries that no annotation names


def find_sources(
    dataset: Dataset, kind: str, ledger: Ledger, report: ErrorHandler | None = None, lenient: bool = False
) -> Sources:
    """`kind` may also be auto. Given a `report`, it is told of each video that is left out.

    If `lenient`, a video that was never seen gets a stand-in, and fails like any other bad one.
    """
    kinds = KINDS if kind == "auto" else (kind,)
    listed = {k: found for k in kinds if (found := _list(dataset.folder, k))}
    if len(listed) > 1 and video_root(dataset.folder) == dataset.folder:
        del listed["videos"]  # a stray one
    if len(listed) > 1:
        raise InputError(
            f"{dataset.folder}: has both videos and features. Choose with --source videos or features"
        )
    kind = next(iter(listed), None) or next((k for k in kinds if _recall(dataset, k, ledger, {})), "")
    if not kind:
        raise InputError(f"{dataset.folder}: has no {' or '.join(kinds)}. {_advice(dataset, kinds)}")
    found = listed.get(kind, {})
    names = dataset.videos or list(found)
    for name in () if dataset.videos else names:
        check_name(dataset.folder, name)
    matched = match(names, found, dataset.places.get, report or fail)
    if dataset.titles.get("test") == DRAWN and subfolder_splits(list(matched.values())):
        problem = "its files lie in folders named after splits, but the annotations state none"
        advice = "Name each video with its folder, such as train/a, or add a split column"
        (report or fail)(InputError(f"{dataset.folder}: {problem}. {advice}"))
    digests = ledger.digests([found[name][0] for name in matched.values()])
    sources = {video: Source(*found[name], digests[found[name][0]]) for video, name in matched.items()}
    if gone := [video for video in dataset.videos if video not in sources]:
        known = _recall(dataset, kind, ledger, sources)
        unknown = [video for video in gone if video not in known]
        if unknown and not (report or lenient):
            raise InputError(
                f"{dataset.folder}: {len(unknown):,} of the {len(dataset.videos):,} annotated videos are not "
                f"among its {kind}: {abbreviate(unknown)}. {_advice(dataset, (kind,))}"
                + " Or go on without them: --skip-bad-videos"
                * bool(sources)
            )
        if report:
            for video in unknown:
                report(InputError(f"{dataset.places[video]}: {video} is not among the folder's {kind}"))
        sources |= {video: Source(None, *known[video]) for video in gone if video in known}
    if dataset.sentences:
        _remember(dataset, kind, sources, ledger)
    if lenient:
        sources |= {
            video: Source(None, "", key_of(["absent", video])) for video in gone if video not in sources
        }
    return Sources(kind, dict(sorted(sources.items())), len(found) - len(set(matched.values())))


def _list(folder: Path, kind: str) -> dict[str, tuple[Path, str]]:
    """By the name that annotations are matched to: the file, and the entry within it."""
    if kind == "videos":
        return {name: (path, "") for name, path in walk(video_root(folder), VIDEO_SUFFIXES).items()}
    arrays = {name: (path, "") for name, path in walk(folder / "features", ARRAY_SUFFIXES).items()}
    beside = [*folder.glob("[!.]*"), *folder.glob("features/[!.]*")]
    files = sorted(path for path in beside if path.suffix.lower() in HDF5_SUFFIXES)
    if len(files) + bool(arrays) > 1:
        names = [path.name for path in files] + ["features/"] * bool(arrays)
        raise InputError(
            f"{folder}: has several sets of features ({abbreviate(names)}). Keep one of them in it"
        )
    return {entry: (files[0], entry) for entry in list_entries(files[0])} if files else arrays


def _marks(dataset: Dataset) -> list[str]:
    """A mark for each video's first sentence, by which an edited data set is still recognised."""
    firsts = {sentence.video: sentence.text for sentence in reversed(list(dataset.everything()))}
    return sorted(key_of(pair)[:12] for pair in firsts.items())


def _remember(dataset: Dataset, kind: str, sources: Mapping[str, Source], ledger: Ledger) -> None:
    videos = {video: [source.entry, source.digest] for video, source in sources.items()}
    old = ledger.dataset(dataset.folder, kind)
    if old.get("annotations") != dataset.digest or not videos.items() <= old["videos"].items():
        videos = _own(dataset, old) | videos  # a video taken out of the annotations may come back
        record = {"kind": kind, "annotations": dataset.digest, "marks": _marks(dataset), "videos": videos}
        ledger.remember_dataset(dataset.folder, kind, record)


def _own(dataset: Dataset, record: dict[str, Any]) -> dict[str, list[str]]:
    """A folder's record, unless the folder now holds another data set."""
    if not record or record["annotations"] == dataset.digest:
        return record.get("videos", {})
    marks = set(_marks(dataset))
    same = 2 * len(marks.intersection(record["marks"])) > min(len(marks), len(record["marks"]))
    return record["videos"] if same else {}


def _recall(
    dataset: Dataset, kind: str, ledger: Ledger, present: Mapping[str, Source]
) -> dict[str, list[str]]:
    """What this data set's videos were: by its folder or, if it has moved, by its very annotations.

    Nothing, if the files that are `present` show that the folder now holds another set.
    """
    if any(source.entry for source in present.values()):
        return {}  # one file holds all the features, so what it lacks is not of this set

    def changes(videos: dict[str, list[str]]) -> list[bool]:
        return [videos[video][1] != source.digest for video, source in present.items() if video in videos]

    if own := _own(dataset, ledger.dataset(dataset.folder, kind)):
        changed = changes(own)
        return own if sum(changed) <= max(1, len(changed) / 2) else {}
    twins = [
        r["videos"] for r in ledger.datasets() if (r["kind"], r["annotations"]) == (kind, dataset.digest)
    ]
    twins = [twin for twin in twins if not any(changes(twin))]
    agreed = all(twin.get(video) == twins[0].get(video) for twin in twins for video in dataset.videos)
    return twins[0] if twins and agreed else {}


def _advice(dataset: Dataset, kinds: tuple[str, ...]) -> str:
    folder, benchmark = dataset.folder, dataset.benchmark
    ways = {
        "videos": f"Put the videos in {folder / 'videos'}.",
        "features": f"Put ready features in {folder / 'features.h5'}, or .npy files in features/ beside it.",
    }
    if benchmark:
        ways = {
            "videos": f"Get {benchmark.videos} and put them in {folder / 'videos'}.",
            "features": f"Get {benchmark.features} and put it in {folder}.",
        }
    return " Or: ".join(ways[kind] for kind in kinds)
