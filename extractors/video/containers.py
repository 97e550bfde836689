"""Detects a truncated video from the sizes in its headers. FFmpeg often reads one without an error."""

import os
from pathlib import Path
from typing import BinaryIO

from extractors.support.downloads import refuse_web_page
from extractors.support.errors import InputError

_MATROSKA = b"\x1a\x45\xdf\xa3"
_MP4_BOXES = {
    b"ftyp",
    b"moov",
    b"mdat",
    b"moof",
    b"free",
    b"skip",
    b"wide",
    b"sidx",
    b"styp",
    b"uuid",
    b"meta",
}


def check_complete(path: Path) -> None:
    """Raise an InputError if the file is empty, truncated, a web page or not a regular file."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path}: is a pipe or a device, not a file")
    if not size:
        raise InputError(f"{path}: the file is empty")
    refuse_web_page(path)
    with path.open("rb") as file:
        head = file.read(8)
        file.seek(0)
        if head.startswith(b"RIFF"):
            declared = _riff_end(file)
        elif head.startswith(_MATROSKA):
            declared = _matroska_end(file)
        else:
            declared, fragmented = _mp4_end(file)
            if fragmented:  # it plays up to the cut
                return
    if declared > size:
        raise InputError(f"{path}: the file is truncated ({size:,} bytes, of at least {declared:,})")


def is_unfinished(path: Path) -> bool:
    """Return whether this is a fragmented MP4 that ends inside a fragment, as after a recorder's crash."""
    with path.open("rb") as file:
        declared, fragmented = _mp4_end(file)
    return fragmented and declared > path.stat().st_size


def _riff_end(file: BinaryIO) -> int:
    """Return the size in bytes that the chunks of a RIFF (AVI) file declare."""
    end = 0
    while file.read(4) == b"RIFF" and (size := int.from_bytes(file.read(4), "little")) != 0xFFFFFFFF:
        end = file.tell() + size
        file.seek(end + size % 2)
    return end


def _mp4_end(file: BinaryIO) -> tuple[int, bool]:
    """Return the size in bytes that an MP4's boxes declare, and whether it is written in fragments."""
    end, fragmented = 0, False
    while (head := file.read(16))[4:8] in _MP4_BOXES:
        size, fragmented = int.from_bytes(head[:4]), fragmented or head[4:8] == b"moof"
        size = int.from_bytes(head[8:]) if size == 1 else size
        if size < 8:  # 0 means "to the end of the file"
            break
        end += size
        file.seek(min(end, 1 << 40))
    return end, fragmented


def _matroska_end(file: BinaryIO) -> int:
    """Return the size in bytes that a Matroska file declares, or 0 if it declares none."""
    for _ in ("header", "segment"):
        file.seek(4, os.SEEK_CUR)
        first = file.read(1)
        width = 9 - int.from_bytes(first).bit_length()  # the leading zeros give the number's length
        unknown = (1 << 7 * width) - 1  # what a live recording writes
        size = int.from_bytes(first + file.read(width - 1)) & unknown
        if size == unknown or width > 8:
            return 0
        end = file.tell() + size
        file.seek(min(end, 1 << 40))
    return end
