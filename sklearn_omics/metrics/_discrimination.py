"""How well risks order the patients: concordance and time-dependent ROC."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.outcome import Outcome, as_horizons, as_outcome
from sklearn_omics.metrics._censoring import (
    UndefinedMetricError,
    event_weights,
)


def concordance_index(y: Any, risk: ArrayLike) -> float:
    """Compute Harrell's concordance: the share of pairs that risk orders rightly.

    A pair counts when one patient had the event while the other was still followed.
    Equal risks count half, and two events at one time form no pair.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event.

    Returns
    -------
    float
        0.5 for chance and 1 for a perfect order.

    See Also
    --------
    uno_concordance_index : Does not depend on the censoring pattern.

    Examples
    --------
    >>> from sklearn_omics.metrics import concordance_index
    >>> y = [(True, 2), (True, 5), (False, 7), (True, 9)]
    >>> concordance_index(y, [0.9, 0.3, 0.4, 0.1])
    0.8
    """
    outcome, risk = check_predictions(y, risk)
    return _concordance(outcome, outcome.time.argsort(), np.ones(len(risk)), risk)


def uno_concordance_index(
    y: Any, risk: ArrayLike, *, horizon: float | None = None, y_train: Any = None
) -> float:
    """Compute Uno's concordance, which weights pairs to make up for censoring.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event.
    horizon : float, default=None
        Count only the events before this time. Late events carry large weights, so
        choose a time at which many patients are still followed.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default.

    Returns
    -------
    float
        0.5 for chance and 1 for a perfect order.

    Examples
    --------
    >>> from sklearn_omics.metrics import uno_concordance_index
    >>> y = [(True, 2), (False, 3), (True, 5), (False, 7)]
    >>> round(uno_concordance_index(y, [0.9, 0.1, 0.3, 0.4]), 3)
    0.571
    """
    outcome, risk = check_predictions(y, risk)
    order = outcome.time.argsort()
    weight = event_weights(outcome, y_train, order) ** 2
    if horizon is not None:
        weight[outcome.time >= as_horizons(horizon).item()] = 0
    return _concordance(outcome, order, weight, risk)


def time_dependent_auc(
    y: Any, risk: ArrayLike, times: ArrayLike, *, y_train: Any = None
) -> Any:
    """Compute the area under the ROC curve for having had the event by given times.

    Cases had the event by then and controls were followed beyond. Cases are
    weighted to make up for the patients censored earlier.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event.
    times : float or array-like of shape (n_times,)
        Horizons, in the units of `y`.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default. Their follow-up
        may be shorter than that of `y`.

    Returns
    -------
    float or ndarray of shape (n_times,)
        The area at each time, shaped as `times`.

    Examples
    --------
    >>> from sklearn_omics.metrics import time_dependent_auc
    >>> y = [(True, 2), (True, 5), (False, 7), (True, 9)]
    >>> time_dependent_auc(y, [0.9, 0.3, 0.4, 0.1], [3, 6])
    array([1.  , 0.75])
    """
    from sklearn_omics.metrics._kernels import area_under_curve

    outcome, risk = check_predictions(y, risk)
    weight, ranks = event_weights(outcome, y_train), _rank(risk)
    areas = []
    for horizon in as_horizons(times):
        ordered, total = area_under_curve(*_tally(outcome, weight, *ranks, horizon))
        if not total:
            raise _nothing_to_compare(outcome, horizon)
        areas.append(ordered / total)
    return np.array(areas) if np.ndim(times) else areas[0]


def time_dependent_roc_curve(
    y: Any, risk: ArrayLike, time: float, *, y_train: Any = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Compute the ROC curve for having had the event by a given time.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event.
    time : float
        The horizon, in the units of `y`.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default.

    Returns
    -------
    fpr : ndarray of shape (n_thresholds,)
        Share of the controls whose risk reaches each threshold.
    tpr : ndarray of shape (n_thresholds,)
        Weighted share of the cases whose risk reaches each threshold.
    thresholds : ndarray of shape (n_thresholds,)
        Infinity, then the distinct risks in decreasing order.

    Examples
    --------
    >>> from sklearn_omics.metrics import time_dependent_roc_curve
    >>> y = [(True, 2), (True, 5), (False, 7), (True, 9)]
    >>> fpr, tpr, thresholds = time_dependent_roc_curve(y, [0.9, 0.3, 0.4, 0.1], 6)
    >>> tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    if np.size(time) != 1:
        raise ValueError(f"A ROC curve is drawn at one time; got {time!r}.")
    outcome, risk = check_predictions(y, risk)
    horizon = as_horizons(time)[0]
    rank, n_levels = _rank(risk)
    weight = event_weights(outcome, y_train)
    cases, controls = _tally(outcome, weight, rank, n_levels, horizon)
    if not (cases.any() and controls.any()):
        raise _nothing_to_compare(outcome, horizon)
    thresholds = np.full(n_levels + 1, np.inf)
    np.minimum.at(thresholds, n_levels - rank, risk)
    fpr, tpr = (np.append(0, tally[::-1].cumsum()) for tally in (controls, cases))
    return fpr / fpr[-1], tpr / tpr[-1], thresholds


def check_predictions(y: Any, risk: ArrayLike) -> tuple[Outcome, NDArray[np.float64]]:
    """Validate outcomes and one finite risk for each."""
    values = np.array(risk, dtype=np.float64)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values.ravel()
    if values.ndim != 1:
        raise ValueError(
            f"risk must hold one number a patient, as from predict or cross_val_risk; "
            f"got shape {values.shape}."
        )
    outcome = as_outcome(y, risk, require_event=False)
    if not np.isfinite(values).all():
        row = np.flatnonzero(~np.isfinite(values))[0]
        raise ValueError(
            f"The risk in row {row} is {values[row]}. Drop the patients who have no "
            "finite risk, from y too."
        )
    return outcome, values


def _rank(risk: NDArray) -> tuple[NDArray, int]:
    from sklearn_omics.metrics._kernels import rank_with_ties

    rank = np.empty(len(risk), dtype=np.int32)
    return rank, rank_with_ties(risk, risk.argsort(), rank)


def _concordance(
    outcome: Outcome, order: NDArray, weight: NDArray, risk: NDArray
) -> float:
    from sklearn_omics.metrics._kernels import concordant_weight

    concordant, comparable = concordant_weight(*outcome, order, weight, *_rank(risk))
    if not comparable:
        raise UndefinedMetricError(
            f"Concordance is undefined: these {len(risk)} patients have no events "
            "while another is still followed, so no pair can be compared. Pool more "
            "patients, with cross_val_risk for instance."
        )
    return concordant / comparable


def _tally(
    outcome: Outcome, weight: NDArray, rank: NDArray, n_levels: int, horizon: float
) -> tuple[NDArray, NDArray]:
    """Return the weighted cases and the controls at each level of risk."""
    from sklearn_omics.metrics._kernels import cases_and_controls

    cases, controls = np.zeros(n_levels), np.zeros(n_levels)
    cases_and_controls(outcome.time, weight, rank, horizon, cases, controls)
    return cases, controls


def _nothing_to_compare(outcome: Outcome, horizon: float) -> UndefinedMetricError:
    if not outcome.event.any():
        return UndefinedMetricError("The ROC curve is undefined: y has no events.")
    first, last = outcome.time[outcome.event].min(), outcome.time.max()
    cause = "no event has occurred" if horizon < first else "nobody is followed longer"
    return UndefinedMetricError(
        f"The ROC curve is undefined at time {horizon:g}: {cause}. Choose a time from "
        f"the first event ({first:g}) to before the end of follow-up ({last:g}), in "
        "the units of y (time_scale= in survival_target converts them)."
    )
