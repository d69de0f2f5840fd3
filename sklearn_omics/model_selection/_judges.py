"""How each kind of outcome is predicted and measured.

Every evaluation asks `judge_of` once, and then treats survival and classes alike.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.classes import class_scores, model_columns
from sklearn_omics._core.follow_up import check_model_time_scale
from sklearn_omics._core.logistic import log_odds_ratio
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import (
    predict_risk,
    predict_survival,
    predicts_survival,
    training_summary,
)
from sklearn_omics._core.study import Study
from sklearn_omics.metrics import (
    UndefinedMetricError,
    brier_score,
    concordance_index,
    time_dependent_auc,
)
from sklearn_omics.survival import CoxRegression


class Prediction(NamedTuple):
    """What a model says of some samples, which run along the first axis."""

    risk: NDArray  # a column for each class that has a score; one for survival
    probability: NDArray  # of surviving each horizon, or of each class; else NaN
    label: NDArray  # the predicted class; NaN for survival

    def take(self, rows: NDArray) -> Prediction:
        """Return the predictions for some samples."""
        return Prediction(*(values[rows] for values in self))


class SurvivalJudge:
    """Measures a survival model by concordance, AUC and Brier score."""

    metrics = ("concordance", "auc", "brier")
    effect = "hazard_ratio"
    columns = None

    def __init__(self, y: NDArray, times: ArrayLike | None = None) -> None:
        self.y = y
        event_times = y["time"][y["event"]]
        if times is None:
            times = np.quantile(event_times, [0.25, 0.5, 0.75])
            # Under heavy ties, a quartile can be the very end of follow-up.
            earlier = times[times < y["time"].max()]
            times = earlier if len(earlier) else times[:1]
        self.times = as_horizons(times)

    @staticmethod
    def common_time(studies: Iterable[Study]) -> float:
        """Return the median event time of several cohorts together."""
        y = np.concatenate([study.y for study in studies])
        return float(np.median(y["time"][y["event"]]))

    def covers(self, time: Any) -> bool:
        """Say whether there are events by a time, and patients followed beyond it."""
        return self.y["time"][self.y["event"]].min() <= time < self.y["time"].max()

    def horizon_of(self, metric: str) -> float | None:
        """Return the mean of the horizons that a metric is averaged over."""
        return None if metric == "concordance" else self.times.mean()

    def check_times(self) -> None:
        """Refuse horizons by which nothing has happened, or that nobody outlives."""
        if not all(map(self.covers, self.times)):
            first = self.y["time"][self.y["event"]].min()
            last = self.y["time"].max()
            raise ValueError(
                f"times must lie between the first event, {first:g}, and the end of "
                f"follow-up, {last:g}. Use the unit of y."
            )

    def check_model(self, model: Any) -> None:
        """Refuse a model that was fitted on another unit of time."""
        check_model_time_scale(model, self.y)

    def is_case(self, y: NDArray, column: int = 0) -> NDArray[np.bool_]:
        """Mark the samples with an event."""
        return y["event"]

    def risk(self, model: Any, X: Any) -> NDArray:
        """Return the risks as one column."""
        return np.asarray(predict_risk(model, X), dtype=np.float64).reshape(-1, 1)

    def predict(self, model: Any, X: Any) -> Prediction:
        """Return the risks and, where the model's curves reach the horizons, those."""
        final, X = last_step(model, X)
        risk = self.risk(final, X)
        survival = np.full((len(risk), len(self.times)), np.nan)
        known_times = training_summary(final).unique_times_
        reaches = known_times is None or self.times.max() <= known_times[-1]
        if predicts_survival(final) and reaches:
            survival = predict_survival(final, X, self.times)
        return Prediction(risk, survival, np.full(len(risk), np.nan))

    def measure(
        self, y: NDArray, prediction: Prediction, strata: Any, *, is_fold: bool
    ) -> NDArray:
        """Return each metric, or NaN where these patients cannot say.

        A fold is too small to estimate censoring, and borrows that of the whole study.
        """
        y_train = self.y if is_fold else None
        risk = prediction.risk[:, 0]
        concordance = brier = np.nan
        with suppress(UndefinedMetricError):
            concordance = concordance_index(y, risk, strata=strata)
        areas = []
        for time in self.times:
            with suppress(UndefinedMetricError):
                areas.append(
                    time_dependent_auc(y, risk, time, y_train=y_train, strata=strata)
                )
        # A cohort's mean over fewer horizons would not compare with the others'.
        if not is_fold and len(areas) < len(self.times):
            areas = []
        if not np.isnan(prediction.probability).any():
            with suppress(UndefinedMetricError):
                errors = brier_score(
                    y, prediction.probability, self.times, y_train=y_train
                )
                brier = errors.mean()
        return np.array([concordance, np.mean(areas) if areas else np.nan, brier])

    def log_effect(
        self, design: NDArray, y: NDArray, column: int
    ) -> tuple[float, float]:
        """Return the first term's log hazard ratio, given the others, and its error."""
        try:
            row = CoxRegression(alpha=0).fit(design, y).summary().iloc[0]
        except ValueError:  # collinear with the covariates, or diverging
            return np.nan, np.nan
        return row["coef"], row["se"]


class ClassJudge:
    """Measures a classifier by AUC, balanced accuracy, log loss and Brier score."""

    metrics = ("auc", "balanced_accuracy", "log_loss", "brier")
    effect = "odds_ratio"
    times = (None,)

    def __init__(self, y: NDArray, times: ArrayLike | None = None) -> None:
        if times is not None:
            raise ValueError(
                "y holds classes, which have no horizon: leave out times=."
            )
        self.names = np.unique(y)
        self.columns = self.names[1:] if len(self.names) == 2 else self.names

    @staticmethod
    def common_time(studies: Iterable[Study]) -> None:
        """Return no horizon."""

    def covers(self, time: Any) -> bool:
        """Accept the study: classes have no horizon."""
        return True

    def horizon_of(self, metric: str) -> None:
        """Return no horizon."""

    def check_times(self) -> None:
        """Accept the study: classes have no horizon."""

    def check_model(self, model: Any) -> None:
        """Refuse a model that does not know these classes."""
        model_columns(model, self.names)

    def is_case(self, y: NDArray, column: int = 0) -> NDArray[np.bool_]:
        """Mark the members of a class that has a score."""
        return y == self.columns[column]

    def risk(self, model: Any, X: Any) -> NDArray:
        """Return the score of each class; of two classes, of the second."""
        places = model_columns(model, self.names)
        scores = class_scores(model, X).to_numpy()[:, places]
        return scores[:, 1:] - scores[:, :1] if len(places) == 2 else scores

    def predict(self, model: Any, X: Any) -> Prediction:
        """Return the scores, the probabilities if there are any, and the classes."""
        final, X = last_step(model, X)
        risk = self.risk(final, X)
        places = model_columns(final, self.names)
        probability = np.full((len(risk), len(places)), np.nan)
        # Probabilities that leave some to a class outside this study cannot be scored.
        if hasattr(final, "predict_proba") and len(places) == len(final.classes_):
            probability = np.asarray(final.predict_proba(X), np.float64)[:, places]
        predicted = np.asarray(final.predict(X))[:, None] == final.classes_[places]
        label = np.where(predicted.any(axis=1), predicted.argmax(axis=1), np.nan)
        return Prediction(risk, probability, label)

    def measure(
        self, y: NDArray, prediction: Prediction, strata: Any, *, is_fold: bool
    ) -> NDArray:
        """Return each metric, or NaN where these patients cannot say."""
        codes = self.names.searchsorted(y)
        sizes = np.bincount(codes, minlength=len(self.names))
        scores = np.full(len(self.metrics), np.nan)
        if sizes.all():
            with suppress(UndefinedMetricError):
                scores[0] = concordance_index(codes, prediction.risk, strata=strata)
            scores[1] = np.mean(np.bincount(codes, prediction.label == codes) / sizes)
        if not np.isnan(prediction.probability).any():
            # scikit-learn's log_loss and brier_score_loss, without their checks, which
            # cost a hundred times the sums in each of thousands of resamples.
            members = codes[:, None] == np.arange(len(self.names))
            chance = prediction.probability[members].clip(np.finfo(float).eps)
            errors = np.square(prediction.probability - members).sum(axis=1)
            scores[2] = -np.log(chance).mean()
            scores[3] = errors.mean() / (2 if len(self.names) == 2 else 1)
        return scores

    def log_effect(
        self, design: NDArray, y: NDArray, column: int
    ) -> tuple[float, float]:
        """Return the first term's log odds ratio, given the others, and its error."""
        return log_odds_ratio(design, self.is_case(y, column))


Judge = SurvivalJudge | ClassJudge
_JUDGES: dict[str, type[Judge]] = {"survival": SurvivalJudge, "classes": ClassJudge}


def judge_of(study: Study, times: ArrayLike | None = None) -> Judge:
    """Return the judge of a study's kind of outcome."""
    return _JUDGES[study.kind](study.y, times)
