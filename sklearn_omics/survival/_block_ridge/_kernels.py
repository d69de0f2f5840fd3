"""A square root of the Cox information in the risks, applied in one pass.

With rows by decreasing time, it sets each row against the weighted mean of the rows
before it in its stratum::

    (R x)_i = scale_i (x_i - mean of x_1 ... x_(i-1), weighted by exp(risk))

A stratum's first row has a share of one, which restarts the mean.
"""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def running_shares(risk: NDArray, stratum_bounds: NDArray) -> NDArray:
    """Return each row's weight over that of its stratum's rows up to it."""
    shares = np.empty(len(risk))
    for stratum in range(len(stratum_bounds) - 1):
        log_total = -np.inf
        for i in range(stratum_bounds[stratum], stratum_bounds[stratum + 1]):
            log_total = np.logaddexp(log_total, risk[i])
            shares[i] = np.exp(risk[i] - log_total)
    return shares


@kernel
def apply_root(rows: NDArray, shares: NDArray, scales: NDArray) -> None:
    """Multiply by the root, in place."""
    mean = np.zeros(rows.shape[1], dtype=rows.dtype)
    for i in range(len(rows)):
        row = rows[i]
        share = shares[i]
        scale = scales[i]
        for j in range(len(row)):
            gap = row[j] - mean[j]
            mean[j] += share * gap
            row[j] = scale * gap


@kernel
def apply_transposed_root(rows: NDArray, shares: NDArray, scales: NDArray) -> None:
    """Multiply by the root's transpose, in place."""
    later = np.zeros(rows.shape[1], dtype=rows.dtype)
    for i in range(len(rows) - 1, -1, -1):
        row = rows[i]
        share = shares[i]
        scale = scales[i]
        for j in range(len(row)):
            row[j] = scale * row[j] - share * later[j]
            later[j] += row[j]
