"""Checks that the files of a bundle are whole, and that they belong together."""

import hashlib
import json
from pathlib import Path
from typing import Any

import h5py

from extractors.support.checksums import checksum_of, is_damaged, key_of, owner_of
from extractors.support.errors import InputError, as_input_error
from grounding.bundle import (
    CHECKED_FILES,
    FOLDER,
    MANIFEST,
    MEND,
    PCA_FILE,
    VECTORS,
    WEIGHTS,
    Manifest,
    manifest_text,
)

MISSING_OR_DAMAGED = f"is missing or damaged; {MEND}"


def check_files(folder: Path, manifest: Manifest) -> None:
    """Refuse a bundle with a file that is missing, damaged, or from another run."""
    for path in (folder / name for name in CHECKED_FILES):
        if not path.is_file() or is_damaged(path):
            raise InputError(f"{path}: {MISSING_OR_DAMAGED}")
    for name, checksum in manifest.files.items():
        if checksum_of(folder / name) != checksum:
            raise mismatch(folder / name)
    if not manifest.files:
        if owner_of(folder / WEIGHTS):  # such weights only come with a manifest that has checksums
            raise mismatch(folder / WEIGHTS)
        if read_recipe(folder / PCA_FILE).get("features") != key_of(manifest.features):
            raise mismatch(folder / PCA_FILE)
    if folder.name == FOLDER and _is_whole(evaluation := folder.with_name("evaluation.h5")):
        model = read_recipe(evaluation)["model"]
        if not manifest.model:
            _check_against_run(folder, evaluation, model)
        elif manifest.model != model:
            raise _not_of_the_run(folder / MANIFEST)


def read_recipe(path: Path) -> dict[str, Any]:
    """What an artifact says that it was made from."""
    with (
        as_input_error(path, MISSING_OR_DAMAGED, OSError, KeyError),
        h5py.File(path, "r", locking=False) as file,
    ):
        return json.loads(file.attrs["recipe"])


def mismatch(path: Path) -> InputError:
    """The error for a file that does not fit the manifest beside it. Either may be at fault."""
    return InputError(
        f"{path}: does not belong with {path.with_name(MANIFEST)}. "
        f"One of them was changed, or comes from another run; {MEND}"
    )


def _check_against_run(folder: Path, evaluation: Path, model: str) -> None:
    """A bundle of format 1 has no checksums, but the run around it remembers its files."""
    with h5py.File(evaluation, "r", locking=False) as file:
        digest = json.loads(file.attrs.get("files", "{}")).get(f"{FOLDER}/{MANIFEST}")
    as_written = manifest_text(json.loads((folder / MANIFEST).read_bytes()))
    if digest and hashlib.sha256(as_written.encode()).hexdigest() != digest:
        raise _not_of_the_run(folder / MANIFEST)
    if _is_whole(needs := folder.with_name("needs.h5")):
        with h5py.File(needs, "r", locking=False) as file:
            keys = {Path(name).stem for name in file["paths"].asstr()[()]}
        for name in (PCA_FILE, VECTORS):
            if key_of(read_recipe(folder / name)) not in keys:
                raise _not_of_the_run(folder / name)
    store = folder.parent.parent.parent.parent  # above runs/<data set>/<run>/model
    trained = store / "models" / model / WEIGHTS
    if _is_whole(trained) and not owner_of(trained) and checksum_of(trained) != checksum_of(folder / WEIGHTS):
        raise _not_of_the_run(folder / WEIGHTS)


def _is_whole(path: Path) -> bool:
    return path.is_file() and not is_damaged(path)


def _not_of_the_run(path: Path) -> InputError:
    return InputError(f"{path}: is not the file that was written for the run {path.parents[1].name}; {MEND}")
