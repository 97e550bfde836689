"""A user's folder as a data set: which files are the annotations, and each sentence's split."""

import re
import statistics
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from extractors.errors import InputError, Report, reporting, some
from extractors.limits import check_sentence
from pipeline.datasets.annotations import SUFFIXES, charades_tables, read_annotations
from pipeline.datasets.dataset import DRAWN, Dataset, Stamp, hold_out, stamp, with_validation
from pipeline.datasets.names import VIDEO_SUFFIXES, bare, check_name, video_root, walk
from pipeline.datasets.sentences import FRAMES_ADVICE, SPLIT_OF, Sentence, subfolder_splits, video_name
from pipeline.datasets.subtitles import SUBTITLE_SUFFIXES, read_subtitles

TEST_SHARE = 0.2  # of the videos, when the annotations state no split
LONG = 1800  # a typical duration above this, with only whole numbers, is as likely to be frames as seconds
_STEMS = {**SPLIT_OF, "val_1": "val", "val_2": "test"}
_LANGUAGE = re.compile(r"\.[a-z]{2}(-\w{2,4})?$")


def open_folder(folder: Path, fps: float) -> Dataset:
    """Files with the documented names come first. Without them, any table in the folder, or subtitles."""
    tables = [p for p in sorted(folder.iterdir()) if _is_table(p)]
    named = [p for p in tables if p.stem.lower() in ("annotations", *_STEMS)]
    if named and all(map(_role, named)):  # val_set.csv belongs with train.csv and test.csv
        named = list(filter(_role, tables))
    subtitles = {} if named else _subtitles(folder)
    stamps = tuple((video, stamp(path)) for video, path in subtitles.items())
    return _read(folder.resolve().name, folder, tuple(map(stamp, named or tables)), bool(named), stamps, fps)


def _is_table(path: Path) -> bool:
    if path.name.startswith((".", "~$")) or not path.is_file() or path in charades_tables(path.parent):
        return False
    return path.suffix.lower() in SUFFIXES or path.match("charades_sta_*.txt")


def _subtitles(folder: Path) -> dict[str, Path]:
    """By the video that each is beside: a.srt, a.mp4.srt or a.en.srt for a.mp4."""
    files, found = walk(video_root(folder), (*SUBTITLE_SUFFIXES, *VIDEO_SUFFIXES)), dict[str, Path]()
    videos = {bare(name) for name in files if name.lower().endswith(VIDEO_SUFFIXES)}
    for name in sorted(name for name in files if name.lower().endswith(SUBTITLE_SUFFIXES)):
        stem = name.rpartition(".")[0]
        video = video_name(stem if bare(stem) in videos else _LANGUAGE.sub("", stem))
        if found.setdefault(video, files[name]) != files[name]:
            raise InputError(f"{found[video]} and {files[name].name} are both about {video}. Keep one")
    return found


@lru_cache(maxsize=2)
def _read(
    name: str,
    folder: Path,
    tables: tuple[Stamp, ...],
    named: bool,
    subtitles: tuple[tuple[str, Stamp], ...],
    fps: float,
) -> Dataset:
    problems: list[InputError] = []
    files = {
        path: _collect(read_annotations(path, fps, problems.append), problems.append) for path, _ in tables
    }
    if subtitles and (
        rivals := [path.name for path, rows in files.items() if rows or path.suffix.lower() != ".json"]
    ):
        raise InputError(
            f"{folder}: has both {some(rivals)} and subtitles. "
            "Name the table annotations to use it, or move it away"
        )
    passed_over = ""
    if not named and not any(files.values()):  # the folder's tables are about something else, or need mending
        files, passed_over, problems = {}, "".join(f"\n  {problem}" for problem in problems[:5]), []
    if subtitles:
        readers = (read_subtitles(path, video, problems.append) for video, (path, _) in subtitles)
        files[folder] = [row for reader in readers for row in _collect(reader, problems.append)]
    roles = {path: None if subtitles else _role(path) for path in files}
    if len(files) > 1 and (None in roles.values() or len(set(roles.values())) < len(files)):
        names = some([path.name for path in files])
        raise InputError(f"{folder}: has {names}. Keep one annotations file, or one file for each split")
    sentences: dict[str, list[Sentence]] = {}
    titles = {role: path.stem for path, role in roles.items() if role}
    for path, rows in files.items():
        if not rows and not problems:
            problems.append(InputError(f"{path}: holds no sentence"))
        if not fps and _could_be_frames(rows):
            problem = (
                "the durations are long and every time is a whole number, so they could be frames or seconds"
            )
            problems.append(InputError(f"{rows[0].place}: {problem}. {FRAMES_ADVICE}, or 1 for seconds"))
        if len(files) == 1 and not named and any(row.split for row in rows):
            roles[path], titles = None, {}  # its rows know better than a word in its name
        rows = rows if roles[path] else _by_subfolder(rows)
        if rows and not roles[path] and not any(row.split for row in rows):
            sentences["train"], sentences["test"] = hold_out(rows, TEST_SHARE, "test")
            titles["test"] = DRAWN
            continue
        for row in rows:
            with reporting(problems.append):
                sentences.setdefault(_split(row, roles[path], path), []).append(row)
    return with_validation(
        Dataset(
            name, folder, sentences, titles, problems=tuple(problems), hint=passed_over, unit_given=bool(fps)
        )
    )


def _collect(rows: Iterator[Sentence], report: Report) -> list[Sentence]:
    """Those up to a fault that ends the reading."""
    read = []
    with reporting(report):
        for row in rows:
            with reporting(report):
                check_name(row.place, row.video)
                check_sentence(row.place, row.text)
                read.append(row)
    return read


def _role(path: Path) -> str | None:
    """The split that a file's name says it holds, as in train.csv or yc2_val.json."""
    words = re.findall(r"[a-z]+", path.stem.lower())
    splits = {SPLIT_OF[word] for word in words if word in SPLIT_OF}
    if splits == {"test"} and "iid" in words:
        return "test_iid"
    return _STEMS.get(path.stem.lower(), splits.pop() if len(splits) == 1 else None)


def _split(row: Sentence, role: str | None, path: Path) -> str:
    if not (split := role or row.split):
        raise InputError(f"{row.place}: {row.video} has no split, though other videos have")
    if row.split and not split.startswith(row.split) and (path.stem, row.split) != ("val_2", "val"):
        raise InputError(f"{row.place}: {row.video} is marked {row.split}, in the file of the {role} split")
    return split


def _by_subfolder(rows: list[Sentence]) -> list[Sentence]:
    splits = subfolder_splits([row.video for row in rows])
    if not splits or any(row.split for row in rows):
        return rows
    return [row._replace(split=split) for row, split in zip(rows, splits)]


def _could_be_frames(rows: Sequence[Sentence]) -> bool:
    durations = [row.duration for row in rows if row.duration]
    numbers = [*durations, *(time for row in rows for time in row.span or ())]
    return bool(durations) and statistics.median(durations) > LONG and all(n == int(n) for n in numbers)
