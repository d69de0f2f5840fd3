"""Univariate scores for survival and for variance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfc

from sklearn_omics._core.linalg import chunks, column_moments, reciprocal
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import as_table


def cox_score(X: Any, y: Any, *, ties: str = "efron") -> tuple[NDArray, NDArray]:
    """Test each feature alone against survival, by Cox's score test.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        A missing value counts as the feature's mean.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    ties : {"efron", "breslow"}, default="efron"
        The rule for tied event times.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        Chi-squared on one degree of freedom; zero for a constant feature.
    p_value : ndarray of shape (n_features,)
        Not adjusted for the number of features.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.feature_selection import cox_score
    >>> X, y = load_whas500()
    >>> cox_score(X[["age", "bmi"]], y)[0].round(1)
    array([126.6,  44.3])
    """
    check_option(ties, "ties", ("efron", "breslow"))
    table = as_table(X)
    table.require_numeric("cox_score")
    risk_sets = RiskSets(*as_outcome(y, X), ties=ties)
    equal_risks = np.zeros(table.shape[0])
    statistic = np.empty(table.shape[1])
    for part in chunks(*table.shape[::-1]):
        design = np.ascontiguousarray(table.values[risk_sets.order, part], np.float64)
        if table.complete:
            design -= design[0].copy()  # constant features become exactly zero
        else:
            moments = column_moments(design)
            design = np.nan_to_num(design - moments.mean) * (moments.std > 0)
        sums = risk_sets.sums(equal_risks, design)
        gradient = (risk_sets.event - sums.expected) @ design
        squares = sums.expected @ np.square(design, out=design)
        information = squares - np.einsum("ij,ij->j", sums.means, sums.means)
        information[information <= 1e-12 * squares] = 0
        statistic[part] = gradient**2 * reciprocal(information)
    return statistic, erfc(np.sqrt(statistic / 2))


def variance_score(X: Any, y: Any = None) -> NDArray:
    """Score each feature by the variance of its observed values.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        NaN is a missing value.
    y : ignored
        Accepted for selectors.

    Returns
    -------
    ndarray of shape (n_features,)
        The variances, dividing by n.

    Examples
    --------
    >>> from sklearn_omics.feature_selection import variance_score
    >>> variance_score([[0, 1], [4, 1], [float("nan"), 1]])
    array([4., 0.])
    """
    table = as_table(X)
    table.require_numeric("variance_score")
    return column_moments(table.values, complete=table.complete).std ** 2
