"""Whether predicted risks come true."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sklearn_omics._core.folds import (
    Split,
    check_study,
    fit_clone,
    make_splits,
    mean_over_folds,
    take_rows,
)
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.outcome import Outcome, as_outcome
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics.metrics._predictions import check_model_time_scale, predict_survival
from sklearn_omics.survival import CoxRegression


class Calibration(NamedTuple):
    """Calibration as a whole, and by group of predicted risk."""

    summary: pd.DataFrame
    groups: pd.DataFrame
    time: float


def survival_calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    time: float,
    cv: Any = None,
    groups: Any = None,
    n_bins: int = 4,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
) -> Calibration:
    """Compare the predicted chance of an event by some time with what happened.

    Parameters
    ----------
    model : estimator
        A survival model, Pipeline or search that predicts survival curves. It must be
        fitted, on other patients, unless `cv` is given.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time, in the unit of training.
    time : float
        The horizon.
    cv : int, splitter or iterable, default=None
        Refit the model in these folds, and judge its held-out predictions.
    groups : array-like of shape (n_samples,), default=None
        With `cv`, the patient of each sample. The intervals still count samples.
    n_bins : int, default=4
        Number of equal groups of predicted risk.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.

    Returns
    -------
    Calibration
        A named tuple. ``summary`` has an ``estimate``, ``ci_low`` and ``ci_high`` for
        the ``slope`` (Cox's coefficient on the predicted log hazard: under one, the
        predictions are too extreme), the ``observed`` and ``expected`` chance of an
        event, and their ratio ``observed_over_expected``. ``groups`` has ``n_samples``,
        ``expected``, and Kaplan-Meier's ``observed`` with its interval, by bin.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.metrics import survival_calibration
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> X, y = (data := make_multiomics(400, random_state=0)).X, data.y
    >>> model = BlockRidgeCox().fit(X[:200], y[:200])
    >>> calibration = survival_calibration(model, X[200:], y[200:], time=500)
    >>> slope = calibration.summary.loc["slope"]
    >>> bool(slope["ci_low"] < 1 < slope["ci_high"])
    True
    """
    check_number(time, "time")
    check_count(n_bins, "n_bins")
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    outcome = as_outcome(y, X)
    if cv is None:
        check_model_time_scale(model, y)
    if not outcome.time[outcome.event].min() <= time <= outcome.time.max():
        raise ValueError(
            f"time={time:g} must lie between the first event, "
            f"{outcome.time[outcome.event].min():g}, and the end of follow-up, "
            f"{outcome.time.max():g}. Use the unit of y."
        )
    if cv is None:
        expected, log_hazard = _predict(model, X, time)
    else:
        X, y, groups = check_study(X, y, groups)
        splits = make_splits(cv, X, y, groups, cover=True)
        predict = partial(_predict_fold, model, X, y, groups, time)
        results = parallel_map(
            predict, splits, n_jobs=n_jobs, label="Folds", verbose=None
        )
        expected, log_hazard = (
            mean_over_folds(splits, part) for part in zip(*results, strict=True)
        )

    observe = partial(_observed, time=time, level=confidence_level)
    observed, mean = np.array(observe(outcome)), expected.mean()
    summary = pd.DataFrame(
        [
            _slope(log_hazard, outcome, confidence_level),
            observed,
            [mean, np.nan, np.nan],
            observed / mean,
        ],
        ["slope", "observed", "expected", "observed_over_expected"],
        ["estimate", "ci_low", "ci_high"],
    )
    bins = np.quantile(log_hazard, np.arange(1, n_bins) / n_bins).searchsorted(
        log_hazard
    )
    rows = [
        (
            (own := bins == number).sum(),
            expected[own].mean(),
            *observe(outcome.take(own)),
        )
        for number in np.unique(bins)
    ]
    columns = ["n_samples", "expected", "observed", "ci_low", "ci_high"]
    return Calibration(summary, pd.DataFrame(rows, columns=columns), time)


def _predict(model: Any, X: Any, time: float) -> tuple[NDArray, NDArray]:
    """Return the chance of an event, and the log cumulative hazard."""
    survival = predict_survival(model, X, time)[:, 0]
    return 1 - survival, np.log(-np.log(survival.clip(1e-300, 1 - 1e-16)))


def _predict_fold(
    model: Any, X: Any, y: NDArray, groups: Any, time: float, split: Split
) -> tuple[NDArray, NDArray]:
    train, test = split
    training = take_rows(X, train)
    fitted = fit_clone(model, training, y[train], groups, train)
    expected, log_hazard = _predict(fitted, take_rows(X, test), time)
    # A fold's baseline moves against the outcomes that it leaves out, so it must go.
    return expected, log_hazard - _predict(fitted, training, time)[1].mean()


def _slope(log_hazard: NDArray, outcome: Outcome, level: float) -> list[float]:
    if np.ptp(log_hazard) < 1e-9:
        return [np.nan] * 3
    row = CoxRegression().fit(log_hazard[:, None], outcome).summary().iloc[0]
    margin = ndtri((1 + level) / 2) * row["se"]
    return [row["coef"], row["coef"] - margin, row["coef"] + margin]


def _observed(
    outcome: Outcome, time: float, level: float
) -> tuple[float, float, float]:
    """Return Kaplan and Meier's chance of an event by `time`, and its interval."""
    from sksurv.nonparametric import kaplan_meier_estimator

    failed = outcome.event & (outcome.time <= time)
    n_followed = np.count_nonzero(outcome.time >= time)
    if not failed.any():
        # Greenwood's interval has no width here, so the binomial one stands in.
        return (
            (0.0, 0.0, 1 - ((1 - level) / 2) ** (1 / n_followed))
            if n_followed
            else (np.nan,) * 3
        )
    steps, survival, (low, high) = kaplan_meier_estimator(
        *outcome, conf_level=level, conf_type="log-log"
    )
    last = steps.searchsorted(time, "right") - 1
    if survival[last] == 0:
        return 1.0, ((1 - level) / 2) ** (1 / failed.sum()), 1.0
    if not n_followed:
        return np.nan, 1 - high[last], 1.0
    return 1 - survival[last], 1 - high[last], 1 - low[last]
