"""Scorers for ``scoring=``, which work with any survival model as the last step."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from traceback import walk_stack
from typing import Any

from numpy.typing import ArrayLike

from sklearn_omics._core.classes import as_classes, class_scores, outcome_kind
from sklearn_omics._core.follow_up import check_model_time_scale, training_censoring
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import predict_risk, predict_survival
from sklearn_omics._core.saving import PlainState, saved_as, saved_under
from sklearn_omics._core.study import declared_strata
from sklearn_omics.metrics._brier import check_survival, weighted_errors
from sklearn_omics.metrics._discrimination import (
    concordance_index,
    time_dependent_auc,
    uno_concordance_index,
)

Scorer = Callable[[Any, Any, Any], float]


class _NoScore:
    """What a failed scorer hands to a search, which refuses all but numbers."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __repr__(self) -> str:
        return (
            f"no score for a fold. {self.error} Every fold needs a score: use larger "
            "folds, such as EventStratifiedKFold's, or the model's own score, which "
            "is defined on one row."
        )


def _stops_a_search(score: Callable[..., float]) -> Callable[..., Any]:
    """Make a scorer's failure end a search.

    scikit-learn turns a scorer's error into NaN. One such fold makes every candidate's
    mean NaN, and the first candidate is then declared the best.
    """

    @wraps(score)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return score(*args, **kwargs)
        except (ValueError, TypeError) as error:
            if not _called_by_scikit_learn():
                raise
            return _NoScore(error)

    return wrapper


def _called_by_scikit_learn() -> bool:
    callers = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(None)]
    return any(name.startswith("sklearn.model_selection") for name in callers[:5])


@saved_under("sklearn_omics.metrics")
@_stops_a_search
def concordance_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a fitted model by Harrell's concordance, which for classes is the AUC.

    Like the Uno and AUC scorers, it compares patients within the strata that the model
    declares, if any.

    Parameters
    ----------
    estimator : estimator
        A fitted survival model, classifier, Pipeline or search.
    X : DataFrame or array-like of shape (n_samples, n_features)
        Held-out samples; several are needed.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Their status and follow-up time, or their classes.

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
    check_same_order(X, y)
    if outcome_kind(y, X) == "classes":
        labels = as_classes(y, X, min_classes=1).labels
        return concordance_index(labels, class_scores(estimator, X))
    risk = predict_risk(estimator, X)
    return concordance_index(y, risk, strata=declared_strata([estimator], X))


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
    return _UnoScorer(horizon)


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
    return _AucScorer(times)


def make_brier_scorer(times: ArrayLike) -> Scorer:
    """Make a scorer of minus the Brier score, averaged over some times.

    Our Cox models lend the censoring curve of training for the weights, so that it is
    defined on one held-out row.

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
    return _BrierScorer(times)


@saved_as("Uno scorer")
class _UnoScorer(PlainState):
    def __init__(self, horizon: float | None) -> None:
        self.horizon = horizon

    @_stops_a_search
    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        check_same_order(X, y)
        if self.horizon is not None:
            check_model_time_scale(estimator, y)
        risk = predict_risk(estimator, X)
        strata = declared_strata([estimator], X)
        return uno_concordance_index(y, risk, horizon=self.horizon, strata=strata)


@saved_as("AUC scorer")
class _AucScorer(PlainState):
    def __init__(self, times: ArrayLike) -> None:
        self.times = as_horizons(times)

    @_stops_a_search
    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        check_same_order(X, y)
        check_model_time_scale(estimator, y)
        risk = predict_risk(estimator, X)
        strata = declared_strata([estimator], X)
        return float(time_dependent_auc(y, risk, self.times, strata=strata).mean())


@saved_as("Brier scorer")
class _BrierScorer(PlainState):
    def __init__(self, times: ArrayLike) -> None:
        self.times = as_horizons(times)

    @_stops_a_search
    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        check_same_order(X, y)
        check_model_time_scale(estimator, y)
        survival = predict_survival(estimator, X, self.times)
        outcome, horizons, survival = check_survival(y, survival, self.times)
        censoring = training_censoring(estimator)
        return -float(weighted_errors(outcome, survival, horizons, censoring).mean())
