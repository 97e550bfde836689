"""Reads and cleans text that people have typed or saved."""

import codecs
import re
import unicodedata
from pathlib import Path

from extractors.support.errors import InputError, as_input_error

_ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "windows-1252")
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def read_text(path: Path) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, with every line end as a newline."""
    from bs4.dammit import UnicodeDammit

    with as_input_error(path, "cannot be read", OSError):
        data = path.read_bytes()
    if data in _EMPTY:
        return ""
    # A byte order mark decides, or else the first of these that fits. So valid UTF-8 is never misread.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    is_known = decoded.original_encoding in _ENCODINGS and not decoded.contains_replacement_characters
    if text is None or not is_known or 4 * text.count("\0") > len(text):
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def one_line(text: str) -> str:
    """Return the text on one line, with single spaces, composed accents and no control characters."""
    text = text if text.isprintable() else _CONTROLS.sub(" ", text)
    return " ".join(unicodedata.normalize("NFC", text).split())
