"""Keeps a checksum inside each file that we store, so that a damaged file is never read as data.

A file is first written with `BLANK_CHECKSUM` in it, where its format has room: in HDF5's user block, or in
the metadata of safetensors. The zeros are then replaced by the CRC-32 of all the other bytes. In weights and
checkpoints, the checksum is followed by the owner, which is the key of the model that the file belongs to.
"""

import hashlib
import json
import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO

_PREFIX = b"paraground crc32 "
_DIGITS = 8
BLANK_CHECKSUM = _PREFIX + b"0" * _DIGITS
_CHECKSUM = re.compile(_PREFIX + rb"(?P<checksum>[0-9a-f]{8})(?: of (?P<owner>[0-9a-f]+))?")
_CHUNK_BYTES = 1 << 22
_LARGE_BYTES = 1 << 26  # a process checks a larger file only once
_verified_files: set[tuple[int, ...]] = set()


def write_checksum(path: Path) -> None:
    """Fill in the blank checksum of a file that has just been written."""
    with path.open("rb+") as file:
        head = file.read(_CHUNK_BYTES)
        if match := _CHECKSUM.search(head):
            digits = _compute_checksum(file, head, match.start("checksum"))
            file.seek(match.start("checksum"))
            file.write(digits)


def is_damaged(path: Path) -> bool:
    """Return whether the checksum in a file that we stored is wrong or missing."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if identity in _verified_files:
            return False
        head = file.read(min(_CHUNK_BYTES, status.st_size))
        match = _CHECKSUM.search(head)
        if not match:  # only a safetensors header that is longer than `head` can hide the checksum
            header_bytes = int.from_bytes(head[:8], "little")
            return not (head[8:10] == b'{"' and len(head) < 8 + header_bytes <= status.st_size)
        damaged = match["checksum"] != _compute_checksum(file, head, match.start("checksum"))
    if status.st_size > _LARGE_BYTES and not damaged:
        _verified_files.add(identity)
    return damaged


def blank_checksum(owner: str) -> str:
    """Return the text that `write_checksum` fills in. `owner` is a model's key, or empty."""
    return f"{BLANK_CHECKSUM.decode()} of {owner}" if owner else BLANK_CHECKSUM.decode()


def owner_of(path: Path) -> str:
    """Return the key of the model that a file was written for, or "" if the file names none."""
    return _read_field(path, "owner")


def checksum_of(path: Path) -> str:
    """Return the checksum that is stored in a file, without verifying it, or "" if there is none."""
    return _read_field(path, "checksum")


def _read_field(path: Path, name: str) -> str:
    with path.open("rb") as file:
        match = _CHECKSUM.search(file.read(_CHUNK_BYTES))
    return match[name].decode() if match and match[name] else ""


def key_of(value: object) -> str:
    """Return a short hash of any value that JSON can hold. The order of dictionary keys has no effect."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_checksum(file: BinaryIO, head: bytes, position: int) -> bytes:
    """Return the CRC-32 of `head` and the rest of `file`, leaving out the digits at `position`."""
    crc = zlib.crc32(memoryview(head)[position + _DIGITS :], zlib.crc32(head[:position]))
    while chunk := file.read(_CHUNK_BYTES):
        crc = zlib.crc32(chunk, crc)
    return b"%08x" % crc


def fingerprint(text: str) -> int:
    """Return a 48-bit hash of `text` that is the same in every process."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])
