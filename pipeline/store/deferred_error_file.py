"""A file that keeps write errors away from HDF5, which can crash on a full disk."""

import io
from pathlib import Path
from typing import Any

# Failed writes are kept in memory up to this size, because HDF5 reads its tables back. Those are far smaller.
_KEPT_BYTES = 1 << 28


class DeferredErrorFile(io.FileIO):
    """A file whose writes always seem to succeed. The first error is raised when its `with` block ends."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._error: OSError | None = None
        self._failed_writes: list[tuple[int, bytes]] = []  # the offset and the bytes of each
        self._bytes_left = _KEPT_BYTES

    def write(self, data: Any) -> int:
        start = self.tell()
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = OSError(*error.args)  # its traceback would hold on to HDF5's buffer
        if self._error and len(whole) <= self._bytes_left:
            self._failed_writes.append((start, bytes(whole)))
            self._bytes_left -= len(whole)
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)  # otherwise h5py would see leftover memory
        for offset, data in self._failed_writes:
            first, end = max(offset, start), min(offset + len(data), start + len(view))
            if first < end:
                view[first - start : end - start] = data[first - offset : end - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._error = self._error or error
        return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._error:
            raise self._error
