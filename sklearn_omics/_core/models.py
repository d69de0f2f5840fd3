"""Looking inside Pipelines and fitted searches."""

from __future__ import annotations

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def is_model(source: Any) -> bool:
    """Tell an estimator from a table or a list."""
    return hasattr(type(source), "fit")


def flat_steps(model: Any) -> list[Any]:
    """List the estimators that data pass through, in order."""
    if isinstance(model, FrozenEstimator):
        return flat_steps(model.estimator)
    if hasattr(model, "best_estimator_"):
        return flat_steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [step for _, inner in model.steps for step in flat_steps(inner)]
    return [] if model is None or isinstance(model, str) else [model]


def last_step(model: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the final estimator, and `X` as it reaches it."""
    *transformers, final = flat_steps(model)
    for transformer in transformers if X is not None else ():
        X = transformer.transform(X)
    return final, X
