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
from sklearn_omics._core.completion import (
    BlockScorer,
    block_shares,
    scorers_of_weights,
    scoring_groups,
)
from sklearn_omics._core.components import TableDecomposition, centered_terms
from sklearn_omics._core.covariates import ask_about_doubtful_blocks, covariates_of
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.hooks import Components
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import check_count, warn
from sklearn_omics._core.table import Table, as_table

_AUTO_COMPONENTS = 5


class BaseDecomposition(TransformerMixin, TableDecomposition):
    """Reading, naming and cohort matching around a subclass's `_fit` and `_scores`."""

    n_components_: int
    components_: NDArray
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
        self._learn_cohort(table)
        self._fit(table)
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
        self._check_size(X)
        table = as_table(X)
        check_same_order(X, y)
        return self.fit(table, **fit_params)._output(table)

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
        return None

    def _unless_all(self, columns: NDArray) -> NDArray | None:
        return columns if len(columns) < self.n_features_in_ else None

    def _term_sources(self) -> NDArray:
        """Return the input column behind each column of ``components_``."""
        names = self._input_names()
        if self.components_.shape[1] == len(names):
            return np.arange(len(names))
        return one_hot(Table.header(names, self.levels_))[1]

    def _modelled_terms(self) -> NDArray:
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

    def _learn_cohort(self, table: Table, weights: NDArray | None = None) -> None:
        self.levels_ = table.levels
        self.moments_ = column_moments(table.values, weights, complete=table.complete)
        _warn_of_counts(table)
        table.require_observed()

    def _match_levels(self, table: Table) -> Table:
        return match_levels(table, self.levels_)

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


class LinearDecomposition(BaseDecomposition):
    """A decomposition whose scores are linear in the features of a complete row."""

    scorers_: list[BlockScorer]
    scale_: NDArray
    _max_cells = 10**9  # these methods hold working copies of the table

    def _scores(self, table: Table) -> NDArray:
        shares = block_shares(self.scorers_, table.values, complete=table.complete)
        return shares.sum(axis=0)

    def _standardized(self, table: Table) -> tuple[Standardized, NDArray]:
        terms, sources = centered_terms(table)
        places = self._places_of_terms(sources)
        factor = terms.factor * self._modelled_terms()[places]
        return replace(terms, factor=factor * reciprocal(self.scale_[places])), sources

    def _term_patterns(self, sources: NDArray) -> NDArray:
        return self.components_[:, self._places_of_terms(sources)]

    def _places_of_terms(self, sources: NDArray) -> NDArray:
        """Find the terms in ``components_``, whose columns are terms or features."""
        one_a_term = self.components_.shape[1] == len(sources)
        return np.arange(len(sources)) if one_a_term else sources

    def _model_blocks(self) -> Blocks | None:
        return getattr(self, "blocks_", None)

    def _learn_scorers(
        self, design: Standardized, table: Table, weights: NDArray
    ) -> None:
        """Prepare to score rows with gaps, from the weights of a standardised row."""
        blocks = self._model_blocks() or covering_blocks(table)
        columns = [part[design.factor[part] > 0] for part in blocks.values()]
        self.scorers_ = scorers_of_weights(design, scoring_groups(columns), weights)


def warn_of_padding(n_found: int, n_components: int) -> None:
    """Say that some of the components asked for are only fillers."""
    warn(
        f"The data support {n_found} component(s), not {n_components}. The others are "
        "principal components of the residuals; n_components='auto' omits them."
    )


def resolve_n_components(n_components: Any, rank: int, shape: tuple[int, int]) -> int:
    """Return the number asked for, where ``"auto"`` is five or the rank if lower."""
    if not is_auto(n_components) and n_components > rank:
        raise ValueError(
            f"n_components={n_components} is more than these data hold: with "
            f"n_samples={shape[0]} and n_features={shape[1]}, the attainable rank is "
            f"{rank}. "
            + (f"Ask for at most {rank}." if rank else "Give more features that vary.")
        )
    return min(_AUTO_COMPONENTS, rank) if is_auto(n_components) else int(n_components)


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


def check_weights(sample_weight: Any, X: Any, n_samples: int) -> NDArray:
    """Return one non-negative weight a row."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight needs one number for each of the {n_samples} samples; "
            f"got shape {weights.shape}."
        )
    check_same_order(X, sample_weight, "sample_weight")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "sample_weight must be finite and non-negative, and not all weights zero."
        )
    return weights


def _warn_of_counts(table: Table) -> None:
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
