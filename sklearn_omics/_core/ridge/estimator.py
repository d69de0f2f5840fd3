"""What the block ridge estimators share: blocks, covariates, gaps and weights."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.blocks import (
    Blocks,
    covered,
    covering_blocks,
    resolve_blocks,
    select_columns,
)
from sklearn_omics._core.categories import match_levels, one_hot, refuse_id_columns
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.hooks import CovariatesMixin
from sklearn_omics._core.linalg import Moments, Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.patients import has_repeats, mean_by_patient
from sklearn_omics._core.ridge.evidence import VariancePrior
from sklearn_omics._core.ridge.solver import RidgeSolution
from sklearn_omics._core.table import Levels, Table

_MAX_PREDICTORS = 8000  # of all the samples together; time grows with their cube
_MAX_BLOCKS = 50
# A sample with less of a block than the first share has its part of the prediction
# scaled up, as far as the second share warrants.
_FULL_COVERAGE = 0.9
_LEAST_COVERAGE = 0.25


class Design(NamedTuple):
    """The training cases as the solver needs them, by block that varies."""

    matrices: dict[str, Standardized]
    order: NDArray  # of the cases in the kernels
    kernels: NDArray  # the products of the cases, over the block's width
    widths: NDArray  # one for the covariates, which each have the block's variance
    priors: list[VariancePrior]


class BaseBlockRidge(CovariatesMixin, OmicsEstimator):
    """A linear model of standardised features, with one ridge penalty a block."""

    blocks: Any
    covariates: Any
    coef_: NDArray
    levels_: Levels
    # On the variance of a predictor that is due to all the omics, and to one covariate.
    _omics_prior: VariancePrior
    _covariate_prior: VariancePrior

    def get_covariate_columns(self) -> NDArray:
        """Say which columns are covariates.

        Returns
        -------
        ndarray of int
            Their positions.
        """
        if self._covariate_block_ is None:
            return np.empty(0, dtype=np.intp)
        return self.blocks_[self._covariate_block_]

    def _learn_blocks(self, table: Table, set_aside: NDArray | None = None) -> None:
        """Find the blocks, covariates included, among the columns not `set_aside`."""
        if self.blocks is not None:
            blocks = resolve_blocks(self.blocks, table)
        elif table.columns is None and table.shape[1]:
            raise ValueError(
                f"X has no column names, so {type(self).__name__} cannot tell its "
                "blocks. Remove any imputer or scaler before it, since it needs "
                "neither, or keep the names with set_output(transform='pandas'). For "
                "an array, give blocks= a list of widths, or say blocks=1."
            )
        else:
            blocks = covering_blocks(table)
        columns = covariate_columns(table, self.covariates)
        if self.covariates is not None and self.blocks is not None:
            # A clinical block that neither parameter names is left out on purpose.
            declared = select_columns(self.covariates, table, "covariates")
            columns = np.intersect1d(columns, np.append(declared, covered(blocks)))
        if set_aside is not None and len(set_aside):
            blocks = _without(blocks, set_aside)
            columns = np.setdiff1d(columns, set_aside)
        self._learn_covariates(table, columns)

        self.blocks_ = blocks
        self._covariate_block_ = None
        if len(columns):
            self.blocks_ = _without(blocks, columns)
            # Covariates that make up one named block keep its name.
            emptied = blocks.keys() - self.blocks_.keys() - {"features"}
            name = emptied.pop() if len(emptied) == 1 else "covariates"
            self.blocks_[name] = columns
            self._covariate_block_ = name

    def _check_limits(self, n_samples: int, n_predictors: int, remedy: str) -> None:
        max_samples = _MAX_PREDICTORS // n_predictors
        if n_samples > max_samples or len(self.blocks_) > _MAX_BLOCKS:
            raise ValueError(
                f"{type(self).__name__} takes up to {max_samples:,} samples and "
                f"{_MAX_BLOCKS} blocks; got {n_samples:,} and {len(self.blocks_)}. Use "
                f"{remedy} after SimpleImputer and StandardScaler, or join blocks with "
                "blocks=."
            )

    def _learn_design(self, table: Table, cases: NDArray, order: NDArray) -> Design:
        """Standardise the terms, and multiply the `cases`, taken in the given order."""
        used = self._used_columns()
        self.levels_ = {
            column: levels for column, levels in table.levels.items() if used[column]
        }
        table = replace(table, levels=self.levels_)
        refuse_id_columns(table)
        self.moments_ = _moments(table, used)
        terms, sources = one_hot(table, drop_first=True)
        moments = _moments(terms, used[sources]) if table.levels else self.moments_
        self.terms_ = terms.names
        self.mean_ = moments.mean

        varying = {
            name: np.flatnonzero(np.isin(sources, columns) & (moments.std > 0))
            for name, columns in self.blocks_.items()
        }
        self._block_terms_ = {
            name: positions for name, positions in varying.items() if len(positions)
        }
        constant = varying.keys() - self._block_terms_.keys() - {self._covariate_block_}
        if constant:
            warn(
                f"Nothing varies in the block(s) {preview(sorted(constant))}, which "
                "therefore get no weight. In a cross-validation, that may be true of "
                "one fold only."
            )
        self._require_observed(table)

        values = terms.values
        if has_repeats(cases):
            values = mean_by_patient(values, cases)
        factor = reciprocal(moments.std)
        standardized = Standardized(values, self.mean_, factor, None, terms.complete)
        return self._design(standardized, order)

    def _design(self, standardized: Standardized, order: NDArray) -> Design:
        matrices = {
            name: standardized.take(positions)
            for name, positions in self._block_terms_.items()
        }
        n_omics = len(matrices.keys() - {self._covariate_block_})
        kernels = np.empty((len(matrices), len(order), len(order)))
        widths = np.ones(len(matrices))
        priors = []
        for number, (name, matrix) in enumerate(matrices.items()):
            if name == self._covariate_block_:
                priors.append(self._covariate_prior)
            else:
                median = self._omics_prior.median / n_omics
                priors.append(self._omics_prior._replace(median=median))
                widths[number] = matrix.shape[1]
            products = matrix.gram().take(order, axis=0).take(order, axis=1)
            np.divide(products, widths[number], out=kernels[number])
        return Design(matrices, order, kernels, widths, priors)

    def _learn_penalties(self, design: Design, solution: RidgeSolution) -> NDArray:
        """Record the penalties; return the coefficients of the standardised terms."""
        if not solution.chosen.converged:
            warn(
                f"The penalties of {type(self).__name__} did not settle. Look for a "
                "feature that gives the outcome away.",
                ConvergenceWarning,
            )
        self.n_iter_ = solution.chosen.n_rounds
        penalties = dict.fromkeys(self.blocks_, np.inf)
        dual = solution.dual[design.order.argsort()]
        coef = np.zeros((dual.shape[1], len(self.terms_)))
        for number, (name, matrix) in enumerate(design.matrices.items()):
            penalties[name] = design.widths[number] / solution.chosen.variances[number]
            products = matrix.transposed_dot(dual).T
            coef[:, self._block_terms_[name]] = products / penalties[name]
        self.alpha_ = pd.Series(penalties, dtype=np.float64)
        return coef

    def _learn_weights(self, contributions: dict[str, NDArray]) -> None:
        """Share out the variance of the training predictors among their parts."""
        total = sum(values - values.mean(axis=0) for values in contributions.values())
        variance = np.vdot(total, total)
        weights = dict.fromkeys(self.blocks_, 0.0)
        for name, values in contributions.items():
            weights[name] = np.vdot(values, total) / variance if variance else 0.0
        self.block_weights_ = pd.Series(weights, dtype=np.float64)

    def _in_input_units(self, coef: NDArray, design: Design, table: Table) -> NDArray:
        """Undo the standardising of coefficients, and learn how to score gaps."""
        self._importance_ = np.square(np.atleast_2d(coef)).sum(axis=0)
        self._usual_coverage_ = dict.fromkeys(self._block_terms_, 1.0)
        if not table.complete:
            terms = self._terms(table)
            for name, positions in self._block_terms_.items():
                coverage = self._coverage(terms, positions)
                self._usual_coverage_[name] = float(np.median(coverage[coverage > 0]))
        factor = np.zeros(len(self.terms_))
        for name, matrix in design.matrices.items():
            factor[self._block_terms_[name]] = matrix.factor
        return coef * factor

    def _predictors(self, table: Table) -> NDArray:
        """Return the centred terms times the coefficients: samples x predictors."""
        self._require_observed(table)
        terms = self._terms(table)
        coef = np.atleast_2d(self.coef_)
        centered = self._centered(terms)
        predictors = np.zeros((table.shape[0], len(coef)))
        for name, positions in self._block_terms_.items():
            contribution = centered.take(positions).dot(coef[:, positions].T)
            if not terms.complete and name != self._covariate_block_:
                coverage = (
                    self._coverage(terms, positions) / self._usual_coverage_[name]
                )
                shortfall = (coverage / _FULL_COVERAGE).clip(_LEAST_COVERAGE, 1)
                contribution /= shortfall[:, None]
            predictors += contribution
        return predictors

    def _centered(self, terms: Table) -> Standardized:
        factor = np.ones(len(self.mean_))
        return Standardized(terms.values, self.mean_, factor, None, terms.complete)

    def _terms(self, table: Table) -> Table:
        """Encode the categories of the columns in use; text elsewhere is not read."""
        if table.levels:
            used = self._used_columns()
            levels = {
                column: found
                for column, found in table.levels.items()
                if used[column] or column in self.levels_
            }
            table = replace(table, levels=levels)
        terms, _ = one_hot(match_levels(table, self.levels_), drop_first=True)
        return terms

    def _coverage(self, terms: Table, positions: NDArray) -> NDArray:
        """Return the share of a block's squared coefficients that each row has."""
        importance = self._importance_[positions] + 1e-300
        present = ~np.isnan(terms.take(positions).values)
        return np.einsum("tg,g->t", present, importance / importance.sum())

    def _used_columns(self) -> NDArray[np.bool_]:
        used = np.zeros(self.n_features_in_, dtype=bool)
        for columns in self.blocks_.values():
            used[columns] = True
        return used

    def _require_observed(self, table: Table) -> None:
        if self._block_terms_ and not table.complete:
            table.require_observed(covered(self.blocks_))


def _without(blocks: Blocks, columns: NDArray) -> Blocks:
    """Take some columns out of the blocks, and drop any block that this empties."""
    rest = {name: np.setdiff1d(kept, columns) for name, kept in blocks.items()}
    return {name: kept for name, kept in rest.items() if len(kept)}


def _moments(table: Table, used: NDArray) -> Moments:
    """Measure the columns, and keep nothing of those that are not used."""
    moments = column_moments(table.values, complete=table.complete)
    return Moments(*(np.where(used, values, 0.0) for values in moments))
