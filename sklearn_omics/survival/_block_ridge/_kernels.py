"""A square root of the Cox information in the risks, applied in one pass.

With rows by decreasing time, it sets each row against the weighted mean of the earlier
ones. `shares` holds each row's weight over that of all the rows up to it.
"""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def apply_root(rows: NDArray, shares: NDArray, scales: NDArray) -> None:
    """Multiply by the root, in place."""
    mean = np.zeros(rows.shape[1], dtype=rows.dtype)
    for i in range(len(rows)):
        row, share, scale = rows[i], shares[i], scales[i]
        for j in range(len(row)):
            gap = row[j] - mean[j]
            mean[j] += share * gap
            row[j] = scale * gap


@kernel
def apply_transposed_root(rows: NDArray, shares: NDArray, scales: NDArray) -> None:
    """Multiply by the root's transpose, in place."""
    later = np.zeros(rows.shape[1], dtype=rows.dtype)
    for i in range(len(rows) - 1, -1, -1):
        row, share, scale = rows[i], shares[i], scales[i]
        for j in range(len(row)):
            row[j] = scale * row[j] - share * later[j]
            later[j] += row[j]
