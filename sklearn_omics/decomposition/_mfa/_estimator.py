"""The MultipleFactorAnalysis estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import Blocks, as_list, covered, resolve_blocks
from sklearn_omics._core.categories import one_hot, refuse_id_columns
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.linalg import (
    Standardized,
    column_moments,
    reciprocal,
    sum_signs,
)
from sklearn_omics._core.messages import check_count, check_option, preview, suggest
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.table import Levels, Table, as_table
from sklearn_omics._core.weights import sample_weights
from sklearn_omics.decomposition._absent import Absence
from sklearn_omics.decomposition._axes import principal_axes
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
    is_auto,
    report_constant_blocks,
    resolve_n_components,
)
from sklearn_omics.decomposition._completion import block_shares
from sklearn_omics.decomposition._imputation import ImputingDecomposition
from sklearn_omics.decomposition._mfa._blocks import BlockData, column_factors
from sklearn_omics.decomposition._mfa._modules import project_modules
from sklearn_omics.decomposition._mfa._tables import MFATables
from sklearn_omics.decomposition._v_tests import standard_scores


class MultipleFactorAnalysis(ImputingDecomposition, LinearDecomposition):
    """Multiple factor analysis: a PCA in which no block can dominate.

    Each block is divided by its own first singular value, and the blocks are then
    analysed together. The solution is exact, and equals FactoMineR's.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        Number of axes. ``"auto"`` is five, or the rank if that is lower.
    blocks : list, dict or int, default=None
        By default, the prefixes of ``block:feature`` columns. Otherwise a list of
        prefixes, a dict of name to columns, a list of widths, or a number of
        near-equal parts. Columns in no block are ignored.
    scale : bool or dict of str to bool, default=True
        Whether numeric features get unit variance, in all blocks or by block.
        Text and categorical columns become indicators.
    supplementary : str or list of str, default=None
        Blocks that never shape the axes. They appear in :meth:`tables`, and
        :meth:`project` does not need them.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_terms)
        Orthonormal loadings: one term a column, or one a category if it is active.
        ``loadings_`` is its labelled transpose.
    eigenvalues_ : ndarray of shape (n_components,)
        Variance of each axis: at most the number of blocks.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Share of the total variance, that of absent blocks included.
    spectrum_ : ndarray of shape (rank,)
        All the eigenvalues, for a scree plot.
    blocks_ : dict of str to ndarray
        The columns of each active block, by position. A constant block is left out.
    supplementary_blocks_ : dict of str to ndarray
        Those of each supplementary block.
    block_eigenvalues_ : dict of str to float
        The first eigenvalue of each active block alone.
    scale_ : ndarray of shape (n_terms,)
        What each centred term is divided by.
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
    In :meth:`fit`, a scattered missing value counts as its column's mean, as in
    FactoMineR. A block that a sample lacks altogether is predicted from what it has,
    and so is a large part of a block that several samples all lack. :meth:`transform`
    estimates every gap, since the mean would shrink the scores.

    References
    ----------
    de Tayrac, Lê, Aubry, Mosser and Husson (2009). Simultaneous analysis of distinct
    Omics data sets with integration of biological knowledge. BMC Genomics 10:32.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> X = make_multiomics(random_state=0).X
    >>> mfa = MultipleFactorAnalysis(3).fit(X)
    >>> mfa.transform(X).shape
    (100, 3)
    >>> mfa.tables(X).block_coordinates.index.tolist()
    ['expr', 'cna']
    """

    _prefix = "mfa"
    _max_cells = float("inf")

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        blocks: Any = None,
        scale: bool | Mapping[str, bool] = True,
        supplementary: Any = None,
    ) -> None:
        self.n_components = n_components
        self.blocks = blocks
        self.scale = scale
        self.supplementary = supplementary

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the axes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples, as from :func:`~sklearn_omics.join_blocks`.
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
        table = self._read_training(X, y)
        weights = sample_weights(sample_weight, table, table.shape[0]).shares
        active, self.supplementary_blocks_ = self._split_blocks(table)
        table = self._learn_cohort(table, weights, used=covered(active))
        refuse_id_columns(table)
        design, terms, absent = self._standardize(table, weights, active)
        self.blocks_ = {name: active[name] for name in terms}
        report_constant_blocks(
            [name for name in active if name not in terms], len(active)
        )

        def count(eigenvalues: NDArray) -> int:
            return resolve_n_components(
                self.n_components, len(eigenvalues), table.shape
            )

        axes = principal_axes(
            design, list(terms.values()), count, absent=absent, balance=True
        )
        axes = axes.signed(sum_signs(axes.loadings))
        self.components_ = axes.loadings.T
        self.n_components_ = len(self.components_)
        self.spectrum_ = axes.eigenvalues
        self.eigenvalues_ = self.spectrum_[: self.n_components_]
        total = self.spectrum_.sum() + axes.unpredicted
        self.explained_variance_ratio_ = self.eigenvalues_ / total
        self.block_eigenvalues_ = dict(zip(terms, axes.divisors.tolist(), strict=True))
        self.scale_ = np.where(design.factor > 0, reciprocal(design.factor), 1.0)
        self._scorers_ = axes.scorers
        return self

    def tables(
        self,
        X: Any,
        *,
        supplementary: Mapping[str, Any] | None = None,
        sample_weight: Any = None,
    ) -> MFATables:
        """Describe samples, features, blocks and categories on the fitted axes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training table; or other samples, for the tables about rows.
        supplementary : mapping of str to DataFrame or Series, default=None
            More blocks to place on the axes, without a refit. They are matched to
            `X` by sample id.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights given to :meth:`fit`.

        Returns
        -------
        MFATables
            Labelled DataFrames, each computed when first read.
        """
        table = self._align(X).named()
        table.require_observed(self._needed)
        weighing = sample_weights(sample_weight, table, table.shape[0])
        weights = weighing.shares
        blocks = {
            name: BlockData.active(
                table.take(positions), weights, scorer, self.block_eigenvalues_[name]
            )
            for (name, positions), scorer in zip(
                self.blocks_.items(), self._scorers_, strict=True
            )
        }
        for name, block in self._supplementary_tables(table, supplementary).items():
            blocks[name] = BlockData.supplementary(block, weights, self._scaled(name))
        return MFATables(
            blocks,
            self._shares(table),
            eigenvalues=self.eigenvalues_,
            axes=pd.Index(self._component_names(), dtype=object),
            weights=weighing,
            samples=table.samples,
        )

    def project_gene_sets(
        self,
        X: Any,
        gene_sets: Any,
        *,
        block: Any = None,
        probe_to_gene: Any = None,
        min_size: int = 5,
        max_size: int | None = None,
        n_random: int = 200,
        sample_weight: Any = None,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """Place gene sets on the axes as supplementary blocks, and test them.

        A set's coordinate, from 0 to 1, grows with its size, so it is compared with
        random sets of as many genes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training table.
        gene_sets : GeneSets, mapping or Series
            The sets, or a Series of each gene's label.
        block : str or list of str, default=None
            Take a set's features from this block; for a list, give one row a set and
            block. By default a set has its genes' features from every block.
        probe_to_gene : mapping or Series, default=None
            The gene of each probe. All of a gene's probes join its sets.
        min_size : int, default=5
            The fewest measured genes in a set.
        max_size : int, default=None
            The most measured genes in a set. By default there is no limit.
        n_random : int, default=200
            Number of random sets of each size; zero skips the tests. Smaller p-values
            than they resolve come from an exponential tail.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights given to :meth:`fit`.
        random_state : int, RandomState or Generator, default=0
            Seeds the random sets.

        Returns
        -------
        DataFrame
            Indexed by set, with its ``name``, ``n_genes`` and ``block``. For each
            axis, such as ``mfa0``: the coordinate, ``mfa0_cos2``, ``mfa0_expected``,
            ``mfa0_p_value`` and ``mfa0_p_adjusted`` (Benjamini-Hochberg).
        """
        check_count(n_random, "n_random", 0)
        table = self._align(X).named()
        weights = sample_weights(sample_weight, table, table.shape[0]).shares
        scores = standard_scores(self._checked_scores(table), weights)
        axes = self._by_component(scores * np.sqrt(weights)[:, None], None)
        blocks = self.blocks_ | self.supplementary_blocks_
        moments = column_moments(table.values, weights, complete=table.complete)
        factor = np.zeros(table.shape[1])
        for name, positions in blocks.items():
            numeric = positions[table.is_numeric[positions]]
            factor[numeric] = column_factors(moments.take(numeric), self._scaled(name))
        matrix = Standardized(
            table.values, moments.mean, factor, np.sqrt(weights), table.complete
        )

        results = []
        for name in as_list(block):
            if name is not None and name not in blocks:
                raise ValueError(
                    f"The model has no block '{name}'. {suggest(name, blocks)}"
                )
            searched = blocks.values() if name is None else [blocks[name]]
            groups = [positions[factor[positions] > 0] for positions in searched]
            columns = np.concatenate(groups)
            index = GeneIndex(table.names[columns], probe_to_gene=probe_to_gene)
            placed = project_modules(
                np.ascontiguousarray(matrix.take(columns).dense().T),
                axes,
                index,
                index.match(gene_sets, min_size, max_size),
                block_widths=[len(positions) for positions in groups],
                n_random=n_random,
                rng=make_rng(random_state),
            )
            placed.insert(2, "block", "all" if name is None else name)
            results.append(placed)
        return pd.concat(results)

    @property
    def loadings_(self) -> pd.DataFrame:
        """The transpose of ``components_``; categories are named ``column=level``."""
        header = Table.header(self._input_names(), self.levels_)
        return self._by_component(self.components_.T, one_hot(header)[0].names)

    def _term_levels(self) -> Levels:
        return self.levels_

    def _feature_weights(self) -> pd.DataFrame:
        """Return each term's correlation with each axis.

        The loadings themselves are largest in the narrowest block, however little of
        that block an axis explains.
        """
        sources = self._term_sources()
        is_category = np.isin(sources, list(self.levels_))
        spread = np.zeros(len(sources))
        for name, scorer in zip(self.blocks_, self._scorers_, strict=True):
            terms = scorer.columns
            # As in the fit, a scaled feature's SD counts scattered gaps as the mean.
            of_numbers = (
                self.scale_ if self._scaled(name) else self.moments_.std[sources]
            )
            of_categories = np.sqrt(np.abs(scorer.mean * (1 - scorer.mean)))
            spread[terms] = np.where(
                is_category[terms], of_categories, of_numbers[terms]
            )
        covariances = self._term_patterns(sources).T * np.sqrt(self.eigenvalues_)
        names = pd.Index(self._input_names()[sources], dtype=object)
        # With absent blocks, the SDs and the covariances rest on different samples.
        correlations = (covariances * reciprocal(spread)[:, None]).clip(-1, 1)
        return self._by_component(correlations, names)

    def _scores(self, table: Table) -> NDArray:
        return self._shares(table).sum(axis=0)

    def _shares(self, table: Table) -> NDArray:
        terms, _ = one_hot(replace(table, levels=self.levels_))
        return block_shares(self._scorers_, terms.values, complete=terms.complete)

    def _term_patterns(self, sources: NDArray) -> NDArray:
        patterns = self.components_ * self.scale_
        for name, scorer in zip(self.blocks_, self._scorers_, strict=True):
            patterns[:, scorer.columns] *= np.sqrt(self.block_eigenvalues_[name])
        return patterns

    def _expected_values(self, table: Table) -> NDArray:
        sources = self._term_sources()
        mean = self.mean_[sources]  # all that a constant block has
        for scorer in self._scorers_:
            mean[scorer.columns] = scorer.mean
        if self._needed is not None:
            mean[~np.isin(sources, self._needed)] = np.nan
        terms = mean + self._scores(table) @ self._term_patterns(sources)
        expected = terms[:, sources.searchsorted(np.arange(table.shape[1]))]
        for column in self.levels_:
            expected[:, column] = terms[:, sources == column].argmax(axis=1)
        return expected

    def _standardize(
        self, table: Table, weights: NDArray, blocks: Blocks
    ) -> tuple[Standardized, Blocks, list[NDArray]]:
        """Return the design, and each varying block's terms and absent rows."""
        terms, sources = one_hot(table)
        moments = self.moments_
        if table.levels:
            moments = column_moments(terms.values, weights, complete=terms.complete)
        is_category = ~table.is_numeric[sources]
        factor = np.zeros(terms.shape[1])
        varying = {}
        absent = []
        for name, positions in blocks.items():
            absence = Absence.of(table.take(positions))
            present_shares = np.ones(table.shape[1])
            present_shares[positions] = absence.present_shares(weights)
            columns = positions
            if table.levels:
                columns = np.flatnonzero(np.isin(sources, positions))
            factor[columns] = column_factors(
                moments.take(columns),
                self._scaled(name),
                is_category=is_category[columns],
                n_variables=len(positions),
                present_share=present_shares[sources[columns]],
            )
            if factor[columns].any():
                varying[name] = columns
                absent.append(absence.rows)
        design = Standardized(
            terms.values, moments.mean, factor, np.sqrt(weights), terms.complete
        )
        return design, varying, absent

    def _split_blocks(self, table: Table) -> tuple[Blocks, Blocks]:
        """Return the active blocks and the supplementary ones."""
        blocks = resolve_blocks(self.blocks, table)
        passive = [] if self.supplementary is None else as_list(self.supplementary)
        undeclared = [name for name in passive if name not in blocks]
        if undeclared:
            blocks |= resolve_blocks(undeclared, table)
        self._check_scale(blocks)
        active = {name: blocks[name] for name in blocks if name not in passive}
        if not active:
            raise ValueError(
                "Every block is supplementary: at least one must be active."
            )
        return active, {name: blocks[name] for name in passive}

    def _supplementary_tables(
        self, table: Table, added: Mapping[str, Any] | None
    ) -> dict[str, Table]:
        """Return the declared supplementary blocks that vary, and the added ones."""
        declared = {
            name: table.take(positions)
            for name, positions in self.supplementary_blocks_.items()
        }
        tables = {name: block for name, block in declared.items() if _varies(block)}
        for name, block in (added or {}).items():
            if name in self.blocks_ or name in tables:
                raise ValueError(f"The model has a block '{name}' already: rename it.")
            tables[name] = as_table(rows_for(block, table, f"supplementary['{name}']"))
            if not _varies(tables[name]):
                raise ValueError(
                    f"Supplementary block '{name}' is constant or empty over these "
                    "samples, so it has no place on the axes. Leave it out."
                )
        return tables

    def _check_scale(self, blocks: Blocks) -> None:
        if not isinstance(self.scale, Mapping):
            check_option(self.scale, "scale", (True, False))
            return
        unknown = [name for name in self.scale if name not in blocks]
        if unknown:
            raise ValueError(
                f"scale= names {preview(unknown)}, which is no block. "
                + suggest(unknown[0], blocks)
            )

    def _scaled(self, block: str) -> bool:
        if isinstance(self.scale, Mapping):
            return bool(self.scale.get(block, True))
        return bool(self.scale)


def _varies(block: Table) -> bool:
    return bool(column_moments(block.values).std.any())
