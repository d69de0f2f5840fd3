"""Cox regressions on one feature at a time, compiled.

Features run along the last axis of every array, so that the loops vectorise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel
from sklearn_omics._core.kernel_math import FAST_MATH, decay

_MAX_ITER = 60
# Newton's last step is not taken but predicted, once it would gain less than this.
_TOLERANCE = 1e-3
# The sizes of so many risk sets multiply without overflow, and share one logarithm.
_EVENTS_PER_LOGARITHM = 32


@kernel
def greatest_likelihoods(
    features: NDArray, beta: NDArray, event: NDArray, bounds: NDArray, efron: bool
) -> NDArray:
    """Return the greatest log partial likelihood of each column, starting from `beta`.

    Every column rises with the hazard. The patients are in the order of `RiskSets`,
    and `bounds` groups their tied times. Where the likelihood rises without end, its
    limit is returned. `features` and `beta` are overwritten.
    """
    n_active = len(beta)
    best = np.full(n_active, -np.inf)
    # The likelihood is concave, so its slopes bracket the maximum.
    low = np.zeros(n_active)
    high = np.full(n_active, np.inf)
    original = np.arange(n_active)
    for _ in range(_MAX_ITER):
        heights, slopes, curvatures = _derivatives(
            features, beta[:n_active], event, bounds, efron
        )
        n_left = 0
        for column in range(n_active):
            number = original[column]
            slope = slopes[column]
            step = slope / curvatures[column] if curvatures[column] > 0 else np.inf
            gain = slope * step if slope else 0.0
            if 0 <= gain < _TOLERANCE:
                best[number] = max(best[number], heights[column] + gain / 2)
                continue
            best[number] = max(best[number], heights[column])
            if slope > 0:
                low[number] = beta[column]
            else:
                high[number] = beta[column]
            trial = beta[column] + step
            if not low[number] < trial < high[number]:
                is_bracketed = high[number] < np.inf
                middle = (low[number] + high[number]) / 2
                trial = middle if is_bracketed else 2 * low[number]
            # The columns that need another step move to the front.
            beta[n_left] = trial
            original[n_left] = number
            for row in range(len(features)):
                features[row, n_left] = features[row, column]
            n_left += 1
        n_active = n_left
        if not n_active:
            break
    return best


@kernel(fastmath=FAST_MATH)
def _derivatives(
    features: NDArray, beta: NDArray, event: NDArray, bounds: NDArray, efron: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the log partial likelihood, its slope and minus its second derivative.

    They are those of the first ``len(beta)`` columns. The sums over a risk set are of
    w, w x and w x^2, with w = exp(beta (x - top)) for the largest x so far, so that
    nothing overflows.
    """
    size = len(beta)
    height = np.zeros(size)
    slope = np.zeros(size)
    curvature = np.zeros(size)
    at_risk = np.zeros((3, size))
    dead = np.zeros((3, size))
    weight = np.empty(size)
    shrink = np.empty(size)
    top = np.empty(size)
    product = np.ones(size)
    for j in range(size):
        top[j] = features[0, j]
    n_events = 0
    for tie in range(len(bounds) - 1):
        n_dead = 0
        for row in range(bounds[tie], bounds[tie + 1]):
            for j in range(size):
                excess = features[row, j] - top[j]
                falloff = decay(beta[j] * excess)
                weight[j] = 1.0 if excess > 0 else falloff
                shrink[j] = falloff if excess > 0 else 1.0
                top[j] = max(top[j], features[row, j])
            _add_row(at_risk, features, row, weight, shrink)
            # The events come last in a tie, and matter apart only if there are several.
            if event[row] and efron and (n_dead or row + 1 < bounds[tie + 1]):
                if not n_dead:
                    shrink[:] = 0.0  # forgets the events of the last tie
                _add_row(dead, features, row, weight, shrink)
            n_dead += event[row]
        for rank in range(n_dead):
            row = bounds[tie + 1] - 1 - rank
            gone = rank / n_dead if efron else 0.0
            for j in range(size):
                total = at_risk[0, j] - gone * dead[0, j]
                mean = (at_risk[1, j] - gone * dead[1, j]) / total
                curvature[j] += (at_risk[2, j] - gone * dead[2, j]) / total - mean**2
                slope[j] += features[row, j] - mean
                product[j] *= total
            for j in range(size):
                height[j] += beta[j] * (features[row, j] - top[j])
            n_events += 1
            if n_events % _EVENTS_PER_LOGARITHM == 0:
                _subtract_logarithms(height, product)
    _subtract_logarithms(height, product)
    return height, slope, curvature


@kernel(fastmath=FAST_MATH, inline="always")
def _add_row(
    sums: NDArray, features: NDArray, row: int, weight: NDArray, shrink: NDArray
) -> None:
    for j in range(len(weight)):
        value = features[row, j]
        sums[0, j] = sums[0, j] * shrink[j] + weight[j]
        sums[1, j] = sums[1, j] * shrink[j] + weight[j] * value
        sums[2, j] = sums[2, j] * shrink[j] + weight[j] * value * value


@kernel
def _subtract_logarithms(height: NDArray, product: NDArray) -> None:
    for j in range(len(height)):
        height[j] -= math.log(product[j])
        product[j] = 1.0
