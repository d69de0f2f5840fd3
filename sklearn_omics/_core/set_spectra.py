"""The first eigenvalue of each of many small sets of features, compiled."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


def set_spectra(
    profiles: NDArray, bounds: NDArray, members: NDArray, tol: float = 1e-13
) -> tuple[NDArray, NDArray]:
    """Return the first eigenvalue and the squared norm of each set's Gram matrix.

    `profiles` has one feature a row. Set ``i`` is ``members[bounds[i]:bounds[i + 1]]``.
    """
    n_sets = len(bounds) - 1
    first = np.zeros(n_sets)
    squared_norm = np.zeros(n_sets)
    start = np.random.default_rng(0).standard_normal(profiles.shape[1])
    for number in range(n_sets):
        rows = profiles[members[bounds[number] : bounds[number + 1]]]
        # Both products have the same eigenvalues, so the smaller one serves.
        gram = rows @ rows.T if len(rows) <= rows.shape[1] else rows.T @ rows
        squared_norm[number] = np.vdot(gram, gram)
        first[number] = _lanczos(gram, start, tol)
    return first, squared_norm


@kernel(fastmath={"reassoc", "contract"})
def _lanczos(gram: NDArray, start: NDArray, tol: float) -> float:
    """Return the largest eigenvalue, max v' gram v over unit v, by Lanczos's method.

    Each step adds a row to a tridiagonal matrix, whose own largest eigenvalue climbs
    towards the answer. `coupling` holds the squares of its off-diagonal entries.
    """
    size = len(gram)
    n_steps = 3 * size + 6  # Without reorthogonalisation it may take over `size` steps.
    diagonal = np.empty(n_steps)
    coupling = np.zeros(n_steps + 1)
    vector = np.zeros(size)
    previous = np.empty(size)
    image = np.empty(size)
    squared_length = trace = estimate = 0.0
    for i in range(size):
        image[i] = start[i]
        squared_length += start[i] ** 2
        trace += gram[i, i]
    for step in range(n_steps):
        length = np.sqrt(squared_length)
        for i in range(size):
            previous[i] = vector[i]
            vector[i] = image[i] / length

        # The next direction is gram @ vector, less its parts along the last two.
        along = squared_length = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += gram[i, j] * vector[j]
            image[i] = total - length * previous[i]
            along += image[i] * vector[i]
        for i in range(size):
            image[i] -= along * vector[i]
            squared_length += image[i] ** 2
        diagonal[step] = along
        coupling[step + 1] = squared_length

        exhausted = squared_length <= 1e-26 * trace**2
        if exhausted or step % 4 == 3:
            last_estimate = estimate
            estimate = _largest_root(diagonal, coupling, step + 1)
            if exhausted or estimate - last_estimate <= tol * estimate:
                break
    return estimate


@kernel
def _largest_root(diagonal: NDArray, coupling: NDArray, size: int) -> float:
    """Descend to a tridiagonal matrix's top eigenvalue by Laguerre's method.

    The characteristic polynomial p is the product of the pivots of root * I - matrix.
    `first` is p' / p, and `second` is minus its derivative.
    """
    root = 0.0  # Gershgorin's bound starts the descent.
    for i in range(size):
        reach = diagonal[i] + np.sqrt(coupling[i]) + np.sqrt(coupling[i + 1])
        root = reach if reach > root else root
    root *= 1 + 1e-9
    for _ in range(100):
        pivot = 1.0
        slope = curve = 0.0  # the pivot's two derivatives, each over the pivot
        first = second = 0.0
        for i in range(size):
            ratio = coupling[i] / pivot
            pivot = root - diagonal[i] - ratio
            if pivot <= 0:
                return root
            curve = ratio * (curve - 2 * slope**2) / pivot
            slope = (1 + ratio * slope) / pivot
            first += slope
            second += slope**2 - curve
        spread = np.sqrt(abs((size - 1) * (size * second - first**2)))
        step = size / (first + spread)
        root -= step
        if step <= 1e-15 * root:
            break
    return root
