"""What a fitted sparse factor model can tell. `_estimator` fits it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import Blocks, uncovered
from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.hooks import Components, CovariatesMixin, LinearForm
from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.linear import form_of_covariates
from sklearn_omics._core.messages import check_number
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
)
from sklearn_omics.decomposition._imputation import ImputingDecomposition
from sklearn_omics.decomposition._sparse._inputs import (
    require_support,
)
from sklearn_omics.decomposition._sparse._likelihoods import LIKELIHOODS
from sklearn_omics.decomposition._sparse._posterior import (
    gaussian_deviance,
    mixture_quantile,
)

_MEMBER_PROBABILITY = 0.95
_MIN_BATCH = 64  # rows that are scored at once


class FittedSparseFactors(CovariatesMixin, ImputingDecomposition, LinearDecomposition):
    """The methods of `SparseFactorModel` that only read its fitted attributes."""

    components_std_: NDArray
    inclusion_probability_: NDArray
    noise_variance_: NDArray
    factor_covariance_: NDArray
    design_effects_: pd.DataFrame
    modelled_: NDArray
    major_: NDArray
    blocks_: Blocks
    likelihoods_: dict[str, str]
    _design_columns_: NDArray
    _design_encoding_: CovariateEncoding
    _link_intercept_: NDArray
    _link_gain_: NDArray

    def members(
        self, threshold: float = 0.95, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """List each factor's genes, strongest first.

        Parameters
        ----------
        threshold : float, default=0.95
            The inclusion probability that a member exceeds. Much lower ones are
            overconfident.
        confidence_level : float, default=0.95
            The coverage of the posterior intervals.

        Returns
        -------
        DataFrame
            ``component``, ``feature``, ``probability``, and the ``loading`` with its
            ``ci_low`` and ``ci_high``.
        """
        self._check_fitted()
        check_number(threshold, "threshold", 0, 1)
        check_number(confidence_level, "confidence_level", 0, 1, closed=False)
        cells = self._member_cells(self.inclusion_probability_ > threshold)
        probability = self.inclusion_probability_[cells]
        mean = self.components_[cells]
        std = self.components_std_[cells]
        quantile = partial(mixture_quantile, probability, mean, std)
        return self._member_table(
            cells,
            probability=probability,
            loading=mean,
            ci_low=quantile((1 - confidence_level) / 2),
            ci_high=quantile((1 + confidence_level) / 2),
        )

    def block_activity(self) -> pd.DataFrame:
        """Say in which blocks each factor is active.

        Returns
        -------
        DataFrame of bool, of shape (n_components, n_blocks)
            True where the factor has two or more members in the block. One alone is
            too often there by chance.
        """
        self._check_fitted()
        members = self._members()
        activity = {
            name: members[:, columns].sum(axis=1) >= 2
            for name, columns in self.blocks_.items()
        }
        index = pd.Index(self._component_names(), name="component")
        return pd.DataFrame(activity, index).rename_axis(columns="block")

    def score_samples(self, X: Any) -> NDArray:
        """Give each sample's log-likelihood, over the values that it has.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns, usually held out.

        Returns
        -------
        ndarray of shape (n_samples,)
            In input units, given the known covariates. Features that were constant in
            training do not count. With a Bernoulli block it is an approximation, taken
            at the sample's likeliest scores.
        """
        table = self._match_levels(self._read(X))
        table.require_observed(self._needed)
        for name, columns in self._linked_columns():
            require_support(table, columns, name)
        used = self.noise_variance_ > 0
        # A loading's uncertainty acts on a new sample as more noise.
        uncertainty = np.square(self.components_std_).sum(axis=0)
        noise_sd = np.sqrt(np.where(used, self.noise_variance_ + uncertainty, 1))
        terms = self._design_terms(table)
        effects = self.design_effects_.to_numpy()
        components = np.linalg.cholesky(self.factor_covariance_).T @ self.components_
        loadings = components / noise_sd

        log_likelihood = np.empty(table.shape[0])
        for rows in chunks(*table.shape, _MIN_BATCH):
            observed = table.values[rows]
            shift = terms[rows] @ effects
            values = (observed - self.mean_ - shift) / noise_sd
            values[:, ~used] = np.nan
            deviance, scores = gaussian_deviance(values, loadings)
            by_cell = -np.square(values - scores @ loadings) / 2
            by_cell -= np.log(np.sqrt(2 * np.pi) * noise_sd)
            for name, columns in self._linked_columns():
                linked = shift[:, columns] + scores @ components[:, columns]
                by_cell[:, columns] = LIKELIHOODS[name].log_probability(
                    observed[:, columns], self._predictor(linked, columns)
                )
            log_likelihood[rows] = np.nansum(by_cell, axis=1) - deviance / 2
        return log_likelihood

    def score(self, X: Any, y: Any = None) -> float:
        """Give the samples' mean log-likelihood.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns, usually held out.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        float
            The mean of :meth:`score_samples`.
        """
        return float(self.score_samples(X).mean())

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a linear score of the factors in terms of the input columns.

        Parameters
        ----------
        form : LinearForm
            A form on the scores.

        Returns
        -------
        LinearForm
            The form that gives a complete row the same score.
        """
        genes = super().fold_linear_form(form)
        weights = -self.design_effects_.to_numpy() @ genes.weights
        columns = self._design_columns_
        design = form_of_covariates(weights, self._design_encoding_, len(columns))
        design.intercept -= weights @ self._design_encoding_.mean
        return genes.plus(design.placed(columns, self.n_features_in_))

    def get_components(self) -> Components:
        """Describe the fitted factors.

        Returns
        -------
        Components
            The standardised loadings, the members and the major factors.
        """
        return replace(super().get_components(), major=self.major_)

    def get_covariate_columns(self) -> NDArray:
        """Say which columns are known covariates.

        Returns
        -------
        ndarray of int
            The positions of the columns in `design`.
        """
        self._check_fitted()
        return self._design_columns_

    @property
    def _needed(self) -> NDArray | None:
        return None if self.modelled_.all() else self.modelled_.nonzero()[0]

    def _modelled_terms(self) -> NDArray:
        # Genes that seeds could have recruited, but did not, are still background.
        return self.noise_variance_ > 0

    def _feature_weights(self) -> pd.DataFrame:
        return super()._feature_weights() / self.scale_[:, None]

    def _members(self) -> NDArray:
        return self.inclusion_probability_ > _MEMBER_PROBABILITY

    def _design_terms(self, table: Table) -> NDArray:
        covariates = table.named().take(self._design_columns_)
        terms = self._design_encoding_.encode(covariates)
        return terms.values - self._design_encoding_.mean

    def _adjusted(self, table: Table) -> Table:
        """Remove the effects of the known covariates, in the table's own precision."""
        if not len(self.design_effects_):
            return table
        terms = self._design_terms(table)
        effects = self.design_effects_.to_numpy()
        values = np.empty_like(table.values, order="F")
        for run in chunks(*table.shape[::-1]):
            values[:, run] = table.values[:, run] - (effects[:, run].T @ terms.T).T
        return replace(table, values=values)

    def _scores(self, table: Table) -> NDArray:
        return super()._scores(self._adjusted(table))

    def _expected_values(self, table: Table) -> NDArray:
        causes = np.hstack([self._design_terms(table), self._scores(table)])
        expected = causes @ np.vstack([self.design_effects_, self.components_])
        predictors = [
            (name, columns, self._predictor(expected[:, columns], columns))
            for name, columns in self._linked_columns()
        ]
        expected += self.mean_
        for name, columns, predictor in predictors:
            expected[:, columns] = LIKELIHOODS[name].mean(predictor)
        expected[:, uncovered(self.blocks_, table.shape[1])] = np.nan
        return expected

    def _linked_columns(self) -> Iterator[tuple[str, NDArray]]:
        """Yield the likelihood and the modelled columns of each block not Gaussian."""
        for block, name in self.likelihoods_.items():
            if name != "gaussian":
                yield name, self.blocks_[block][self.modelled_[self.blocks_[block]]]

    def _predictor(self, shift: NDArray, columns: NDArray) -> NDArray:
        """Turn what factors and design add to linked columns into their predictor."""
        return shift * self._link_gain_[columns] + self._link_intercept_[columns]
