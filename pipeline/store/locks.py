"""The locks that say which commands are using a store, and which files they use.

The operating system releases the locks of a process that dies, so no lock goes stale.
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

from extractors.support.checksums import key_of
from pipeline.store.kinds import LOCKS


@dataclass
class _Lease:
    """A folder that shows that a command is running: it holds a lock, and lists the paths in use."""

    folder: Path
    lock: BaseFileLock
    used: set[Path] = field(default_factory=set)


_command = uuid.uuid4().hex[:12]
_leases: dict[Path, _Lease] = {}  # by store


def command_name() -> str:
    """Return the name of the current command."""
    return _command


@contextmanager
def new_command(name: str = "") -> Iterator[None]:
    """Run the block as a new command, or as part of the command `name` that another process started."""
    global _command
    _release_leases()
    _command = name or uuid.uuid4().hex[:12]
    try:
        yield
    finally:
        _release_leases()


def lock_path(root: Path, target: Path | str) -> Path:
    """Return the lock file for a path in the store, or for any name."""
    name = target.relative_to(root).as_posix() if isinstance(target, Path) else target
    return root / LOCKS / f"{key_of(name)}.lock"


def locked(root: Path, target: Path | str) -> BaseFileLock:
    """Return the lock on a path in the store, or on any name. It is not yet acquired."""
    _lease_on(root)
    return FileLock(lock_path(root, target), thread_local=False)


def try_lock(lock: BaseFileLock) -> bool:
    """Acquire the lock if it is free, and return whether it is now held."""
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


def is_held(path: Path) -> bool:
    """Return whether anyone holds the lock file."""
    lock = FileLock(path)
    free = try_lock(lock)
    lock.release()
    return not free


def mark_in_use(root: Path, paths: Iterable[Path]) -> None:
    """Protect these files and folders from `paraground gc` for as long as this command runs."""
    with suppress(OSError):  # a read-only store must still be usable
        lease = _lease_on(root)
        if new := set(paths) - lease.used:
            with gc_lock(root), (lease.folder / "uses").open("a", encoding="utf-8") as file:
                file.writelines(f"{path.relative_to(root).as_posix()}\n" for path in new)
            lease.used |= new


def count_event(root: Path, event: str) -> int:
    """Record an event, and return how often it has happened to this command, in any of its workers."""
    line = f"{LOCKS}/{key_of(event)}\n"
    with (_lease_on(root).folder / "uses").open("a+", encoding="utf-8") as file:
        file.write(line)
        file.seek(0)
        return file.readlines().count(line)


def gc_lock(root: Path) -> BaseFileLock:
    """Return the lock that stops commands from starting on the store, or from using more of its files."""
    return FileLock(root / LOCKS / "gate")


def lease_lock(root: Path) -> Path:
    """Return the lock file that is held for as long as this process's command runs."""
    return _lease_on(root).folder / "held"


@dataclass(frozen=True)
class Running:
    """A command that is using the store now."""

    name: str
    folder: Path
    since: float  # when it started, by the clock of the store's disk
    uses: frozenset[Path]


def running(root: Path) -> Iterator[Running]:
    """Yield the commands that are using the store now."""
    for folder in (root / LOCKS).glob("*/"):
        with suppress(FileNotFoundError):
            since = folder.stat().st_mtime
            if (folder / "held").exists() and is_held(folder / "held"):
                lines = (folder / "uses").read_text(encoding="utf-8").splitlines()
                name = folder.name.partition("-")[0]
                yield Running(name, folder, since, frozenset(root / line for line in lines))


def _lease_on(root: Path) -> _Lease:
    """Return this process's lease on the store, and take one first if it has none."""
    root = root.absolute()
    lease = _leases.get(root)
    if not (lease and lease.folder.exists()):
        folder = root / LOCKS / f"{_command}-{uuid.uuid4().hex[:8]}"
        lease = _Lease(folder, FileLock(folder / "held", thread_local=False))
        with gc_lock(root):
            lease.lock.acquire()
            (folder / "uses").touch()
        _leases[root] = lease
    return lease


@atexit.register
def _release_leases() -> None:
    while _leases:
        _, lease = _leases.popitem()
        lease.lock.release()
        shutil.rmtree(lease.folder, ignore_errors=True)
