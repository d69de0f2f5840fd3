"""P-values, quantiles and medians."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray


def adjust_p_values(p_values: ArrayLike) -> NDArray:
    """Return Benjamini and Hochberg's adjusted p-values; NaN is no test."""
    from scipy.stats import false_discovery_control

    adjusted = np.array(p_values, dtype=np.float64)
    tested = ~np.isnan(adjusted)
    if tested.any():
        adjusted[tested] = false_discovery_control(adjusted[tested].clip(0, 1))
    return adjusted


def permutation_p_values(observed: ArrayLike, null: NDArray) -> NDArray:
    """Return the share of the draws, and the observed value itself, that reach it.

    Draws run along the first axis of `null`. Ties up to rounding count.
    """
    observed = np.asarray(observed, dtype=np.float64)
    n_reached = np.count_nonzero(null >= observed - 1e-12 * np.abs(observed), axis=0)
    return np.where(np.isnan(observed), np.nan, (1 + n_reached) / (1 + len(null)))


def quantiles(values: NDArray, shares: ArrayLike) -> NDArray:
    """Return what ``np.quantile`` does, which alone takes a fifth of a small fit."""
    ranks = np.arange(len(values))
    return np.interp(np.multiply(shares, ranks[-1]), ranks, np.sort(values))


def median(values: NDArray) -> float:
    """Return the median of a complete vector, several times quicker than numpy's."""
    return float(quantiles(values, 0.5))


def row_medians(values: NDArray) -> NDArray:
    """Return the median of each row's observed values, or NaN without any."""
    missing = np.isnan(values)
    counts = values.shape[1] - np.count_nonzero(missing, axis=1)
    # nanmedian is slow, and numpy's vectorised sort gives up on a row that holds NaN.
    ordered = np.full((len(values), values.shape[1] + 1), np.inf)
    np.copyto(ordered[:, 1:], values, where=~missing)
    ordered.sort(axis=1)
    middle = np.take_along_axis(
        ordered, np.column_stack([(counts - 1) // 2, counts // 2]), 1
    )
    return np.where(counts > 0, middle.mean(axis=1), np.nan)
