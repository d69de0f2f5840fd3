"""Walking through Pipelines, searches and the steps that hold other steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from sklearn_omics._core import sksurv_models
from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.hooks import BranchesMixin
from sklearn_omics._core.linalg import Moments
from sklearn_omics._core.names import default_names
from sklearn_omics._core.saving import public_path
from sklearn_omics._core.table import as_pandas


def is_model(source: Any) -> bool:
    """Tell an estimator from a table or a list."""
    return hasattr(type(source), "fit")


def fitted_attribute(step: Any, name: str) -> Any:
    """Return an attribute of scikit-learn's conventions, or None where it is not set.

    ``feature_names_in_``, ``n_features_in_`` and ``best_estimator_`` are such.
    """
    return getattr(step, name, None)


def flat_steps(model: Any) -> list[Any]:
    """List the estimators that data pass through, in order, without their wrappers."""
    if model is None or isinstance(model, str):  # a Pipeline's "passthrough"
        return []
    if isinstance(model, FrozenEstimator):
        return flat_steps(model.estimator)
    if isinstance(model, Pipeline):
        return [step for _, inner in model.steps for step in flat_steps(inner)]
    inner = fitted_attribute(model, "best_estimator_")
    if inner is None:
        inner = sksurv_models.wrapped_model(model)
    return [model] if inner is None else flat_steps(inner)


def takes_tables(model: Any) -> bool:
    """Say whether a `Table` can stand in for a DataFrame from first step to last."""
    if type(model) is Pipeline:
        return model.memory is None and all(
            takes_tables(step) for _, step in model.steps
        )
    # A subclass may expect a DataFrame, and set_output must be given one to convert.
    return (
        isinstance(model, OmicsEstimator)
        and public_path(type(model)) is not None
        and "_sklearn_output_config" not in vars(model)
        and get_config()["transform_output"] == "default"
    )


def check_size(model: Any, shape: tuple[int, ...]) -> None:
    """Refuse a table that is too large for a step which would get all of it."""
    for step in flat_steps(model):
        if not isinstance(step, OmicsEstimator):
            return
        step._check_size(shape)
        if not step._keeps_shape:
            return


def last_step(model: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the final estimator, and `X` as it reaches it."""
    *transformers, final = flat_steps(model)
    if X is not None:
        for transformer in transformers:
            X = transformer.transform(X)
    return final, X


class _BranchEntrance(NamedTuple):
    """The choice of columns that a step makes for one of its branches."""

    parent: Any
    columns: NDArray

    def transform(self, X: Any) -> Any:
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            return np.asarray(X)[:, self.columns]
        names = fitted_attribute(self.parent, "feature_names_in_")
        if names is None:
            return X.iloc[:, self.columns]
        return X.rename(columns=str)[names[self.columns]]

    def get_feature_names_out(self, input_features: NDArray | None) -> NDArray:
        return _input_names(self.parent, input_features)[self.columns]


class Visit(NamedTuple):
    """A step of a fitted model, and the transformers that lead to it."""

    step: Any
    route: tuple[Any, ...]

    def reaching(self, X: Any) -> Any:
        """Return the model's input as it reaches the step."""
        for transformer in self.route:
            X = transformer.transform(X)
        return X

    def follows(self, other: Visit) -> bool:
        """Say whether the output of another step leads to this one."""
        return any(
            visit.step is other.step for step in self.route for visit in walk(step)
        )

    def input_names(self) -> NDArray:
        """Name the step's input, even after steps that return bare arrays."""
        names = fitted_attribute(self.step, "feature_names_in_")
        if names is None:
            for transformer in self.route:
                names = _output_names(transformer, names)
        return _input_names(self.step, names)


def walk(model: Any, route: tuple[Any, ...] = ()) -> Iterator[Visit]:
    """Visit every step of a fitted model, however deeply nested, in order."""
    for step in flat_steps(model):
        yield Visit(step, route)
        for inner, columns in _branches(step):
            yield from walk(inner, (*route, _BranchEntrance(step, columns)))
        route = (*route, step)


def first_with_moments(model: Any) -> Iterator[tuple[Visit, Moments]]:
    """Yield the first step of each branch that keeps its input's means and SDs."""
    found: list[Visit] = []
    for visit in walk(model):
        moments = training_moments(visit.step)
        if moments is not None and not any(map(visit.follows, found)):
            found.append(visit)
            yield visit, moments


def training_moments(step: Any) -> Moments | None:
    """Return the means and SDs of a step's input in training, if it keeps them."""
    from sklearn_omics._core import sklearn_steps

    if isinstance(step, OmicsEstimator):
        return vars(step).get("moments_")
    return sklearn_steps.training_moments(step)


def _branches(step: Any) -> list[tuple[Any, NDArray]]:
    # It imports much of scikit-learn, which fitting a model does not need.
    from sklearn_omics._core import sklearn_steps

    if isinstance(step, BranchesMixin):
        return step.get_branches()
    return [(branch.step, branch.columns) for branch in sklearn_steps.branches(step)]


def _input_names(step: Any, arriving: NDArray | None) -> NDArray:
    names = fitted_attribute(step, "feature_names_in_")
    if names is not None:
        return names
    return default_names(step.n_features_in_) if arriving is None else arriving


def _output_names(transformer: Any, arriving: NDArray | None) -> NDArray | None:
    if fitted_attribute(transformer, "feature_names_in_") is not None:
        arriving = None  # It knows them, and would refuse any others.
    try:
        return np.asarray(transformer.get_feature_names_out(arriving), dtype=object)
    except AttributeError:  # Naming its output is optional for a transformer.
        return None
