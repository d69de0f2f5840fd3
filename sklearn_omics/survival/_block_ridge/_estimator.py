"""The BlockRidgeCox estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import term_sources
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linalg import column_moments
from sklearn_omics._core.linear import form_of_terms, not_linear
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.patients import first_rows
from sklearn_omics._core.ridge.cases import case_codes, patients_of
from sklearn_omics._core.ridge.estimator import BaseBlockRidge, Design
from sklearn_omics._core.ridge.evidence import VariancePrior
from sklearn_omics._core.ridge.solver import KernelRidge
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import Table
from sklearn_omics.survival._block_ridge._likelihood import CoxLikelihood
from sklearn_omics.survival._block_ridge._prior import (
    borrow,
    fit_with_scores,
    match_prior,
)
from sklearn_omics.survival._cox._base import BaseCox
from sklearn_omics.survival._cox._strata import UNSEEN, number_strata

# The means of fewer patients are mostly noise, and would describe those patients.
_MIN_SHIFTED_STRATUM = 10


class BlockRidgeCox(BaseBlockRidge, BaseCox):
    """Cox regression on every feature, with one ridge penalty a block and no tuning.

    Features are standardised, and the penalties maximise the marginal likelihood under
    a weak prior. It does as well as ridge or Coxnet tuned by cross-validation, in a
    fraction of the time; Coxnet is better when a few genes carry everything.

    Parameters
    ----------
    blocks : list, dict or int, default=None
        The omics blocks. By default they are the column prefixes, and named columns
        without one are a block. An array needs it, if only as ``blocks=1``. Columns in
        no block are ignored.
    covariates : str or list, default=None
        The clinical block, or its columns. It has a penalty of its own, so that the
        omics neither drown it nor leave it to overfit. A block named ``clin``,
        ``clinical``, ``covar`` or ``covariates`` belongs to it too. For omics alone,
        name them in `blocks`, and pass ``covariates=[]``.
    strata : str or list, default=None
        Columns, such as the cohort, whose values or their combinations each get a
        baseline hazard. Patients are then compared within a stratum only, and the
        omics are centred within each stratum of ten patients or more.
    prior : Series or DataFrame, default=None
        Genes' z-scores from other cohorts, as from :func:`meta_analysis`, with one
        column a source. Positive means an earlier event, the scale does not matter,
        and absent genes count as zero. It must not come from the patients on whom the
        model is fitted or judged.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Log hazard ratios, in input units. Ignored columns and strata get zero.
    terms_ : ndarray of shape (n_terms,)
        Their names: the features, with ``column=level`` for categories.
    mean_ : ndarray of shape (n_terms,)
        The training means, at which the risk is zero.
    levels_ : dict of int to list
        The levels of each categorical column, by position. The first is the reference.
    moments_ : named tuple of ndarray
        The ``mean``, ``std`` and ``observed`` share in training of each column in use.
    block_weights_ : Series
        Each block's share of the variance of the training risks, and that of any
        ``prior``. They add up to one.
    alpha_ : Series
        Each block's penalty on its standardised features. It is infinite for a block
        in which nothing varies.
    blocks_ : dict of str to ndarray
        The columns of each block, the clinical one included.
    log_likelihood_ : float
        The partial log-likelihood in training, without the penalty.
    null_log_likelihood_ : float
        The same with every coefficient zero.
    strata_ : list of list
        The values that define each stratum. It is empty without strata.
    strata_columns_ : ndarray of int
        The positions of their columns.
    risk_quantiles_ : ndarray of shape (101,)
        The percentiles 0 to 100 of the training risks.
    risk_std_ : float
        Their standard deviation.
    follow_up_quantiles_ : ndarray of shape (3,)
        The shortest, median and longest follow-up in training.
    n_iter_ : int
        Updates of the penalties.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    Ties are Efron's. A patient's several rows are averaged for training. A missing
    value counts as its training mean. When a sample has a tenth less of an omics block
    than is usual in training, the rest is scaled up. Time grows with the cube of the
    samples, of which there may be 8,000.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(clinical=True, missing=0.05, random_state=0)
    >>> model = BlockRidgeCox(covariates="clin").fit(cohort.X, cohort.y)
    >>> model.block_weights_.index.tolist()
    ['expr', 'cna', 'clin']
    """

    _omics_prior = VariancePrior(median=0.2, spread=1.5)
    _covariate_prior = VariancePrior(median=0.02, spread=1.0)
    _model_for_many_samples = "CoxRegression(alpha='auto')"
    _shifted_strata_: Sequence[list] = ()

    def __init__(
        self,
        blocks: Any = None,
        *,
        covariates: Any = None,
        strata: Any = None,
        prior: Any = None,
    ) -> None:
        self.blocks = blocks
        self.covariates = covariates
        self.strata = strata
        self.prior = prior

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the penalties, and fit the coefficients.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time, as from :func:`survival_target`.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = self._read_training(X)
        outcome = as_outcome(y, X)
        stratum = self._learn_strata(table)
        self._learn_blocks(table, set_aside=self.strata_columns_)
        cases = case_codes(patients_of(table, y), *outcome, stratum)
        rows = first_rows(cases)
        risk_sets = RiskSets(
            *outcome.take(rows), None if stratum is None else stratum[rows]
        )

        self._learn_shifts(table, stratum, rows)
        design = self._learn_design(table, cases, risk_sets.order)
        coef, risk = self._solve(design, CoxLikelihood(risk_sets))
        self.coef_ = self._in_input_units(coef, design)
        self._learn_curves(risk_sets, risk + self._gain_from_gaps(design, coef))
        return self

    def get_covariate_columns(self) -> NDArray:
        """Say which columns are covariates.

        Returns
        -------
        ndarray of int
            The positions of those in the clinical block and in `strata`.
        """
        return np.union1d(super().get_covariate_columns(), self.strata_columns_)

    def get_linear_forms(self) -> list[LinearForm]:
        """Express the risk in terms of the input columns.

        Returns
        -------
        list of LinearForm
            The one form that gives :meth:`predict` for a complete row.
        """
        n_columns = self.n_features_in_
        form = form_of_terms(self.coef_, self.mean_, n_columns, self.levels_, True)
        if self._shifted_strata_:
            if len(self.strata_columns_) > 1:
                raise not_linear(self, "Join the columns of strata= into one.")
            effects = dict.fromkeys((value for [value] in self.strata_), 0.0)
            for stratum, shifts in zip(
                self._shifted_strata_, self._shifts_, strict=True
            ):
                effects[stratum[0]] = -float(shifts @ form.weights)
            form.categories[int(self.strata_columns_[0])] = effects
        return [form]

    def _learn_shifts(
        self, table: Table, stratum: NDArray | None, cases: NDArray
    ) -> None:
        """Record how far the omics' means in each stratum are from the overall ones.

        The likelihood ignores such shifts. Left in, they would swell the features' SDs,
        and make an outlier of every gap that is filled with the overall mean.
        """
        if stratum is None:
            return
        is_omics = self._used_columns() & table.is_numeric
        is_omics[self.get_covariate_columns()] = False
        large = np.flatnonzero(np.bincount(stratum[cases]) >= _MIN_SHIFTED_STRATUM)
        overall = column_moments(table.values, complete=table.complete).mean
        self._shifted_strata_ = [self.strata_[number] for number in large]
        self._shifts_ = np.zeros((len(large), table.shape[1]))
        for shifts, number in zip(self._shifts_, large, strict=True):
            mean, _, observed = column_moments(table.values[stratum == number])
            np.subtract(mean, overall, out=shifts, where=is_omics & (observed > 0))

    def _terms(self, table: Table, name: str) -> Table:
        terms = super()._terms(table, name)
        if not self._is_shifted(name):
            return terms
        # A sample whose stratum is missing or has no shift is taken as it is.
        stratum = np.full(table.shape[0], UNSEEN)
        strata = table.take(self.strata_columns_)
        known = np.flatnonzero(~np.isnan(strata.values).any(axis=1))
        stratum[known] = number_strata(
            strata.take_rows(known), np.arange(strata.shape[1]), self._shifted_strata_
        )
        columns = self.blocks_[name]
        sources = term_sources(len(columns), self._levels_of(name), drop_first=True)
        values = terms.values.astype(np.float64)
        for number, shifts in enumerate(self._shifts_[:, columns[sources]]):
            values[stratum == number] -= shifts
        return replace(terms, values=values)

    def _is_shifted(self, name: str) -> bool:
        return bool(self._shifted_strata_) and name != self._covariate_block_

    def _is_as_given(self, name: str) -> bool:
        return super()._is_as_given(name) and not self._is_shifted(name)

    def _solve(
        self, design: Design, likelihood: CoxLikelihood
    ) -> tuple[NDArray, NDArray]:
        """Return the coefficients of the standardised terms, and the cases' risks."""
        ridge = KernelRidge(design.kernels, likelihood)
        borrowed_coef = np.zeros(len(self.terms_))
        borrowed_risk = {}
        if self.prior is None:
            chosen = ridge.choose_variances(design.priors)
        else:
            scores, weights = self._borrow(design)
            chosen, effects = fit_with_scores(ridge, design.priors, scores)
            borrowed_coef = weights @ effects
            borrowed_risk["prior"] = scores @ effects[:, None]
        solution = ridge.solve(chosen)
        coef = self._learn_penalties(design, solution)[0] + borrowed_coef
        by_block = dict(zip(design.matrices, solution.contributions, strict=True))
        self._learn_weights(by_block | borrowed_risk)
        return coef, solution.contributions.sum(axis=0)[:, 0] + ridge.offset

    def _borrow(self, design: Design) -> tuple[NDArray, NDArray]:
        """Return the prior's scores of the cases, and their weights on the terms."""
        omics = {
            name: self.terms_[positions]
            for name, positions in self._block_terms_.items()
            if name != self._covariate_block_
        }
        kernels = dict(zip(design.matrices, design.kernels, strict=True))
        scores = [np.empty((len(design.order), 0))]
        weights = [np.empty((len(self.terms_), 0))]
        for name, z_scores in match_prior(self.prior, omics).items():
            found = borrow(design.matrices[name], kernels[name], design.order, z_scores)
            scores.append(found.scores)
            weights.append(np.zeros((len(self.terms_), z_scores.shape[1])))
            weights[-1][self._block_terms_[name]] = found.weights
        return np.hstack(scores), np.hstack(weights)

    def _gain_from_gaps(self, design: Design, coef: NDArray) -> NDArray:
        """Return what scaling up incomplete blocks adds to each case's risk."""
        gain = np.zeros(len(design.order))
        for name, matrix in design.matrices.items():
            shortfall = self._shortfall(matrix, name)
            if shortfall.min() < 1:
                filled = matrix.dot(coef[self._block_terms_[name], None])[:, 0]
                gain += filled / shortfall - filled
        return gain[design.order]

    def _risk(self, table: Table) -> NDArray:
        return self._predictors(table)[:, 0]

    def _centered_terms(self, table: Table) -> NDArray:
        terms = np.zeros((table.shape[0], len(self.terms_)))
        for name, matrix in self._centered(table):
            terms[:, self._block_terms_[name]] = matrix.dense()
        return terms

    def _penalized_table(self) -> pd.DataFrame:
        table = super()._penalized_table()
        table["coef_per_sd"] = np.copysign(np.sqrt(self._importance_), self.coef_)
        return table
