"""The MCASupplementary estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Tags

from sklearn_omics._core.blocks import covering_blocks, select_columns, uncovered
from sklearn_omics._core.categories import (
    match_levels,
    refuse_id_columns,
    report_unseen,
    state_name,
)
from sklearn_omics._core.completion import block_shares, scoring_groups
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.linalg import (
    Standardized,
    chunks,
    column_moments,
    reciprocal,
    sum_signs,
)
from sklearn_omics._core.messages import check_option, preview
from sklearn_omics._core.table import Table, as_table
from sklearn_omics.decomposition._axes import principal_axes
from sklearn_omics.decomposition._base import (
    BaseDecomposition,
    check_weights,
    is_auto,
    resolve_n_components,
)
from sklearn_omics.decomposition._mca._states import (
    GAP,
    UNSEEN,
    States,
    TooManyStatesError,
)
from sklearn_omics.decomposition._mca._tables import (
    Categories,
    MCATables,
    numeric_correlations,
)

_MAX_INTEGER_STATES = 20
_MAX_FRACTIONAL_STATES = 7
_HOW_TO_DISCRETIZE = (
    "Call gene states first, with FoldChangeDiscretizer or CopyNumberDiscretizer, and "
    "name numeric covariates in supplementary=."
)


class MCASupplementary(BaseDecomposition):
    """Multiple correspondence analysis of gene states, with covariates laid over it.

    Every distinct value of an active column is a category. The solution is exact, and
    equals FactoMineR's and, for the adjusted analysis, ca's.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        Number of axes. ``"auto"`` is five, or the rank if that is lower.
    supplementary : str or list, default=None
        Blocks or columns that never shape the axes, and that :meth:`project` does not
        need. Numeric ones are correlated with the axes; give classes as text or as
        categoricals.
    method : {"indicator", "burt", "adjusted"}, default="indicator"
        The table whose inertia is analysed. It changes the eigenvalues and the scale
        of the categories' coordinates, but not the scores.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        The inertia of each axis, under `method`.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Its share of the total; Greenacre's for the adjusted analysis.
    benzecri_ratio_ : ndarray of shape (n_components,)
        Its share of the adjusted eigenvalues, over all axes.
    greenacre_ratio_ : ndarray of shape (n_components,)
        Its share of the inertia between different variables.
    spectrum_ : ndarray of shape (rank,)
        All the eigenvalues, for a scree plot.
    category_coordinates_ : DataFrame of shape (n_categories, n_components)
        The active categories, indexed ``column=state``. ``loadings_`` is the same, and
        ``components_`` its transpose as an array.
    supplementary_coordinates_ : DataFrame
        The supplementary categories, likewise.
    supplementary_correlations_ : DataFrame
        The correlation of each numeric supplementary column with each axis.
    n_components_ : int
        Number of axes.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    In :meth:`fit`, a column's missing values are one more category, ``NA``. A new row
    joins those categories only if it lacks no more than training rows did; otherwise it
    gets an estimate of the complete row's scores. An unseen category counts for
    nothing, with a warning.

    References
    ----------
    Steinhoff, Pardo and Vingron (2009). Unsupervised joint analysis of arrayCGH, gene
    expression data and supplementary features. Slides, BITS 2009.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import MCASupplementary
    >>> X = pd.DataFrame(
    ...     {"ERBB2": [1, 1, 0, 0], "ESR1": [0, 0, 1, 1], "type": list("HHLL")}
    ... )
    >>> mca = MCASupplementary(1, supplementary="type").fit(X)
    >>> mca.supplementary_coordinates_.round(2)
            mca0
    type=H  -1.0
    type=L   1.0
    """

    _prefix = "mca"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        supplementary: Any = None,
        method: str = "indicator",
    ) -> None:
        self.n_components = n_components
        self.supplementary = supplementary
        self.method = method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the axes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            States as numbers, text or categoricals.
        y : ignored
            Accepted for Pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            Row weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_auto(self.n_components)
        check_option(self.method, "method", ("indicator", "burt", "adjusted"))
        table = self._read_training(X, y).named()
        weights = check_weights(sample_weight, X, table.shape[0])
        self.effective_size_, weights = (
            _effective_size(weights),
            weights / weights.sum(),
        )
        passive = select_columns(self.supplementary, table, "supplementary")
        self.active_columns_ = uncovered({"supplementary": passive}, table.shape[1])
        if not len(self.active_columns_):
            raise ValueError(
                "Every column is supplementary: at least one must be active."
            )
        self._learn_cohort(table, weights)
        table.require_observed(self._needed)

        active = table.take(self.active_columns_)
        states, codes = _learn_states(active, weights)
        design = states.contrasts(codes, np.sqrt(weights))
        if not design.shape[1]:
            raise ValueError(
                "Every active column is constant: there is nothing to map."
            )
        owner = np.empty(active.shape[1], dtype=int)
        for number, part in enumerate(covering_blocks(active).values()):
            owner[part] = number
        groups = [
            np.flatnonzero(owner[design.variable] == number)
            for number in range(owner.max() + 1)
        ]

        def count(eigenvalues: NDArray) -> int:
            kept = (
                _adjusted(eigenvalues, active.shape[1]) > 0
                if self.method == "adjusted"
                else eigenvalues > 0
            )
            if not kept.any():
                raise ValueError(
                    "The adjusted analysis has rank 0: it needs related columns."
                )
            return resolve_n_components(self.n_components, int(kept.sum()), table.shape)

        axes = principal_axes(design, scoring_groups(groups), count, balance=False)
        self._store_eigenvalues(
            axes.eigenvalues, axes.loadings.shape[1], active.shape[1]
        )
        centres = states.standard_coordinates(design, axes.loadings) * np.sqrt(
            self.variances_
        )
        placed = Categories(states, active.names, active.levels, centres)
        signs = sum_signs(np.sqrt(placed.shares) * centres)
        self.categories_ = replace(placed, centres=centres * signs)
        self.components_ = (self.categories_.centres * self._stretch()).T
        self.scorers_ = [
            replace(scorer, mean=0 * scorer.mean, factor=np.ones_like(scorer.mean))
            for scorer in axes.signed(signs).scorers
        ]
        self.most_missing_ = (
            0 if active.complete else int(np.isnan(active.values).sum(axis=1).max())
        )

        self.supplementary_categories_: Categories | None = None
        self.numeric_correlations_: dict[str, NDArray] = {}
        if len(passive):
            unit_scores = design.dot(axes.loadings * signs / np.sqrt(self.variances_))
            unit_scores *= reciprocal(np.sqrt(weights))[:, None]
            self.supplementary_categories_, self.numeric_correlations_ = _lay_over(
                table.take(passive), weights, unit_scores
            )
        return self

    def tables(
        self, X: Any, *, supplementary: Any = None, sample_weight: Any = None
    ) -> MCATables:
        """Describe samples, categories and variables on the fitted axes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training table; or other samples, for the tables about rows.
        supplementary : DataFrame or Series, default=None
            More variables to place on the axes, without a refit. They are matched to
            `X` by sample id.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights given to :meth:`fit`.

        Returns
        -------
        MCATables
            Labelled DataFrames.
        """
        table = self._align(X).named()
        given = check_weights(sample_weight, X, table.shape[0])
        weights = given / given.sum()
        scores, own = self._checked_scores(table), self.categories_
        unit_scores, codes = (
            scores / np.sqrt(self.variances_),
            self._codes(table, quiet=True),
        )
        design = own.states.contrasts(codes, np.sqrt(weights))
        distances = own.states.contrasts(codes).squared_norms(1)[:, None]

        extra = table.take(
            np.setdiff1d(np.arange(table.shape[1]), self.active_columns_)
        )
        extra = extra.take(np.flatnonzero(~np.isnan(extra.values).all(axis=0)))
        if supplementary is not None:
            extra = extra.beside(as_table(rows_for(supplementary, X, "supplementary")))
        laid = _lay_over(extra, weights, unit_scores)[0]
        # Other samples have a centre and a spread of their own, which tests must use.
        spread = column_moments(scores, weights)
        own_scores = (scores - spread.mean) * reciprocal(spread.std)
        tested, correlations = _lay_over(extra, weights, own_scores)

        def describe(
            prefix: str, placed: Categories, tested: Categories, codes: NDArray
        ) -> dict:
            passive, cos2 = prefix == "supplementary", tested.correlations**2
            if self.method == "burt":
                distances = placed.burt_distances(codes, design)
                cos2 = self.variances_ * placed.centres**2 * reciprocal(distances)
            size = _effective_size(given) if passive else self.effective_size_
            tables = {
                "coordinates": placed.centres * self._stretch(passive),
                "cos2": cos2,
                "v_tests": tested.correlations * np.sqrt(size - 1),
            }
            names = placed.names
            return {
                f"{prefix}_{key}": self._by_component(value, names)
                for key, value in tables.items()
            }

        laid_codes = States.learn(_categorical(extra).values, weights)[1]
        contributions = (
            100 * own.shares * own.centres**2 / (len(own.variables) * self.variances_)
        )
        return MCATables(
            row_coordinates=self._by_component(scores, table.samples),
            row_contributions=self._by_component(
                100 * weights[:, None] * unit_scores**2, table.samples
            ),
            row_cos2=self._by_component(
                scores**2 * reciprocal(distances), table.samples
            ),
            category_contributions=self._by_component(contributions, own.names),
            eta2=self._by_component(own.eta2, own.variables),
            supplementary_eta2=self._by_component(tested.eta2, laid.variables),
            supplementary_correlations=self._stack(correlations),
            **describe("category", own, own, codes),
            **describe("supplementary", laid, tested, laid_codes),
        )

    @property
    def loadings_(self) -> pd.DataFrame:
        """The same as ``category_coordinates_``."""
        self._check_fitted()
        return self._by_component(self.components_.T, self.categories_.names)

    @property
    def category_coordinates_(self) -> pd.DataFrame:
        """The active categories on the axes, indexed ``column=state``."""
        return self.loadings_

    @property
    def supplementary_coordinates_(self) -> pd.DataFrame:
        """The supplementary categories on the axes, indexed ``column=state``."""
        self._check_fitted()
        if (laid := self.supplementary_categories_) is None:
            return self._stack({})
        return self._by_component(laid.centres * self._stretch(True), laid.names)

    @property
    def supplementary_correlations_(self) -> pd.DataFrame:
        """The correlation of each numeric supplementary column with each axis."""
        self._check_fitted()
        return self._stack(self.numeric_correlations_)

    @property
    def _needed(self) -> NDArray | None:
        return self._unless_all(self.active_columns_)

    def _stack(self, rows: dict[str, NDArray]) -> pd.DataFrame:
        return self._by_component(
            np.reshape(list(rows.values()), (-1, self.n_components_)), list(rows)
        )

    def _store_eigenvalues(
        self, variances: NDArray, count: int, n_variables: int
    ) -> None:
        self.n_components_, self.variances_ = count, variances[:count]
        adjusted = _adjusted(variances, n_variables)
        between = variances @ variances - variances.sum() / n_variables
        between *= n_variables / max(n_variables - 1, 1)
        self.benzecri_ratio_ = adjusted[:count] * reciprocal(adjusted.sum())
        self.greenacre_ratio_ = adjusted[:count] * reciprocal(between)
        spectra = {
            "indicator": variances,
            "burt": variances**2,
            "adjusted": adjusted[adjusted > 0],
        }
        self.spectrum_ = spectra[self.method]
        self.eigenvalues_ = self.spectrum_[:count]
        total = between if self.method == "adjusted" else self.spectrum_.sum()
        self.explained_variance_ratio_ = self.eigenvalues_ / total

    def _stretch(self, supplementary: bool = False) -> NDArray:
        """Return what turns a category's centre into its coordinate."""
        # As in ca, the adjusted analysis leaves supplementary ones on the Burt scale.
        if supplementary and self.method == "adjusted":
            return np.sqrt(self.variances_)
        return np.sqrt(self.eigenvalues_ / self.variances_)

    def _term_sources(self) -> NDArray:
        return self.active_columns_[self.categories_.owners]

    def _feature_weights(self) -> pd.DataFrame:
        own = self.categories_
        return self._by_component(
            own.correlations, pd.Index(own.variables[own.owners], dtype=object)
        )

    def _standardized(self, table: Table) -> tuple[Standardized, NDArray]:
        contrasts = self.categories_.states.contrasts(self._codes(table, quiet=True))
        return contrasts, self.active_columns_[contrasts.variable]

    def _match_levels(self, table: Table) -> Table:
        active = np.isin(list(table.levels), self.active_columns_)
        own = {
            key: table.levels[key]
            for key, used in zip(table.levels, active, strict=True)
            if not used
        }
        # Supplementary columns are only ever read afresh, so they keep their own
        # levels.
        known = {
            int(self.active_columns_[key]): levels
            for key, levels in self.categories_.levels.items()
        }
        return match_levels(table, known | own, unseen="keep")

    def _align(
        self,
        X: Any,
        standardize: str = "training",
        min_coverage: float = 0.25,
        check_scale: bool = True,
    ) -> Table:
        if standardize == "cohort":
            raise ValueError(
                "Categories cannot be standardised. Put CohortAligner(standardize="
                "'cohort') before the discretisers instead."
            )
        return super()._align(X, standardize, min_coverage, False)

    def _codes(self, table: Table, *, quiet: bool = False) -> NDArray:
        active, states = (
            table.named().take(self.active_columns_),
            self.categories_.states,
        )
        codes = states.encode(active.values)
        if not quiet and (unseen := codes == UNSEEN).any():
            _report_unseen(active, unseen)
        if self.most_missing_ and not active.complete:
            gaps = codes == GAP
            filled = np.where(gaps, states.missing_slot, codes)
            usual = (filled != GAP).all(axis=1) & (
                gaps.sum(axis=1) <= self.most_missing_
            )
            codes[usual] = filled[usual]
        return codes

    def _scores(self, table: Table) -> NDArray:
        codes = self._codes(table)
        contrasts = self.categories_.states.contrasts(codes)
        scores = np.empty((len(codes), self.n_components_))
        for rows in chunks(*contrasts.shape, 64):
            terms, gaps = contrasts.dense(rows), contrasts.values[rows] == GAP
            terms[gaps] = np.nan
            scores[rows] = block_shares(
                self.scorers_, terms, complete=not gaps.any()
            ).sum(axis=0)
        return scores


def _effective_size(weights: NDArray) -> float:
    """Return the weights' sum, as they count samples; or, if shares, their number."""
    return float(weights.sum()) if weights.sum() > 1 + 1e-9 else len(weights)


def _adjusted(variances: NDArray, n_variables: int) -> NDArray:
    """Remove what each variable's table against itself adds to the eigenvalues."""
    excess = variances - 1 / n_variables
    return np.square(excess * (excess > 1e-12) * n_variables / max(n_variables - 1, 1))


def _learn_states(table: Table, weights: NDArray) -> tuple[States, NDArray]:
    refuse_id_columns(table)
    try:
        states, codes = States.learn(table.values, weights)
    except TooManyStatesError as error:
        suspects = np.array([error.variable])
        if error.variable in table.levels:
            raise ValueError(
                f"Column '{table.names[error.variable]}' has "
                f"{len(table.levels[error.variable])} categories, too many for MCA. "
                "Merge the rare ones, or drop it if it holds ids."
            ) from None
    else:
        finite = np.isfinite(states.values)
        fractional = (finite & (states.values != np.round(states.values))).any(axis=0)
        most = np.where(fractional, _MAX_FRACTIONAL_STATES, _MAX_INTEGER_STATES)
        suspects = np.flatnonzero((finite.sum(axis=0) > most) & table.is_numeric)
        if not len(suspects):
            return states, codes
    raise ValueError(
        f"Column(s) {preview(table.names[suspects])} look continuous: each value would "
        f"become a category. {_HOW_TO_DISCRETIZE}"
    )


def _report_unseen(table: Table, unseen: NDArray) -> None:
    strange = 2 * unseen.sum(axis=1) > np.count_nonzero(~np.isnan(table.values), axis=1)
    if strange.any() and table.shape[1] >= _MAX_INTEGER_STATES:
        raise ValueError(
            f"Most values of sample(s) {preview(table.samples[strange], 3)} are no "
            f"category of training. {_HOW_TO_DISCRETIZE}"
        )
    columns = np.flatnonzero(unseen.any(axis=0))
    values = table.values[unseen[:, columns].argmax(axis=0), columns].tolist()
    report_unseen(
        [
            state_name(
                table.names[column],
                table.levels[column][int(value)] if column in table.levels else value,
            )
            for column, value in zip(columns.tolist(), values, strict=True)
        ]
    )


def _categorical(table: Table) -> Table:
    return table.take(np.flatnonzero(~table.is_numeric))


def _lay_over(
    table: Table, weights: NDArray, unit_scores: NDArray
) -> tuple[Categories, dict[str, NDArray]]:
    """Place supplementary categories, and correlate supplementary numbers."""
    classes, numbers = _categorical(table), table.take(np.flatnonzero(table.is_numeric))
    refuse_id_columns(classes)
    try:
        placed = Categories.place(classes, weights, unit_scores)
    except TooManyStatesError as error:
        raise ValueError(
            f"Supplementary column '{classes.names[error.variable]}' has too many "
            "categories. Merge the rare ones, or drop it."
        ) from None
    correlations = numeric_correlations(numbers, weights, unit_scores)
    return placed, dict(zip(numbers.names, correlations, strict=True))
