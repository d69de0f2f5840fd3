"""The generalised singular value decomposition of two tall matrices.

It finds one set of patterns ``X`` over the shared columns, such that::

    A = U diag(c) X',    B = V diag(s) X',    U'U = V'V = I,    c^2 + s^2 = 1
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from sklearn_omics._core.linalg import reciprocal
from sklearn_omics._core.names import same_names
from sklearn_omics._core.table import as_table
from sklearn_omics.decomposition._spectra import spectrum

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


class _Balanced(NamedTuple):
    """The same factors for ``A / norms[0]`` and ``B / norms[1]``."""

    U: NDArray
    V: NDArray
    X: NDArray
    c: NDArray
    s: NDArray
    norms: NDArray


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
    # The Gram matrices show any value that is not finite, which saves a pass.
    ready = _is_float_matrix(A) and _is_float_matrix(B) and A.shape[1] == B.shape[1]
    if not ready:
        A, B = _checked(A, B)
    factors = _by_gram(A, B) or _by_qr(*(_checked(A, B) if ready else (A, B)))
    c = factors.c * factors.norms[0]
    s = factors.s * factors.norms[1]
    length = np.hypot(c, s)
    angles = np.arctan2(c, s) - np.pi / 4
    return GSVD(
        factors.U, factors.V, factors.X * length, c / length, s / length, angles
    )


def _is_float_matrix(matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray) and matrix.dtype == "f8" and matrix.ndim == 2


def _checked(A: Any, B: Any) -> list[NDArray]:
    tables = [as_table(matrix) for matrix in (A, B)]
    for name, table in zip("AB", tables, strict=True):
        table.require_numeric("gsvd")
        if not table.complete:
            cell = np.argwhere(np.isnan(table.values))[0].tolist()
            raise ValueError(f"{name} has NaN at {cell}. Fill it in, or drop its row.")
    first, second = tables
    both_named = first.columns is not None and second.columns is not None
    if first.shape[1] != second.shape[1] or (
        both_named and not same_names(first.columns, second.columns)
    ):
        raise ValueError(
            "A and B need the same samples, in the same order, as their columns; their "
            f"shapes are {first.shape} and {second.shape}. Transpose tables "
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


def _by_gram(A: NDArray, B: NDArray) -> _Balanced | None:
    """Take the quick route, or return nothing where squaring would cost accuracy."""
    if min(len(A), len(B)) < A.shape[1]:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        grams = [A.T @ A, B.T @ B]
    squares = np.array([gram.trace() for gram in grams])
    if not (squares.min() > 1e-200 and squares.max() < 1e200):
        return None
    norms = np.sqrt(squares)
    first_gram = grams[0] / squares[0]
    eigenvalues, axes = spectrum(first_gram + grams[1] / squares[1])
    squared_cosines, X, dual = diagonalize(first_gram, eigenvalues, axes)
    c = np.sqrt(squared_cosines)
    s = np.sqrt(1 - squared_cosines)
    if _EPS * eigenvalues[0] / eigenvalues[-1] > _MAX_GRAM_ERROR * min(c[-1], s[0]):
        return None
    if len(eigenvalues) < len(axes):
        # Squaring hides a weak direction as it does an absent one, so look again.
        null = np.linalg.qr(axes, "complete")[0][:, len(eigenvalues) :]
        hidden = [np.linalg.norm(A @ null), np.linalg.norm(B @ null)] / norms
        if hidden.max() > 1e-13:
            return None
    U = A @ (dual / (c * norms[0]))
    V = B @ (dual / (s * norms[1]))
    return _Balanced(U, V, X, c, s, norms)


def _by_qr(A: NDArray, B: NDArray) -> _Balanced:
    """Take a cosine-sine decomposition of the two stacked triangles."""
    basis_a, triangle_a = qr(A, mode="economic", check_finite=False)
    basis_b, triangle_b = qr(B, mode="economic", check_finite=False)
    norms = np.array([np.abs(triangle_a).max() or 1, np.abs(triangle_b).max() or 1])
    stack = np.vstack([triangle_a / norms[0], triangle_b / norms[1]])
    left, singular_values, right = np.linalg.svd(stack, full_matrices=False)
    cutoff = 4 * _EPS * max(len(A), len(B), A.shape[1]) ** 0.75 * singular_values[0]
    rank = np.count_nonzero(singular_values > cutoff)
    top, bottom = np.split(left[:, :rank], [len(triangle_a)])
    turn = np.linalg.svd(top)[2].T
    # Cosines near one cannot tell their vectors apart, but their sines can.
    n_large = np.count_nonzero(np.linalg.norm(top @ turn, axis=0) > np.sqrt(0.5))
    by_sine = np.linalg.svd(bottom @ turn[:, :n_large])[2][::-1].T
    turn[:, :n_large] = turn[:, :n_large] @ by_sine
    top = top @ turn
    bottom = bottom @ turn
    c = np.linalg.norm(top, axis=0)
    s = np.linalg.norm(bottom, axis=0)
    c[c < cutoff] = 0
    s[s < cutoff] = 0
    U = basis_a @ (top * reciprocal(c))
    V = basis_b @ (bottom * reciprocal(s))
    X = right[:rank].T * singular_values[:rank] @ turn
    return _Balanced(U, V, X, c, s, norms)
