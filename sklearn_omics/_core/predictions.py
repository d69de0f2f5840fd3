"""Risks and survival probabilities from any fitted model."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier

from sklearn_omics._core import sksurv_models
from sklearn_omics._core.hooks import SurvivalMixin
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import as_horizons


def predict_risk(model: Any, X: Any) -> NDArray:
    """Return scores for which higher means an earlier event, or the second class."""
    final, X = last_step(model, X)
    if predicts_classes(final):
        if hasattr(final, "decision_function"):
            return final.decision_function(X)
        probabilities = final.predict_proba(X)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    prediction = np.asarray(final.predict(X), dtype=np.float64)
    return -prediction if _predicts_time(final) else prediction


def predict_survival(model: Any, X: Any, times: ArrayLike) -> NDArray:
    """Return the chance of being free of the event: samples x times."""
    final, X = last_step(model, X)
    if not predicts_survival(final):
        raise TypeError(
            f"{type(final).__name__} predicts no survival probabilities. End the model "
            "with CoxRegression, or judge it by concordance or AUC."
        )
    horizons = as_horizons(times)
    if isinstance(final, SurvivalMixin):
        return np.asarray(final.predict_survival_function(X, times=horizons))  # type: ignore[attr-defined]
    return sksurv_models.survival_at(final, X, horizons)


def predicts_classes(final: Any) -> bool:
    """Say whether a final step is a classifier."""
    # NaiveSurvivalSVM inherits from a classifier, but of pairs of patients.
    if isinstance(final, SurvivalMixin) or sksurv_models.is_survival_model(final):
        return False
    # Pelora with a horizon classifies, but lacks the tag, which would stratify its y.
    if isinstance(final, ClassifierMixin):
        return True
    return isinstance(final, BaseEstimator) and is_classifier(final)


def predicts_survival(final: Any) -> bool:
    """Say whether a final step gives survival curves."""
    if sksurv_models.is_survival_model(final):
        return sksurv_models.has_curves(final)
    return hasattr(final, "predict_survival_function")


def training_summary(model: Any) -> SurvivalMixin:
    """Return what a model keeps of its training; what it does not keep is None."""
    final, _ = last_step(model)
    if isinstance(final, SurvivalMixin):
        return final
    summary = SurvivalMixin()
    if sksurv_models.is_survival_model(final) and predicts_survival(final):
        summary.unique_times_ = final.unique_times_
    return summary


def _predicts_time(model: Any) -> bool:
    final, _ = last_step(model)
    if isinstance(final, SurvivalMixin):
        return final.predicts_time
    if not sksurv_models.is_survival_model(final):
        return False
    directions = set(map(_predicts_time, sksurv_models.deciding_models(final)))
    if len(directions) > 1:
        raise ValueError(
            f"{type(final).__name__} averages models that predict a risk with models "
            "that predict a time, so its scores have no direction. Combine one kind."
        )
    return directions.pop() if directions else sksurv_models.predicts_time(final)
