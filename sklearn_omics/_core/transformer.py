"""Bases of the steps that work on one block and pass the others through."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.blocks import one_block
from sklearn_omics._core.categories import match_kinds
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.hooks import LinearForm, LinearTransformerMixin
from sklearn_omics._core.linalg import as_slice
from sklearn_omics._core.table import Table


class BlockTransformer(TransformerMixin, OmicsEstimator):
    """Replace the values of ``block``; subclasses see that block alone."""

    block: Any

    def _fit(self, table: Table, y: Any) -> None:
        raise NotImplementedError

    def _transform(self, table: Table) -> NDArray:
        raise NotImplementedError

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what the transformation needs from the training samples.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : array-like, default=None
            Ignored, unless the class says otherwise.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = self._read_training(X, y, min_samples=1)
        self.block_columns_ = one_block(self.block, table, type(self).__name__)
        self._fit(self._own_block(table), y)
        return self

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Transform the block, and pass the other columns through.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            A DataFrame if `X` is one.
        """
        table = self._read(X)
        transformed = self._transform(self._own_block(table))
        if len(self.block_columns_) == table.shape[1]:
            return table.with_values(transformed).to_output()
        values = table.values.astype(np.result_type(table.values, transformed))
        values[:, as_slice(self.block_columns_)] = transformed
        return table.with_values(values).to_output()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the input's names.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        return self._input_names(input_features)

    def _own_block(self, table: Table) -> Table:
        block = table.take(self.block_columns_)
        block.require_numeric(type(self).__name__)
        return block


class Selector(LinearTransformerMixin, TransformerMixin, OmicsEstimator):
    """Keep the columns that a subclass's `_select` marks."""

    def _select(self, table: Table, y: Any) -> NDArray[np.bool_]:
        raise NotImplementedError

    @atomic_fit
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
        table = self._read_training(X, y)
        self._is_numeric_ = table.is_numeric
        self.support_ = self._select(table, y)
        return self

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
        table = match_kinds(self._read(X), self._is_numeric_)
        return table.take(self.support_.nonzero()[0]).copy().to_output()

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
