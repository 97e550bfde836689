"""`paraground gc`: what takes the room in a store, and the removal of what is not needed."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from math import inf
from pathlib import Path

from extractors.atomic import PARTIAL
from extractors.errors import Damaged, InputError
from extractors.progress import format_size
from pipeline import locks
from pipeline.experiments.table import Table
from pipeline.faults import FAULTS
from pipeline.references import References
from pipeline.slurm import JOBS
from pipeline.stages.train import CHECKPOINT
from pipeline.store import DAMAGED

KINDS = ("Needed", "Source gone", "Unused", "Litter")
NEEDED, ONLY_COPY, UNUSED, LITTER = KINDS
_MADE = (
    "timelines",
    "frames",
    "features",
    "imported",
    "pca",
    "projected",
    "vectors",
    "tokens",
    "backbones",
    "models",
)
_FOLDERS = (*_MADE, "runs", "experiments", "demo", "ledger", FAULTS, JOBS, locks.LOCKS)
# Someone's own file may lie among ours.
_OURS = re.compile(
    r"\w+/(index-|[0-9a-f]{24}/)?[0-9a-f]{24,64}\.(h5|pth|safetensors)"
    r"|models/[0-9a-f]{24}/(training\.h5|weights\.safetensors|tensorboard/events\.out\..*)"
)


def clean(root: Path, remove: str) -> str:
    """`remove` is nothing, litter or unused. Returns what to tell the user."""
    if not (root / "ledger").is_dir():
        raise InputError(
            f"--store {root}: is no store" if root.is_dir() else f"--store {root}: no such folder"
        )
    doomed = {"nothing": (), "litter": (LITTER,), "unused": (LITTER, UNUSED)}[remove]
    sizes, counts, seen = defaultdict[str, Counter[str]](Counter), Counter[str](), set[tuple[int, int]]()
    with locks.gate(root) if doomed else nullcontext():
        judge, removals = _Judge(root), list[Path]()
        if judge.problem and UNUSED in doomed:
            raise InputError(
                f"{judge.problem}. Until then, or until it is deleted, what is unused cannot be told"
            )
        for stage, path, status in _files(root):
            kind, inode = judge.kind(stage, path, status.st_mtime), (status.st_dev, status.st_ino)
            counts[stage] += 1
            # A bundle shares its files with the store: they count once, and free nothing while it stays.
            if inode not in seen and (kind == NEEDED or status.st_nlink == 1 or stage in ("runs", "demo")):
                seen.add(inode)
                sizes[stage][kind] += status.st_size
            if kind in doomed:
                removals.append(path)
        _remove(root, removals)
    total = sum(sizes.values(), Counter[str]())
    rows = [
        [
            name,
            f"{files:,}",
            format_size(own.total()),
            *(format_size(own[k]) if own[k] else "" for k in KINDS[1:]),
        ]
        for name, files, own in [
            *((s, n, sizes[s]) for s, n in counts.items()),
            ("All", counts.total(), total),
        ]
    ]
    notes = [f"{len(judge.running):,} commands are running; what they use is kept."] * bool(judge.running)
    notes += [f"{judge.problem}. Until then nothing counts as unused."] * bool(judge.problem)
    notes.append(
        f"Removed {len(removals):,} files, {format_size(sum(total[kind] for kind in doomed))}."
        if doomed
        else "Nothing was removed: give --remove litter, or --remove unused. What has lost its source stays."
    )
    return Table(f"{root}", ["Stage", "Files", "Size", *KINDS[1:]], rows, notes).text()


class _Judge:
    def __init__(self, root: Path) -> None:
        self.root, self.running, self.references = root, list(locks.running(root)), References(root)
        self.since = min((command.since for command in self.running), default=inf)
        self.in_use = {path for command in self.running for path in (command.folder, *command.uses)}
        self.in_use |= {root / JOBS / command.name for command in self.running}
        self.problem, self.referred = "", set[Path]()
        try:
            self.referred = self.references.of_runs
        except Damaged as error:
            self.problem = str(error)

    def kind(self, stage: str, path: Path, modified: float) -> str:
        if path.name.startswith(".") and path.suffix in (PARTIAL, DAMAGED):
            return NEEDED if path.suffix == PARTIAL and modified >= self.since else LITTER
        owner = self.root.joinpath(*(parts := path.relative_to(self.root).parts)[:2])  # a shelf or a model
        if path in self.in_use or owner in self.in_use:
            return NEEDED
        if stage == locks.LOCKS:
            idle = len(parts) > 2 or (path.suffix == ".lock" and not self.running)
            return LITTER if idle else NEEDED
        if stage == JOBS:
            return LITTER
        if stage == "models" and (owner / CHECKPOINT).exists():
            if not (owner / "training.h5").exists():
                return NEEDED  # an interrupted training, which the same command carries on
            if path.name == CHECKPOINT:
                return LITTER
        if stage not in _MADE or not _OURS.fullmatch("/".join(parts)):
            return NEEDED
        if self.problem or path in self.referred or owner in self.referred:
            return NEEDED
        return ONLY_COPY if self.references.cannot_be_made_again(path) else UNUSED


def _files(root: Path) -> Iterator[tuple[str, Path, os.stat_result]]:
    """Links are not followed: what they lead to may belong to another store as well."""
    for stage in _FOLDERS:
        for parent, _, names in () if (root / stage).is_symlink() else os.walk(root / stage):
            for path in map(Path(parent).joinpath, names):
                with suppress(FileNotFoundError):
                    yield stage, path, path.lstat()


def _remove(root: Path, paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    wanted = {folder for command in locks.running(root) for folder in command.uses}
    for folder in sorted({own for path in paths for own in path.parents[:2]}, reverse=True):
        if len(folder.parts) > len(root.parts) + 1 and not wanted.intersection((folder, *folder.parents)):
            with suppress(OSError):  # not empty
                folder.rmdir()
