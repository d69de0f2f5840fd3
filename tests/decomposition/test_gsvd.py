import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_omics.decomposition import gsvd


def planted_pair(condition, seed, n_rows=200, n_columns=20):
    """Return two matrices with known angles, whose stack has this condition number."""
    rng = np.random.default_rng(seed)
    U, V, left, right = (
        np.linalg.qr(rng.standard_normal((n, n_columns)))[0]
        for n in (n_rows, n_rows, n_columns, n_columns)
    )
    angles = np.sort(rng.uniform(-np.pi / 4, np.pi / 4, n_columns))[::-1]
    X = left * np.geomspace(1, 1 / condition, n_columns) @ right
    return (
        U * np.sin(angles + np.pi / 4) @ X,
        V * np.cos(angles + np.pi / 4) @ X,
        angles,
    )


@pytest.mark.parametrize(
    ("condition", "tolerance"),
    [(1, 1e-12), (1e2, 1e-10), (1e4, 1e-9), (1e6, 1e-9), (1e8, 1e-8)],
)
@pytest.mark.parametrize("seed", range(3))
def test_angles_equal_the_planted_ones(condition, tolerance, seed):
    A, B, angles = planted_pair(condition, seed)
    assert_allclose(gsvd(A, B).angles, angles, rtol=0, atol=tolerance)


@given(
    shape=st.tuples(*[st.integers(1, 30)] * 3),
    center=st.booleans(),
    exponent=st.integers(-150, 150),
    seed=st.integers(0, 999),
)
def test_any_pair_is_rebuilt_from_orthonormal_factors(shape, center, exponent, seed):
    rng, n_columns = np.random.default_rng(seed), shape[2] + 1
    A, B = (rng.standard_normal((n_rows, n_columns)) for n_rows in shape[:2])
    A, B = (matrix - center * matrix.mean(axis=1, keepdims=True) for matrix in (A, B))
    U, V, X, c, s, angles = gsvd(A * 10.0**exponent, B)
    assert len(angles) == np.linalg.matrix_rank(np.vstack([A, B]), 1e-10)
    assert_allclose(U * c @ X.T / 10.0**exponent, A, atol=1e-9)
    assert_allclose(V * s @ X.T, B, atol=1e-9)
    assert_allclose(U.T @ U, np.diag(c > 0), atol=1e-8)
    assert_allclose(V.T @ V, np.diag(s > 0), atol=1e-8)
    assert (np.diff(angles) <= 1e-12).all()


def test_bad_pairs_are_refused():
    with pytest.raises(ValueError, match="Transpose"):
        gsvd(np.ones((3, 5)), np.ones((3, 4)))
    with pytest.raises(ValueError, match="same order"):
        gsvd(pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"b": [1], "a": [2]}))
    with pytest.raises(ValueError, match=r"B has NaN at \[0, 1\]"):
        gsvd([[1, 2]], [[1, np.nan]])
