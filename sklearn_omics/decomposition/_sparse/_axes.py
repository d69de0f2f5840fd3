"""Principal axes and their rotation, from which the search takes its guesses."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh


def leading_axes(values: NDArray, n_axes: int) -> tuple[NDArray, NDArray]:
    """Return the leading eigenvalues of ``values.T @ values`` and unit scores."""
    n_features, n_samples = values.shape
    gram = values.T @ values if n_samples <= n_features else values @ values.T
    n_axes = min(n_axes, len(gram))
    eigenvalues, vectors = eigh(
        gram, subset_by_index=(len(gram) - n_axes, len(gram) - 1)
    )
    if n_samples > n_features:
        vectors = unit_rows(vectors.T @ values).T
    return eigenvalues[::-1], np.ascontiguousarray(vectors[:, ::-1])


def unit_rows(values: NDArray) -> NDArray:
    """Scale rows to unit length in place, leaving rows of zeros alone."""
    values /= np.sqrt(np.vecdot(values, values) + 1e-20)[:, None]
    return values


def varimax(loadings: NDArray, max_iter: int = 30) -> NDArray:
    """Return the rotation that makes the rows of `loadings` most nearly sparse."""
    rotation = np.eye(len(loadings), dtype=loadings.dtype)
    previous = 0.0
    for _ in range(max_iter):
        rotated = rotation @ loadings
        squares = np.square(rotated)
        rotated *= squares - squares.mean(axis=1, keepdims=True)
        left, singular_values, right = np.linalg.svd(rotated @ loadings.T)
        rotation = left @ right
        if singular_values.sum() < previous * (1 + 1e-4):
            break
        previous = singular_values.sum()
    return rotation
