"""Who is at work in a store, and on what. The system drops a dead process's locks, so none goes stale.

A *command* is one `luigi` call or one `tasks.run`, with its workers and its Slurm jobs.
"""

import atexit
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from pipeline.store.artifacts import key_of

LOCKS = "locks"


@dataclass
class _Lease:
    folder: Path
    lock: BaseFileLock
    named: set[Path] = field(default_factory=set)


_command = uuid.uuid4().hex[:12]
_leases: dict[Path, _Lease] = {}  # by store


def command() -> str:
    return _command


@contextmanager
def new_command(name: str = "") -> Iterator[None]:
    """Or part of one in another process, which has the `name`."""
    global _command
    _leave()
    _command = name or uuid.uuid4().hex[:12]
    try:
        yield
    finally:
        _leave()


def lock_path(root: Path, what: Path | str) -> Path:
    """For a file of the store, or for anything that has a name."""
    name = what.relative_to(root).as_posix() if isinstance(what, Path) else what
    return root / LOCKS / f"{key_of(name)}.lock"


def locked(root: Path, what: Path | str) -> BaseFileLock:
    _join(root)
    return FileLock(lock_path(root, what), thread_local=False)


def try_lock(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


def is_held(path: Path) -> bool:
    free = try_lock(lock := FileLock(path))
    lock.release()
    return not free


def use(root: Path, paths: Iterable[Path]) -> None:
    """Keep these files and folders from `paraground gc` for as long as this command runs."""
    with suppress(OSError):  # what cannot be written to can still be read
        lease = _join(root)
        if new := set(paths) - lease.named:
            with gc_lock(root), (lease.folder / "uses").open("a", encoding="utf-8") as file:
                file.writelines(f"{path.relative_to(root).as_posix()}\n" for path in new)
            lease.named |= new


def count(root: Path, event: str) -> int:
    """How often this has now happened to the command, in any of its workers."""
    with (_join(root).folder / "uses").open("a+", encoding="utf-8") as file:
        file.write(line := f"{LOCKS}/{key_of(event)}\n")
        file.seek(0)
        return file.readlines().count(line)


def gc_lock(root: Path) -> BaseFileLock:
    """While it is held, no command starts on the store or comes to use more of it."""
    return FileLock(root / LOCKS / "gate")


def lease_lock(root: Path) -> Path:
    """Held for as long as this process's command runs."""
    return _join(root).folder / "held"


@dataclass(frozen=True)
class Running:
    name: str
    folder: Path
    since: float  # by the clock of the store's disk
    uses: frozenset[Path]


def running(root: Path) -> Iterator[Running]:
    for folder in (root / LOCKS).glob("*/"):
        with suppress(FileNotFoundError):
            since = folder.stat().st_mtime
            if (folder / "held").exists() and is_held(folder / "held"):
                lines = (folder / "uses").read_text(encoding="utf-8").splitlines()
                yield Running(
                    folder.name.partition("-")[0], folder, since, frozenset(root / n for n in lines)
                )


def _join(root: Path) -> _Lease:
    lease = _leases.get(root := root.absolute())
    if not (lease and lease.folder.exists()):
        folder = root / LOCKS / f"{_command}-{uuid.uuid4().hex[:8]}"
        lease = _Lease(folder, FileLock(folder / "held", thread_local=False))
        with gc_lock(root):
            lease.lock.acquire()
            (folder / "uses").touch()
        _leases[root] = lease
    return lease


@atexit.register
def _leave() -> None:
    while _leases:
        _, lease = _leases.popitem()
        lease.lock.release()
        shutil.rmtree(lease.folder, ignore_errors=True)
