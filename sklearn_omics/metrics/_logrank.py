"""Comparing the survival of groups."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from sklearn_omics._core.held_out import variance_inflation
from sklearn_omics._core.messages import check_number
from sklearn_omics._core.outcome import Outcome
from sklearn_omics._core.risk_groups import groups_by_patient
from sklearn_omics.survival import CoxRegression


def logrank_test(
    y: Any,
    groups: Any,
    *,
    confidence_level: float = 0.95,
    cross_validated: bool | None = None,
) -> pd.DataFrame:
    """Test whether groups differ in survival, and give their hazard ratios.

    A patient with several samples counts once.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    groups : Series or array-like of shape (n_samples,)
        The group of each sample, matched by id. The first in sorted order, or the
        first category, is the reference.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    cross_validated : bool, default=None
        Whether the groups were cut from cross-validated risks, whose test and
        intervals allow for the folds' shared training data. By default it is true of
        groups that kept the name or the type of what ``cross_val_risk`` returned.

    Returns
    -------
    DataFrame
        One row a group: ``n_patients``, ``n_events``, and the ``hazard_ratio`` against
        the reference, with ``ci_low`` and ``ci_high``. The ratio is NaN where a group
        has no event. Every row has the log-rank ``statistic``, ``df`` and ``p_value``
        of all the groups together.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import logrank_test
    >>> X, y = load_whas500()
    >>> logrank_test(y, X["chf"])["hazard_ratio"].round(1).tolist()
    [1.0, 3.3]
    """
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    outcome, labels = groups_by_patient(y, groups)
    codes, names = pd.factorize(labels, sort=True)
    inflation = variance_inflation(groups, cross_validated)
    if len(names) == 2:
        # One cut keeps at most 2 / pi of a risk's variance, and so of the excess.
        inflation = 1 + (inflation - 1) * 2 / np.pi
    statistic, freedom = _logrank(outcome, codes)
    coef, error = _log_hazard_ratios(outcome, codes)
    margin = ndtri((1 + confidence_level) / 2) * np.sqrt(inflation) * error
    columns = {
        "n_patients": np.bincount(codes),
        "n_events": np.bincount(codes[outcome.event], minlength=len(names)),
        "hazard_ratio": np.exp(coef),
        "ci_low": np.exp(coef - margin),
        "ci_high": np.exp(coef + margin),
        "statistic": statistic / inflation,
        "df": freedom,
        "p_value": chdtrc(freedom, statistic / inflation) if freedom else np.nan,
    }
    return pd.DataFrame(columns, pd.Index(list(names), name="group"))


def _logrank(outcome: Outcome, codes: NDArray) -> tuple[float, int]:
    """Return (O - E)' V^-1 (O - E), with the hypergeometric V, and the rank of V."""
    times, step = np.unique(outcome.time, return_inverse=True)
    leaving = np.zeros((len(times), codes.max() + 1))
    deaths = np.zeros_like(leaving)
    np.add.at(leaving, (step, codes), 1)
    np.add.at(deaths, (step, codes), outcome.event)
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    n_at_risk = at_risk.sum(axis=1)
    n_deaths = deaths.sum(axis=1)
    shares = at_risk / n_at_risk[:, None]
    excess = deaths.sum(axis=0) - n_deaths @ shares
    weight = n_deaths * (n_at_risk - n_deaths) / np.maximum(n_at_risk - 1, 1)
    variance = np.diag(weight @ shares) - (shares.T * weight) @ shares
    statistic = excess @ np.linalg.pinv(variance, 1e-10, hermitian=True) @ excess
    return float(statistic), int(np.linalg.matrix_rank(variance, 1e-10))


def _log_hazard_ratios(outcome: Outcome, codes: NDArray) -> tuple[NDArray, NDArray]:
    """Return each group's log hazard ratio against the first, and its error."""
    n_groups = codes.max() + 1
    coef = np.full(n_groups, np.nan)
    error = np.full(n_groups, np.nan)
    coef[0] = 0
    # A group without events has a ratio of zero, and drops out of the others' fit.
    with_events = np.unique(codes[outcome.event])
    if len(with_events) < 2 or with_events[0] != 0:
        return coef, error
    kept = np.isin(codes, with_events)
    indicators = 1.0 * (codes[kept, None] == with_events[1:])
    try:
        table = CoxRegression(alpha=0).fit(indicators, outcome.take(kept)).summary()
    except ValueError:  # one group's events all precede another's
        return coef, error
    coef[with_events[1:]] = table["coef"]
    error[with_events[1:]] = table["se"]
    return coef, error
