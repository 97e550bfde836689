"""Which videos could not be read, and why. Every worker and every later stage has to agree on it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from extractors.support.atomic import write_text
from extractors.support.errors import InputError
from pipeline.store import locks
from pipeline.store.artifacts import PerVideoArtifacts
from pipeline.store.kinds import FAULTS

_ABSENT = "-absent"


@dataclass(frozen=True)
class Faults:
    """Notes on bad videos. One is named `<content>.<command>`, so each command keeps notes of its own."""

    at_hand: Collection[str]  # the videos whose files are there
    lasting: bool  # the notes of earlier commands count too, so their videos are not tried again

    def record(self, files: PerVideoArtifacts, video: str, error: InputError) -> None:
        write_text(self._note(files, video), str(error).encode(errors="replace").decode())

    def recorded(self, files: PerVideoArtifacts, video: str) -> bool:
        """Tell whether this command has found the video bad."""
        return self._note(files, video).exists()

    def forget_mended(self, files: PerVideoArtifacts) -> None:
        for note in _folder(files).glob("[!.]*"):
            if (files.folder / f"{note.stem.removesuffix(_ABSENT)}.h5").exists():
                note.unlink(missing_ok=True)

    def forget_all(self, files: PerVideoArtifacts) -> None:
        """Have these videos tried again, since a cause such as a stalled disk may have passed."""
        contents = set(files.items.values())
        for note in _folder(files).glob("[!.]*"):
            if note.stem in contents:
                note.unlink(missing_ok=True)

    def of(self, files: PerVideoArtifacts) -> dict[str, str]:
        """Return the cause for each video that has a note and no file."""
        paths = _folder(files).glob("[!.]*" if self.lasting else f"*.{locks.command_name()}")
        notes, causes = {path.stem: path for path in sorted(paths)}, {}
        for video, key in files.items.items() if notes else ():
            note = notes.get(key) or notes.get(self._name(files, video))
            if note and not files[video].exists():
                with suppress(FileNotFoundError):  # mended just now
                    causes[video] = note.read_text(encoding="utf-8", errors="replace")
        return causes

    def _name(self, files: PerVideoArtifacts, video: str) -> str:
        """Name an absent video's note apart, because it says nothing once the video is back."""
        return files.items[video] + ("" if video in self.at_hand else _ABSENT)

    def _note(self, files: PerVideoArtifacts, video: str) -> Path:
        return _folder(files) / f"{self._name(files, video)}.{locks.command_name()}"


def _folder(files: PerVideoArtifacts) -> Path:
    return files.root / FAULTS / f"{files.folder.parent.name}-{files.folder.name}"
