"""Write aside, then rename: a file that exists is whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from extractors.lifetime import if_stopped

PARTIAL = ".partial"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block succeeds, and is removed if it does not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with if_stopped(aside.unlink):
            yield aside
            with aside.open("rb+") as file:
                os.fsync(file.fileno())  # or a power cut could leave the name without the bytes
            aside.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(aside)):
            error.filename = str(path)  # a full disk names no file
        raise
    finally:
        aside.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with writing(path) as aside:
        aside.write_text(text, encoding="utf-8", newline="")
