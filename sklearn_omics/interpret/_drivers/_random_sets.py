"""Testing a set of features against random sets of the same size."""

import numpy as np
from numpy.typing import NDArray

# Statistics are float32: a random set this close to the observed one is a tie.
_TIE = 1e-4


def draw_sets(
    n_features: int, size: int, n_sets: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Draw one set a row. Every prefix of a row is a random set too."""
    return np.array(
        [rng.choice(n_features, size, replace=False) for _ in range(n_sets)]
    )


def tail_probability(observed: NDArray, null: NDArray) -> NDArray[np.float64]:
    """Return the share of a 1-D null, counting the observation, at least as large."""
    smaller = np.searchsorted(np.sort(null), observed - _TIE * (1 + np.abs(observed)))
    return (1 + len(null) - smaller) / (1 + len(null))
