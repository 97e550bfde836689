"""Remembers the digests of input files, so that each is hashed once and may be deleted afterwards.

The ledger has a *page* for each folder. A page maps each file's name to its *stamp*, which is its size and
times, followed by its digest.
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extractors.support.atomic import write_text
from extractors.support.checksums import key_of
from extractors.support.errors import InputError, TransientError, as_input_error
from extractors.support.progress import progress_bar
from pipeline.store.artifacts import FORMAT, quarantine
from pipeline.store.locks import locked

_QUIET_BYTES = 200 << 20  # less than this is hashed too fast to need a progress bar
_SAVE_SECONDS = 10  # progress is saved this often, since a large data set takes hours to hash


@dataclass(frozen=True)
class Ledger:
    """The records in a store's `ledger` folder: of files, of data sets and of upgrades."""

    root: Path
    _stamps: dict[Path, list[int]] = field(
        default_factory=dict, compare=False
    )  # as each file was when hashed

    def digest_of_option(self, flag: str, file: str, names: Sequence[str]) -> str:
        """Return the digest of the file given to `flag`. `names` are its other values, for the error."""
        if digest := self.digest(Path(file).expanduser()):
            return digest
        raise InputError(f"{flag} {file}: no such file. Give a file, or one of {', '.join(names)}")

    def digests(self, paths: Sequence[Path]) -> dict[Path, str]:
        """Return the SHA-256 of each file. A file is read again only if its size or times have changed.

        A file that cannot be read gets a placeholder, and the stage that needs it reports the error.
        """
        folders = defaultdict(list)
        for path in dict.fromkeys(paths):
            folders[path.parent].append(path)
        digests: dict[Path, str] = {}
        for folder, files in folders.items():
            page, stamps = _load(self._page_path(folder)), {path: file_stamp(path) for path in files}
            self._stamps.update(stamps)
            if _stale(page, stamps):
                with locked(self.root.parent, self._page_path(folder)):
                    page = self._update_page(folder, stamps)
                digests |= {
                    path: key_of([str(path.resolve()), stamps[path]]) for path in _stale(page, stamps)
                }
            digests |= {path: page["files"][path.name][-1] for path in files if path not in digests}
        return digests

    def stamp_when_hashed(self, path: Path) -> list[int]:
        """Return the size and times that a file had when this ledger gave its digest."""
        return self._stamps[path]

    @contextmanager
    def unchanged(self, path: Path | None) -> Iterator[None]:
        """Raise at the end of the block if the file was written to after this ledger gave its digest.

        Otherwise, what was read from it would be stored under the digest of other content.
        """
        try:
            yield
        except InputError:
            self._require_unchanged(path)  # a file that is still being copied is not a bad file
            raise
        self._require_unchanged(path)

    def _require_unchanged(self, path: Path | None) -> None:
        if path in self._stamps and not (path.exists() and file_stamp(path) == self._stamps[path]):
            raise TransientError(f"{path}: changed while the command was running. Run it again")

    def upgrade_record(self, name: str) -> dict[str, Any]:
        """Return how far an upgrade of the store has come. It is empty before the upgrade starts."""
        return _load(self.root / "upgrades" / f"{name}.json")

    def remember_upgrade(self, name: str, record: dict[str, Any]) -> None:
        _save(self.root / "upgrades" / f"{name}.json", record)

    def digests_of_existing_files(self) -> set[str]:
        """Return the digests of the files that still exist, unchanged."""
        digests = set()
        for page in map(_load, self.root.glob("files/*.json")):
            for name, (*stamp, digest) in page.get("files", {}).items():
                with suppress(InputError):
                    if file_stamp(Path(page["folder"], name)) == stamp:
                        digests.add(digest)
        return digests

    def digest(self, path: Path) -> str | None:
        """Return the file's digest, or its last known digest if it is gone, or None if it was never seen."""
        if path.is_file():
            with as_input_error(path, "cannot be read", OSError):
                path.open("rb").close()
            return self.digests([path])[path]
        entry = _load(self._page_path(path.parent)).get("files", {}).get(path.name)
        return entry[-1] if entry else None

    def datasets(self) -> Iterator[dict[str, Any]]:
        """Yield the record of every data set that the store has seen."""
        return (record for path in sorted(self.root.glob("datasets/*.json")) if (record := _load(path)))

    def dataset(self, folder: Path, kind: str) -> dict[str, Any]:
        """Return the record of a data set's videos or features, as `kind` says. It is empty if unknown."""
        return _load(self._dataset_path(folder, kind))

    def remember_dataset(self, folder: Path, kind: str, record: dict[str, Any]) -> None:
        _save(self._dataset_path(folder, kind), record)

    def _update_page(self, folder: Path, stamps: dict[Path, list[int]]) -> dict[str, Any]:
        """Hash the folder's new and changed files, and save and return its page."""
        path, last_save = self._page_path(folder), time.monotonic()
        page: dict[str, Any] = {"files": _load(path).get("files", {}), "folder": str(folder.resolve())}
        stale = _stale(page, stamps)
        total = sum(stamps[file][0] for file in stale)
        with progress_bar("Hash", total, "B", quiet=total < _QUIET_BYTES) as bar:
            for file in stale:
                with suppress(OSError):
                    if file.is_file():  # a pipe would never end
                        page["files"][file.name] = [*stamps[file], _hash(file, bar)]
                if time.monotonic() - last_save > _SAVE_SECONDS:
                    _save(path, page)
                    last_save = time.monotonic()
        if {"format": FORMAT, **page} != _load(path):
            _save(path, page)
        return page

    def _page_path(self, folder: Path) -> Path:
        return self.root / "files" / f"{key_of(str(folder.resolve()))}.json"

    def _dataset_path(self, folder: Path, kind: str) -> Path:
        return self.root / "datasets" / f"{key_of([str(folder.resolve()), kind])}.json"


def file_stamp(path: Path) -> list[int]:
    """Return what changes whenever a file is written to."""
    try:
        status = path.stat()
    except OSError:
        with as_input_error(path, "cannot be read", OSError):  # entering it costs more than the stat does
            raise
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]  # a copy can keep mtime, but not ctime


def _stale(page: dict[str, Any], stamps: dict[Path, list[int]]) -> list[Path]:
    """Return the files that the page lacks, or has with another stamp."""
    known = page.get("files", {})
    return [path for path, stamp in stamps.items() if known.get(path.name, [])[:-1] != stamp]


def _hash(path: Path, bar: Any) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            digest.update(chunk)
            bar.update(len(chunk))
    return digest.hexdigest()


def _load(path: Path) -> dict[str, Any]:
    """Return a record, or an empty one if the file is absent or damaged. A damaged file is moved aside."""
    try:
        record = json.loads(path.read_bytes())
        if record["format"] and record.pop("seal") == key_of(record):
            return record
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError):
        pass
    quarantine(path)
    return {}


def _save(path: Path, record: dict[str, Any]) -> None:
    record = {"format": FORMAT, **record}
    write_text(path, json.dumps({**record, "seal": key_of(record)}))  # "seal" is its checksum
