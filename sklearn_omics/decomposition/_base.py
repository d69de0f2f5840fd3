"""The contract that the five decompositions share."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.blocks import Blocks, covering_blocks, named_covariates
from sklearn_omics._core.categories import match_levels, one_hot
from sklearn_omics._core.cohort import align_cohort
from sklearn_omics._core.components import TableDecomposition, centered_terms
from sklearn_omics._core.covariates import ask_about_doubtful_blocks, covariates_of
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.hooks import Components, LinearForm, LinearTransformerMixin
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.linear import form_of_terms
from sklearn_omics._core.messages import check_count, preview, warn
from sklearn_omics._core.table import Levels, Table, as_table
from sklearn_omics.decomposition._completion import (
    BlockScorer,
    block_shares,
    linear_weights,
    scorers_of_weights,
    scoring_groups,
)

_AUTO_COMPONENTS = 5


class BaseDecomposition(TransformerMixin, TableDecomposition):
    """Reading, naming and cohort matching around a subclass's `_fit` and `_scores`."""

    n_components_: int
    components_: NDArray
    _scorers_: list[BlockScorer]
    _prefix: str
    _max_smaller_side = 20_000

    def _fit(self, table: Table) -> None:
        raise NotImplementedError

    def _scores(self, table: Table) -> NDArray:
        raise NotImplementedError

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the components.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = self._read_training(X, y)
        self._fit(self._learn_cohort(table, used=self._columns_to_use(table)))
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> NDArray:
        """Fit the components and score the same samples.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples.
        y : ignored
            Accepted for Pipelines.
        **fit_params
            Passed to :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The same as ``fit(X).transform(X)``.
        """
        self._check_size(getattr(X, "shape", ()))
        table = as_table(X)
        return self.fit(table, y, **fit_params)._output(table)

    def transform(self, X: Any) -> NDArray:
        """Score samples that have the training columns, in their order.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A row with NaN gets an estimate of the complete row's scores.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The scores.
        """
        return self._output(self._match_levels(self._read(X)))

    def project(
        self,
        X: Any,
        *,
        standardize: str = "training",
        min_coverage: float = 0.25,
        check_scale: bool = True,
    ) -> pd.DataFrame:
        """Score another cohort, matching its features by name.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            Columns may come in any order. Extra ones are ignored, and absent ones
            count as missing.
        standardize : {"training", "cohort"}, default="training"
            ``"cohort"`` first gives each feature its training mean and SD, for
            another platform. It needs 20 samples.
        min_coverage : float, default=0.25
            Refuse a table with a smaller share of the training features.
        check_scale : bool, default=True
            Refuse a sample that is grossly off, or 20 and more whose median feature
            has moved by over one training SD or changed its spread over twofold.

        Returns
        -------
        DataFrame of shape (n_samples, n_components)
            The scores, indexed by sample.
        """
        table = self._align(X, standardize, min_coverage, check_scale)
        output = np.asarray(self._output(table))
        return pd.DataFrame(output, table.samples, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the components.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The method's short name and a number, from zero.
        """
        self._check_fitted()
        if input_features is not None:
            self._input_names(input_features)
        return self._component_names()

    def get_components(self) -> Components:
        """Describe the fitted components.

        Returns
        -------
        Components
            The modelled features' weights, and any members.
        """
        self._check_fitted()
        modelled = self._modelled_terms()
        members = self._members()
        return Components(
            self._feature_weights()[modelled],
            None if members is None else members.T[modelled],
        )

    @property
    def loadings_(self) -> pd.DataFrame:
        """The transpose of ``components_``, with its features named."""
        return self._by_component(self.components_.T, self._input_names())

    @property
    def mean_(self) -> NDArray:
        """Each feature's mean in training."""
        return self.moments_.mean

    @property
    def _needed(self) -> NDArray | None:
        """The columns that scores depend on, if not all."""
        return self._used_columns_

    def _columns_to_use(self, table: Table) -> NDArray | None:
        """Return the columns of a training table that the fit reads, if not all."""
        return None

    def _term_sources(self) -> NDArray:
        """Return the input column behind each column of ``components_``."""
        names = self._input_names()
        if self.components_.shape[1] == len(names):
            return np.arange(len(names))
        return one_hot(Table.header(names, self.levels_))[1]

    def _modelled_terms(self) -> NDArray:
        """Mark the columns of ``components_`` that could have had a loading."""
        modelled = self.moments_.std > 0
        if self._needed is not None:
            modelled &= np.isin(np.arange(len(modelled)), self._needed)
        return modelled[self._term_sources()]

    def _feature_weights(self) -> pd.DataFrame:
        """Return loadings whose sizes compare across features, named by feature."""
        names = pd.Index(self._input_names()[self._term_sources()], dtype=object)
        return self._by_component(self.components_.T, names)

    def _members(self) -> NDArray | None:
        """Mark each component's own features, if the method defines them."""
        return None

    def _member_cells(self, chosen: NDArray) -> tuple[NDArray, NDArray]:
        """Return the component and the feature of each member, strongest first."""
        component, feature = np.nonzero(chosen)
        strength = np.abs(self._feature_weights().to_numpy()[feature, component])
        order = np.lexsort((-strength, component))
        return component[order], feature[order]

    def _member_table(
        self, cells: tuple[NDArray, NDArray], **columns: NDArray
    ) -> pd.DataFrame:
        names = {
            "component": self._component_names()[cells[0]],
            "feature": self._input_names()[cells[1]],
        }
        return pd.DataFrame(names | columns)

    def _learn_cohort(
        self, table: Table, weights: NDArray | None = None, used: NDArray | None = None
    ) -> Table:
        """Record the training cohort, and return it without the text that is not used.

        Such text may hold names, which do not belong in a saved model.
        """
        if used is not None and len(used) == table.shape[1]:
            used = None
        self._used_columns_ = used
        unused = self._unused_levels(table)
        self.levels_ = {
            column: levels
            for column, levels in table.levels.items()
            if column not in unused
        }
        self.moments_ = column_moments(table.values, weights, complete=table.complete)
        self.moments_.mean[list(unused)] = 0
        self.moments_.std[list(unused)] = 0
        covariates = named_covariates(table)
        if used is not None:
            covariates = covariates[np.isin(covariates, used)]
        if len(covariates):
            self._learn_covariates(table, covariates)
        _warn_of_counts(table)
        table.require_observed(used)
        return replace(table, levels=self.levels_) if unused else table

    def _unused_levels(self, table: Table) -> Levels:
        if self._used_columns_ is None or not table.levels:
            return {}
        unused = np.setdiff1d(list(table.levels), self._used_columns_)
        return {column: table.levels[column] for column in unused.tolist()}

    def _match_levels(self, table: Table) -> Table:
        """Recode categories as in training. Unused columns keep their own levels."""
        return match_levels(table, self.levels_ | self._unused_levels(table))

    def _align(
        self,
        X: Any,
        standardize: str = "training",
        min_coverage: float = 0.25,
        check_scale: bool = True,
    ) -> Table:
        table = self._read_by_name(X, min_coverage, self._needed)
        covariates = covariates_of(self)
        if standardize == "cohort":
            setting = "a Pipeline that starts with CohortAligner(covariates={})"
            ask_about_doubtful_blocks(table, covariates, setting)
        return align_cohort(
            self._match_levels(table),
            self.moments_,
            standardize=standardize,
            check_scale=check_scale,
            covariates=np.union1d(covariates, named_covariates(table)),
            needed=self._needed,
        )

    def _checked_scores(self, table: Table) -> NDArray:
        table.require_observed(self._needed)
        return self._scores(table)

    def _output(self, table: Table) -> Any:
        return self._checked_scores(table)

    def _component_names(self) -> NDArray:
        self._check_fitted()
        names = [f"{self._prefix}{number}" for number in range(self.n_components_)]
        return np.array(names, dtype=object)

    def _by_component(self, values: NDArray, index: Any) -> pd.DataFrame:
        return pd.DataFrame(values, index, self._component_names())


class LinearDecomposition(LinearTransformerMixin, BaseDecomposition):
    """A decomposition whose scores are linear in the terms of a complete row."""

    scale_: NDArray
    _max_cells: float = 10**9  # iterative methods hold working copies of the table

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a linear score of the components in terms of the input columns.

        Parameters
        ----------
        form : LinearForm
            A form on the scores.

        Returns
        -------
        LinearForm
            The form that gives a complete row the same score.
        """
        self._check_fitted()
        n_terms = self.components_.shape[1]
        weights, mean = linear_weights(self._scorers_, n_terms)
        folded = form_of_terms(
            weights[:, : self.n_components_] @ form.weights,
            mean,
            self.n_features_in_,
            self._term_levels(),
            drop_first=False,
        )
        return replace(folded, intercept=folded.intercept + form.intercept)

    def _term_levels(self) -> Levels:
        """Return the levels of the columns that have one term a category."""
        return {}

    def _scores(self, table: Table) -> NDArray:
        shares = block_shares(self._scorers_, table.values, complete=table.complete)
        return shares.sum(axis=0)

    def _standardized(self, table: Table) -> tuple[Standardized, NDArray]:
        terms, sources = centered_terms(replace(table, levels=self._term_levels()))
        factor = terms.factor * self._modelled_terms() * reciprocal(self.scale_)
        return replace(terms, factor=factor), sources

    def _term_patterns(self, sources: NDArray) -> NDArray:
        return self.components_

    def _model_blocks(self) -> Blocks | None:
        """Return the columns of each block, in a method that has `blocks_`."""
        return vars(self).get("blocks_")

    def _learn_scorers(
        self, design: Standardized, table: Table, weights: NDArray
    ) -> None:
        """Prepare to score rows with gaps, from the weights of a standardised row."""
        blocks = self._model_blocks() or covering_blocks(table)
        columns = [
            positions[design.factor[positions] > 0] for positions in blocks.values()
        ]
        self._scorers_ = scorers_of_weights(design, scoring_groups(columns), weights)


def report_constant_blocks(constant: list[str], n_blocks: int) -> None:
    """Say which blocks take no part. One such fold must not end an evaluation."""
    problem = f"Block {preview(constant)} is constant or empty over these samples"
    if len(constant) == n_blocks:
        raise ValueError(f"{problem}, and no other is left. Give features that vary.")
    if constant:
        warn(
            f"{problem}, which in a cross-validation are those of one fold. It takes "
            "no part in this fit."
        )


def warn_of_padding(n_found: int, n_components: int) -> None:
    """Say that some of the components asked for are only fillers."""
    warn(
        f"The data support {n_found} component(s), not {n_components}. The others are "
        "principal components of the residuals; n_components='auto' omits them."
    )


def resolve_n_components(n_components: Any, rank: int, shape: tuple[int, int]) -> int:
    """Return the number asked for, where ``"auto"`` is five or the rank if lower."""
    if is_auto(n_components):
        return min(_AUTO_COMPONENTS, rank)
    if n_components > rank:
        remedy = f"Ask for at most {rank}." if rank else "Give more features that vary."
        raise ValueError(
            f"n_components={n_components} is more than these data hold: with "
            f"n_samples={shape[0]} and n_features={shape[1]}, the attainable rank is "
            f"{rank}. {remedy}"
        )
    return int(n_components)


def is_auto(n_components: Any) -> bool:
    """Say whether the number of components is left to the data, and check it."""
    if not isinstance(n_components, str):
        check_count(n_components, "n_components")
        return False
    if n_components != "auto":
        raise ValueError(
            f"n_components must be 'auto' or an integer; got {n_components!r}."
        )
    return True


def _warn_of_counts(table: Table) -> None:
    """Warn of a block whose first rows are whole numbers that run into thousands."""
    for name, positions in covering_blocks(table).items():
        corner = table.values[:20, positions[:: max(1, len(positions) // 100)]]
        seen = corner[~np.isnan(corner)]
        if len(positions) < 20 or not seen.size or seen.max() < 1000:
            continue
        if seen.min() >= 0 and (seen == seen.round()).all():
            warn(
                f"Block '{name}' looks like raw read counts, whose first component is "
                "library size. Normalise it first, with LogCPM."
            )
