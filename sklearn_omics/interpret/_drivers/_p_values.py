"""The null distribution of a correlation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from sklearn_omics._core.correlation import MIN_SAMPLES


def correlation_p_value(
    correlation: ArrayLike, counts: ArrayLike, method: str
) -> NDArray:
    """Return the two-sided p-value of each correlation."""
    shape, reach = _null_curve(counts, method)
    return 2 * special.betainc(shape, shape, (1 - np.abs(correlation) / reach) / 2)


def critical_correlation(level: ArrayLike, counts: ArrayLike, method: str) -> NDArray:
    """Return the absolute correlation whose p-value is `level`."""
    shape, reach = _null_curve(counts, method)
    return reach * (1 - 2 * special.betaincinv(shape, shape, np.divide(level, 2)))


def _null_curve(counts: ArrayLike, method: str) -> tuple[NDArray, NDArray | float]:
    """Describe the null as a symmetric beta curve: its shape and half-width.

    For Pearson's correlation that is the usual t test. For Spearman's the t test
    is liberal in the far tail, where a scan looks (about twofold at 20 samples),
    so the curve is given the exact variance and kurtosis of shuffled ranks.
    """
    n = np.maximum(counts, MIN_SAMPLES).astype(float)
    if method == "pearson":
        return n / 2 - 1, 1.0
    kurtosis = 3 * (25 * n**3 - 38 * n**2 - 35 * n + 72) / (25 * n * (n**2 - 1))
    shape = 3 * (kurtosis - 1) / (2 * (3 - kurtosis))
    return shape, np.sqrt((2 * shape + 1) / (n - 1))
