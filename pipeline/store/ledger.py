"""Remembers what files held, so that they are hashed once and may be deleted afterwards."""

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
from extractors.support.errors import InputError, TransientError, as_input_error
from extractors.support.progress import progress_bar
from pipeline.store.artifacts import FORMAT, key_of, quarantine
from pipeline.store.locks import locked

_QUIET_BYTES = 200 << 20  # hashed too fast to need a bar
_SAVE_SECONDS = 10  # a large data set takes hours to hash


@dataclass(frozen=True)
class Ledger:
    root: Path
    _stamps: dict[Path, list[int]] = field(default_factory=dict, compare=False)  # when each file was hashed

    def digest_of_option(self, flag: str, file: str, names: Sequence[str]) -> str:
        """For a setting that is a file, or else one of `names`."""
        if digest := self.digest(Path(file).expanduser()):
            return digest
        raise InputError(f"{flag} {file}: no such file. Give a file, or one of {', '.join(names)}")

    def digests(self, paths: Sequence[Path]) -> dict[Path, str]:
        """SHA-256 of each file. One is read again only if its size or times have changed.

        A file that cannot be read gets a stand-in, and is named by the stage that needs it.
        """
        folders = defaultdict(list)
        for path in dict.fromkeys(paths):
            folders[path.parent].append(path)
        digests: dict[Path, str] = {}
        for folder, files in folders.items():
            page, stamps = _load(self._page(folder)), {path: _stamp(path) for path in files}
            self._stamps.update(stamps)
            if _stale(page, stamps):
                with locked(self.root.parent, self._page(folder)):
                    page = self._update(folder, stamps)
                digests |= {
                    path: key_of([str(path.resolve()), stamps[path]]) for path in _stale(page, stamps)
                }
            elif "folder" not in page:
                with suppress(OSError), locked(self.root.parent, self._page(folder)):
                    self._update(folder, stamps)
            digests |= {path: page["files"][path.name][-1] for path in files if path not in digests}
        return digests

    @contextmanager
    def unchanged(self, path: Path | None) -> Iterator[None]:
        """Raise at the end of the block if the file was written to after this ledger gave its digest.

        What was read from it would be stored under the digest of other content.
        """
        try:
            yield
        except InputError:
            self._require_unchanged(path)  # half of a copy is not a bad file
            raise
        self._require_unchanged(path)

    def _require_unchanged(self, path: Path | None) -> None:
        if path in self._stamps and not (path.exists() and _stamp(path) == self._stamps[path]):
            raise TransientError(f"{path}: changed while the command was running. Run it again")

    def upgrade(self, name: str) -> dict[str, Any]:
        """Return how far an upgrade of the store has come. It is empty before the upgrade starts."""
        return _load(self.root / "upgrades" / f"{name}.json")

    def remember_upgrade(self, name: str, record: dict[str, Any]) -> None:
        _save(self.root / "upgrades" / f"{name}.json", record)

    def present(self) -> set[str]:
        """The digests of the files that are still where and what they were."""
        found = set()
        for page in map(_load, self.root.glob("files/*.json")):
            for name, (*stamp, digest) in page["files"].items() if "folder" in page else ():
                with suppress(InputError):
                    if _stamp(Path(page["folder"], name)) == stamp:
                        found.add(digest)
        return found

    def digest(self, path: Path) -> str | None:
        """Of the file, or of what it last held if it is gone. None if it was never seen."""
        if path.is_file():
            with as_input_error(path, "cannot be read", OSError):
                path.open("rb").close()
            return self.digests([path])[path]
        return _load(self._page(path.parent)).get("files", {}).get(path.name, [None])[-1]

    def datasets(self) -> Iterator[dict[str, Any]]:
        return (record for path in sorted(self.root.glob("datasets/*.json")) if (record := _load(path)))

    def dataset(self, folder: Path, kind: str) -> dict[str, Any]:
        return _load(self._record(folder, kind))

    def remember_dataset(self, folder: Path, kind: str, record: dict[str, Any]) -> None:
        _save(self._record(folder, kind), record)

    def _update(self, folder: Path, stamps: dict[Path, list[int]]) -> dict[str, Any]:
        path, saved = self._page(folder), time.monotonic()
        page: dict[str, Any] = {"files": _load(path).get("files", {}), "folder": str(folder.resolve())}
        stale = _stale(page, stamps)
        total = sum(stamps[file][0] for file in stale)
        with progress_bar("Hash", total, "B", quiet=total < _QUIET_BYTES) as bar:
            for file in stale:
                with suppress(OSError):
                    if file.is_file():  # a pipe would never end
                        page["files"][file.name] = [*stamps[file], _hash(file, bar)]
                if time.monotonic() - saved > _SAVE_SECONDS:
                    _save(path, page)
                    saved = time.monotonic()
        if {"format": FORMAT, **page} != _load(path):
            _save(path, page)
        return page

    def _page(self, folder: Path) -> Path:
        return self.root / "files" / f"{key_of(str(folder.resolve()))}.json"

    def _record(self, folder: Path, kind: str) -> Path:
        return self.root / "datasets" / f"{key_of([str(folder.resolve()), kind])}.json"


def _stamp(path: Path) -> list[int]:
    with as_input_error(path, "cannot be read", OSError):
        status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]  # a copy can keep mtime, but not ctime


def _stale(page: dict[str, Any], stamps: dict[Path, list[int]]) -> list[Path]:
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
    try:
        record = json.loads(path.read_bytes())
        if record["format"] and record.pop("seal", None) in (None, key_of(record)):
            return record
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError):
        pass
    quarantine(path)
    return {}


def _save(path: Path, record: dict[str, Any]) -> None:
    record = {"format": FORMAT, **record}
    write_text(path, json.dumps({**record, "seal": key_of(record)}))
