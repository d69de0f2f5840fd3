"""Pelora's criterion for many candidates at once, compiled.

Candidates run along the last axis of every array, so that the loops vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel
from sklearn_omics._core.kernel_math import FAST_MATH, decay


@kernel(fastmath=FAST_MATH)
def linearize(
    logits: NDArray,
    candidates: NDArray,
    slopes: NDArray,
    y: NDArray,
    work: NDArray,
    sums: NDArray,
) -> None:
    """Fill in what a Newton step needs, from logits that lack the candidates' part.

    `work` gets weights, weighted candidates and residuals; `sums` gets the candidates'
    own curvature and gradient.
    """
    n_samples, n_candidates = logits.shape
    for j in range(n_candidates):
        sums[0, j] = 0.0
        sums[1, j] = 0.0
    for i in range(n_samples):
        row = logits[i]
        values = candidates[i]
        label = y[i]
        weights = work[0, i]
        weighted = work[1, i]
        residuals = work[2, i]
        for j in range(n_candidates):
            logit = row[j] + slopes[j] * values[j]
            falloff = decay(logit)
            likelier = 1 / (1 + falloff)
            weights[j] = falloff * likelier * likelier
            residuals[j] = label - (likelier if logit > 0 else falloff * likelier)
        for j in range(n_candidates):
            weighted[j] = weights[j] * values[j]
        for j in range(n_candidates):
            sums[0, j] += weighted[j] * values[j]
            sums[1, j] += residuals[j] * values[j]


@kernel(fastmath=FAST_MATH)
def solve_each(packed: NDArray, right: NDArray) -> None:
    """Solve symmetric systems in place. `packed` holds their lower triangles by row."""
    size, n_systems = right.shape
    ratio = np.empty(n_systems)
    # Gaussian elimination. Row r of a triangle starts at entry r (r + 1) / 2.
    for pivot in range(size):
        diagonal = packed[pivot * (pivot + 3) // 2]
        for row in range(pivot + 1, size):
            start = row * (row + 1) // 2
            for j in range(n_systems):
                ratio[j] = packed[start + pivot, j] / diagonal[j]
            for column in range(pivot + 1, row + 1):
                target = packed[start + column]
                source = packed[column * (column + 1) // 2 + pivot]
                for j in range(n_systems):
                    target[j] -= ratio[j] * source[j]
            target = right[row]
            source = right[pivot]
            for j in range(n_systems):
                target[j] -= ratio[j] * source[j]
    # Back substitution.
    for row in range(size - 1, -1, -1):
        target = right[row]
        diagonal = packed[row * (row + 3) // 2]
        for below in range(row + 1, size):
            entry = packed[below * (below + 1) // 2 + row]
            source = right[below]
            for j in range(n_systems):
                target[j] -= entry[j] * source[j]
        for j in range(n_systems):
            target[j] /= diagonal[j]


@kernel(fastmath=FAST_MATH)
def add_log_loss(
    logits: NDArray, candidates: NDArray, slopes: NDArray, y: NDArray, loss: NDArray
) -> None:
    """Add each candidate's negative log-likelihood to `loss`."""
    n_samples, n_candidates = logits.shape
    # Factors lie between one and two, so one logarithm serves hundreds of samples.
    product = np.empty(n_candidates)
    for start in range(0, n_samples, 512):
        for j in range(n_candidates):
            product[j] = 1.0
        for i in range(start, min(start + 512, n_samples)):
            row = logits[i]
            values = candidates[i]
            sign = 1 - 2 * y[i]
            for j in range(n_candidates):
                logit = row[j] + slopes[j] * values[j]
                product[j] *= 1 + decay(logit)
                loss[j] += max(sign * logit, 0.0)
        for j in range(n_candidates):
            loss[j] += np.log(product[j])
