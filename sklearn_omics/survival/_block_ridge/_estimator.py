"""The BlockRidgeCox estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.blocks import (
    Blocks,
    covered,
    covering_blocks,
    is_clinical,
    prefix_blocks,
    require_variation,
    resolve_blocks,
    select_columns,
)
from sklearn_omics._core.categories import match_levels, one_hot, refuse_id_columns
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import warn
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import Table
from sklearn_omics.survival._block_ridge._solver import fit_block_ridge
from sklearn_omics.survival._cox import _inference
from sklearn_omics.survival._cox._base import BaseCox

# The median and the log SD of the prior variance: of all omics, and of one covariate.
_OMICS_PRIOR = (0.2, 1.5)
_CLINICAL_PRIOR = (0.02, 1.0)
_MAX_SAMPLES = 8000
_MAX_BLOCKS = 50
# Below the first coverage, a block's part of the risk is scaled up; at the second,
# most.
_FULL_COVERAGE, _LEAST_COVERAGE = 0.9, 0.25


class BlockRidgeCox(BaseCox):
    """Cox regression on every feature, with one ridge penalty a block and no tuning.

    Features are standardised, and the penalties maximise the marginal likelihood under
    a weak prior. It does as well as ridge or Coxnet tuned by cross-validation, in a
    fraction of the time; Coxnet is better when a few genes carry everything.

    Parameters
    ----------
    blocks : list, dict or int, default=None
        The omics blocks. By default the column prefixes, or else one block. Columns in
        no block are ignored.
    covariates : str or list, default=None
        The clinical block, or its columns. It has a penalty of its own, so that the
        omics neither drown it nor leave it to overfit. By default, a block whose name
        starts with ``clin`` or ``covar``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Log hazard ratios, in input units.
    terms_ : ndarray of shape (n_terms,)
        Their names: the features, with ``column=level`` for categories.
    mean_ : ndarray of shape (n_terms,)
        The training means, at which the risk is zero.
    block_weights_ : Series
        Each block's share of the variance of the training risks. They add up to one.
    alpha_ : Series
        Each block's penalty on its standardised features.
    blocks_ : dict of str to ndarray
        The columns of each block, the clinical one included.
    training_ : named tuple
        Training outcomes and risks, without ids and sorted by time.
    n_iter_ : int
        Updates of the penalties.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    Ties are Breslow's. A missing value counts as its training mean. When a sample has
    a tenth less of an omics block than is usual in training, the rest is scaled up.
    Time grows with the cube of the samples, of which there may be 8,000.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(clinical=True, missing=0.05, random_state=0)
    >>> model = BlockRidgeCox(covariates="clin").fit(cohort.X, cohort.y)
    >>> model.block_weights_.index.tolist()
    ['expr', 'cna', 'clin']
    """

    def __init__(self, blocks: Any = None, *, covariates: Any = None) -> None:
        self.blocks = blocks
        self.covariates = covariates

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
        risk_sets = RiskSets(*as_outcome(y, X), ties="breslow")
        self.blocks_, self.clinical_block_ = self._find_blocks(table)
        if table.shape[0] > _MAX_SAMPLES or len(self.blocks_) > _MAX_BLOCKS:
            raise ValueError(
                f"BlockRidgeCox takes up to {_MAX_SAMPLES:,} samples and {_MAX_BLOCKS} "
                f"blocks; got {table.shape[0]:,} and {len(self.blocks_)}. Use "
                "CoxRegression(alpha=...) after SimpleImputer and StandardScaler, or "
                "join blocks with blocks=."
            )
        refuse_id_columns(table)
        self.levels_ = table.levels
        self.moments_ = moments = column_moments(table.values, complete=table.complete)
        terms, sources = one_hot(table, drop_first=True)
        if table.levels:
            moments = column_moments(terms.values, complete=terms.complete)
        self.terms_, self.mean_, self.coef_ = (
            terms.names,
            moments.mean,
            np.zeros(len(sources)),
        )
        design = Standardized(
            terms.values, moments.mean, reciprocal(moments.std), None, terms.complete
        )
        self.block_terms_ = {
            name: np.flatnonzero(np.isin(sources, part) & (moments.std > 0))
            for name, part in self.blocks_.items()
        }
        # A covariate may be constant in one fold; an omics block that is, is a mistake.
        for name, part in list(self.block_terms_.items()):
            if name != self.clinical_block_:
                require_variation(name, len(part) > 0)
            elif not len(part):
                del self.block_terms_[name]

        risk = self._solve(design, risk_sets)
        self.importance_ = np.square(self.coef_ * moments.std)
        self.usual_coverage_ = dict.fromkeys(self.block_terms_, 1.0)
        if not terms.complete:
            table.require_observed(covered(self.blocks_))
            for name, part in self.block_terms_.items():
                coverage = self._coverage(terms, part)
                self.usual_coverage_[name] = float(np.median(coverage[coverage > 0]))
            risk = self._predict(terms)[risk_sets.order]
        self.log_likelihood_ = risk_sets.sums(risk).log_likelihood
        self.null_log_likelihood_ = risk_sets.sums(0 * risk).log_likelihood
        self._record(risk_sets, risk)
        return self

    def summary(self) -> pd.DataFrame:
        """Tabulate the hazard ratios. They are penalised, so they have no p-values.

        Returns
        -------
        DataFrame of shape (n_terms, 2)
            ``coef`` and ``hazard_ratio``, for one input unit.
        """
        self._check_fitted()
        return _inference.coefficient_table(
            self.terms_, self.coef_, None, 0.95, _inference.PENALIZED
        )

    def _solve(self, design: Standardized, risk_sets: RiskSets) -> NDArray:
        """Set the coefficients and the blocks' weights; return the ordered risks."""
        names, order = list(self.block_terms_), risk_sets.order
        self.n_iter_, self.alpha_ = 0, pd.Series(0.0, names)
        self.block_weights_ = self.alpha_.copy()
        if not names:
            return np.zeros(len(order))
        clinical = np.array([name == self.clinical_block_ for name in names])
        matrices = [design.take(part) for part in self.block_terms_.values()]
        widths = np.where(clinical, 1, [matrix.shape[1] for matrix in matrices])
        kernels = np.empty((len(names), len(order), len(order)))
        for kernel, matrix, width in zip(kernels, matrices, widths, strict=True):
            np.divide(matrix.gram().take(order, 0).take(order, 1), width, out=kernel)
        medians = np.where(
            clinical, _CLINICAL_PRIOR[0], _OMICS_PRIOR[0] / max((~clinical).sum(), 1)
        )
        spreads = np.where(clinical, _CLINICAL_PRIOR[1], _OMICS_PRIOR[1])
        solution = fit_block_ridge(kernels, risk_sets, np.log(medians), spreads)
        if not solution.converged:
            warn(
                "The penalties of BlockRidgeCox did not settle. Look for a feature "
                "that gives the outcome away.",
                ConvergenceWarning,
            )
        dual, risk = solution.dual[order.argsort(), None], solution.shares.sum(axis=0)
        self.n_iter_, self.alpha_[:] = solution.n_rounds, widths / solution.variances
        for part, matrix, alpha in zip(
            self.block_terms_.values(), matrices, self.alpha_, strict=True
        ):
            self.coef_[part] = matrix.transposed_dot(dual)[:, 0] * matrix.factor / alpha
        self.block_weights_[:] = solution.shares @ risk * reciprocal(risk @ risk)
        return risk

    def _risk(self, X: Any) -> tuple[NDArray, None]:
        table = self._read(X)
        if self.block_terms_:
            table.require_observed(covered(self.blocks_))
        return self._predict(
            one_hot(match_levels(table, self.levels_), drop_first=True)[0]
        ), None

    def _predict(self, terms: Table) -> NDArray:
        design = Standardized(
            terms.values, self.mean_, self.coef_, None, terms.complete
        )
        risk = np.zeros(terms.shape[0])
        for name, part in self.block_terms_.items():
            share = design.take(part).dot(np.ones((len(part), 1)))[:, 0]
            if not terms.complete and name != self.clinical_block_:
                coverage = self._coverage(terms, part) / self.usual_coverage_[name]
                share /= (coverage / _FULL_COVERAGE).clip(_LEAST_COVERAGE, 1)
            risk += share
        return risk

    def _coverage(self, terms: Table, part: NDArray) -> NDArray:
        """Return the share of a block's squared coefficients that each row has."""
        importance = self.importance_[part] + 1e-300
        present = ~np.isnan(terms.take(part).values)
        return np.einsum("tg,g->t", present, importance / importance.sum())

    @property
    def _covariate_columns(self) -> Any:
        return self.blocks_.get(self.clinical_block_ or "", ())

    def _find_blocks(self, table: Table) -> tuple[Blocks, str | None]:
        covariates = self.covariates
        if covariates is None:
            covariates = [
                name for name in prefix_blocks(table.columns) if is_clinical(name)
            ]
        clinical = select_columns(covariates, table, "covariates")
        blocks = (
            covering_blocks(table)
            if self.blocks is None
            else resolve_blocks(self.blocks, table)
        )
        if not len(clinical):
            return blocks, None
        rest = {name: np.setdiff1d(part, clinical) for name, part in blocks.items()}
        emptied = [
            name for name, part in rest.items() if not len(part) and name != "features"
        ]
        name = emptied[0] if len(emptied) == 1 else "covariates"
        return {key: part for key, part in rest.items() if len(part)} | {
            name: clinical
        }, name
