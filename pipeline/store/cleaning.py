"""`paraground gc`: what takes the room in a store, and the removal of what is not needed."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from math import inf
from pathlib import Path

from extractors.support.atomic import PARTIAL
from extractors.support.errors import InputError
from extractors.support.progress import format_size
from grounding.bundle import FOLDER, Manifest
from pipeline.execution.slurm import JOBS
from pipeline.results.tables import Table
from pipeline.stages.train import CHECKPOINT, is_trained
from pipeline.store import locks
from pipeline.store.artifacts import DAMAGED
from pipeline.store.faults import FAULTS
from pipeline.store.locks import LOCKS
from pipeline.store.references import INPUTS, References

KINDS = ("Needed", "Source gone", "Unused", "Litter")
NEEDED, ONLY_COPY, UNUSED, LITTER = KINDS
_FOLDERS = (
    *INPUTS,
    "frames",
    "backbones",
    "models",
    "runs",
    "experiments",
    "demo",
    "ledger",
    FAULTS,
    JOBS,
    LOCKS,
)
# Someone's own files may lie among ours, even a jobs/ folder.
_MADE = re.compile(
    rf"({'|'.join(INPUTS)}|frames|backbones)/(index-|[0-9a-f]{{24}}/)?[0-9a-f]{{24,64}}\.(h5|npz|pth|safetensors)"
    r"|models/[0-9a-f]{24}/((training|needs)\.h5|weights\.safetensors|tensorboard/events\.out\..*)"
)
_ASIDE = re.compile(rf"\.[0-9a-f]{{32}}{PARTIAL}|\.(?P<name>.+)\.[0-9a-f]{{8}}{DAMAGED}")
_OF_A_COMMAND = re.compile(rf"{JOBS}/[0-9a-f]{{12}}/[^/]+|{LOCKS}/[0-9a-f]{{12}}-[0-9a-f]{{8}}/(held|uses)")
_LOCK = re.compile(rf"{LOCKS}/[0-9a-f]{{24}}\.lock")


def clean(root: Path, remove: str) -> str:
    """`remove` is nothing, litter or unused. Returns what to tell the user."""
    if not (root / "ledger").is_dir():
        raise InputError(
            f"--store {root}: is no store" if root.is_dir() else f"--store {root}: no such folder"
        )
    doomed = {"nothing": (), "litter": (LITTER,), "unused": (LITTER, UNUSED)}[remove]
    sizes, counts, seen = defaultdict[str, Counter[str]](Counter), Counter[str](), set[tuple[int, int]]()
    with locks.gc_lock(root) if doomed else nullcontext():
        judge, removals = _Judge(root), list[Path]()
        for stage, path, status in _files(root):
            kind, inode = judge.kind(path, status), (status.st_dev, status.st_ino)
            counts[stage] += 1
            # An older bundle has hard links: they count once, and free nothing while it stays.
            if inode not in seen and (kind == NEEDED or status.st_nlink == 1):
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
    notes = [f"Commands running: {len(judge.running):,}. What they use is kept."] * bool(judge.running)
    notes.append(
        f"Removed {len(removals):,} files, {format_size(sum(total[kind] for kind in doomed))}."
        if doomed
        else "Nothing was removed: give --remove litter, or --remove unused. What has lost its source stays."
    )
    return Table(
        f"{root}" + ", before the removal" * bool(doomed), ["Stage", "Files", "Size", *KINDS[1:]], rows, notes
    ).text()


class _Judge:
    def __init__(self, root: Path) -> None:
        self.root, self.running, self.references = root, list(locks.running(root)), References(root)
        self.since = min((command.since for command in self.running), default=inf)
        self.kept = {path for command in self.running for path in (command.folder, *command.uses)}
        self.kept |= {root / JOBS / command.name for command in self.running}
        interrupted = [folder for folder in root.glob("models/*/") if not is_trained(folder)]
        for folder in (*root.glob("runs/*/*/"), *interrupted):
            self.kept.update(self.references.needs(folder))
        for backbone in root.glob(f"runs/*/*/{FOLDER}/backbone.*"):  # the run's next bundle needs it too
            with suppress(InputError):
                digest = Manifest.read(backbone.parent).features["weights"]
                self.kept.add(root / "backbones" / f"{digest}{backbone.suffix}")
        for link in (root / "models", root / "runs", *root.glob("runs/*"), *root.glob("runs/*/*")):
            if link.is_symlink() and not link.exists():
                raise InputError(f"{link}: leads nowhere, so what is needed there cannot be told")

    def kind(self, path: Path, status: os.stat_result) -> str:
        stage, *rest = parts = path.relative_to(self.root).parts
        if aside := _ASIDE.fullmatch(path.name):
            if not aside["name"]:
                return NEEDED if status.st_mtime >= self.since else LITTER
            irreplaceable = stage in ("features", "imported", "frames", "vectors")
            return ONLY_COPY if irreplaceable and not path.with_name(aside["name"]).exists() else LITTER
        name, owner = "/".join(parts), self.root / stage / rest[0]  # a shelf, a model or a command
        if stage == "models" and path.name == CHECKPOINT and is_trained(owner):
            return NEEDED if self.running else LITTER
        if self.kept.intersection((path, owner, owner.parent)):
            return NEEDED
        if _OF_A_COMMAND.fullmatch(name) or (_LOCK.fullmatch(name) and not self.running):
            return LITTER
        if not _MADE.fullmatch(name) or (stage == "backbones" and status.st_nlink > 1):
            return NEEDED
        if self.references.cannot_be_made_again(path):
            return ONLY_COPY
        return NEEDED if stage == "features" and not self.references.is_indexed(path) else UNUSED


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
