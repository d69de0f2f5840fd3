"""What every estimator does on entry: check the table, and fit whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from sklearn_omics._core.cohort import match_columns
from sklearn_omics._core.covariate_checks import (
    CovariateSummary,
    check_covariates,
    refuse_rescaled,
    summarize_covariates,
)
from sklearn_omics._core.frames import as_pandas
from sklearn_omics._core.ids import check_same_order, index_by_unused_ids
from sklearn_omics._core.names import column_names, default_names, same_names
from sklearn_omics._core.saving import FORMAT_VERSION, PlainState
from sklearn_omics._core.table import Table, as_rows, as_table

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic_fit(fit: Method) -> Method:
    """Make a fit replace all fitted state, or none if it fails or is interrupted."""

    @wraps(fit)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        for name in before:
            if name.endswith("_"):
                delattr(self, name)
        try:
            self.format_version_ = FORMAT_VERSION
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, wrapper)


class OmicsEstimator(PlainState, BaseEstimator):
    """Base of all estimators."""

    format_version_: int
    _covariates_: Sequence[CovariateSummary] = ()
    _min_features = 1
    _max_cells: float = 4 * 10**9
    _max_smaller_side = float("inf")
    _keeps_shape = False  # If so, the next step's limits apply to this one's input.

    def __sklearn_is_fitted__(self) -> bool:
        return "format_version_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _columns(self) -> NDArray | None:
        return vars(self).get("feature_names_in_")

    def _check_fitted(self) -> None:
        # check_is_fitted builds the tags, which costs more than scoring a row.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' "
                "before using it."
            )

    def _check_size(self, shape: tuple[int, ...]) -> None:
        """Refuse a table that the method could not hold or finish, before any copy."""
        if len(shape) != 2:
            return
        if min(shape) > self._max_smaller_side:
            limit = f"{self._max_smaller_side:,} samples, or as many features"
        elif shape[0] * shape[1] > self._max_cells:
            limit = f"{self._max_cells:,} values"
        else:
            return
        raise ValueError(
            f"{type(self).__name__} takes up to {limit}; X has {shape[0]:,} x "
            f"{shape[1]:,}. Keep the most variable features of each block, with "
            "SelectFeatures(variance_score, k=..., block=...)."
        )

    def _read_training(self, X: Any, y: Any = None, *, min_samples: int = 2) -> Table:
        """Check the training table, and record its columns."""
        self._check_size(getattr(X, "shape", ()))
        table = as_table(X, min_samples=min_samples, min_features=self._min_features)
        check_same_order(X, y)
        self.n_features_in_ = table.shape[1]
        if table.columns is not None:
            self.feature_names_in_ = table.columns.copy()
        return table

    def _learn_covariates(self, table: Table, columns: Any) -> None:
        """Record the training covariates, against which `_read` checks all others."""
        refuse_rescaled(table, columns)
        self._covariates_ = summarize_covariates(table, columns)

    def _read(self, X: Any) -> Table:
        """Check a table that must have the training columns, in their order."""
        table = self._read_columns(X)
        if self._covariates_:
            refuse_rescaled(table, [summary.column for summary in self._covariates_])
            check_covariates(table, self._covariates_)
        return table

    def _read_columns(self, X: Any) -> Table:
        self._check_fitted()
        table = as_table(X, min_features=self._min_features)
        if table.shape[1] == self.n_features_in_ and same_names(
            self._columns, table.columns
        ):
            return table
        # scikit-learn is slow on wide tables, so it only gets to word the mismatches.
        header = np.empty((1, table.shape[1]))
        if table.columns is not None:
            header = pd.DataFrame(header, columns=table.columns)
        try:
            validate_data(self, header, reset=False, skip_check_array=True)
        except ValueError as error:
            raise ValueError(
                f"{error}\nSamples belong in rows. To match another cohort's features "
                "by name, start the Pipeline with CohortAligner, or use a "
                "decomposition's project."
            ) from None
        return table if self._columns is not None else replace(table, columns=None)

    def _read_by_name(
        self, X: Any, min_coverage: float, needed: NDArray | None = None
    ) -> Table:
        """Check another cohort's table, and give it the training columns."""
        self._check_fitted()
        X = index_by_unused_ids(as_rows(X), self._columns)
        table = _as_table_despite_extras(X, self._columns)
        return self._read(match_columns(table, self._columns, min_coverage, needed))

    def _input_names(self, input_features: Any = None) -> NDArray:
        """Return the input's names, as ``get_feature_names_out`` must check them."""
        self._check_fitted()
        names = self._columns
        if input_features is None:
            return default_names(self.n_features_in_) if names is None else names.copy()
        given = np.asarray(input_features, dtype=object)
        if names is not None and not same_names(names, given):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(given)}."
            )
        return given


def _as_table_despite_extras(X: Any, names: NDArray | None) -> Table:
    """Read a table whose other columns, such as dates or notes, may be unreadable."""
    try:
        return as_table(X)  # Choosing the columns first would cost a copy every time.
    except ValueError:
        X = as_pandas(X)
        if names is None or not isinstance(X, pd.DataFrame):
            raise
        is_known = pd.Index(column_names(X.columns)).isin(names)
        if not is_known.any():
            raise
    return as_table(X.loc[:, is_known])
