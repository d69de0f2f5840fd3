"""Filling a table's gaps with what a decomposition expects there."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import match_levels
from sklearn_omics._core.linalg import Moments
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._base import BaseDecomposition


class ImputingDecomposition(BaseDecomposition):
    """A decomposition that models every feature, and so can fill in missing ones."""

    def impute(self, X: Any) -> pd.DataFrame | NDArray:
        """Fill in missing values, whether scattered or a whole block of a sample.

        Each gap gets the value that the model expects from the sample's scores. That
        value has none of a measurement's noise, so a test or an interval computed from
        the filled table would be too confident.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns. For a cohort that lacks a block, add
            them with ``X.reindex(columns=model.feature_names_in_)``.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            A copy of `X` with its observed values unchanged. A column of zeros and ones
            is filled with probabilities, and a categorical one with the likeliest
            category. Gaps remain only in columns that the model does not describe:
            known covariates, supplementary blocks, and columns empty in training.
        """
        given = self._read(X)
        table = self._match_levels(given)
        table.require_observed(self._needed)
        expected = self._expected_values(table)
        binary = _was_binary(self.moments_) & table.is_numeric
        expected[:, binary] = expected[:, binary].clip(0, 1)
        expected[:, self.moments_.observed == 0] = np.nan
        # A category that training did not have is still an observed value.
        given = match_levels(given, table.levels, unseen="keep")
        filled = given.values.copy(order="K")
        np.copyto(filled, expected, where=np.isnan(filled))
        return replace(given, values=filled).to_output()

    def _expected_values(self, table: Table) -> NDArray:
        """Return a new array of every cell's expected value, or NaN if it has none."""
        return self.mean_ + self._scores(table) @ self.components_


def _was_binary(moments: Moments) -> NDArray[np.bool_]:
    """Mark the columns of zeros and ones, whose variance is ``mean (1 - mean)``."""
    return np.isclose(
        moments.std**2, moments.mean * (1 - moments.mean), rtol=1e-9, atol=0
    )
