"""From `--dataset` to a data set: a published one, the demo, or a folder."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from extractors.errors import InputError, some
from pipeline.config import DataConfig
from pipeline.datasets import benchmarks, demo
from pipeline.datasets.annotations import SPLIT_WORDS, Sentence, read_charades_sta, read_csv, read_json
from pipeline.datasets.benchmarks import BENCHMARKS, File
from pipeline.datasets.dataset import VAL_SHARE, Dataset, hold_out
from pipeline.download import download

TEST_SHARE = 0.2  # of the videos, when annotations.csv has no split column
_SPLIT_STEMS = {
    "train": SPLIT_WORDS["train"],
    "val": (*SPLIT_WORDS["val"], "val_1"),
    "test": (*SPLIT_WORDS["test"], "val_2"),
}


def open_dataset(config: DataConfig) -> Dataset:
    name = config.dataset
    if name in BENCHMARKS:
        return _open_benchmark(name, Path(config.data_root, name).expanduser())
    if name == "demo":
        folder = demo.generate(Path(config.store).expanduser())
        return replace(_open_folder(folder), name=name, preset=demo.preset(folder), caveats=(demo.CAVEAT,))
    if not name or not Path(name).expanduser().is_dir():
        given = f"{name!r} is no folder" if name else "is missing"
        raise InputError(f"--dataset {given}. Give a folder, or one of demo, {', '.join(BENCHMARKS)}")
    return _open_folder(Path(name).expanduser())


def _open_benchmark(name: str, folder: Path) -> Dataset:
    splits = BENCHMARKS[name].splits.values()
    files = [file for split in splits for file in (split.file, split.lengths) if file]
    return _read_benchmark(name, folder, tuple(_contents(_obtain(file, folder)) for file in files))


def _obtain(file: File, folder: Path) -> Path:
    for path in (folder / file.name, folder / Path(file.remote).name):
        if path.exists():
            return path
    download(f"{benchmarks.GITHUB}/{file.remote}", folder / file.name, file.sha256)
    return folder / file.name


def _contents(path: Path) -> tuple[Path, str]:
    """What a parsed file is cached by: every task of a run opens the data set again."""
    return path, hashlib.sha256(path.read_bytes()).hexdigest()


@lru_cache(maxsize=2)
def _read_benchmark(name: str, folder: Path, contents: tuple[tuple[Path, str], ...]) -> Dataset:
    benchmark, digests, sentences, edited = BENCHMARKS[name], dict(contents), {}, []

    def local(file: File) -> Path:
        path = _obtain(file, folder)
        if not digests[path].startswith(file.sha256):
            edited.append(f"{path.name} differs from the published file.")
        return path

    for role, split in benchmark.splits.items():
        path = local(split.file)
        sentences[role] = list(
            read_charades_sta(path, local(split.lengths)) if split.lengths else read_json(path)
        )
    titles = {role: split.title for role, split in benchmark.splits.items()}
    return _with_validation(
        Dataset(name, folder, sentences, titles, benchmark, benchmark.preset, tuple(edited))
    )


def _open_folder(folder: Path) -> Dataset:
    stems = {"annotations", *(stem for stems in _SPLIT_STEMS.values() for stem in stems)}
    paths = [
        p
        for p in sorted(folder.iterdir())
        if p.stem.lower() in stems and p.suffix.lower() in (".csv", ".json")
    ]
    return _read_folder(folder.resolve().name, folder, tuple(map(_contents, paths)))


@lru_cache(maxsize=2)
def _read_folder(name: str, folder: Path, contents: tuple[tuple[Path, str], ...]) -> Dataset:
    files: dict[str | None, Path] = {}  # by split; None holds them all
    for path, _ in contents:
        role = next((split for split, stems in _SPLIT_STEMS.items() if path.stem.lower() in stems), None)
        if role in files or (files and None in (role, *files)):
            names = some([path.name for path, _ in contents])
            raise InputError(f"{folder}: has {names}. Keep one annotations file, or one file for each split")
        files[role] = path
    sentences: dict[str, list[Sentence]] = {}
    titles = {role: path.stem for role, path in files.items() if role}
    for role, path in files.items():
        rows = list(read_csv(path) if path.suffix.lower() == ".csv" else read_json(path))
        if not rows:
            raise InputError(f"{path}: holds no sentence")
        if role is None and not any(row.split for row in rows):
            sentences["train"], sentences["test"] = hold_out(rows, TEST_SHARE, "test")
            titles["test"] = "test (held out)"
            continue
        for row in rows:
            if not (split := role or row.split):
                raise InputError(f"{path}: {row.video} has no split, though other videos have")
            if row.split and (row.split == "train") != (split == "train"):
                raise InputError(
                    f"{path}: {row.video} is marked {row.split}, in the file of the {role} split"
                )
            sentences.setdefault(split, []).append(row)
    return _with_validation(Dataset(name, folder, sentences, titles))


def _with_validation(dataset: Dataset) -> Dataset:
    if "val" in dataset.sentences or "train" not in dataset.sentences:
        return dataset
    train, val = hold_out(dataset.sentences["train"], VAL_SHARE, "val")
    sentences = {**dataset.sentences, "train": train, "val": val}
    return replace(
        dataset, sentences=sentences, titles={**dataset.titles, "val": "val (held out from train)"}
    )
