import h5py
import numpy as np
import pytest

from extractors.feature_files import read_rows
from extractors.features import ClipFeatures
from extractors.pca import PCA, reduces_enough
from extractors.support.errors import InputError

ROWS = np.arange(12, dtype="f4").reshape(4, 3)


@pytest.mark.parametrize(("rows", "width"), [(5000, 30), (25, 60)])
def test_pca_agrees_with_svd(rows, width):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(rows, width)) * np.geomspace(10, 0.1, width) + 1000
    _, singular, directions = np.linalg.svd(data - data.mean(0), full_matrices=False)
    pca = PCA.fit(np.array_split(data, 7), 5)
    np.testing.assert_allclose(np.abs(pca.components @ directions[:5].T), np.eye(5), atol=1e-5)
    np.testing.assert_allclose(pca.variances, singular[:5] ** 2 / (rows - 1))
    np.testing.assert_allclose(pca.project(data).mean(0), 0, atol=1e-3)
    np.testing.assert_array_equal(pca.components, PCA.fit(np.array_split(data, 3), 5).components)


@pytest.mark.parametrize("rows", [1, 3])
def test_pca_of_too_few_rows_keeps_its_width(rows):
    pca = PCA.fit([np.random.default_rng(0).normal(size=(rows, 20))], 8)
    assert np.linalg.norm(pca.components, axis=1).round(4).tolist() == [1] * (rows - 1) + [0] * (9 - rows)


def test_pca_is_skipped_for_narrow_features():
    assert [reduces_enough(width, 500) for width in (300, 500, 512, 768)] == [False, False, False, True]
    assert not reduces_enough(4096, 0)


def test_row_times():
    assert ClipFeatures.evenly_spaced(ROWS, 10).times[:, 1].tolist() == [2.5, 5, 7.5, 10]
    assert ClipFeatures.evenly_spaced(ROWS, 9, rate=0.5).times[:, 1].tolist() == [2, 4, 6, 8]
    pooled = ClipFeatures.evenly_spaced(ROWS, 8).pooled(3).stretched(4)
    assert pooled.values[:, 0].tolist() == [0, 3, 7.5]
    assert pooled.times.tolist() == [[0, 1], [1, 2], [2, 4]]


def test_public_layouts(tmp_path):
    with h5py.File(tmp_path / "f.hdf5", "w") as file:
        file["s30-d52.avi"], file["v_a/c3d_features"] = ROWS, ROWS.astype("f8")
    np.save(tmp_path / "a.npy", ROWS.astype("f2"))
    np.savez(tmp_path / "a.npz", features=ROWS, times=[1])
    for name, entry in [("f.hdf5", "s30-d52.avi"), ("f.hdf5", "v_a"), ("a.npy", ""), ("a.npz", "")]:
        rows, simulated = read_rows(tmp_path / name, entry)
        assert rows.tolist() == ROWS.tolist() and not simulated
    with h5py.File(tmp_path / "f.hdf5", "w") as file:
        file["a/rgb/data"] = ROWS
    with pytest.raises(InputError, match="a: expected one array"):
        read_rows(tmp_path / "f.hdf5", "a")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": ROWS, "b": ROWS}, "expected one array"),
        ({"a": ROWS[0]}, "shape"),
        ({"a": ROWS[:0]}, "shape"),
        ({"a": ROWS * np.nan}, "NaN"),
        ({"a": np.array([{}])}, "cannot be read"),
    ],
)
def test_bad_features_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=f"a.npz: .*{cause}"):
        read_rows(tmp_path / "a.npz", "")
