"""One view of any fitted decomposition: ours, scikit-learn's, or one in a Pipeline."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import one_hot
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.models import flat_steps, is_model
from sklearn_omics._core.table import Table, as_pandas, as_table, default_names
from sklearn_omics.decomposition import (
    MCASupplementary,
    MFATables,
    MultipleFactorAnalysis,
)
from sklearn_omics.decomposition._base import BaseDecomposition, LinearDecomposition
from sklearn_omics.preprocessing import WithCovariates

Model = TypeVar("Model")


class FittedComponents:
    """The last decomposition in a model, and the steps that lead to it."""

    def __init__(self, model: Any) -> None:
        steps = _unfolded(model)
        found = [i for i, step in enumerate(steps) if hasattr(step, "components_")]
        if not found:
            raise ValueError(
                f"Expected a fitted decomposition, or a Pipeline that holds one; this "
                f"{type(model).__name__} has no components_. Fit it first."
            )
        *self._before, self.estimator = steps[: found[-1] + 1]

    @property
    def loadings(self) -> pd.DataFrame:
        """Return the loadings: features x components."""
        if isinstance(self.estimator, BaseDecomposition):
            return self.estimator.loadings_
        return pd.DataFrame(
            self.estimator.components_.T,
            self._feature_names(),
            self.estimator.get_feature_names_out(),
        )

    def feature_weights(self) -> tuple[pd.DataFrame, NDArray | None]:
        """Return loadings that compare across the modelled features, and any members.

        Both are features x components. A categorical feature has a row for each state.
        """
        if isinstance(self.estimator, BaseDecomposition):
            weights, members = (
                self.estimator._feature_weights(),
                self.estimator._members(),
            )
            modelled = self.estimator._modelled_terms()
            return weights[modelled], None if members is None else members.T[modelled]
        return self.loadings, None

    def read(self, X: Any) -> tuple[Table, pd.DataFrame]:
        """Return `X` as it reaches the decomposition, and its scores."""
        samples = X.index if isinstance(X, pd.DataFrame) else None
        X = self.reaching(X)
        if isinstance(self.estimator, BaseDecomposition):
            table = self.estimator._align(X)
            scores = self.estimator._checked_scores(table)
            names = self.estimator._component_names()
        else:
            table, scores = as_table(X), np.asarray(self.estimator.transform(X))
            names = self.estimator.get_feature_names_out()
        table = replace(table, columns=self._feature_names(), index=samples)
        return table, pd.DataFrame(scores, samples, names)

    def standardize(self, table: Table) -> tuple[Standardized, NDArray]:
        """Centre a table's terms, and weigh them as the model does.

        Also return the column that each term comes from.
        """
        if isinstance(self.estimator, MCASupplementary):
            return self.estimator._standardized(table)
        terms, sources = one_hot(table)
        moments = column_moments(terms.values, complete=terms.complete)
        ours = isinstance(self.estimator, BaseDecomposition)
        scale = getattr(self.estimator, "scale_", 1.0) if ours else 1.0
        factor = 1.0 * (moments.std > 0)
        if isinstance(self.estimator, LinearDecomposition):
            scale = self.estimator.scale_[sources]
            factor *= self.estimator._modelled_terms()[sources]
        factor *= reciprocal(np.asarray(scale))
        return Standardized(
            terms.values, moments.mean, factor, None, terms.complete
        ), sources

    def mfa_tables(self, X: Any, **kwargs: Any) -> MFATables:
        """Return the tables that only a multiple factor analysis has."""
        return self.require(MultipleFactorAnalysis).tables(self.reaching(X), **kwargs)

    def require(self, kind: type[Model]) -> Model:
        """Return the decomposition, for work that only one kind allows."""
        if not isinstance(self.estimator, kind):
            raise ValueError(
                f"This needs a {kind.__name__}, not {type(self.estimator).__name__}."
            )
        return self.estimator

    def reaching(self, X: Any) -> Any:
        """Pass `X` through the steps before the decomposition."""
        for step in self._before:
            X = step.transform(X)
        return X

    def _feature_names(self) -> NDArray:
        if hasattr(self.estimator, "feature_names_in_"):
            return self.estimator.feature_names_in_
        # Steps that return arrays drop the names, but can say what they were.
        names = None
        for step in self._before:
            if not hasattr(step, "get_feature_names_out"):
                names = None
                break
            names = step.get_feature_names_out(names)
        return default_names(self.estimator.n_features_in_) if names is None else names


def component_scores(source: Any, X: Any) -> pd.DataFrame:
    """Return the scores that a model gives `X`, or check those given instead."""
    if is_model(source):
        if X is None:
            raise ValueError("A model needs X=, the samples to score. Or pass scores.")
        return FittedComponents(source).read(X)[1]
    scores = pd.DataFrame(as_pandas(source))
    table = as_table(scores, min_features=0)
    table.require_numeric("A table of scores")
    if not table.complete:
        row, column = np.argwhere(np.isnan(table.values))[0]
        raise ValueError(
            f"The score at {table.locate(row, column)} is missing. Drop it."
        )
    return pd.DataFrame(table.values.astype(np.float64), scores.index, scores.columns)


class _OtherColumns:
    """The first half of WithCovariates: setting the covariates aside."""

    def __init__(self, owner: WithCovariates) -> None:
        self._owner = owner

    def transform(self, X: Any) -> Any:
        return self._owner._split(self._owner._read(X))[1].to_output()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        return self._owner._input_names(input_features)[self._owner._rest]


def _unfolded(model: Any) -> list[Any]:
    steps = []
    for step in flat_steps(model):
        if isinstance(step, WithCovariates) and getattr(step, "transformer_", None):
            steps += [_OtherColumns(step), *_unfolded(step.transformer_)]
        else:
            steps.append(step)
    return steps
