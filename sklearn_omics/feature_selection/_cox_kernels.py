"""Cox regressions on one feature at a time, compiled."""

import math

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel

_MAX_ITER = 60
# Newton's last step is not taken but predicted, once it would gain less than this.
_TOLERANCE = 1e-3
# The first step changes no patient's log hazard by more than this against another's.
_FIRST_STEP = 6.0


@kernel
def likelihood_ratios(
    features: NDArray, event: NDArray, bounds: NDArray, efron: bool
) -> NDArray:
    """Return ``2 max(l(beta) - l(0))`` for each row, l being the partial likelihood.

    Each row of `features` is scaled so that Newton's first step is +1. The patients
    are in the order of `RiskSets`, and `bounds` groups their tied times. Where the
    likelihood rises without end, its limit is returned.
    """
    ratios = np.empty(len(features))
    at_zero = _derivatives(features[0], 0.0, event, bounds, efron)[0]
    for number in range(len(features)):
        values = features[number]
        beta = min(1.0, _FIRST_STEP / (values.max() - values.min()))
        low = 0.0
        high = np.inf
        best = at_zero
        for _ in range(_MAX_ITER):
            height, slope, curvature = _derivatives(values, beta, event, bounds, efron)
            best = max(best, height)
            if slope > 0:
                low = beta
            else:
                high = beta
            if slope == 0:
                break
            step = slope / curvature if curvature > 0 else np.inf
            if 0 < slope * step < _TOLERANCE:
                best = max(best, height + slope * step / 2)
                break
            beta += step
            # The likelihood is concave, so its slopes bracket the maximum.
            if not low < beta < high:
                beta = (low + high) / 2 if high < np.inf else 2 * low
        ratios[number] = 2 * (best - at_zero)
    return ratios


@kernel(fastmath={"reassoc", "contract", "arcp"})
def _derivatives(
    values: NDArray, beta: float, event: NDArray, bounds: NDArray, efron: bool
) -> tuple[float, float, float]:
    """Return the log partial likelihood, its slope and minus its second derivative.

    The sums over a risk set are of w, w x and w x^2, with w = exp(beta (x - top)) for
    the largest x so far, so that nothing overflows.
    """
    height = slope = curvature = 0.0
    total = first = second = 0.0
    top = values[0]
    product = 1.0  # of the totals, since a product is cheaper than a sum of logarithms
    for tie in range(len(bounds) - 1):
        for row in range(bounds[tie], bounds[tie + 1]):
            if values[row] > top:
                shrink = math.exp(beta * (top - values[row]))
                total *= shrink
                first *= shrink
                second *= shrink
                top = values[row]
        n_dead = 0
        dead_total = dead_first = dead_second = 0.0
        for row in range(bounds[tie], bounds[tie + 1]):
            value = values[row]
            weight = math.exp(beta * (value - top))
            total += weight
            first += weight * value
            second += weight * value * value
            if event[row]:
                n_dead += 1
                dead_total += weight
                dead_first += weight * value
                dead_second += weight * value * value
                height += beta * (value - top)
                slope += value
        for rank in range(n_dead):
            gone = rank / n_dead if efron and rank else 0.0
            at_risk = total - gone * dead_total
            mean = (first - gone * dead_first) / at_risk
            slope -= mean
            curvature += (second - gone * dead_second) / at_risk - mean * mean
            product *= at_risk
            if not 1e-200 < product < 1e200:
                height -= math.log(product)
                product = 1.0
    return height - math.log(product), slope, curvature
