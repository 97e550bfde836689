"""What follows when a stage comes upon a damaged file."""

from collections.abc import Iterable
from pathlib import Path

from extractors.support.errors import DamagedFileError, InputError
from pipeline.store import locks
from pipeline.store.artifacts import PerVideoArtifacts, Stored, quarantine

MOST_REPAIRS = 3  # of one file, by one command


def quarantine_damaged(error: DamagedFileError, root: Path, used: Iterable[Stored]) -> None:
    """Set a damaged file aside, and any others in its folder, since each find starts the stage again."""
    path = error.path
    if not path.is_relative_to(root) or locks.count_event(root, str(path)) > MOST_REPAIRS:
        raise InputError(f"{path}: is damaged or gone each time that it is made. Check the disk")
    if not error.gone:  # or another worker may have made it anew by now
        quarantine(path)
    by_folder = {files.folder: files for files in used if isinstance(files, PerVideoArtifacts)}
    if files := by_folder.get(path.parent):
        for video in files.items:
            files[video].verify_or_quarantine()
