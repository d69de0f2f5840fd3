"""Univariate scores for survival and for variance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfc

from sklearn_omics._core.linalg import chunks, column_moments, reciprocal
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.outcome import Outcome, as_outcome
from sklearn_omics._core.patients import (
    first_rows,
    has_repeats,
    mean_by_patient,
    patient_codes,
)
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.saving import saved_under
from sklearn_omics._core.table import Table, as_table

# Up to this statistic, where p is 0.08, the chi-squared tail misleads nobody.
_NEAR_SIGNIFICANCE = 3.0


@saved_under("sklearn_omics.feature_selection")
def cox_score(X: Any, y: Any, *, ties: str = "efron") -> tuple[NDArray, NDArray]:
    """Test each feature alone against survival, in a Cox model.

    The p-values hold for rare mutations, unlogged values and small cohorts, where the
    score statistic is far from chi-squared. So rank such features by their p-values, as
    :class:`SelectFeatures` does; scikit-learn's ``SelectKBest`` ranks by the statistic.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        A missing value counts as the feature's mean. A patient's samples are averaged.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    ties : {"efron", "breslow"}, default="efron"
        The rule for tied event times.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        Cox's score statistic, as ``coxph`` gives it; zero for a constant feature.
    p_value : ndarray of shape (n_features,)
        Not adjusted for the number of features.

    Notes
    -----
    A feature whose score statistic is over 3 is fitted. Its likelihood ratio is divided
    by ``1 + kurtosis / (3 * n_patients) + 1 / n_events`` and referred to chi-squared.
    That factor has the form of Bartlett's correction, with constants from simulation.
    The kurtosis of a mutation is about the number of patients over that of carriers.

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
    table, outcome = _one_row_a_patient(table, as_outcome(y, X))
    risk_sets = RiskSets(*outcome, ties=ties)
    statistic = np.empty(table.shape[1])
    chi_squared = np.empty(table.shape[1])
    # A test holds several arrays of the design's size, and all should fit in the cache.
    for features in chunks(table.shape[1], 4 * table.shape[0], 64):
        design = _design(table.values[risk_sets.order, features], table.complete)
        statistic[features], chi_squared[features] = _test(risk_sets, design)
    return statistic, erfc(np.sqrt(chi_squared / 2))


@saved_under("sklearn_omics.feature_selection")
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


def _one_row_a_patient(table: Table, outcome: Outcome) -> tuple[Table, Outcome]:
    """Average each patient's samples, and keep their longest follow-up."""
    patient = patient_codes(table)
    if not has_repeats(patient):
        return table, outcome
    longest_first = np.lexsort((~outcome.event, -outcome.time))
    rows = longest_first[first_rows(patient[longest_first])]
    means = Table(mean_by_patient(table.values, patient), complete=table.complete)
    return means, as_outcome(outcome.take(rows))


def _design(values: NDArray, complete: bool) -> NDArray:
    """Shift a copy of some features towards zero, and make constants exactly zero."""
    design = np.ascontiguousarray(values, np.float64)
    if complete:
        design -= design[0].copy()
        return design
    moments = column_moments(design)
    design -= moments.mean
    np.copyto(design, 0, where=np.isnan(design) | (moments.std == 0))
    return design


def _test(risk_sets: RiskSets, design: NDArray) -> tuple[NDArray, NDArray]:
    """Return each feature's score statistic, and the chi-squared of its p-value."""
    from sklearn_omics.feature_selection._cox_kernels import likelihood_ratios

    n_patients = len(design)
    gradient, information = risk_sets.score_tests(design)
    newton_step = gradient * reciprocal(information)
    statistic = gradient * newton_step

    near = np.flatnonzero(statistic > _NEAR_SIGNIFICANCE)
    if not len(near):
        return statistic, statistic
    # In units of Newton's first step, every coefficient is positive and near one.
    scaled = np.ascontiguousarray(design.T[near]) * newton_step[near, None]
    scaled -= scaled.mean(axis=1, keepdims=True)
    ratios = likelihood_ratios(
        scaled, risk_sets.event, risk_sets.bounds, risk_sets.ties == "efron"
    )
    scaled *= scaled
    kurtosis = n_patients * np.vecdot(scaled, scaled) / scaled.sum(axis=1) ** 2
    correction = 1 + kurtosis / (3 * n_patients) + 1 / risk_sets.n_events
    chi_squared = statistic.copy()
    chi_squared[near] = ratios / correction
    return statistic, chi_squared
