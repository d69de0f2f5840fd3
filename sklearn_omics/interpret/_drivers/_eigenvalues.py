"""The leading eigenvalue of the correlation matrices of many sets of features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.interpret._drivers._random_sets import draw_sets, tail_probability

_LANCZOS_STEPS = 12
_CELLS_PER_BATCH = 2**19


def compare_with_random_sets(
    profiles: NDArray, sets: Sequence[NDArray], n_random: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Compare each set's first-eigenvalue share with those of random sets.

    `profiles` has one centred, unit-length row a feature, and `sets` holds row
    numbers. Returns a row for each set: its share, the random sets' mean share,
    and the p-value.
    """
    result = np.empty((len(sets), 3))
    sizes = np.array([len(members) for members in sets], dtype=int)
    # Sizes within a factor of two share their random sets, as prefixes.
    octaves = np.ceil(np.log2(sizes))
    for octave in np.unique(octaves):
        nested = np.unique(sizes[octaves == octave])
        null = _null_eigenvalues(profiles, nested, n_random, rng)
        for index in np.flatnonzero(octaves == octave).tolist():
            size, rows = sizes[index], profiles[sets[index]]
            random = null[:, np.searchsorted(nested, size)]
            # The test uses the same approximation on both sides, so it stays exact.
            estimate = _leading_eigenvalues(rows[None], sizes[[index]], rng)[0, 0]
            rows = (rows if size <= rows.shape[1] else rows.T).astype(float)
            result[index] = (
                np.linalg.eigvalsh(rows @ rows.T)[-1] / size,
                random.mean() / size,
                tail_probability(estimate, random),
            )
    return result


def _null_eigenvalues(
    profiles: NDArray, sizes: NDArray, n_sets: int, rng: np.random.Generator
) -> NDArray:
    sets = draw_sets(len(profiles), sizes[-1], n_sets, rng)
    cells = n_sets * sizes[-1] * max(profiles.shape[1], len(sizes))
    batches = np.array_split(sets, min(cells // _CELLS_PER_BATCH + 1, n_sets))
    return np.vstack(
        [_leading_eigenvalues(profiles[batch], sizes, rng) for batch in batches]
    )


def _leading_eigenvalues(
    rows: NDArray, sizes: NDArray, rng: np.random.Generator
) -> NDArray:
    """Run Lanczos on the first `size` rows of each set, for all sizes at once.

    `rows` has shape (n_sets, largest size, n_samples); the result has shape
    (n_sets, n_sizes).
    """
    n_sets, largest, n_samples = rows.shape
    columns = rows.transpose(0, 2, 1)
    factors = [rows @ columns] if largest <= n_samples else [rows, columns]
    inside = (np.arange(largest) < sizes[:, None]).astype(rows.dtype)

    vector = inside * rng.standard_normal((n_sets, 1, largest), dtype=rows.dtype)
    previous = np.zeros_like(vector)
    n_steps = min(_LANCZOS_STEPS, largest)
    tridiagonal = np.zeros((n_sets, len(sizes), n_steps, n_steps))
    for step in range(n_steps):
        norm = np.sqrt(np.vecdot(vector, vector))[..., None]
        vector /= np.maximum(norm, 1e-20)  # zero once the space is exhausted
        image = vector
        for factor in factors:
            image = image @ factor
        image *= inside
        image -= norm * previous
        diagonal = np.vecdot(image, vector)
        tridiagonal[..., step, step] = diagonal
        if step:
            tridiagonal[..., step, step - 1] = norm[..., 0]
        previous, vector = vector, image - diagonal[..., None] * vector
    return np.linalg.eigvalsh(tridiagonal)[..., -1]
