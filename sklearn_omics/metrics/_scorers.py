"""Scorers for ``scoring=``, which work with any survival model as the last step."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sklearn_omics._core.outcome import as_horizons
from sklearn_omics.metrics._brier import brier_score
from sklearn_omics.metrics._discrimination import (
    concordance_index,
    time_dependent_auc,
    uno_concordance_index,
)
from sklearn_omics.metrics._predictions import (
    check_model_time_scale,
    predict_risk,
    predict_survival,
    training_outcome,
)

Scorer = Callable[[Any, Any, Any], float]


def concordance_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a fitted model by Harrell's concordance.

    Parameters
    ----------
    estimator : estimator
        A fitted survival model, Pipeline or search.
    X : DataFrame or array-like of shape (n_samples, n_features)
        Held-out samples; several are needed.
    y : structured array or DataFrame of shape (n_samples,)
        Their status and follow-up time.

    Returns
    -------
    float
        The concordance.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import concordance_scorer
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> scores = cross_val_score(
    ...     CoxRegression(), X[["age"]], y, scoring=concordance_scorer
    ... )
    >>> print(scores.mean().round(1))
    0.7
    """
    return concordance_index(y, predict_risk(estimator, X))


def make_uno_scorer(horizon: float | None = None) -> Scorer:
    """Make a scorer of Uno's concordance.

    Parameters
    ----------
    horizon : float, default=None
        Count only the events before this time.

    Returns
    -------
    callable
        A value for ``scoring=``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import make_uno_scorer
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> cox = CoxRegression().fit(X[["age"]], y)
    >>> round(make_uno_scorer(1000)(cox, X[["age"]], y), 1)
    0.7
    """
    return partial(_uno_score, horizon=horizon)


def make_auc_scorer(times: ArrayLike) -> Scorer:
    """Make a scorer of the time-dependent AUC, averaged over some times.

    Parameters
    ----------
    times : float or array-like of shape (n_times,)
        Horizons, fixed before splitting. Each fold needs an event before them and a
        patient followed beyond.

    Returns
    -------
    callable
        A value for ``scoring=``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import make_auc_scorer
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> cox = CoxRegression().fit(X[["age"]], y)
    >>> round(make_auc_scorer(365)(cox, X[["age"]], y), 1)
    0.8
    """
    return partial(_auc_score, times=as_horizons(times))


def make_brier_scorer(times: ArrayLike) -> Scorer:
    """Make a scorer of minus the Brier score, averaged over some times.

    Our Cox models lend their training outcomes for the censoring weights, so that it
    is defined on one held-out row.

    Parameters
    ----------
    times : float or array-like of shape (n_times,)
        Horizons, fixed before splitting.

    Returns
    -------
    callable
        A value for ``scoring=``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import make_brier_scorer
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> cox = CoxRegression().fit(X[["age"]], y)
    >>> round(make_brier_scorer(365)(cox, X[["age"]], y), 1)
    -0.2
    """
    return partial(_negative_brier_score, times=as_horizons(times))


def _uno_score(estimator: Any, X: Any, y: Any, *, horizon: float | None) -> float:
    if horizon is not None:
        check_model_time_scale(estimator, y)
    return uno_concordance_index(y, predict_risk(estimator, X), horizon=horizon)


def _auc_score(estimator: Any, X: Any, y: Any, *, times: ArrayLike) -> float:
    check_model_time_scale(estimator, y)
    return float(np.mean(time_dependent_auc(y, predict_risk(estimator, X), times)))


def _negative_brier_score(estimator: Any, X: Any, y: Any, *, times: ArrayLike) -> float:
    check_model_time_scale(estimator, y)
    survival = predict_survival(estimator, X, times)
    errors = brier_score(y, survival, times, y_train=training_outcome(estimator))
    return -float(errors.mean())
