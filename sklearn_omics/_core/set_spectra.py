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
    first, squared_norm = np.zeros((2, len(bounds) - 1))
    start = np.random.default_rng(0).standard_normal(profiles.shape[1])
    for number in range(len(first)):
        rows = profiles[members[bounds[number] : bounds[number + 1]]]
        gram = rows @ rows.T if len(rows) <= rows.shape[1] else rows.T @ rows
        squared_norm[number] = np.vdot(gram, gram)
        first[number] = _lanczos(gram, start, tol)
    return first, squared_norm


@kernel(fastmath={"reassoc", "contract"})
def _lanczos(gram: NDArray, start: NDArray, tol: float) -> float:
    """Extend a Krylov space until its largest Ritz value stops growing."""
    size = len(gram)
    n_steps = 3 * size + 6  # without reorthogonalisation it may take over `size`
    diagonal, coupling = np.empty(n_steps), np.zeros(n_steps + 1)
    vector, previous, image = np.empty(size), np.zeros(size), np.empty(size)
    length = trace = estimate = 0.0
    for i in range(size):
        image[i] = start[i]
        length += start[i] ** 2
        trace += gram[i, i]
    for step in range(n_steps):
        norm = np.sqrt(length)
        for i in range(size):
            previous[i] = vector[i] if step else 0.0
            vector[i] = image[i] / norm
        along = length = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += gram[i, j] * vector[j]
            image[i] = total - norm * previous[i]
            along += image[i] * vector[i]
        for i in range(size):
            image[i] -= along * vector[i]
            length += image[i] ** 2
        diagonal[step], coupling[step + 1] = along, length
        exhausted = length <= 1e-26 * trace**2
        if exhausted or step % 4 == 3:
            last, estimate = estimate, _largest_root(diagonal, coupling, step + 1)
            if exhausted or estimate - last <= tol * estimate:
                break
    return estimate


@kernel
def _largest_root(diagonal: NDArray, coupling: NDArray, size: int) -> float:
    """Descend to a tridiagonal matrix's top eigenvalue by Laguerre's method."""
    root = 0.0
    for i in range(size):
        reach = diagonal[i] + np.sqrt(coupling[i]) + np.sqrt(coupling[i + 1])
        root = reach if reach > root else root
    root *= 1 + 1e-9
    for _ in range(100):
        pivot, slope, curve, first, second = 1.0, 0.0, 0.0, 0.0, 0.0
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
