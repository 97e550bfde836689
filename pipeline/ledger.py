"""Remembers what files held, so that they are hashed once and may be deleted afterwards."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from extractors.atomic import write_text
from extractors.errors import InputError, blaming
from extractors.progress import progress_bar
from pipeline.store import FORMAT, key_of

_QUIET_BYTES = 200 << 20  # hashed too fast to need a bar


@dataclass(frozen=True)
class Ledger:
    root: Path

    def digest_of_option(self, flag: str, file: str, names: Sequence[str]) -> str:
        """For a setting that is a file, or else one of `names`."""
        if digest := self.digest(Path(file).expanduser()):
            return digest
        raise InputError(f"{flag} {file}: no such file. Give a file, or one of {', '.join(names)}")

    def digests(self, paths: Sequence[Path]) -> dict[Path, str]:
        """SHA-256 of each file. One is read again only if its size or times have changed."""
        folders = defaultdict(list)
        for path in dict.fromkeys(paths):
            folders[path.parent].append(path)
        digests: dict[Path, str] = {}
        for folder, files in folders.items():
            page = self._page(folder)
            known = _load(page).get("files", {})
            stamps = {path: _stamp(path) for path in files}
            stale = [path for path in files if known.get(path.name, [])[:-1] != stamps[path]]
            if stale:
                total = sum(stamps[path][0] for path in stale)
                with progress_bar("Hash", total, "B", quiet=total < _QUIET_BYTES) as bar:
                    known |= {path.name: [*stamps[path], _hash(path, bar)] for path in stale}
                _save(page, {"files": known})
            digests |= {path: known[path.name][-1] for path in files}
        return digests

    def digest(self, path: Path) -> str | None:
        """Of the file, or of what it last held if it is gone. None if it was never seen."""
        if path.is_file():
            return self.digests([path])[path]
        return _load(self._page(path.parent)).get("files", {}).get(path.name, [None])[-1]

    def datasets(self) -> Iterator[dict[str, Any]]:
        return (record for path in sorted(self.root.glob("datasets/*.json")) if (record := _load(path)))

    def dataset(self, folder: Path, kind: str) -> dict[str, Any]:
        return _load(self._record(folder, kind))

    def remember_dataset(self, folder: Path, kind: str, record: dict[str, Any]) -> None:
        _save(self._record(folder, kind), record)

    def _page(self, folder: Path) -> Path:
        return self.root / "files" / f"{key_of(str(folder.resolve()))}.json"

    def _record(self, folder: Path, kind: str) -> Path:
        return self.root / "datasets" / f"{key_of([str(folder.resolve()), kind])}.json"


def _stamp(path: Path) -> list[int]:
    with blaming(path, "cannot be read", OSError):
        status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]  # a copy can keep mtime, but not ctime


def _hash(path: Path, bar: Any) -> str:
    digest = hashlib.sha256()
    with blaming(path, "cannot be read", OSError), path.open("rb") as file:
        while chunk := file.read(1 << 22):
            digest.update(chunk)
            bar.update(len(chunk))
    return digest.hexdigest()


def _load(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    with blaming(path, "is damaged; delete it", ValueError):
        return json.loads(path.read_bytes())


def _save(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}))
