"""HDF5 can crash on a full disk. This file hides a failed write from it, and raises when it is closed."""

import io
from pathlib import Path
from typing import Any

_KEPT_BYTES = 1 << 28  # of lost writes; HDF5 reads its own tables back, and those are far smaller


class DeferredErrorFile(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._error: OSError | None = None
        self._lost: list[tuple[int, bytes]] = []
        self._room = _KEPT_BYTES

    def write(self, data: Any) -> int:
        start = self.tell()
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = OSError(*error.args)  # its traceback would hold on to HDF5's buffer
        if self._error and len(whole) <= self._room:
            self._lost.append((start, bytes(whole)))
            self._room -= len(whole)
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)  # h5py would leave what was in memory
        for at, data in self._lost:
            if (first := max(at, start)) < (end := min(at + len(data), start + len(view))):
                view[first - start : end - start] = data[first - at : end - at]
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
