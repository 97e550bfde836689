"""Finds what takes the room in a store, and removes what is not needed."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from extractors.support.atomic import PARTIAL
from extractors.support.errors import DamagedFileError, InputError
from grounding.bundle import FOLDER, WEIGHTS, Manifest
from pipeline.store import locks
from pipeline.store.artifacts import DAMAGED, open_artifact
from pipeline.store.catalogs import catalog_paths
from pipeline.store.kinds import CHECKPOINT, JOBS, KINDS, LOCKS, TRAINING
from pipeline.store.references import References

NEEDED, ONLY_COPY, UNUSED, LITTER = "Needed", "Source gone", "Unused", "Litter"
REMOVED_BY = {"nothing": (), "litter": (LITTER,), "unused": (LITTER, UNUSED)}

_SET_ASIDE = re.compile(rf"\.[0-9a-f]{{32}}{PARTIAL}|\.(?P<name>.+)\.[0-9a-f]{{8}}{DAMAGED}")
_OF_A_COMMAND = re.compile(rf"{JOBS}/[0-9a-f]{{12}}/[^/]+|{LOCKS}/[0-9a-f]{{12}}-[0-9a-f]{{8}}/(held|uses)")
_LOCK = re.compile(rf"{LOCKS}/[0-9a-f]{{24}}\.lock")


@dataclass
class Usage:
    """A store's files before anything was removed."""

    running_commands: int
    files: Counter[str] = field(default_factory=Counter)  # by folder
    sizes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by folder and use
    removed: list[Path] = field(default_factory=list)


def clean(root: Path, remove: str) -> Usage:
    """Count a store's files, and remove those that `remove`, a key of REMOVED_BY, stands for."""
    if not (root / "ledger").is_dir():
        raise InputError(f"--store {root}: {'is no store' if root.is_dir() else 'no such folder'}")
    with locks.gc_lock(root) if REMOVED_BY[remove] else nullcontext():
        classifier = _Classifier(root)
        usage, counted = Usage(len(classifier.running)), set[tuple[int, int]]()
        for folder, path, status in _files(root):
            use, inode = classifier.use_of(path, status), (status.st_dev, status.st_ino)
            usage.files[folder] += 1
            # An older bundle has hard links: they count once, and free nothing while it stays.
            if inode not in counted and (use == NEEDED or status.st_nlink == 1):
                counted.add(inode)
                usage.sizes[folder][use] += status.st_size
            if use in REMOVED_BY[remove]:
                usage.removed.append(path)
        _remove(root, usage.removed)
    return usage


class _Classifier:
    """Says of each file whether it is needed, unused or litter, or has lost its source."""

    def __init__(self, root: Path) -> None:
        self.root, self.running, self.references = root, list(locks.running(root)), References(root)
        self.since = min((command.since for command in self.running), default=inf)
        in_use = {
            path
            for command in self.running
            for path in (command.folder, root / JOBS / command.name, *command.uses)
        }
        roots = [
            folder for name, kind in KINDS.items() if kind.is_root for folder in root.glob(f"{name}/*/*/")
        ]
        unfinished = [folder for folder in root.glob("models/*/") if not _is_trained(folder)]
        without_times = set(filter(_saw_no_times, root.glob("models/*/")))  # no run can be made of these
        self.kept = in_use.union(*map(self.references.needs, (*roots, *unfinished, *without_times)))
        self.kept.update(*map(self.references.needs_of_index, catalog_paths(root)))
        for backbone in root.glob(f"runs/*/*/{FOLDER}/backbone.*"):  # the run's next bundle needs it too
            with suppress(InputError):
                digest = Manifest.read(backbone.parent).features["weights"]
                self.kept.add(root / "backbones" / f"{digest}{backbone.suffix}")
        for link in (root / "models", root / "runs", *root.glob("runs/*"), *root.glob("runs/*/*")):
            if link.is_symlink() and not link.exists():
                raise InputError(f"{link}: leads nowhere, so what is needed there cannot be told")

    def use_of(self, path: Path, status: os.stat_result) -> str:
        kind, *rest = parts = path.relative_to(self.root).parts
        if set_aside := _SET_ASIDE.fullmatch(path.name):
            if not set_aside["name"]:
                return NEEDED if status.st_mtime >= self.since else LITTER
            is_only_copy = KINDS[kind].from_outside and not path.with_name(set_aside["name"]).exists()
            return ONLY_COPY if is_only_copy else LITTER
        name, owner = (
            "/".join(parts),
            self.root / kind / rest[0],
        )  # the folder of one recipe, model or command
        if kind == "models" and path.name == CHECKPOINT and _is_trained(owner):
            return NEEDED if self.running else LITTER
        if self.kept.intersection((path, owner, owner.parent)):
            return NEEDED
        if _OF_A_COMMAND.fullmatch(name) or (_LOCK.fullmatch(name) and not self.running):
            return LITTER
        if not re.fullmatch(KINDS[kind].removable, "/".join(rest)) or (
            kind == "backbones" and status.st_nlink > 1
        ):
            return NEEDED
        if self.references.cannot_be_made_again(path):
            return ONLY_COPY
        return NEEDED if kind == "features" and path not in self.references.indexed_features else UNUSED


def _is_trained(folder: Path) -> bool:
    return (folder / TRAINING).exists() and (folder / WEIGHTS).exists()


def _saw_no_times(model: Path) -> bool:
    with suppress(DamagedFileError), open_artifact(model / TRAINING) as file:
        return not file.attrs.get("has_times", True)
    return False


def _files(root: Path) -> Iterator[tuple[str, Path, os.stat_result]]:
    """Yield every file with its kind. Links are not followed: another store may use what they lead to."""
    for kind in KINDS:
        for parent, _, names in () if (root / kind).is_symlink() else os.walk(root / kind):
            for path in map(Path(parent).joinpath, names):
                with suppress(FileNotFoundError):
                    yield kind, path, path.lstat()


def _remove(root: Path, paths: list[Path]) -> None:
    """Remove the files, and then the folders that this has emptied."""
    for path in paths:
        path.unlink(missing_ok=True)
    in_use = {folder for command in locks.running(root) for folder in command.uses}
    for folder in sorted({parent for path in paths for parent in path.parents[:2]}, reverse=True):
        if len(folder.parts) > len(root.parts) + 1 and not in_use.intersection((folder, *folder.parents)):
            with suppress(OSError):  # not empty
                folder.rmdir()
