"""How well risks order the patients: concordance and time-dependent ROC."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.classes import match_scores, outcome_kind
from sklearn_omics._core.ids import sample_labels
from sklearn_omics._core.outcome import (
    Outcome,
    as_horizons,
    match_predictions,
    predictions_for,
)
from sklearn_omics._core.patients import label_codes
from sklearn_omics._core.saving import saved_under
from sklearn_omics.metrics._censoring import event_weights
from sklearn_omics.metrics._errors import UndefinedMetricError


@saved_under("sklearn_omics.metrics")
def concordance_index(y: Any, risk: ArrayLike, *, strata: Any = None) -> float:
    """Compute Harrell's concordance: the share of pairs that risk orders rightly.

    A pair counts when one patient had the event while the other was still followed.
    Equal risks count half, and two events at one time form no pair. For class labels
    it is the area under the ROC curve; with three classes or more, the mean area of
    each class against the rest.

    Parameters
    ----------
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, or class labels.
    risk : array-like of shape (n_samples,) or (n_samples, n_classes)
        Higher means an earlier event, or the second of two classes in sorted order.
        More classes have a column each. A Series or DataFrame is matched by id.
    strata : Series or array-like of shape (n_samples,), default=None
        Compare patients only within these groups, such as their cohorts, so that a
        difference between the groups is not taken for prognosis.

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
    stratum = _match_strata(strata, y, risk)
    if outcome_kind(y) == "survival":
        outcome, values = check_predictions(y, risk)
        return _concordance(outcome, values, stratum)
    classes, scores = match_scores(y, risk)
    _require_finite(scores)
    if len(classes.names) < 2:
        raise UndefinedMetricError(
            f"The AUC is undefined: y holds one class only, '{classes.names[0]}'."
        )
    # Members as events at one time, and the rest censored then, make just those pairs.
    same_time = np.zeros(len(scores))
    areas = [
        _concordance(Outcome(members.copy(), same_time), score.copy(), stratum)
        for members, score in zip(classes.indicators().T, scores.T, strict=True)
    ]
    return float(np.mean(areas))


@saved_under("sklearn_omics.metrics")
def uno_concordance_index(
    y: Any,
    risk: ArrayLike,
    *,
    horizon: float | None = None,
    y_train: Any = None,
    strata: Any = None,
) -> float:
    """Compute Uno's concordance, which weights pairs to make up for censoring.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event. A Series is matched by id.
    horizon : float, default=None
        Count only the events before this time. Late events carry large weights, so
        choose a time at which many patients are still followed.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default.
    strata : Series or array-like of shape (n_samples,), default=None
        Compare patients only within these groups, such as their cohorts, so that a
        difference between the groups is not taken for prognosis.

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
    outcome, values = check_predictions(y, risk)
    last_time = np.inf if horizon is None else as_horizons(horizon).item()

    def weigh(patients: Outcome, order: NDArray) -> NDArray:
        weight = event_weights(patients, y_train, order) ** 2
        weight[patients.time >= last_time] = 0
        return weight

    return _concordance(outcome, values, _match_strata(strata, y, risk), weigh)


@saved_under("sklearn_omics.metrics")
def time_dependent_auc(
    y: Any,
    risk: ArrayLike,
    times: ArrayLike,
    *,
    y_train: Any = None,
    strata: Any = None,
) -> Any:
    """Compute the area under the ROC curve for having had the event by given times.

    Cases had the event by then and controls were followed beyond. Cases are
    weighted to make up for the patients censored earlier.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event. A Series is matched by id.
    times : float or array-like of shape (n_times,)
        Horizons, in the units of `y`.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default. Their follow-up
        may be shorter than that of `y`.
    strata : Series or array-like of shape (n_samples,), default=None
        Compare patients only within these groups, such as their cohorts, so that a
        difference between the groups is not taken for prognosis.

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

    outcome, values = check_predictions(y, risk)
    horizons = as_horizons(times)
    stratum = _match_strata(strata, y, risk)
    sums = np.zeros((len(horizons), 2))
    for patients, their_risk in _by_stratum(outcome, values, stratum):
        weight = event_weights(patients, y_train)
        ranks = _rank(their_risk)
        sums += [
            area_under_curve(*_tally(patients, weight, *ranks, horizon))
            for horizon in horizons
        ]
    ordered, total = sums.T
    if not total.all():
        raise _nothing_to_compare(outcome, horizons[total.argmin()])
    areas = ordered / total
    return areas if np.ndim(times) else float(areas[0])


def time_dependent_roc_curve(
    y: Any, risk: ArrayLike, time: float, *, y_train: Any = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Compute the ROC curve for having had the event by a given time.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    risk : array-like of shape (n_samples,)
        Higher means an earlier event. A Series is matched by id.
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
    fpr = np.append(0, controls[::-1].cumsum())
    tpr = np.append(0, cases[::-1].cumsum())
    return fpr / fpr[-1], tpr / tpr[-1], thresholds


def check_predictions(y: Any, risk: ArrayLike) -> tuple[Outcome, NDArray[np.float64]]:
    """Validate outcomes and one finite risk for each."""
    outcome, values = match_predictions(y, risk, "risk")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values.ravel()
    if values.ndim != 1:
        raise ValueError(
            f"risk must hold one number a patient, as from predict or cross_val_risk; "
            f"got shape {values.shape}."
        )
    _require_finite(values)
    return outcome, values


def _require_finite(risk: NDArray) -> None:
    if not np.isfinite(risk).all():
        cell = tuple(np.argwhere(~np.isfinite(risk))[0])
        raise ValueError(
            f"The risk in row {cell[0]} is {risk[cell]}. Drop the patients who have no "
            "finite risk, from y too."
        )


def _match_strata(strata: Any, y: Any, risk: Any) -> NDArray | None:
    if strata is None:
        return None
    if sample_labels(y) is None:
        return label_codes(strata, risk, "strata")
    return label_codes(predictions_for(strata, y, "strata"), y, "strata")


def _by_stratum(
    outcome: Outcome, risk: NDArray, stratum: NDArray | None
) -> Iterator[tuple[Outcome, NDArray]]:
    if stratum is None:
        yield outcome, risk
        return
    for code in range(stratum.max() + 1):
        yield outcome.take(stratum == code), risk[stratum == code]


def _rank(risk: NDArray) -> tuple[NDArray, int]:
    from sklearn_omics.metrics._kernels import rank_with_ties

    rank = np.empty(len(risk), dtype=np.int32)
    return rank, rank_with_ties(risk, risk.argsort(), rank)


def _concordance(
    outcome: Outcome,
    risk: NDArray,
    stratum: NDArray | None,
    weigh: Callable[[Outcome, NDArray], NDArray] | None = None,
) -> float:
    """Return the share of concordant pairs; `weigh` gives each event its weight."""
    from sklearn_omics.metrics._kernels import concordant_weight

    n_concordant = n_comparable = 0.0
    for patients, their_risk in _by_stratum(outcome, risk, stratum):
        order = patients.time.argsort()
        weight = np.ones(len(order)) if weigh is None else weigh(patients, order)
        pairs = concordant_weight(*patients, order, weight, *_rank(their_risk))
        n_concordant += pairs[0]
        n_comparable += pairs[1]
    if not n_comparable:
        raise UndefinedMetricError(
            f"Concordance is undefined: these {len(risk)} patients have no events "
            "while another is still followed, so no pair can be compared. Pool more "
            "patients, with cross_val_risk for instance."
        )
    return n_concordant / n_comparable


def _tally(
    outcome: Outcome, weight: NDArray, rank: NDArray, n_levels: int, horizon: float
) -> tuple[NDArray, NDArray]:
    """Return the weighted cases and the controls at each level of risk."""
    from sklearn_omics.metrics._kernels import cases_and_controls

    cases = np.zeros(n_levels)
    controls = np.zeros(n_levels)
    cases_and_controls(outcome.time, weight, rank, horizon, cases, controls)
    return cases, controls


def _nothing_to_compare(outcome: Outcome, horizon: float) -> UndefinedMetricError:
    if not outcome.event.any():
        return UndefinedMetricError("The ROC curve is undefined: y has no events.")
    first = outcome.time[outcome.event].min()
    last = outcome.time.max()
    cause = "no event has occurred" if horizon < first else "nobody is followed longer"
    return UndefinedMetricError(
        f"The ROC curve is undefined at time {horizon:g}: {cause}. Choose a time from "
        f"the first event ({first:g}) to before the end of follow-up ({last:g}), in "
        "the units of y (time_scale= in survival_target converts them)."
    )
