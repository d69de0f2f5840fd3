"""The generalised singular value decomposition of two tall matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from sklearn_omics._core.linalg import reciprocal, spectrum
from sklearn_omics._core.table import as_table

_EPS = np.finfo(np.float64).eps
# The Gram route serves while its error in an angle stays under this.
_MAX_GRAM_ERROR = 1e-10


class GSVD(NamedTuple):
    """The factors of ``A = U * c @ X.T`` and ``B = V * s @ X.T``, and the angles."""

    U: NDArray
    V: NDArray
    X: NDArray
    c: NDArray
    s: NDArray
    angles: NDArray


def gsvd(A: Any, B: Any) -> GSVD:
    """Decompose two matrices over the same columns into shared patterns.

    Well-conditioned pairs go through their Gram matrices; the others through QR and a
    cosine-sine decomposition, which is as accurate as LAPACK's.

    Parameters
    ----------
    A : array-like of shape (n_rows_a, n_columns)
        Features in rows and **samples in columns**, as the method is written.
    B : array-like of shape (n_rows_b, n_columns)
        Other features of the same samples. Nothing is centred or scaled.

    Returns
    -------
    GSVD
        A named tuple with one column, or entry, for each dimension of the stacked
        matrices. ``A = U * c @ X.T`` and ``B = V * s @ X.T``, where
        ``c**2 + s**2 = 1``. ``U`` and ``V`` are orthonormal, but for zero columns where
        ``c`` or ``s`` is zero. The ``angles`` decrease from pi/4, a pattern of `A`
        alone, to -pi/4, one of `B` alone.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.decomposition import gsvd
    >>> np.degrees(gsvd([[1, 0], [0, 2]], [[1, 0]]).angles).round()
    array([45.,  0.])
    """
    plain = all(
        isinstance(m, np.ndarray) and m.dtype == "f8" and m.ndim == 2 for m in (A, B)
    )
    # The Gram matrices show any value that is not finite, which saves a pass.
    factors = _by_gram(A, B) if plain and A.shape[1] == B.shape[1] else None
    if factors is None:
        pair = _checked(A, B)
        factors = (not plain and _by_gram(*pair)) or _by_qr(*pair)
    U, V, X, c, s, norms = factors
    # Both routes balance the two matrices first.
    c, s = c * norms[0], s * norms[1]
    length = np.hypot(c, s)
    return GSVD(U, V, X * length, c / length, s / length, np.arctan2(c, s) - np.pi / 4)


def _checked(A: Any, B: Any) -> list[NDArray]:
    tables = [as_table(matrix) for matrix in (A, B)]
    for name, table in zip("AB", tables, strict=True):
        table.require_numeric("gsvd")
        if not table.complete:
            cell = np.argwhere(np.isnan(table.values))[0].tolist()
            raise ValueError(f"{name} has NaN at {cell}. Fill it in, or drop its row.")
    if tables[0].shape[1] != tables[1].shape[1] or (
        tables[0].columns is not None
        and tables[1].columns is not None
        and (tables[0].columns != tables[1].columns).any()
    ):
        raise ValueError(
            "A and B need the same samples, in the same order, as their columns; their "
            f"shapes are {tables[0].shape} and {tables[1].shape}. Transpose tables "
            "that have samples in rows."
        )
    return [table.values.astype(np.float64, copy=False) for table in tables]


def diagonalize(
    first_gram: NDArray, eigenvalues: NDArray, axes: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return squared cosines, patterns and their duals, in some axes of the stack."""
    root = np.sqrt(eigenvalues)
    whitening = axes / root
    squares, turn = np.linalg.eigh(whitening.T @ first_gram @ whitening)
    turn = turn[:, ::-1]
    return squares[::-1].clip(0, 1), axes * root @ turn, whitening @ turn


def _by_gram(A: NDArray, B: NDArray) -> tuple | None:
    if min(len(A), len(B)) < A.shape[1]:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        grams = A.T @ A, B.T @ B
    squares = np.array([gram.trace() for gram in grams])
    if not (squares.min() > 1e-200 and squares.max() < 1e200):
        return None
    first, norms = grams[0] / squares[0], np.sqrt(squares)
    eigenvalues, axes = spectrum(first + grams[1] / squares[1])
    cosines, X, dual = diagonalize(first, eigenvalues, axes)
    c, s = np.sqrt(cosines), np.sqrt(1 - cosines)
    if _EPS * eigenvalues[0] / eigenvalues[-1] > _MAX_GRAM_ERROR * min(c[-1], s[0]):
        return None
    if len(eigenvalues) < len(axes):
        # Squaring hides a weak direction as it does an absent one, so look again.
        null = np.linalg.qr(axes, "complete")[0][:, len(eigenvalues) :]
        if (
            max(
                np.linalg.norm(A @ null) / norms[0], np.linalg.norm(B @ null) / norms[1]
            )
            > 1e-13
        ):
            return None
    return A @ (dual / (c * norms[0])), B @ (dual / (s * norms[1])), X, c, s, norms


def _by_qr(A: NDArray, B: NDArray) -> tuple:
    (left_a, first), (left_b, second) = (
        qr(matrix, mode="economic", check_finite=False) for matrix in (A, B)
    )
    norms = np.array([np.abs(triangle).max() or 1.0 for triangle in (first, second)])
    stack = np.vstack([first / norms[0], second / norms[1]])
    left, singular_values, right = np.linalg.svd(stack, full_matrices=False)
    cutoff = _EPS * max(len(A), len(B), A.shape[1]) ** 0.75 * singular_values[0]
    rank = np.count_nonzero(singular_values > 4 * cutoff)
    top, bottom = np.split(left[:, :rank], [len(first)])
    turn = np.linalg.svd(top)[2].T
    # Cosines near one cannot tell their vectors apart, but their sines can.
    n_large = np.count_nonzero(np.linalg.norm(top @ turn, axis=0) > np.sqrt(0.5))
    turn[:, :n_large] = (
        turn[:, :n_large] @ np.linalg.svd(bottom @ turn[:, :n_large])[2][::-1].T
    )
    top, bottom = top @ turn, bottom @ turn
    c, s = (np.linalg.norm(half, axis=0) for half in (top, bottom))
    c[c < 4 * cutoff], s[s < 4 * cutoff] = 0, 0
    X = right[:rank].T * singular_values[:rank] @ turn
    return (
        left_a @ (top * reciprocal(c)),
        left_b @ (bottom * reciprocal(s)),
        X,
        c,
        s,
        norms,
    )
