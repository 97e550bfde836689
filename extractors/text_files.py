"""Text that people have typed or saved."""

import re
import unicodedata
from pathlib import Path

from extractors.errors import blaming

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def read_text(path: Path) -> str:
    with (
        blaming(path, "cannot be read", OSError),
        blaming(path, "is not UTF-8; save it as UTF-8", UnicodeError),
    ):
        return path.read_text(encoding="utf-8-sig")


def one_line(text: str) -> str:
    """With single spaces, composed accents, and nothing that a terminal would obey."""
    text = text if text.isprintable() else _CONTROLS.sub(" ", text)
    return " ".join(unicodedata.normalize("NFC", text).split())
