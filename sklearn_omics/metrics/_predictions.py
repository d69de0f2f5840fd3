"""Risks and survival probabilities from any fitted model, ours or scikit-survival's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import as_horizons, as_outcome, check_same_time_scale


def predict_risk(model: Any, X: Any) -> NDArray:
    """Return scores for which higher means an earlier event."""
    final, X = last_step(model, X)
    if hasattr(final, "classes_") and hasattr(final, "decision_function"):
        return final.decision_function(X)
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
    if hasattr(final, "training_outcome_"):
        return final.predict_survival_function(X, times=horizons)
    return np.array(
        [
            np.append(1, curve(curve.x))[curve.x.searchsorted(horizons, side="right")]
            for curve in final.predict_survival_function(X)
        ]
    )


def predicts_survival(estimator: Any) -> bool:
    """Say whether a final step gives curves; Coxnet only does with a baseline model."""
    has_curves = hasattr(estimator, "predict_survival_function")
    return has_curves and getattr(estimator, "fit_baseline_model", True)


def training_outcome(model: Any) -> Any:
    """Return the outcomes that the model keeps, if it does."""
    return getattr(last_step(model)[0], "training_outcome_", None)


def check_model_time_scale(model: Any, y: Any) -> None:
    """Refuse follow-up in another unit than the model was trained in."""
    known = getattr(training_outcome(model), "time", None)
    if known is None:
        known = getattr(last_step(model)[0], "unique_times_", None)
    if known is not None:
        check_same_time_scale(as_outcome(y, require_event=False).time, known)


def _predicts_time(estimator: Any) -> bool:
    """Recognise scikit-survival's regressions, whose higher predictions are better."""
    return type(estimator).__module__.startswith("sksurv") and (
        type(estimator).__name__ == "IPCRidge"
        or getattr(estimator, "rank_ratio", 1) < 1
        or getattr(estimator, "loss", None) in ("ipcwls", "squared")
    )
