"""Clinical covariates that go round a decomposition."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin, clone

from sklearn_omics._core.blocks import select_columns, uncovered
from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.covariate_checks import refuse_rescaled
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.linear import columns_of_form, fold, form_of_covariates
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.models import check_size, flat_steps, takes_tables
from sklearn_omics._core.table import Table, as_table
from sklearn_omics.base import (
    BranchesMixin,
    CovariatesMixin,
    LinearForm,
    LinearTransformerMixin,
)


class WithCovariates(
    BranchesMixin,
    CovariatesMixin,
    LinearTransformerMixin,
    TransformerMixin,
    OmicsEstimator,
):
    """Put a transformer's output beside clinical covariates.

    Categorical covariates become indicators against their first level. A missing
    value gets the training mean, which for a category is the training frequencies,
    not the reference level. Covariates that never vary in training are left out.

    Parameters
    ----------
    transformer : estimator or "drop", default=None
        Applied to all other columns. Without one, they pass through; ``"drop"`` leaves
        the covariates alone.
    covariates : str or list, default="clin"
        A block, or columns by name or position.
    passthrough : str or list, default=None
        Columns to append as they are, neither encoded nor imputed: a Cox model's
        strata, say.

    Attributes
    ----------
    transformer_ : estimator or None
        The fitted transformer.
    covariate_columns_ : ndarray of int
        The positions of the covariates.
    reference_levels_ : dict
        By the name of each indicator in the output, the level that it is compared with.
    passed_columns_ : ndarray of int
        The positions of the columns that are passed through.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.preprocessing import WithCovariates
    >>> X = make_multiomics(clinical=True, random_state=0).X
    >>> WithCovariates(MultipleFactorAnalysis(2)).fit_transform(X).columns.tolist()
    ['mfa0', 'mfa1', 'clin:age', 'clin:stage=II', 'clin:stage=III']
    """

    def __init__(
        self,
        transformer: Any = None,
        *,
        covariates: Any = "clin",
        passthrough: Any = None,
    ) -> None:
        self.transformer = transformer
        self.covariates = covariates
        self.passthrough = passthrough

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer, and learn the covariates' levels and means.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like, default=None
            Passed to the transformer.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.fit_transform(X, y)
        return self

    @atomic_fit
    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame | NDArray:
        """Fit, and transform the same samples.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like, default=None
            Passed to the transformer.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features_out)
            The transformer's output, then the covariates.
        """
        table = self._read_training(X, y)
        self.passed_columns_ = select_columns(self.passthrough, table, "passthrough")
        declared = select_columns(self.covariates, table, "covariates")
        self.covariate_columns_ = np.setdiff1d(declared, self.passed_columns_)
        self._learn_covariates(table, self.covariate_columns_)
        refuse_rescaled(table, self.passed_columns_)
        covariates, others = self._split(table)
        self._encoding_ = CovariateEncoding.learn(covariates)
        self.transformer_: Any = None
        if isinstance(self.transformer, str):
            check_option(self.transformer, "transformer", ("drop",))
        elif self.transformer is not None:
            self.transformer_ = clone(self.transformer)
            others = self._named(
                self.transformer_.fit_transform(self._handed(others), y)
            )
        self._other_names_ = others.names
        return self._join(others, covariates, table)

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Transform the other columns, and encode the covariates.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features_out)
            The transformer's output, then the covariates.
        """
        table = self._read(X)
        covariates, others = self._split(table)
        if self.transformer_ is not None:
            others = self._named(self.transformer_.transform(self._handed(others)))
        return self._join(others, covariates, table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the output.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The transformer's names, then the covariates'.
        """
        passed = self._input_names(input_features)[self.passed_columns_]
        return np.concatenate([self._other_names_, self._encoding_.names, passed])

    @property
    def reference_levels_(self) -> dict[str, Any]:
        """By the name of each indicator, the level that it is compared with."""
        self._check_fitted()
        encoding = self._encoding_
        return {
            name: encoding.levels[column][0]
            for name, column in zip(encoding.names, encoding.sources, strict=True)
            if column in encoding.levels
        }

    def get_covariate_columns(self) -> NDArray[np.intp]:
        """Say which columns are covariates.

        Returns
        -------
        ndarray of int
            The positions of the covariates, and of the columns passed through.
        """
        self._check_fitted()
        return np.union1d(self.covariate_columns_, self.passed_columns_)

    def get_branches(self) -> list[tuple[Any, NDArray[np.intp]]]:
        """Give the fitted transformer.

        Returns
        -------
        list of (estimator, ndarray of int)
            The transformer, if there is one, with the positions of its columns.
        """
        self._check_fitted()
        return [] if self.transformer_ is None else [(self.transformer_, self._rest)]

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
        self._check_fitted()
        start = len(self._other_names_)
        stop = start + len(self._encoding_.names)
        others = fold(columns_of_form(form, 0, start), flat_steps(self.transformer_))
        covariates = form_of_covariates(
            form.weights[start:stop], self._encoding_, len(self.covariate_columns_)
        )
        passed = columns_of_form(form, stop, len(form.weights))
        width = self.n_features_in_
        return (
            LinearForm(np.zeros(width), form.intercept)
            .plus(others.placed(self._rest, width))
            .plus(covariates.placed(self.covariate_columns_, width))
            .plus(passed.placed(self.passed_columns_, width))
        )

    def _check_size(self, shape: tuple[int, ...]) -> None:
        super()._check_size(shape)
        check_size(self.transformer, shape)

    def _split(self, table: Table) -> tuple[Table, Table]:
        others = table.named() if self.transformer is None else table
        covariates = table.named().take(self.covariate_columns_)
        return covariates, others.take(self._rest).rechecked()

    @property
    def _rest(self) -> NDArray:
        """The columns that go to the transformer."""
        apart = {"covariates": self.covariate_columns_, "passed": self.passed_columns_}
        rest = uncovered(apart, self.n_features_in_)
        return rest[:0] if isinstance(self.transformer, str) else rest

    def _handed(self, others: Table) -> Any:
        """Spare our own estimators the way through a DataFrame."""
        if others.columns is not None and takes_tables(self.transformer_):
            return others
        return replace(others, in_transit=False).to_output()

    def _named(self, output: Any) -> Table:
        table = as_table(output, min_features=0)
        if table.columns is not None:
            return table
        try:
            names = self.transformer_.get_feature_names_out()
        except AttributeError:
            names = [f"component{number}" for number in range(table.shape[1])]
        return replace(table, columns=np.asarray(names, dtype=object))

    def _join(self, others: Table, covariates: Table, source: Table) -> Any:
        joined = others.beside(self._encoding_.encode(covariates))
        if len(self.passed_columns_):
            joined = joined.beside(source.named().take(self.passed_columns_))
        columns = None if source.columns is None else joined.columns
        joined = replace(joined, columns=columns, index=source.index)
        return replace(joined, in_transit=source.in_transit).to_output()
