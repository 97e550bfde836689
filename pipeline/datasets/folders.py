"""A user's folder as a data set: which files are the annotations, and each sentence's split."""

import re
import statistics
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from extractors.support.errors import ErrorHandler, InputError, abbreviate, reporting_errors
from extractors.support.limits import check_sentence
from pipeline.csv_files import FRAMES_ADVICE
from pipeline.datasets.dataset import DRAWN, Dataset, Stamp, hold_out, stamp, with_validation
from pipeline.datasets.names import VIDEO_SUFFIXES, check_name, strip_extensions, video_root, walk
from pipeline.datasets.readers.annotations import is_annotation_file, read_annotations
from pipeline.datasets.readers.charades import is_charades_table
from pipeline.datasets.readers.elan import read_eaf
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.readers.subtitles import SUBTITLE_SUFFIXES, read_subtitles, video_of_subtitles
from pipeline.datasets.sentences import SPLIT_OF, Sentence, choose_columns, subfolder_splits

TEST_SHARE = 0.2  # of the videos, when the annotations state no split
LONG = 1800  # a typical duration above this, with only whole numbers, is as likely to be frames as seconds
_STEMS = {**SPLIT_OF, "val_1": "val", "val_2": "test"}


def open_folder(folder: Path, fps: float = 0, columns: str = "") -> Dataset:
    """Files with the documented names come first. Without them, any table, or a file beside each video.

    `fps` and `columns` are the values of --annotation-fps and --columns.
    """
    files = [path for path in sorted(folder.iterdir()) if _is_users_file(path)]
    tables = [path for path in files if is_annotation_file(path, choose_columns(columns))]
    named = [p for p in tables if p.stem.lower() in ("annotations", *_STEMS)]
    named = named or [path for path in files if path.name.lower() == "annotations.txt"]
    split_lists = [path for path in files if path.suffix.lower() == ".txt" and path.stem.lower() in _STEMS]
    if named and all(map(_role, named)):  # val_set.csv belongs with train.csv and test.csv
        named = list(filter(_role, tables))
    subtitles = {} if named else _beside_videos(folder, SUBTITLE_SUFFIXES)
    if not subtitles and not named and all(path.suffix.lower() == ".json" for path in tables):
        subtitles = _beside_videos(folder, (".eaf",))
    return _read(
        folder.resolve().name,
        folder,
        tuple(map(stamp, named or tables)),
        bool(named),
        tuple(stamp(path) for path in sorted({*tables, *split_lists}) if named and path not in named),
        tuple((video, stamp(path)) for video, path in subtitles.items()),
        fps,
        columns,
    )


def _is_users_file(path: Path) -> bool:
    return not path.name.startswith((".", "~$")) and path.is_file() and not is_charades_table(path)


def _beside_videos(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files with these suffixes, by the video that each is about."""
    files, found = walk(video_root(folder), (*suffixes, *VIDEO_SUFFIXES)), dict[str, Path]()
    videos = {strip_extensions(name) for name in files if name.lower().endswith(VIDEO_SUFFIXES)}
    for name in sorted(name for name in files if name.lower().endswith(suffixes)):
        video = video_of_subtitles(name, videos)
        if found.setdefault(video, files[name]) != files[name]:
            raise InputError(f"{found[video]} and {files[name].name} are both about {video}. Keep one")
    return found


@lru_cache(maxsize=2)
def _read(
    name: str,
    folder: Path,
    tables: tuple[Stamp, ...],
    named: bool,
    other_tables: tuple[Stamp, ...],
    subtitles: tuple[tuple[str, Stamp], ...],
    fps: float,
    columns: str,
) -> Dataset:
    problems: list[InputError] = []
    reading = Reading(fps, choose_columns(columns), problems.append)
    files = {path: _collect(read_annotations(path, reading), reading.report) for path, _ in tables}
    if subtitles and (
        rivals := [path.name for path, rows in files.items() if rows or path.suffix.lower() != ".json"]
    ):
        raise InputError(
            f"{folder}: has both {abbreviate(rivals)} and subtitles. "
            "Name the table annotations to use it, or move it away"
        )
    passed_over = ""
    if not named and not any(files.values()):  # the folder's tables are about something else, or need mending
        files, passed_over = {}, "".join(f"\n  {problem}" for problem in problems[:5])
        problems.clear()
    for video, (path, _) in subtitles:
        reader = read_eaf if path.suffix.lower() == ".eaf" else read_subtitles
        files.setdefault(folder, []).extend(_collect(reader(path, video, reading), reading.report))
    for path, _ in other_tables:
        _name_unread_table(path, files, reading)
    if not named and _has_a_file_for_each_video(files):
        files = {folder: [row for rows in files.values() for row in rows]}
    roles = {path: None if path == folder else _role(path) for path in files}
    if len(files) > 1 and (None in roles.values() or len(set(roles.values())) < len(files)):
        names = abbreviate([path.name for path in files])
        raise InputError(f"{folder}: has {names}. Keep one annotations file, or one file for each split")
    sentences: dict[str, list[Sentence]] = {}
    titles = {role: path.stem for path, role in roles.items() if role}
    for path, rows in files.items():
        if not rows and not problems:
            problems.append(InputError(". ".join([f"{path}: holds no sentence", *reading.notes()])))
        if not fps and _could_be_frames(rows):
            problem = (
                "the durations are long and every time is a whole number, so they could be frames or seconds"
            )
            problems.append(InputError(f"{rows[0].place}: {problem}. {FRAMES_ADVICE}, or 1 for seconds"))
        if len(files) == 1 and not named and any(row.split for row in rows):
            roles[path], titles = None, {}  # its rows know better than a word in its name
        rows = rows if roles[path] else _by_subfolder(rows, reading.report)
        if rows and not roles[path] and not any(row.split for row in rows):
            sentences["train"], sentences["test"] = hold_out(rows, TEST_SHARE, "test")
            titles["test"] = DRAWN
            continue
        for row in rows:
            with reporting_errors(problems.append):
                sentences.setdefault(_split(row, roles[path], path), []).append(row)
    return with_validation(
        Dataset(
            name,
            folder,
            sentences=sentences,
            titles=titles,
            problems=tuple(problems),
            notes=reading.notes(),
            hint=passed_over,
            unit_given=bool(fps),
        )
    )


def _has_a_file_for_each_video(files: dict[Path, list[Sentence]]) -> bool:
    videos = [{strip_extensions(row.video) for row in rows} for rows in files.values()]
    one_each = all(len(names) == 1 for names in videos) and len(set[str]().union(*videos)) == len(files)
    return len(files) > 1 and one_each and not any(map(_role, files))


def _name_unread_table(path: Path, files: dict[Path, list[Sentence]], reading: Reading) -> None:
    """Report a table that seems to be a further part of the annotations, and note any other."""
    failures: list[InputError] = []
    rows = _collect(
        read_annotations(path, Reading(reading.fps, reading.columns, failures.append)), failures.append
    )
    known = {(strip_extensions(row.video), row.text): row.split for read in files.values() for row in read}
    role, called_annotations = _role(path), "annotation" in path.stem.lower()
    if role and rows:
        is_further_part = any(known.get((strip_extensions(row.video), row.text)) != role for row in rows)
    elif role:
        is_further_part = called_annotations and bool(failures)
    else:
        videos = {video for video, _ in known}
        is_further_part = called_annotations and any(
            strip_extensions(row.video) not in videos for row in rows
        )
    if is_further_part:
        names = abbreviate([read.name for read in files])
        advice = "Keep one annotations file, or one file for each split, and move the others away"
        reading.report(InputError(f"{path}: would not be read beside {names}. {advice}"))
    else:
        reading.note("Tables beside the annotations were not read", str(path))


def _collect(rows: Iterator[Sentence], report: ErrorHandler) -> list[Sentence]:
    """Those up to a fault that ends the reading."""
    read = []
    with reporting_errors(report):
        for row in rows:
            with reporting_errors(report):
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


def _by_subfolder(rows: list[Sentence], report: ErrorHandler) -> list[Sentence]:
    """Give rows that state no split that of their video's folder, if the folders are named after splits."""
    splits = subfolder_splits([row.video for row in rows])
    if not splits or any(row.split for row in rows):
        return rows
    for video, place in {row.video: row.place for row, split in zip(rows, splits) if not split}.items():
        problem = f"{video} is in no folder named after a split, though other videos are"
        report(InputError(f"{place}: {problem}. Move it to one, such as train/, or add a split column"))
    return [row._replace(split=split) for row, split in zip(rows, splits) if split]


def _could_be_frames(rows: Sequence[Sentence]) -> bool:
    durations = [row.duration for row in rows if row.duration]
    numbers = [*durations, *(time for row in rows for time in row.span or ())]
    return bool(durations) and statistics.median(durations) > LONG and all(n == int(n) for n in numbers)
