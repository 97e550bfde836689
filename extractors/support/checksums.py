"""A checksum within each file that we store, so that damage is never read as data.

It is `BLANK_CHECKSUM`, with the CRC-32 of the file's other bytes for its zeros. It stands where the format
leaves room: in HDF5's user block, and in safetensors' metadata. The seal of weights or of a checkpoint goes
on to name its owner, the model that it was written for.
"""

import hashlib
import json
import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO

_MARK, _DIGITS = b"paraground crc32 ", 8
BLANK_CHECKSUM = _MARK + b"0" * _DIGITS
_SEAL = re.compile(_MARK + rb"(?P<checksum>[0-9a-f]{8})(?: of (?P<owner>[0-9a-f]+))?")
_HDF5 = b"\x89HDF\r\n\x1a\n"
_CHUNK = 1 << 22
_LARGE = 1 << 26  # bytes; a process checks such a file once
_checked: set[tuple[int, ...]] = set()


def write_checksum(path: Path) -> None:
    with path.open("rb+") as file:
        head = file.read(_CHUNK)
        if (at := head.find(BLANK_CHECKSUM)) >= 0:
            digits = _checksum(file, head, at + len(_MARK))
            file.seek(at + len(_MARK))
            file.write(digits)


def is_damaged(path: Path) -> bool:
    """For HDF5 and safetensors. Of a file that was written without a seal, only the start can tell."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if identity in _checked:
            return False
        head = file.read(min(_CHUNK, status.st_size))
        if head.startswith(_HDF5):
            return False
        if (at := head.find(_MARK)) < 0:
            return head[8:10] != b'{"'
        at += len(_MARK)
        damaged = head[at : at + _DIGITS] != _checksum(file, head, at)
    if status.st_size > _LARGE and not damaged:
        _checked.add(identity)
    return damaged


def blank_checksum(owner: str) -> str:
    """The text that `write_checksum` fills in. `owner` is a model's key, or empty."""
    return f"{BLANK_CHECKSUM.decode()} of {owner}" if owner else BLANK_CHECKSUM.decode()


def owner_of(path: Path) -> str:
    """The key of the model that a file was written for. Empty if its seal names none."""
    found = _find_seal(path)
    return found["owner"].decode() if found and found["owner"] else ""


def checksum_of(path: Path) -> str:
    """Tells one undamaged file from another. Of a sealed file, only the start is read."""
    found = _find_seal(path)
    return found["checksum"].decode() if found else sha256(path)


def _find_seal(path: Path) -> re.Match[bytes] | None:
    with path.open("rb") as file:
        return _SEAL.search(file.read(_CHUNK))


def key_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(file: BinaryIO, head: bytes, at: int) -> bytes:
    """Of `head` less the digits `at`, and of the rest of the file."""
    crc = zlib.crc32(memoryview(head)[at + _DIGITS :], zlib.crc32(head[:at]))
    while chunk := file.read(_CHUNK):
        crc = zlib.crc32(chunk, crc)
    return b"%08x" % crc
