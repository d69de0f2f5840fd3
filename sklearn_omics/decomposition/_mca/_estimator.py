"""The MCASupplementary estimator."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Tags

from sklearn_omics._core.blocks import covering_blocks, select_columns
from sklearn_omics._core.categories import match_levels
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.linalg import Standardized, chunks, reciprocal, sum_signs
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.table import Table, as_table
from sklearn_omics._core.weights import sample_weights
from sklearn_omics.decomposition._absent import Absence
from sklearn_omics.decomposition._axes import Axes, principal_axes
from sklearn_omics.decomposition._base import (
    BaseDecomposition,
    is_auto,
    resolve_n_components,
)
from sklearn_omics.decomposition._completion import (
    block_shares,
    linear_weights,
    present_rows,
    scoring_groups,
)
from sklearn_omics.decomposition._mca._categories import (
    Categories,
    correlate_numbers,
    place_categories,
)
from sklearn_omics.decomposition._mca._reading import check_unseen, learn_states
from sklearn_omics.decomposition._mca._states import GAP, UNSEEN, Contrasts
from sklearn_omics.decomposition._mca._tables import MCATables
from sklearn_omics.decomposition._v_tests import (
    effective_patients,
    held_to_level,
    standard_scores,
    v_tests,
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
        categoricals. Text that differs for most samples, such as names, is ignored.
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
        The active categories, indexed ``column=state``. ``loadings_`` is the same.
    components_ : ndarray of shape (n_components, n_categories)
        Its transpose, as an array.
    supplementary_coordinates_ : DataFrame
        The supplementary categories, likewise.
    supplementary_correlations_ : DataFrame
        The correlation of each numeric supplementary column with each axis.
    categories_ : DataFrame of shape (n_categories, 3)
        The ``feature``, ``value`` and ``frequency`` of each active category.
    category_correlations_ : DataFrame
        The correlation of each category's indicator with each axis: the active
        categories, and then the supplementary ones.
    n_components_ : int
        Number of axes.
    mean_ : ndarray of shape (n_features,)
        Each feature's mean in training.
    moments_ : named tuple of ndarray
        Their ``mean``, ``std`` and share ``observed``, for checking another cohort.
    levels_ : dict of int to list
        The categories of each categorical column that the model uses, by position.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    In :meth:`fit`, a column's scattered missing values are one more category, ``NA``.
    A block that a sample lacks altogether is predicted from what it has, and so is a
    large part of a block that several samples all lack.

    A new row joins the ``NA`` categories only if it lacks no more than training rows
    did; otherwise it gets an estimate of the complete row's scores. A category that
    training did not have counts for nothing. That draws a warning only if it looks like
    another spelling or coding.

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
            Row weights; a Series is matched by id. Only their ratios affect the axes.
            If the smallest is exactly one, v-tests take them for numbers of patients.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_auto(self.n_components)
        check_option(self.method, "method", ("indicator", "burt", "adjusted"))
        table = self._read_training(X, y).named()
        weighing = sample_weights(sample_weight, table, table.shape[0])
        weights = weighing.shares
        passive = select_columns(self.supplementary, table, "supplementary")
        columns = np.delete(np.arange(table.shape[1]), passive)
        if not len(columns):
            raise ValueError(
                "Every column is supplementary: at least one must be active."
            )
        active = self._learn_cohort(table, weights, used=columns).take(columns)
        self._effective_size_ = weighing.effective_size

        states, codes = learn_states(active, weights)
        contrasts = states.contrasts(codes, np.sqrt(weights))
        axes = self._find_axes(active, contrasts)
        self._store_eigenvalues(axes, len(columns))
        centres = states.standard_coordinates(contrasts, axes.loadings)
        centres *= np.sqrt(self._variances_)
        placed = Categories(states, active.names, active.levels, centres)
        signs = sum_signs(np.sqrt(placed.frequencies)[:, None] * centres)
        self._active_ = replace(placed, centres=centres * signs)
        self.components_ = (self._active_.centres * self._stretch()).T
        self._scorers_ = axes.signed(signs).scorers
        self._most_missing_ = 0
        if not active.complete:
            scattered = np.isnan(active.values) & (codes != GAP)
            self._most_missing_ = int(scattered.sum(axis=1).max())

        self._supplementary_: Categories | None = None
        self._correlations_: dict[str, NDArray] = {}
        if len(passive):
            scores = self._scores_of_codes(self._codes(table))
            unit_scores = standard_scores(scores, weights)
            overlay = table.take(passive)
            self._supplementary_ = place_categories(overlay, weights, unit_scores)[0]
            self._correlations_ = correlate_numbers(overlay, weights, unit_scores)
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
        weighing = sample_weights(sample_weight, table, table.shape[0])
        weights = weighing.shares
        scores = self._checked_scores(table)
        unit_scores = scores / np.sqrt(self._variances_)
        active = self._active_
        codes = self._codes(table)
        design = active.states.contrasts(codes, np.sqrt(weights))
        distances = replace(design, row_factor=None).squared_norms(axis=1)

        overlay = table.take(np.delete(np.arange(table.shape[1]), self._active_columns))
        overlay = overlay.take(np.flatnonzero(~np.isnan(overlay.values).all(axis=0)))
        if supplementary is not None:
            added = rows_for(supplementary, table, "supplementary")
            overlay = overlay.beside(as_table(added))
        placed, overlay_codes = place_categories(overlay, weights, unit_scores)
        # Other samples have a centre and a spread of their own, which tests must use.
        standard = standard_scores(scores, weights)
        centres = placed.states.barycentres(overlay_codes, weights, standard)
        tested = replace(placed, centres=centres)
        n_patients = effective_patients(weighing, table.samples, standard)
        tests = v_tests(tested.correlations, n_patients)
        tests = held_to_level(tests, tested.frequencies, standard, weights, n_patients)

        def cos2(categories: Categories, correlations: NDArray, codes: NDArray) -> Any:
            if self.method != "burt":
                return correlations**2
            inertia = self._variances_ * categories.centres**2
            return inertia * reciprocal(categories.burt_distances(codes, design))

        inertia = (
            active.frequencies[:, None] * active.centres**2 / len(active.variables)
        )
        of_rows = partial(self._by_component, index=table.samples)
        of_active = partial(self._by_component, index=active.names)
        of_overlay = partial(self._by_component, index=placed.names)
        return MCATables(
            row_coordinates=of_rows(scores),
            row_contributions=of_rows(100 * weights[:, None] * unit_scores**2),
            row_cos2=of_rows(scores**2 * reciprocal(distances)[:, None]),
            category_coordinates=of_active(self.components_.T),
            category_contributions=of_active(100 * inertia / self._variances_),
            category_cos2=of_active(cos2(active, active.correlations, codes)),
            category_v_tests=of_active(
                v_tests(active.correlations, self._effective_size_)
            ),
            eta2=self._by_component(active.eta2, active.variables),
            supplementary_coordinates=of_overlay(
                placed.centres * self._overlay_stretch()
            ),
            supplementary_cos2=of_overlay(
                cos2(placed, tested.correlations, overlay_codes)
            ),
            supplementary_v_tests=of_overlay(tests),
            supplementary_eta2=self._by_component(tested.eta2, placed.variables),
            supplementary_correlations=self._stack(
                correlate_numbers(overlay, weights, standard)
            ),
        )

    @property
    def loadings_(self) -> pd.DataFrame:
        """The same as ``category_coordinates_``."""
        self._check_fitted()
        return self._by_component(self.components_.T, self._active_.names)

    @property
    def categories_(self) -> pd.DataFrame:
        """The ``feature``, ``value`` and ``frequency`` of each active category."""
        self._check_fitted()
        return self._active_.to_frame()

    @property
    def category_coordinates_(self) -> pd.DataFrame:
        """The active categories on the axes, indexed ``column=state``."""
        return self.loadings_

    @property
    def category_correlations_(self) -> pd.DataFrame:
        """The correlation of each category with each axis; active ones come first."""
        self._check_fitted()
        placed = filter(None, [self._active_, self._supplementary_])
        return pd.concat(
            self._by_component(categories.correlations, categories.names)
            for categories in placed
        )

    @property
    def supplementary_coordinates_(self) -> pd.DataFrame:
        """The supplementary categories on the axes, indexed ``column=state``."""
        self._check_fitted()
        placed = self._supplementary_
        if placed is None:
            return self._stack({})
        return self._by_component(
            placed.centres * self._overlay_stretch(), placed.names
        )

    @property
    def supplementary_correlations_(self) -> pd.DataFrame:
        """The correlation of each numeric supplementary column with each axis."""
        self._check_fitted()
        return self._stack(self._correlations_)

    @property
    def _active_columns(self) -> NDArray:
        return np.arange(self.n_features_in_) if self._needed is None else self._needed

    def _stack(self, rows: dict[str, NDArray]) -> pd.DataFrame:
        values = np.reshape(list(rows.values()), (-1, self.n_components_))
        return self._by_component(values, list(rows))

    def _find_axes(self, active: Table, contrasts: Contrasts) -> Axes:
        """Return the axes, with scorers that take the contrasts ready formed."""
        if not contrasts.shape[1]:
            raise ValueError(
                "Every active column is constant: there is nothing to map."
            )
        groups = scoring_groups(
            [
                np.flatnonzero(np.isin(contrasts.variable, positions))
                for positions in covering_blocks(active).values()
            ]
        )
        count = partial(self._count_axes, shape=active.shape)
        if active.complete or not contrasts.has_gaps:
            axes = principal_axes(contrasts, groups, count, absent=[], balance=False)
            means = [np.zeros(len(group)) for group in groups]
        else:
            design = contrasts.with_gaps()
            blocks = [design.take(group).values for group in groups]
            absent = [
                ~present_rows(block) | Absence.of(Table(block)).rows for block in blocks
            ]
            axes = principal_axes(design, groups, count, absent=absent, balance=False)
            means = [scorer.mean * scorer.factor for scorer in axes.scorers]
        scorers = [
            replace(scorer, mean=mean, factor=np.ones(len(mean)))
            for scorer, mean in zip(axes.scorers, means, strict=True)
        ]
        return axes._replace(scorers=scorers)

    def _count_axes(self, variances: NDArray, shape: tuple[int, int]) -> int:
        rank = len(variances)
        if self.method == "adjusted":
            rank = int(np.count_nonzero(_adjusted(variances, shape[1])))
        if not rank:
            raise ValueError(
                "The adjusted analysis has rank 0: it needs related columns."
            )
        return resolve_n_components(self.n_components, rank, shape)

    def _store_eigenvalues(self, axes: Axes, n_variables: int) -> None:
        variances = axes.eigenvalues
        n_components = axes.loadings.shape[1]
        self.n_components_ = n_components
        self._variances_ = variances[:n_components]  # of the scores, under any method
        adjusted = _adjusted(variances, n_variables)
        between = variances @ variances - variances.sum() / n_variables
        between *= n_variables / max(n_variables - 1, 1)
        self.benzecri_ratio_ = adjusted[:n_components] * reciprocal(adjusted.sum())
        self.greenacre_ratio_ = adjusted[:n_components] * reciprocal(between)
        spectra = {
            "indicator": variances,
            "burt": variances**2,
            "adjusted": adjusted[adjusted > 0],
        }
        self.spectrum_ = spectra[self.method]
        self.eigenvalues_ = self.spectrum_[:n_components]
        totals = {
            "indicator": variances.sum() + axes.unpredicted,
            "burt": variances @ variances,
            "adjusted": between,
        }
        self.explained_variance_ratio_ = self.eigenvalues_ / totals[self.method]

    def _stretch(self) -> NDArray:
        """Return what turns an active category's centre into its coordinate."""
        return np.sqrt(self.eigenvalues_ / self._variances_)

    def _overlay_stretch(self) -> NDArray:
        """Return what turns a supplementary category's centre into its coordinate."""
        # As in ca, the adjusted analysis leaves these on the Burt scale.
        return (
            np.sqrt(self._variances_) if self.method == "adjusted" else self._stretch()
        )

    def _term_sources(self) -> NDArray:
        return self._active_columns[self._active_.owners]

    def _feature_weights(self) -> pd.DataFrame:
        active = self._active_
        features = pd.Index(active.variables[active.owners], dtype=object)
        return self._by_component(active.correlations, features)

    def _standardized(self, table: Table) -> tuple[Standardized, NDArray]:
        contrasts = self._active_.states.contrasts(self._codes(table))
        matrix = contrasts.with_gaps() if contrasts.has_gaps else contrasts
        return matrix, self._active_columns[contrasts.variable]

    def _term_patterns(self, sources: NDArray) -> NDArray:
        no_rows = np.empty((0, len(self._active_.variables)), dtype=np.int8)
        factor = self._active_.states.contrasts(no_rows).factor
        return linear_weights(self._scorers_, len(sources))[0].T / factor

    def _match_levels(self, table: Table) -> Table:
        levels = self.levels_ | self._unused_levels(table)
        return match_levels(table, levels, unseen="keep")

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
        return super()._align(X, standardize, min_coverage, check_scale=False)

    def _codes(self, table: Table) -> NDArray:
        """Encode the active columns. Rows with the usual few gaps join ``NA``."""
        states = self._active_.states
        codes = states.encode(table.take(self._active_columns).values)
        if self._most_missing_ and not table.complete:
            gaps = codes == GAP
            filled = np.where(gaps, states.missing_slot, codes)
            usual = gaps.sum(axis=1) <= self._most_missing_
            usual &= (filled != GAP).all(axis=1)
            codes[usual] = filled[usual]
        return codes

    def _scores(self, table: Table) -> NDArray:
        codes = self._codes(table)
        unseen = codes == UNSEEN
        if unseen.any():
            active = table.named().take(self._active_columns)
            check_unseen(active, unseen, self._active_.states, self._active_.levels)
        return self._scores_of_codes(codes)

    def _scores_of_codes(self, codes: NDArray) -> NDArray:
        contrasts = self._active_.states.contrasts(codes)
        scores = np.zeros((len(codes), self.n_components_))
        gapped = np.flatnonzero((codes == GAP).any(axis=1))
        if len(gapped) < len(codes):
            for scorer in self._scorers_:
                scores += contrasts.take(scorer.columns).dot(scorer.weights)
                scores -= scorer.mean @ scorer.weights
        for run in chunks(len(gapped), contrasts.shape[1]):
            part = replace(contrasts, values=contrasts.values[gapped[run]])
            terms = part.dense()
            terms[part.values == GAP] = np.nan
            shares = block_shares(self._scorers_, terms, complete=False)
            scores[gapped[run]] = shares.sum(axis=0)
        return scores


def _adjusted(variances: NDArray, n_variables: int) -> NDArray:
    """Remove what each variable's table against itself adds to the eigenvalues."""
    excess = variances - 1 / n_variables
    excess[excess <= 1e-12] = 0
    return np.square(excess * n_variables / max(n_variables - 1, 1))
