"""All that we know about scikit-survival's models, which have none of our hooks.

Its modules import slowly, so each is imported by the function that needs it.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.hooks import LinearForm


def is_survival_model(estimator: Any) -> bool:
    """Say whether an estimator is one of scikit-survival's models, or a subclass."""
    # Nothing can be an instance of a class that was never imported.
    module = sys.modules.get("sksurv.base")
    return module is not None and isinstance(estimator, module.SurvivalAnalysisMixin)


def wrapped_model(estimator: Any) -> Any:
    """Return the fitted model inside one of the scorer wrappers, or else None."""
    module = sys.modules.get("sksurv.metrics")
    if module is None:
        return None
    wrappers = (
        module.as_concordance_index_ipcw_scorer,
        module.as_cumulative_dynamic_auc_scorer,
        module.as_integrated_brier_score_scorer,
    )
    return (
        vars(estimator).get("estimator_") if isinstance(estimator, wrappers) else None
    )


def deciding_models(model: Any) -> list[Any]:
    """Return the models inside an ensemble whose direction its predictions have."""
    from sksurv import meta

    if isinstance(model, meta.EnsembleSelection | meta.EnsembleSelectionRegressor):
        return [inner for _, inner in model.base_estimators]
    if not isinstance(model, meta.Stacking):
        return []
    if isinstance(model.final_estimator_, meta.MeanEstimator):
        return list(model.estimators_)
    return [model.final_estimator_]


def predicts_time(model: Any) -> bool:
    """Recognise the regressions, whose higher predictions mean a longer survival."""
    from sksurv import ensemble, linear_model, svm

    boosting = (
        ensemble.GradientBoostingSurvivalAnalysis,
        ensemble.ComponentwiseGradientBoostingSurvivalAnalysis,
    )
    if isinstance(model, boosting):
        return model.loss != "coxph"
    if isinstance(model, svm.FastSurvivalSVM | svm.FastKernelSurvivalSVM):
        return model.rank_ratio < 1
    return isinstance(model, linear_model.IPCRidge)


def has_curves(model: Any) -> bool:
    """Say whether a model predicts survival curves."""
    from sksurv import ensemble, linear_model

    if isinstance(model, linear_model.CoxnetSurvivalAnalysis):
        return model.fit_baseline_model
    if isinstance(model, ensemble.RandomSurvivalForest | ensemble.ExtraSurvivalTrees):
        return not model.low_memory
    return hasattr(model, "predict_survival_function") and not predicts_time(model)


def survival_at(model: Any, X: Any, horizons: NDArray) -> NDArray:
    """Read a model's step functions at some times; they are 1 before the first."""
    return np.array(
        [
            np.append(1, curve(curve.x))[curve.x.searchsorted(horizons, side="right")]
            for curve in model.predict_survival_function(X)
        ]
    )


def linear_form(model: Any) -> LinearForm | None:
    """Return the form of a Cox model's risk, or None for any other model."""
    from sksurv import linear_model

    if isinstance(model, linear_model.CoxPHSurvivalAnalysis):
        return LinearForm(model.coef_)
    if isinstance(model, linear_model.CoxnetSurvivalAnalysis):
        # It predicts with the last penalty of its path.
        return LinearForm(model.coef_[:, -1], -model.offset_[-1])
    return None
