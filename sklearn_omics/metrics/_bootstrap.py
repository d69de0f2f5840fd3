"""Bootstrap intervals of a metric."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

from sklearn_omics._core.classes import as_classes, outcome_kind
from sklearn_omics._core.held_out import variance_inflation
from sklearn_omics._core.ids import has_ids
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.outcome import as_outcome, predictions_for
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.patients import patient_codes
from sklearn_omics.metrics._errors import UndefinedMetricError


class Interval(NamedTuple):
    """An estimate and its confidence limits, which print as they would be reported.

    Parameters
    ----------
    estimate : float or ndarray
        The metric on all the patients.
    low : float or ndarray
        The lower limit.
    high : float or ndarray
        The upper limit.

    Examples
    --------
    >>> from sklearn_omics.metrics import Interval
    >>> print(Interval(0.7, 0.61, 0.78))
    0.700 (0.610 to 0.780)
    """

    estimate: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        return ", ".join(
            f"{estimate:.3f} ({low:.3f} to {high:.3f})"
            for estimate, low, high in np.reshape(self, (3, -1)).T
        )


def bootstrap_interval(
    metric: Callable[..., Any],
    y: Any,
    prediction: ArrayLike,
    *,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    cross_validated: bool | None = None,
    random_state: Any = None,
    **metric_params: Any,
) -> Interval:
    """Give a metric a percentile interval, by resampling the patients.

    The limits are widened for few events, as Student's t is. Cross-validated risks
    vary more than fixed ones, since each patient's outcome helped to fit the others'
    models, so their interval is wider by the square root of two.

    Parameters
    ----------
    metric : callable
        Called as ``metric(y, prediction, **metric_params)``.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, or class labels.
    prediction : array-like of shape (n_samples,) or (n_samples, n_columns)
        Held-out risks, or probabilities. A Series or DataFrame is matched by id.
    n_resamples : int, default=2000
        Resamples in which the metric is undefined are left out.
    confidence_level : float, default=0.95
        The coverage aimed at.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say. A patient's samples are
        drawn together.
    cross_validated : bool, default=None
        Whether the predictions were pooled over folds. By default it is true of what
        ``cross_val_risk`` returned.
    random_state : int, RandomState or Generator, default=None
        Seeds the resampling.
    **metric_params
        Passed to the metric, such as ``times`` or ``strata``.

    Returns
    -------
    Interval
        A named tuple of ``estimate``, ``low`` and ``high``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.metrics import bootstrap_interval, concordance_index
    >>> X, y = load_whas500()
    >>> print(bootstrap_interval(concordance_index, y, X["age"], random_state=0))
    0.731 (0.69... to 0.76...)
    """
    check_count(n_resamples, "n_resamples")
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    inflation = variance_inflation(prediction, cross_validated)
    outcomes, category = _outcomes_and_categories(y)
    labelled = y if has_ids(y) or not has_ids(prediction) else prediction
    patient = patient_codes(labelled, groups)
    columns = {"prediction": _as_values(prediction, y, outcomes)}
    if metric_params.get("strata") is not None:
        strata = predictions_for(metric_params.pop("strata"), labelled, "strata")
        columns["strata"] = strata.iloc[:, 0].to_numpy()

    def measure(rows: NDArray) -> Any:
        drawn = {name: values[rows] for name, values in columns.items()}
        return metric(outcomes[rows], drawn.pop("prediction"), **drawn, **metric_params)

    all_rows = np.arange(len(outcomes))
    estimate = measure(all_rows)
    n_patients = patient.max() + 1
    needs_every_class = outcomes.dtype.names is None
    rng = make_rng(random_state)
    draws = []
    for _ in range(n_resamples):
        drawn = rng.integers(n_patients, size=n_patients)
        rows = all_rows.repeat(np.bincount(drawn, minlength=n_patients)[patient])
        if needs_every_class and len(np.unique(category[rows])) <= category.max():
            continue
        with suppress(UndefinedMetricError):
            draws.append(measure(rows))
    if 2 * len(draws) < n_resamples:
        raise UndefinedMetricError(
            "The metric is undefined in most resamples: there are too few events or "
            "members of a class, or too few patients followed beyond the time."
        )
    # The events, or the rarest class, hold nearly all that is known.
    sizes = pd.Series(patient).groupby(category).nunique()
    n_informative = sizes.min() if needs_every_class else sizes.get(True, 0)
    low, high = _limits(np.array(draws), confidence_level, n_informative)
    # A perfect order is perfect in every resample. At a true share p, so many
    # independent pairs are all right with a chance of p^n, which gives an exact limit.
    exact_low = ((1 - confidence_level) / 2) ** (1 / max(n_informative, 1))
    low = np.where(np.equal(draws, 1).all(axis=0), exact_low, low)
    if inflation > 1:
        is_share = np.min(draws) >= 0 and np.max(draws) <= 1
        limits = estimate + np.sqrt(inflation) * (np.array([low, high]) - estimate)
        low, high = limits.clip(0, 1) if is_share else limits
    if np.ndim(estimate):
        return Interval(estimate, low, high)
    return Interval(float(estimate), float(low), float(high))


def _outcomes_and_categories(y: Any) -> tuple[NDArray, NDArray]:
    """Return the outcomes without ids, and each sample's status or class."""
    if outcome_kind(y) == "survival":
        outcome = as_outcome(y)
        return outcome.to_structured(), outcome.event
    classes = as_classes(y)
    return classes.labels, classes.codes


def _as_values(prediction: Any, y: Any, outcomes: NDArray) -> NDArray:
    """Return the predictions in the order of `y`, and their classes in sorted order."""
    table = predictions_for(prediction, y, "prediction")
    if outcomes.dtype.names is None and set(table.columns) == set(outcomes.tolist()):
        table = table.sort_index(axis=1)
    values = table.to_numpy()
    return values[:, 0] if table.shape[1] == 1 else values


def _limits(draws: NDArray, level: float, n_informative: int) -> NDArray:
    """Return percentile limits, moved out as Student's t does for a small sample."""
    n = max(n_informative, 3)
    tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 - level) / 2))
    return np.quantile(draws, [tail, 1 - tail], axis=0)
