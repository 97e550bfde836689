"""From `--dataset` to a data set: a published one, the demo, or a folder."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from extractors.support.downloads import download
from extractors.support.errors import ErrorHandler, InputError, raise_together
from pipeline.config import DataConfig
from pipeline.datasets import benchmarks, demo
from pipeline.datasets.benchmarks import BENCHMARKS, File
from pipeline.datasets.dataset import Dataset, Stamp, stamp, with_validation
from pipeline.datasets.folders import open_folder
from pipeline.datasets.readers.annotations import read_annotations


def open_dataset(config: DataConfig, report: ErrorHandler | None = None) -> Dataset:
    """Given a `report`, it is told of each bad row, and the data set has the others."""
    dataset = _read(config)
    if report is None:
        raise_together(dataset.problems, "problems in the annotations", 20)
    else:
        for problem in dataset.problems:
            report(problem)
    return dataset


def _read(config: DataConfig) -> Dataset:
    name = config.dataset
    if name in BENCHMARKS:
        return _open_benchmark(name, Path(config.data_root, name).expanduser())
    if name == "demo":
        folder = demo.generate(Path(config.store).expanduser())
        return replace(open_folder(folder), name=name, preset=demo.preset(folder), caveats=(demo.CAVEAT,))
    if not name or not Path(name).expanduser().is_dir():
        given = f"{name!r} is no folder" if name else "is missing"
        raise InputError(f"--dataset {given}. Give a folder, or one of demo, {', '.join(BENCHMARKS)}")
    return open_folder(Path(name).expanduser(), config.annotation_fps, config.columns)


def _open_benchmark(name: str, folder: Path) -> Dataset:
    splits = BENCHMARKS[name].splits.values()
    files = [file for split in splits for file in (split.file, split.lengths) if file]
    return _read_benchmark(name, folder, tuple(stamp(_obtain(file, folder)) for file in files))


def _obtain(file: File, folder: Path) -> Path:
    for path in (folder / file.name, folder / Path(file.remote).name):
        if path.exists():
            return path
    download(f"{benchmarks.GITHUB}/{file.remote}", folder / file.name, file.sha256)
    return folder / file.name


@lru_cache(maxsize=2)
def _read_benchmark(name: str, folder: Path, stamps: tuple[Stamp, ...]) -> Dataset:
    benchmark, digests = BENCHMARKS[name], dict(stamps)
    files = [file for split in benchmark.splits.values() for file in (split.file, split.lengths) if file]
    edited = tuple(
        f"{path.name} differs from the published file."
        for file in files
        if not digests[path := _obtain(file, folder)].startswith(file.sha256)
    )
    sentences = {
        role: list(read_annotations(_obtain(s.file, folder))) for role, s in benchmark.splits.items()
    }
    titles = {role: split.title for role, split in benchmark.splits.items()}
    return with_validation(Dataset(name, folder, sentences, titles, benchmark, benchmark.preset, edited))
