"""One view of any fitted decomposition: ours, scikit-learn's, or a user's own."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sklearn_omics._core.blocks import Blocks
from sklearn_omics._core.categories import one_hot
from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.hooks import Components, ComponentsMixin
from sklearn_omics._core.ids import has_ids, index_by_shared_ids, sample_labels
from sklearn_omics._core.linalg import Standardized, column_moments
from sklearn_omics._core.models import Visit, is_model, walk
from sklearn_omics._core.table import Table, as_pandas, as_table

Model = TypeVar("Model")


class TableDecomposition(ComponentsMixin, OmicsEstimator):
    """What `FittedComponents` asks of our decompositions, beyond the public hook."""

    @property
    @abstractmethod
    def loadings_(self) -> pd.DataFrame:
        """The loadings in the method's own units: features x components."""

    @abstractmethod
    def _align(self, X: Any) -> Table:
        """Give any cohort the training columns, and check its scale."""

    @abstractmethod
    def _checked_scores(self, table: Table) -> NDArray:
        """Score an aligned table."""

    @abstractmethod
    def _component_names(self) -> NDArray:
        """Name the columns of those scores."""

    def _standardized(self, table: Table) -> tuple[Standardized, NDArray]:
        """Centre and weigh a table's terms as the model does, with their columns."""
        return centered_terms(table)

    def _term_patterns(self, sources: NDArray) -> NDArray | None:
        """Return what a score of one adds to each term, if the model says so."""
        return None

    def _model_blocks(self) -> Blocks | None:
        """Return the columns of each block, if the model has blocks of its own."""
        return None


def centered_terms(table: Table) -> tuple[Standardized, NDArray]:
    """Centre a table's terms, and return the column that each comes from."""
    terms, sources = one_hot(table)
    moments = column_moments(terms.values, complete=terms.complete)
    varies = (moments.std > 0).astype(np.float64)
    return Standardized(
        terms.values, moments.mean, varies, None, terms.complete
    ), sources


class FittedComponents:
    """The last decomposition in a model, and the steps that lead to it."""

    def __init__(self, model: Any) -> None:
        self._visit = _find_decomposition(model)
        self.estimator = self._visit.step

    @property
    def components(self) -> Components:
        """Return what the decomposition says about its components."""
        if isinstance(self.estimator, ComponentsMixin):
            return self.estimator.get_components()
        names = self.estimator.get_feature_names_out()
        features = self._visit.input_names()
        return Components(pd.DataFrame(self.estimator.components_.T, features, names))

    @property
    def loadings(self) -> pd.DataFrame:
        """Return the loadings: features x components."""
        if isinstance(self.estimator, TableDecomposition):
            return self.estimator.loadings_
        return self.components.weights

    def feature_weights(self) -> tuple[pd.DataFrame, NDArray | None]:
        """Return loadings that compare across the modelled features, and any members.

        Both are features x components. A categorical feature has a row for each state.
        """
        components = self.components
        members = components.members
        return components.weights, None if members is None else np.asarray(members)

    def read(self, X: Any, beside: Any = None) -> tuple[Table, pd.DataFrame]:
        """Return `X` as it reaches the decomposition, and its scores.

        If `X` holds in a column the ids that the side table `beside` has too, they
        label the rows.
        """
        X = _with_ids(X, beside, "X")
        samples = sample_labels(X)
        X = self.reaching(X)
        if isinstance(self.estimator, TableDecomposition):
            table = self.estimator._align(X)
            scores = self.estimator._checked_scores(table)
            names = self.estimator._component_names()
        else:
            table = as_table(X)
            scores = np.asarray(self.estimator.transform(X))
            names = self.components.weights.columns
        table = replace(table, columns=self._visit.input_names(), index=samples)
        return table, pd.DataFrame(scores, samples, names)

    def standardize(self, table: Table) -> tuple[Standardized, NDArray]:
        """Centre a table's terms, and weigh them as the model does.

        Also return the column that each term comes from.
        """
        if isinstance(self.estimator, TableDecomposition):
            return self.estimator._standardized(table)
        return centered_terms(table)

    def patterns(self, sources: NDArray) -> NDArray | None:
        """Return what a score of one adds to each term, before it is weighed.

        The result is components x terms, or None for a model that rebuilds nothing.
        """
        from sklearn_omics._core import sklearn_steps

        if isinstance(self.estimator, TableDecomposition):
            return self.estimator._term_patterns(sources)
        if isinstance(self.estimator, ComponentsMixin):
            return None
        return sklearn_steps.patterns(self.estimator)

    @property
    def blocks(self) -> Blocks | None:
        """Return the columns of each block, if the model has blocks of its own."""
        if isinstance(self.estimator, TableDecomposition):
            return self.estimator._model_blocks()
        return None

    def feature_names(self) -> NDArray:
        """Name the columns that reach the decomposition."""
        return self._visit.input_names()

    def require(self, kind: type[Model]) -> Model:
        """Return the decomposition, for work that only one kind allows."""
        if not isinstance(self.estimator, kind):
            raise ValueError(
                f"This needs a {kind.__name__}, not {type(self.estimator).__name__}."
            )
        return self.estimator

    def reaching(self, X: Any) -> Any:
        """Pass `X` through the steps before the decomposition."""
        return self._visit.reaching(X)


def _find_decomposition(model: Any) -> Visit:
    # It imports much of scikit-learn, which fitting a model does not need.
    from sklearn_omics._core import sklearn_steps

    found = [
        visit
        for visit in walk(model)
        if isinstance(visit.step, ComponentsMixin)
        or sklearn_steps.has_components(visit.step)
    ]
    if not found:
        raise ValueError(
            f"Expected a fitted decomposition, or a Pipeline that holds one; this "
            f"{type(model).__name__} has no components. Fit it first. A step of your "
            "own needs sklearn_omics.base.ComponentsMixin."
        )
    last = found[-1]
    if len(found) > 1 and not last.follows(found[-2]):
        kinds = " and ".join(type(visit.step).__name__ for visit in found[-2:])
        raise ValueError(
            f"This model has decompositions side by side: {kinds}. Pass the one that "
            "you mean, with its own columns."
        )
    check_is_fitted(last.step, msg="This %(name)s is not fitted yet. Fit it first.")
    return last


def _with_ids(table: Any, beside: Any, label: str) -> Any:
    """Move into the index a column of ids that a side table shares."""
    if beside is None or has_ids(table):
        return table
    frame = as_pandas(table)
    side = as_pandas(beside)
    if not isinstance(frame, pd.DataFrame):
        return table
    if not isinstance(side, pd.DataFrame | pd.Series):
        return table
    indexed = index_by_shared_ids(frame, pd.DataFrame(side), label)
    return table if indexed is frame else indexed


def component_scores(source: Any, X: Any, beside: Any = None) -> pd.DataFrame:
    """Return the scores that a model gives `X`, or check those given instead.

    `beside` is the side table that they will meet, which tells a column of ids.
    """
    if is_model(source):
        if X is None:
            raise ValueError("A model needs X=, the samples to score. Or pass scores.")
        return FittedComponents(source).read(X, beside)[1]
    scores = pd.DataFrame(as_pandas(_with_ids(source, beside, "scores")))
    table = as_table(scores, min_features=0)
    table.require_numeric("A table of scores")
    if not table.complete:
        row, column = np.argwhere(np.isnan(table.values))[0]
        raise ValueError(
            f"The score at {table.locate(row, column)} is missing. Drop it."
        )
    return pd.DataFrame(table.values.astype(np.float64), scores.index, scores.columns)
