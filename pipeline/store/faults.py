"""Which videos could not be read, and why. Every worker and every later stage has to agree on it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from extractors.support.atomic import write_text
from extractors.support.errors import InputError
from pipeline.datasets.sources import Source
from pipeline.store import locks
from pipeline.store.artifacts import PerVideoArtifacts

FAULTS = "faults"
_ABSENT = "-absent"


@dataclass(frozen=True)
class Faults:
    """A note is named `<content>.<command>`, so that commands which run side by side keep their own."""

    sources: Mapping[str, Source]
    lasting: bool  # the notes of earlier commands count too, so their videos are not tried again

    def record(self, shelf: PerVideoArtifacts, video: str, error: InputError) -> None:
        write_text(self._own(shelf, video), str(error).encode(errors="replace").decode())

    def recorded(self, shelf: PerVideoArtifacts, video: str) -> bool:
        """By this command."""
        return self._own(shelf, video).exists()

    def forget_mended(self, shelf: PerVideoArtifacts) -> None:
        for note in _folder(shelf).glob("[!.]*"):
            if (shelf.folder / f"{note.stem.removesuffix(_ABSENT)}.h5").exists():
                note.unlink(missing_ok=True)

    def of(self, shelf: PerVideoArtifacts) -> dict[str, str]:
        """The reasons, by video, for those that are not on the shelf."""
        found = _folder(shelf).glob("[!.]*" if self.lasting else f"*.{locks.command()}")
        notes, reasons = {path.stem: path for path in sorted(found)}, {}
        for video, item in shelf.items.items() if notes else ():
            note = notes.get(item) or notes.get(self._name(shelf, video))
            if note and not shelf[video].exists():
                with suppress(FileNotFoundError):  # mended just now
                    reasons[video] = note.read_text(encoding="utf-8", errors="replace")
        return reasons

    def _name(self, shelf: PerVideoArtifacts, video: str) -> str:
        """That a video is absent says nothing of it once it is back."""
        return shelf.items[video] + ("" if self.sources[video].path else _ABSENT)

    def _own(self, shelf: PerVideoArtifacts, video: str) -> Path:
        return _folder(shelf) / f"{self._name(shelf, video)}.{locks.command()}"


def _folder(shelf: PerVideoArtifacts) -> Path:
    return shelf.root / FAULTS / f"{shelf.folder.parent.name}-{shelf.folder.name}"
