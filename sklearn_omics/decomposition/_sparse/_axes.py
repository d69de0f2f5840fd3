"""Principal axes and their rotation, from which the search takes its guesses."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh


def leading_axes(
    values: NDArray, n_axes: int, floor: float | None = None
) -> tuple[NDArray, NDArray]:
    """Return the leading eigenvalues of ``values.T @ values`` and unit scores.

    Those under a `floor` are left out, which saves finding them.
    """
    n_features, n_samples = values.shape
    gram = values.T @ values if n_samples <= n_features else values @ values.T
    if floor is None:
        wanted = max(len(gram) - n_axes, 0), len(gram) - 1
        eigenvalues, vectors = eigh(gram, subset_by_index=wanted)
    else:
        eigenvalues, vectors = eigh(gram, subset_by_value=(floor, np.inf))
    eigenvalues = eigenvalues[::-1][:n_axes]
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :n_axes])
    if n_samples > n_features:
        vectors = unit_rows(vectors.T @ values).T
    return eigenvalues, vectors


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


def distinct(rows: NDArray, gain: NDArray, max_overlap: float) -> list[int]:
    """List the rows that gain, best first, without those that repeat an earlier one."""
    ranked = np.argsort(-gain)[: np.count_nonzero(gain > 0)]
    unit = unit_rows(rows[ranked])
    repeats = np.abs(unit @ unit.T) >= max_overlap
    taken = np.zeros(len(ranked), dtype=bool)
    admitted = []
    for place, row in enumerate(ranked.tolist()):
        if not taken[place]:
            admitted.append(row)
            taken |= repeats[place]
    return admitted
