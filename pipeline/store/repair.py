"""What follows when a stage comes upon a damaged file."""

from collections.abc import Iterable
from pathlib import Path

from extractors.support.errors import DamagedFileError, InputError
from pipeline.store import locks
from pipeline.store.artifacts import Artifact, PerVideoArtifacts, quarantine

MOST_REPAIRS = 3  # of one file, by one command


def quarantine_damaged(
    error: DamagedFileError, root: Path, used: Iterable[Artifact | PerVideoArtifacts]
) -> None:
    """With any others on its shelf: damage seldom comes alone, and each find starts the stage again."""
    path = error.path
    if not path.is_relative_to(root) or locks.count(root, str(path)) > MOST_REPAIRS:
        raise InputError(f"{path}: is damaged or gone each time that it is made. Check the disk")
    if not error.gone:  # or another worker may have made it anew by now
        quarantine(path)
    shelves = {own.folder: own for own in used if isinstance(own, PerVideoArtifacts)}
    if path.parent in shelves:
        shelves[path.parent].scrub()
