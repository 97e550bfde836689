"""Principal components, fitted in one pass over any number of rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import h5py
import numpy as np

BLOCK_ROWS = 2048
NARROW = 1.1  # features up to this many times the target width, such as 512 for 500, are left alone


def reduces_enough(width: int, dim: int) -> bool:
    return dim > 0 and width > NARROW * dim


@dataclass(frozen=True)
class PCA:
    mean: np.ndarray  # [D]
    components: np.ndarray  # [dim, D], by falling variance
    variances: np.ndarray  # [dim]

    @classmethod
    def fit(cls, arrays: Iterable[np.ndarray], dim: int) -> Self:
        """Directions that the rows do not span, as when there are fewer than `dim` of them, are zero."""
        from scipy.linalg import eigh
        from scipy.linalg.blas import dsyrk

        count = 0
        for block in _blocks(arrays):
            if not count:  # sums about a rough mean lose no digits to a large offset
                first, origin = block.copy(), block.mean(0)
                total, scatter = np.zeros_like(origin), np.zeros((len(origin),) * 2, order="F")
            block -= origin
            count, total = count + len(block), total + block.sum(0)
            scatter = dsyrk(1.0, block.T, 1.0, scatter, lower=True, overwrite_c=True)
        offset, width = total / count, len(total)
        if count == len(first) < width:  # few rows: their small Gram matrix has the same spectrum
            first -= origin
            squares, vectors = _top(eigh(first @ first.T), dim)
            vectors = vectors @ first
        else:
            scatter = dsyrk(-count, offset[:, None], 1.0, scatter, lower=True, overwrite_c=True)
            squares, vectors = _top(
                eigh(scatter, subset_by_index=(width - dim, width - 1), overwrite_a=True), dim
            )
        rank = int((squares > 1e-10 * squares[0]).sum())
        components, variances = np.zeros((dim, width), np.float32), np.zeros(dim)
        vectors = vectors[:rank] / np.linalg.norm(vectors[:rank], axis=1, keepdims=True)
        signs = np.sign(vectors[np.arange(rank), np.abs(vectors).argmax(1)])  # solvers differ in sign
        components[:rank], variances[:rank] = vectors * signs[:, None], squares[:rank] / max(count - 1, 1)
        return cls((origin + offset).astype(np.float32), components, variances)

    def project(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) @ self.components.T


def read_pca(path: Path) -> PCA | None:
    """None if the features were narrow enough to be left alone."""
    with h5py.File(path, "r", locking=False) as file:
        return None if file.attrs["skipped"] else PCA(*(file[field.name][()] for field in fields(PCA)))


def _top(solution: tuple[np.ndarray, np.ndarray], dim: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = solution
    return values[::-1][:dim], vectors.T[::-1][:dim]


def _blocks(arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same rows as float64, BLOCK_ROWS at a time however they were cut."""
    parts, room = [], BLOCK_ROWS
    for array in arrays:
        while len(array):
            parts.append(array[:room])
            array, room = array[room:], room - len(parts[-1])
            if not room:
                yield np.concatenate(parts, dtype=np.float64)
                parts, room = [], BLOCK_ROWS
    if parts:
        yield np.concatenate(parts, dtype=np.float64)
