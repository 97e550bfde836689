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
    """Return whether reducing `width` channels to `dim` is worth doing. A `dim` of 0 turns PCA off."""
    return dim > 0 and width > NARROW * dim


@dataclass(frozen=True)
class PCA:
    """A projection of features onto their principal components."""

    mean: np.ndarray  # [D]
    components: np.ndarray  # [dim, D], by falling variance
    variances: np.ndarray  # [dim]

    @classmethod
    def fit(cls, arrays: Iterable[np.ndarray], dim: int) -> Self:
        """Fit `dim` components to the rows of all the [N, D] arrays.

        If the rows span fewer than `dim` directions, the remaining components are zero.
        """
        from scipy.linalg import eigh
        from scipy.linalg.blas import dsyrk

        count = 0
        for block in _blocks(arrays):
            if not count:  # subtract a rough mean first, so that a large offset costs no precision
                first_block, origin = block.copy(), block.mean(0)
                total, scatter = np.zeros_like(origin), np.zeros((len(origin),) * 2, order="F")
            block -= origin
            count, total = count + len(block), total + block.sum(0)
            scatter = dsyrk(1.0, block.T, 1.0, scatter, lower=True, overwrite_c=True)
        offset, width = total / count, len(total)
        if count == len(first_block) < width:  # the smaller Gram matrix has the same eigenvalues
            first_block -= origin
            eigenvalues, vectors = _largest_eigenpairs(eigh(first_block @ first_block.T), dim)
            vectors = vectors @ first_block
        else:
            scatter = dsyrk(-count, offset[:, None], 1.0, scatter, lower=True, overwrite_c=True)
            solution = eigh(scatter, subset_by_index=(width - dim, width - 1), overwrite_a=True)
            eigenvalues, vectors = _largest_eigenpairs(solution, dim)
        rank = int((eigenvalues > 1e-10 * eigenvalues[0]).sum())
        components, variances = np.zeros((dim, width), np.float32), np.zeros(dim)
        vectors = vectors[:rank] / np.linalg.norm(vectors[:rank], axis=1, keepdims=True)
        signs = np.sign(vectors[np.arange(rank), np.abs(vectors).argmax(1)])  # solvers differ in sign
        components[:rank], variances[:rank] = vectors * signs[:, None], eigenvalues[:rank] / max(count - 1, 1)
        return cls((origin + offset).astype(np.float32), components, variances)

    def project(self, values: np.ndarray) -> np.ndarray:
        """Project [T, D] features to [T, dim]."""
        return (values - self.mean) @ self.components.T


def read_pca(path: Path) -> PCA | None:
    """Read a stored PCA. Return None if the features were too narrow to need one."""
    with h5py.File(path, "r", locking=False) as file:
        return None if file.attrs["skipped"] else PCA(*(file[field.name][()] for field in fields(PCA)))


def _largest_eigenpairs(solution: tuple[np.ndarray, np.ndarray], dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `dim` largest eigenvalues from `eigh`, and their eigenvectors as rows."""
    values, vectors = solution
    return values[::-1][:dim], vectors.T[::-1][:dim]


def _blocks(arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the rows of all arrays as float64, in blocks of BLOCK_ROWS and one last smaller block."""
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
