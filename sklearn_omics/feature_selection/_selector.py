"""The base of the selectors, which keep some columns and pass text through."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.categories import match_kinds
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.table import Table
from sklearn_omics.base import LinearForm, LinearTransformerMixin


class Selector(LinearTransformerMixin, TransformerMixin, OmicsEstimator):
    """Keep the columns that a subclass's `_select` marks."""

    def _select(self, table: Table, y: Any) -> NDArray[np.bool_]:
        raise NotImplementedError

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> Table:
        table = self._read_training(X, y)
        self._is_numeric_ = table.is_numeric
        self.support_ = self._select(table, y)
        return table

    def _keep(self, table: Table) -> pd.DataFrame | NDArray:
        return table.take(self.support_.nonzero()[0]).copy().to_output()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : array-like, default=None
            The outcome, if the score needs one.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame | NDArray:
        """Choose the features, and keep them and the other blocks.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : array-like, default=None
            The outcome, if the score needs one.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_selected)
            A DataFrame if `X` is one.
        """
        return self._keep(self._fit(X, y))

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Keep the chosen features, and the other blocks.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_selected)
            A DataFrame if `X` is one.
        """
        return self._keep(match_kinds(self._read(X), self._is_numeric_))

    def get_support(self, indices: bool = False) -> NDArray:
        """Say which columns are kept.

        Parameters
        ----------
        indices : bool, default=False
            Return positions in place of a mask.

        Returns
        -------
        ndarray
            The mask, or the positions.
        """
        self._check_fitted()
        return self.support_.nonzero()[0] if indices else self.support_.copy()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the columns kept.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        return self._input_names(input_features)[self.support_]

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a score of the output in terms of the input.

        Parameters
        ----------
        form : LinearForm
            A form on the output columns.

        Returns
        -------
        LinearForm
            The form on the input columns that gives the same score.
        """
        return form.placed(self.get_support(indices=True), self.n_features_in_)


def best_features(scores: NDArray, count: int) -> NDArray[np.intp]:
    """Return the positions of the highest scores; NaN is never chosen."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[~np.isnan(scores[order])]
