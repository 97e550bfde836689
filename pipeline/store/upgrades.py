"""Lets a store of the first release serve, without keeping the results of that release's faults."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from extractors.config import DecodeConfig
from extractors.support.errors import InputError, TransientError
from extractors.support.progress import count_noun, log, progress_bar
from extractors.video.reading import scan
from pipeline.store.kinds import FAULTS
from pipeline.store.ledger import Ledger
from pipeline.store.locks import locked

_RECORD = "decoding"
_USUAL_LENGTH, _CORRECTED_LENGTH = 32, 40  # hex digits of a video's digest that name its artifacts
_SAVE_EVERY = 200  # videos


def video_keys(
    digests: Mapping[str, str], at_hand: Mapping[str, Path], ledger: Ledger, config: DecodeConfig
) -> dict[str, str]:
    """Return the name of each video's artifacts.

    The first release misread some videos, such as mirrored or HDR ones. Each video that it stored is looked
    at once more, when its file is at hand. A misread one gets a new name, so all that follows is made again.
    """
    record = ledger.upgrade_record(_RECORD)
    paths = {digests[video][:_USUAL_LENGTH]: path for video, path in at_hand.items()}
    if not record or paths.keys() & record["unreviewed"]:
        # Nothing could be made again in a store that cannot be written to.
        with suppress(OSError), locked(ledger.root.parent, _RECORD):
            record = _review(paths, ledger, config)
    corrected = set(record.get("corrected", ()))
    return {
        video: digest[: _CORRECTED_LENGTH if digest[:_USUAL_LENGTH] in corrected else _USUAL_LENGTH]
        for video, digest in digests.items()
    }


def _review(paths: Mapping[str, Path], ledger: Ledger, config: DecodeConfig) -> dict[str, list[str]]:
    record = ledger.upgrade_record(_RECORD) or _first_record(ledger)
    files, corrected_before = (
        {key: paths[key] for key in record["unreviewed"] if key in paths},
        len(record["corrected"]),
    )
    unreviewed = set(record["unreviewed"])
    with progress_bar("Review stored videos", len(files), "video", delay=2) as bar:
        for count, (key, path) in enumerate(files.items(), 1):
            if _was_misread(path, ledger, config):
                record["corrected"].append(key)
            unreviewed.remove(key)
            if count % _SAVE_EVERY == 0 or count == len(files):
                record["unreviewed"] = sorted(unreviewed)
                ledger.remember_upgrade(_RECORD, record)
            bar.update()
    if misread := len(record["corrected"]) - corrected_before:
        log(f"An earlier release misread {count_noun(misread, 'video')}. Their features are made again.")
    return record


def _first_record(ledger: Ledger) -> dict[str, list[str]]:
    """List the videos that the store holds so far. Forget the bad ones, since many can be read now."""
    root = ledger.root.parent
    shutil.rmtree(root / FAULTS, ignore_errors=True)
    stored = {
        path.stem for stage in ("timelines", "frames", "features") for path in root.glob(f"{stage}/*/*.h5")
    }
    corrected = {
        key[:_USUAL_LENGTH] for key in stored if len(key) == _CORRECTED_LENGTH
    }  # if the record was lost
    unreviewed = {key for key in stored if len(key) == _USUAL_LENGTH} - corrected
    record = {"unreviewed": sorted(unreviewed), "corrected": sorted(corrected)}
    ledger.remember_upgrade(_RECORD, record)
    return record


def _was_misread(path: Path, ledger: Ledger, config: DecodeConfig) -> bool:
    try:
        with ledger.unchanged(path):
            return scan(path, config).needs_correction
    except TransientError:
        raise
    except InputError:
        return True  # the stage that reads it again names the cause
