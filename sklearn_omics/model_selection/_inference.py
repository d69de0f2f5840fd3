"""Intervals and tests over folds, and over cohorts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit


class Estimate(NamedTuple):
    """An estimate, the half-width of its interval, and its p-value against zero."""

    mean: NDArray
    margin: NDArray
    p_value: NDArray


def corrected_t(by_fold: NDArray, overlap: float, level: float) -> Estimate:
    """Average each column over folds that share training samples.

    The variance of the mean is s^2 (1 / folds + held out / training), after Nadeau and
    Bengio (2003).
    """
    folds = pd.DataFrame(by_fold)
    counts = folds.count().to_numpy()
    error = folds.std().to_numpy() * np.sqrt(1 / np.maximum(counts, 1) + overlap)
    return _student(folds.mean().to_numpy(), error, np.maximum(counts - 1, 1), level)


def random_effects(
    estimates: NDArray, errors: NDArray, level: float
) -> tuple[Estimate, float]:
    """Pool cohorts whose true values differ; also return the share I^2 due to that.

    The variance between cohorts is Paule and Mandel's: the one at which the weighted
    sum of squares equals its degrees of freedom. The interval is Hartung and Knapp's,
    never narrower than the usual one, which keeps its coverage with few cohorts.
    """
    freedom = len(estimates) - 1

    def excess(between: float) -> float:
        weights = 1 / (errors**2 + between)
        deviations = estimates - np.average(estimates, weights=weights)
        return weights @ deviations**2 - freedom

    between = i_squared = 0.0
    if excess(0) > 0:
        between = brentq(excess, 0, 2 * estimates.var(ddof=1))
        i_squared = excess(0) / (excess(0) + freedom)
    weights = 1 / (errors**2 + between)
    mean = np.average(estimates, weights=weights)
    return _student(mean, weights.sum() ** -0.5, freedom, level), i_squared


def holm(p_values: NDArray) -> NDArray:
    """Return Holm's adjusted p-values; NaN is no test."""
    order = p_values.argsort()[: np.count_nonzero(p_values >= 0)]
    adjusted = p_values.copy()
    n_remaining = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(p_values[order] * n_remaining)
    return np.minimum(adjusted, 1)


def _student(
    mean: NDArray, error: NDArray, freedom: NDArray | int, level: float
) -> Estimate:
    p_value = 2 * stdtr(freedom, -np.abs(mean) / np.maximum(error, 1e-12))
    return Estimate(mean, stdtrit(freedom, (1 + level) / 2) * error, p_value)
