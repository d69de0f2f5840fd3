"""What calibration means for a survival outcome, and for classes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, logit

from sklearn_omics._core.classes import model_columns
from sklearn_omics._core.follow_up import check_model_time_scale
from sklearn_omics._core.logistic import log_odds_ratio
from sklearn_omics._core.messages import check_number
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import Outcome, as_outcome
from sklearn_omics._core.predictions import predict_survival
from sklearn_omics.survival import CoxRegression

Estimate = tuple[float, float, float]


class SurvivalCalibrator:
    """The chance of an event by a given time. Its one target is that event."""

    def __init__(self, y: NDArray, time: float | None) -> None:
        if time is None:
            raise ValueError(
                "A survival outcome is calibrated at a horizon: pass time=, in the "
                "unit of y."
            )
        check_number(time, "time")
        self.y = y
        self.time = time
        self.targets = ["event"]

    def check_model(self, model: Any) -> None:
        """Refuse a model that was fitted on another unit of time."""
        check_model_time_scale(model, self.y)

    def check_horizon(self) -> None:
        """Refuse a time by which nothing has happened, or that nobody reaches."""
        first = self.y["time"][self.y["event"]].min()
        last = self.y["time"].max()
        if not first <= self.time <= last:
            raise ValueError(
                f"time={self.time:g} must lie between the first event, {first:g}, and "
                f"the end of follow-up, {last:g}. Use the unit of y."
            )

    def predict(self, model: Any, X: Any) -> tuple[NDArray, NDArray]:
        """Return the chance of an event, and the log cumulative hazard."""
        survival = predict_survival(model, X, self.time)
        return 1 - survival, np.log(-np.log(survival.clip(1e-300, 1 - 1e-16)))

    def slope(self, score: NDArray, y: NDArray, target: Any) -> tuple[float, float]:
        """Return Cox's coefficient on the predicted log hazard, and its error."""
        try:
            fitted = CoxRegression(alpha=0).fit(score[:, None], y)
        except ValueError:  # the score is constant, or orders the events perfectly
            return np.nan, np.nan
        row = fitted.summary().iloc[0]
        return row["coef"], row["se"]

    def observed(self, y: NDArray, target: Any, level: float) -> Estimate:
        """Return Kaplan and Meier's chance of an event, and its interval."""
        return _kaplan_meier(as_outcome(y, require_event=False), self.time, level)


class ClassCalibrator:
    """The chance of each class against the rest; of two classes, of the second."""

    time = None

    def __init__(self, y: NDArray, time: float | None) -> None:
        if time is not None:
            raise ValueError("y holds classes, which have no horizon: leave out time=.")
        names = np.unique(y)
        self.targets = names[1:] if len(names) == 2 else names

    def check_model(self, model: Any) -> None:
        """Refuse a model that does not know these classes."""
        model_columns(model, self.targets)

    def check_horizon(self) -> None:
        """Accept the study: classes have no horizon."""

    def predict(self, model: Any, X: Any) -> tuple[NDArray, NDArray]:
        """Return the probability of each target, and its log odds."""
        final, X = last_step(model, X)
        if not hasattr(final, "predict_proba"):
            raise TypeError(
                f"{type(final).__name__} predicts no probabilities. End the model with "
                "a classifier that does, such as BlockRidgeClassifier."
            )
        chance = np.asarray(final.predict_proba(X))[
            :, model_columns(final, self.targets)
        ]
        return chance, logit(chance.clip(1e-6, 1 - 1e-6))

    def slope(self, score: NDArray, y: NDArray, target: Any) -> tuple[float, float]:
        """Return the logistic coefficient on the predicted log odds, and its error."""
        return log_odds_ratio(score[:, None], y == target)

    def observed(self, y: NDArray, target: Any, level: float) -> Estimate:
        """Return the share of the samples in a class, and its interval."""
        return _binomial(int(np.count_nonzero(y == target)), len(y), level)


CALIBRATORS: dict[str, Any] = {
    "survival": SurvivalCalibrator,
    "classes": ClassCalibrator,
}


def _binomial(n_cases: int, n_patients: int, level: float) -> Estimate:
    """Return a share with Clopper and Pearson's exact interval."""
    tail = (1 - level) / 2
    n_others = n_patients - n_cases
    low = betaincinv(n_cases, n_others + 1, tail) if n_cases else 0.0
    high = betaincinv(n_cases + 1, n_others, 1 - tail) if n_others else 1.0
    return n_cases / n_patients, low, high


def _kaplan_meier(outcome: Outcome, time: float, level: float) -> Estimate:
    from sksurv.nonparametric import kaplan_meier_estimator

    n_failed = int(np.count_nonzero(outcome.event & (outcome.time <= time)))
    n_followed = int(np.count_nonzero(outcome.time >= time))
    # Greenwood's interval has no width at zero and one, so the binomial one stands in.
    if not n_failed:
        return _binomial(0, n_followed, level) if n_followed else (np.nan,) * 3
    steps, survival, (low, high) = kaplan_meier_estimator(
        *outcome, conf_level=level, conf_type="log-log"
    )
    last = steps.searchsorted(time, "right") - 1
    if survival[last] == 0:
        return _binomial(n_failed, n_failed, level)
    if not n_followed:
        return np.nan, 1 - high[last], 1.0
    return 1 - survival[last], 1 - high[last], 1 - low[last]
