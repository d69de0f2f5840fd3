"""Bootstrap intervals of a survival metric."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklearn_omics._core.folds import as_group_codes
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.parallel import make_rng
from sklearn_omics.metrics._censoring import UndefinedMetricError


class Interval(NamedTuple):
    """An estimate and its confidence limits."""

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
    random_state: Any = None,
    **metric_params: Any,
) -> Interval:
    """Give a metric a percentile interval, by resampling the patients.

    Predictions stay fixed, so the interval leaves out the variation of the fit. To
    ask whether cross-validated risks beat chance, use ``permutation_test_risk``.

    Parameters
    ----------
    metric : callable
        Called as ``metric(y, prediction, **metric_params)``.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    prediction : array-like of shape (n_samples,) or (n_samples, n_times)
        Held-out risks, or survival probabilities for the Brier score.
    n_resamples : int, default=2000
        Resamples in which the metric is undefined are left out.
    confidence_level : float, default=0.95
        The coverage aimed at.
    groups : array-like of shape (n_samples,), default=None
        Patient labels: a patient's samples are drawn together.
    random_state : int, RandomState or Generator, default=None
        Seeds the resampling.
    **metric_params
        Passed to the metric, such as ``times``.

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
    outcomes = as_outcome(y, prediction).to_structured()
    prediction = np.asarray(prediction)
    estimate = metric(outcomes, prediction, **metric_params)

    patient = as_group_codes(groups, len(outcomes))
    n_patients, rng, draws = len(pd.unique(patient)), make_rng(random_state), []
    for _ in range(n_resamples):
        copies = np.bincount(
            rng.integers(n_patients, size=n_patients), None, n_patients
        )
        rows = np.arange(len(outcomes)).repeat(copies[patient])
        with suppress(UndefinedMetricError):
            draws.append(metric(outcomes[rows], prediction[rows], **metric_params))
    if 2 * len(draws) < n_resamples:
        raise ValueError(
            "The metric is undefined in most resamples: there are too few events, or "
            "too few patients followed beyond the time."
        )
    tail = (1 - confidence_level) / 2
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0)
    if np.ndim(estimate):
        return Interval(estimate, low, high)
    return Interval(float(estimate), float(low), float(high))
