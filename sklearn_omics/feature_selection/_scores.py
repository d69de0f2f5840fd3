"""Univariate scores for survival and for variance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfc

from sklearn_omics._core.linalg import (
    chunks,
    column_moments,
    gapped_columns,
    reciprocal,
)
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
# A fit's first step changes no patient's log hazard by more against another's.
_FIRST_STEP = 6.0


@saved_under("sklearn_omics.feature_selection")
def cox_score(
    X: Any, y: Any, *, ties: str = "efron", statistic: str = "corrected"
) -> tuple[NDArray, NDArray]:
    """Test each feature alone against survival, in a Cox model.

    The test holds its level for rare mutations, unlogged values and small cohorts,
    where Cox's score test does not. The statistic orders the features as the p-values
    do, so it suits scikit-learn's ``SelectKBest`` as well as :class:`SelectFeatures`.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        A missing value counts as the feature's mean. A patient's samples are averaged.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    ties : {"efron", "breslow"}, default="efron"
        The rule for tied event times.
    statistic : {"corrected", "score"}, default="corrected"
        ``"score"`` returns the score statistic of R's ``coxph``, beside the same
        p-values. Do not rank by it: it favours rare mutations.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        Chi-squared on one degree of freedom; zero for a constant feature.
    p_value : ndarray of shape (n_features,)
        Not adjusted for the number of features.

    Notes
    -----
    A score statistic of up to 3 stands. Any other feature is fitted, and its statistic
    is the likelihood ratio over ``1 + kurtosis / (3 * n_patients) + 1 / n_events``.
    That factor has the form of Bartlett's correction, with constants from simulation.
    The kurtosis of a mutation is about the number of patients over that of carriers.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.feature_selection import cox_score
    >>> X, y = load_whas500()
    >>> cox_score(X[["age", "bmi"]], y)[0].round(1)
    array([141.3,  48. ])
    >>> cox_score(X[["age", "bmi"]], y, statistic="score")[0].round(1)
    array([126.6,  44.3])
    """
    check_option(ties, "ties", ("efron", "breslow"))
    check_option(statistic, "statistic", ("corrected", "score"))
    table = as_table(X)
    table.require_numeric("cox_score")
    table, outcome = _one_row_a_patient(table, as_outcome(y, X))
    risk_sets = RiskSets(*outcome, ties=ties)
    n_patients, n_features = table.shape
    gradient, information = np.empty((2, n_features))
    # A test holds several arrays of the design's size, and all should fit in the cache.
    for run in chunks(n_features, 2 * n_patients, 32):
        design = _design(table, risk_sets.order, run)
        gradient[run], information[run] = risk_sets.score_tests(design)
    newton_step = gradient * reciprocal(information)
    score = gradient * newton_step

    corrected = score.copy()
    near = np.flatnonzero(score > _NEAR_SIGNIFICANCE)
    for run in chunks(len(near), 2 * n_patients, 32):
        # In units of Newton's first step, every coefficient is positive and near one.
        scaled = _design(table, risk_sets.order, near[run]) * newton_step[near[run]]
        corrected[near[run]] = _corrected_ratios(risk_sets, scaled)
    return score if statistic == "score" else corrected, erfc(np.sqrt(corrected / 2))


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


def _design(table: Table, order: NDArray, features: slice | NDArray) -> NDArray:
    """Shift a copy of some features towards zero, and make constants exactly zero."""
    design = np.ascontiguousarray(table.values[:, features][order], np.float64)
    if not table.complete:
        gapped = gapped_columns(design)
        cells = design[:, gapped]
        moments = column_moments(cells)
        is_mean = np.isnan(cells) | (moments.std == 0)
        design[:, gapped] = np.where(is_mean, moments.mean, cells)
    design -= design[0].copy()
    return design


def _corrected_ratios(risk_sets: RiskSets, scaled: NDArray) -> NDArray:
    """Return each column's likelihood ratio, corrected for small samples."""
    from sklearn_omics.feature_selection._cox_kernels import greatest_likelihoods

    n_patients = len(scaled)
    scaled -= scaled.mean(axis=0)
    squares = np.square(scaled)
    kurtosis = n_patients * np.einsum("ij,ij->j", squares, squares)
    kurtosis /= squares.sum(axis=0) ** 2
    correction = 1 + kurtosis / (3 * n_patients) + 1 / risk_sets.n_events

    start = np.minimum(1, _FIRST_STEP / np.ptp(scaled, axis=0))
    greatest = greatest_likelihoods(
        scaled, start, risk_sets.event, risk_sets.bounds, risk_sets.ties == "efron"
    )
    gain = np.maximum(greatest - risk_sets.null_sums.log_likelihood, 0)
    return 2 * gain / correction
