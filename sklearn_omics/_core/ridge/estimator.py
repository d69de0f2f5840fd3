"""What the block ridge estimators share: blocks, covariates, gaps and weights."""

from __future__ import annotations

from collections.abc import Iterator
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
from sklearn_omics._core.categories import (
    match_levels,
    one_hot,
    refuse_id_columns,
    term_sources,
)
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
_ROUNDING = 1e-10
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
    _model_for_many_samples: str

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
        if len(self.blocks_) > _MAX_BLOCKS:
            raise ValueError(
                f"{type(self).__name__} takes up to {_MAX_BLOCKS} blocks; got "
                f"{len(self.blocks_):,}. Join some with blocks=."
            )

    def _check_size(self, shape: tuple[int, ...]) -> None:
        if len(shape) == 2:
            self._check_samples(shape[0])
        super()._check_size(shape)

    def _check_samples(self, n_samples: int, n_predictors: int = 1) -> None:
        max_samples = _MAX_PREDICTORS // n_predictors
        if n_samples > max_samples:
            raise ValueError(
                f"{type(self).__name__} takes up to {max_samples:,} samples; got "
                f"{n_samples:,}. Use {self._model_for_many_samples} after "
                "SimpleImputer and StandardScaler."
            )

    def _learn_design(self, table: Table, cases: NDArray, order: NDArray) -> Design:
        """Standardise the terms, and multiply the `cases`, taken in the given order."""
        used = self._used_columns()
        self.levels_ = {
            column: levels for column, levels in table.levels.items() if used[column]
        }
        refuse_id_columns(replace(table, levels=self.levels_))
        self.moments_ = self._input_moments(table)
        header, sources = one_hot(
            Table.header(table.names, self.levels_), drop_first=True
        )
        self.terms_ = header.names
        self.mean_ = np.zeros(len(sources))
        self._block_terms_ = {}
        matrices = {}
        for name, columns in self.blocks_.items():
            positions = np.flatnonzero(np.isin(sources, columns))
            terms = self._terms(table, name)
            if self._is_as_given(name):
                moments = self.moments_.take(columns)
            else:
                moments = column_moments(terms.values, complete=terms.complete)
            self.mean_[positions] = moments.mean
            # Centring by strata leaves only rounding of what is constant within them.
            least_std = _ROUNDING * self.moments_.std[sources[positions]]
            varying = np.flatnonzero(moments.std > least_std)
            if not len(varying):
                continue
            values = terms.values
            if has_repeats(cases):
                values = mean_by_patient(values, cases)
            factor = reciprocal(moments.std)
            matrix = Standardized(values, moments.mean, factor, None, terms.complete)
            matrices[name] = matrix.take(varying)
            self._block_terms_[name] = positions[varying]

        constant = self.blocks_.keys() - matrices.keys() - {self._covariate_block_}
        if constant:
            warn(
                f"Nothing varies in the block(s) {preview(sorted(constant))}, which "
                "therefore get no weight. In a cross-validation, that may be true of "
                "one fold only."
            )
        self._require_observed(table)
        return self._design(matrices, order)

    def _design(self, matrices: dict[str, Standardized], order: NDArray) -> Design:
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

    def _in_input_units(self, coef: NDArray, design: Design) -> NDArray:
        """Undo the standardising of coefficients, and learn how to score gaps."""
        self._importance_ = np.square(np.atleast_2d(coef)).sum(axis=0)
        self._usual_coverage_ = dict.fromkeys(self._block_terms_, 1.0)
        factor = np.zeros(len(self.terms_))
        for name, matrix in design.matrices.items():
            factor[self._block_terms_[name]] = matrix.factor
            if not matrix.complete:
                coverage = self._coverage(matrix, name)
                self._usual_coverage_[name] = float(np.median(coverage[coverage > 0]))
        return coef * factor

    def _predictors(self, table: Table) -> NDArray:
        """Return the centred terms times the coefficients: samples x predictors."""
        self._require_observed(table)
        coef = np.atleast_2d(self.coef_)
        predictors = np.zeros((table.shape[0], len(coef)))
        for name, matrix in self._centered(table):
            contribution = matrix.dot(coef[:, self._block_terms_[name]].T)
            predictors += contribution / self._shortfall(matrix, name)[:, None]
        return predictors

    def _centered(self, table: Table) -> Iterator[tuple[str, Standardized]]:
        """Give each block's terms that varied in training, less their means there."""
        sources = term_sources(self.n_features_in_, self.levels_, drop_first=True)
        for name, positions in self._block_terms_.items():
            terms = self._terms(table, name)
            values = terms.values
            if len(positions) < terms.shape[1]:
                in_block = np.flatnonzero(np.isin(sources, self.blocks_[name]))
                values = values[:, in_block.searchsorted(positions)]
            mean = self.mean_[positions]
            ones = np.ones(len(mean))
            yield name, Standardized(values, mean, ones, None, terms.complete)

    def _terms(self, table: Table, name: str) -> Table:
        """Encode the categories of one block, so that the others need no copy."""
        columns = self.blocks_[name]
        levels = self._levels_of(name)
        block = (table.named() if levels or table.levels else table).take(columns)
        terms, _ = one_hot(match_levels(block, levels), drop_first=True)
        return terms.rechecked()

    def _levels_of(self, name: str) -> Levels:
        """Return the levels of a block's categories, by their positions within it."""
        columns = self.blocks_[name]
        places = np.flatnonzero(np.isin(columns, list(self.levels_)))
        return {place: self.levels_[columns[place]] for place in places.tolist()}

    def _is_as_given(self, name: str) -> bool:
        """Say whether a block's terms are simply its columns."""
        return not self._levels_of(name)

    def _shortfall(self, matrix: Standardized, name: str) -> NDArray:
        """Return what each row's part from a block is divided by, for its gaps."""
        if matrix.complete or name == self._covariate_block_:
            return np.ones(matrix.shape[0])
        coverage = self._coverage(matrix, name) / self._usual_coverage_[name]
        return (coverage / _FULL_COVERAGE).clip(_LEAST_COVERAGE, 1)

    def _coverage(self, matrix: Standardized, name: str) -> NDArray:
        """Return the share of a block's squared coefficients that each row has."""
        importance = self._importance_[self._block_terms_[name]] + 1e-300
        importance /= importance.sum()
        missing = np.isnan(matrix.values)
        gapped = missing.any(axis=0)
        return importance[~gapped].sum() + ~missing[:, gapped] @ importance[gapped]

    def _input_moments(self, table: Table) -> Moments:
        """Measure the columns, and keep nothing of those that are not used."""
        moments = column_moments(table.values, complete=table.complete)
        used = self._used_columns()
        return Moments(*(np.where(used, values, 0.0) for values in moments))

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
