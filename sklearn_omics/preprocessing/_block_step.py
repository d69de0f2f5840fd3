"""The base of the steps that transform one block and pass the others through."""

from __future__ import annotations

from typing import Any, Self

import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.blocks import one_block
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.linalg import as_slice
from sklearn_omics._core.table import Table


class BlockTransformer(TransformerMixin, OmicsEstimator):
    """Replace the values of ``block``; subclasses see that block alone."""

    block: Any

    def _fit(self, table: Table, y: Any) -> None:
        raise NotImplementedError

    def _transform(self, table: Table) -> NDArray:
        raise NotImplementedError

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
        self._fit_block(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame | NDArray:
        """Learn from the training samples, and transform them.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : array-like, default=None
            Ignored, unless the class says otherwise.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            A DataFrame if `X` is one.
        """
        return self._replace_block(*self._fit_block(X, y))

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
        return self._replace_block(table, self._take_block(table))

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

    @atomic_fit
    def _fit_block(self, X: Any, y: Any) -> tuple[Table, Table]:
        """Fit, and return the whole table and its block."""
        table = self._read_training(X, y, min_samples=1)
        self.block_columns_ = one_block(self.block, table, type(self).__name__)
        block = self._take_block(table)
        self._fit(block, y)
        return table, block

    def _replace_block(self, table: Table, block: Table) -> pd.DataFrame | NDArray:
        transformed = self._transform(block)
        if block.shape == table.shape:
            return table.with_values(transformed).to_output()
        # The matrix is ours to overwrite if it was gathered from a DataFrame just now.
        values = table.values.copy(order="K") if table.borrowed else table.values
        values[:, as_slice(self.block_columns_)] = transformed
        return table.with_values(values).to_output()

    def _take_block(self, table: Table) -> Table:
        block = table.take(self.block_columns_)
        block.require_numeric(type(self).__name__)
        return block.rechecked()
