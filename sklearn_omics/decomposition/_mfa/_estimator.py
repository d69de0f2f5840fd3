"""The MultipleFactorAnalysis estimator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    Blocks,
    as_list,
    covered,
    require_variation,
    resolve_blocks,
)
from sklearn_omics._core.categories import one_hot, refuse_id_columns
from sklearn_omics._core.completion import block_shares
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
from sklearn_omics._core.table import Table, as_table
from sklearn_omics.decomposition._axes import principal_axes
from sklearn_omics.decomposition._base import (
    check_weights,
    is_auto,
    resolve_n_components,
)
from sklearn_omics.decomposition._imputation import ImputingDecomposition
from sklearn_omics.decomposition._mfa._modules import project_modules
from sklearn_omics.decomposition._mfa._scaling import column_factors
from sklearn_omics.decomposition._mfa._tables import BlockData, MFATables


class MultipleFactorAnalysis(ImputingDecomposition):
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
        Orthonormal loadings: one term a numeric feature, and one a category.
        ``loadings_`` is its labelled transpose.
    eigenvalues_ : ndarray of shape (n_components,)
        Variance of each axis: at most the number of blocks.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Share of the total variance.
    spectrum_ : ndarray of shape (rank,)
        All the eigenvalues, for a scree plot.
    blocks_ : dict of str to ndarray
        The columns of each active block, by position.
    block_eigenvalues_ : dict of str to float
        The first eigenvalue of each active block alone.
    scale_ : ndarray of shape (n_terms,)
        What each centred term is divided by.
    n_components_ : int
        Number of axes.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    In :meth:`fit`, a missing value counts as its column's training mean. In
    :meth:`transform` it does not, since that would shrink the scores.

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
            Row weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_auto(self.n_components)
        table = self._read_training(X, y)
        weights = check_weights(sample_weight, X, table.shape[0])
        weights = weights / weights.sum()
        self.blocks_, self.supplementary_blocks_ = self._split_blocks(table)
        self._learn_cohort(table, weights)
        table.require_observed(self._needed)
        if table.levels:
            refuse_id_columns(table.take(covered(self.blocks_)))

        terms, sources = one_hot(table)
        moments = self.moments_
        if table.levels:
            moments = column_moments(terms.values, weights, complete=terms.complete)
        indicator, factor = ~table.is_numeric[sources], np.zeros(terms.shape[1])
        columns = []
        for name, positions in self.blocks_.items():
            part = (
                np.isin(sources, positions).nonzero()[0] if table.levels else positions
            )
            factor[part] = column_factors(
                moments.take(part), indicator[part], len(positions), self._scaled(name)
            )
            require_variation(name, factor[part].any())
            columns.append(part)

        solution = principal_axes(
            Standardized(
                terms.values, moments.mean, factor, weights**0.5, terms.complete
            ),
            columns,
            lambda found: resolve_n_components(
                self.n_components, len(found), table.shape
            ),
            balance=True,
        )
        solution = solution.signed(sum_signs(solution.loadings))
        self.components_ = solution.loadings.T
        self.n_components_ = len(self.components_)
        self.spectrum_ = solution.eigenvalues
        self.eigenvalues_ = self.spectrum_[: self.n_components_]
        self.explained_variance_ratio_ = self.eigenvalues_ / self.spectrum_.sum()
        self.block_eigenvalues_ = dict(
            zip(self.blocks_, solution.divisors.tolist(), strict=True)
        )
        self.scale_ = np.where(factor > 0, reciprocal(factor), 1.0)
        self.scorers_ = solution.scorers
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
        weights = check_weights(sample_weight, X, table.shape[0])
        unit_weights = weights / weights.sum()
        blocks = {}
        for scorer, (name, positions) in zip(
            self.scorers_, self.blocks_.items(), strict=True
        ):
            blocks[name] = BlockData.fitted(
                table.take(positions),
                unit_weights,
                scorer,
                self.block_eigenvalues_[name],
            )
        extra = {
            name: table.take(positions)
            for name, positions in self.supplementary_blocks_.items()
            if not np.isnan(table.values[:, positions]).all()
        }
        for name, block in (supplementary or {}).items():
            if name in blocks or name in extra:
                raise ValueError(f"The model has a block '{name}' already: rename it.")
            extra[name] = as_table(rows_for(block, X, f"supplementary['{name}']"))
        for name, own in extra.items():
            blocks[name] = BlockData.of(own, unit_weights, self._scaled(name))
            require_variation(name, blocks[name].matrix.factor.any())
        return MFATables(
            blocks,
            self._shares(table),
            self._by_component(self.eigenvalues_[None], None).iloc[0],
            pd.Series(weights, table.samples),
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
            The most.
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
        weights = check_weights(sample_weight, X, table.shape[0])
        weights = weights / weights.sum()
        axes = self._checked_scores(table) * np.sqrt(weights)[:, None]
        axes = self._by_component(axes / np.linalg.norm(axes, axis=0), None)
        moments = column_moments(table.values, weights, complete=table.complete)
        blocks, factor = (
            self.blocks_ | self.supplementary_blocks_,
            np.zeros(table.shape[1]),
        )
        for name, part in blocks.items():
            part = part[table.is_numeric[part]]
            numeric = np.zeros(len(part), dtype=bool)
            factor[part] = column_factors(
                moments.take(part), numeric, 1, self._scaled(name)
            )
        matrix = Standardized(
            table.values, moments.mean, factor, weights**0.5, table.complete
        )

        results = []
        for name in as_list(block):
            if name is not None and name not in blocks:
                raise ValueError(
                    f"The model has no block '{name}'. {suggest(name, blocks)}"
                )
            columns = factor.nonzero()[0] if name is None else blocks[name]
            columns = columns[factor[columns] > 0]
            index = GeneIndex(table.names[columns], probe_to_gene=probe_to_gene)
            placed = project_modules(
                np.ascontiguousarray(matrix.take(columns).dense().T),
                axes,
                index,
                index.match(gene_sets, min_size, max_size),
                n_random,
                make_rng(random_state),
            )
            placed.insert(2, "block", "all" if name is None else name)
            results.append(placed)
        return pd.concat(results)

    @property
    def loadings_(self) -> pd.DataFrame:
        """The transpose of ``components_``; categories are named ``column=level``."""
        names = self._input_names()
        header = Table.header(names, self.levels_)
        return self._by_component(self.components_.T, one_hot(header)[0].names)

    @property
    def _needed(self) -> NDArray | None:
        return self._unless_all(covered(self.blocks_))

    def _scores(self, table: Table) -> NDArray:
        return self._shares(table).sum(axis=0)

    def _shares(self, table: Table) -> NDArray:
        terms, _ = one_hot(table)
        return block_shares(self.scorers_, terms.values, complete=terms.complete)

    def _expected_values(self, table: Table) -> NDArray:
        scores = self._scores(table)
        terms = np.full((len(scores), self.components_.shape[1]), np.nan)
        eigenvalues = self.block_eigenvalues_.values()
        for scorer, eigenvalue in zip(self.scorers_, eigenvalues, strict=True):
            spread = np.sqrt(eigenvalue) * self.scale_[scorer.columns]
            balanced = scores @ self.components_[:, scorer.columns]
            terms[:, scorer.columns] = scorer.mean + spread * balanced
        sources = self._term_sources()
        expected = terms[:, sources.searchsorted(np.arange(table.shape[1]))]
        for column in self.levels_:
            probabilities = terms[:, sources == column]
            if not np.isnan(probabilities).any():
                expected[:, column] = probabilities.argmax(axis=1)
        return expected

    def _unbalanced_loadings(self) -> NDArray:
        """Return the loadings without the blocks' weights: components x terms."""
        loadings = self.components_.copy()
        sources = self._term_sources()
        for name, columns in self.blocks_.items():
            loadings[:, np.isin(sources, columns)] *= (
                self.block_eigenvalues_[name] ** 0.5
            )
        return loadings

    def _term_patterns(self, sources: NDArray) -> NDArray:
        return self._unbalanced_loadings() * self.scale_

    def _split_blocks(self, table: Table) -> tuple[Blocks, Blocks]:
        blocks = resolve_blocks(self.blocks, table)
        passive = [] if self.supplementary is None else as_list(self.supplementary)
        if undeclared := [name for name in passive if name not in blocks]:
            blocks |= resolve_blocks(undeclared, table)
        if not isinstance(self.scale, Mapping):
            check_option(self.scale, "scale", (True, False))
        elif unknown := [name for name in self.scale if name not in blocks]:
            raise ValueError(
                f"scale= names {preview(unknown)}, which is no block. "
                + suggest(unknown[0], blocks)
            )
        active = {name: part for name, part in blocks.items() if name not in passive}
        if not active:
            raise ValueError(
                "Every block is supplementary: at least one must be active."
            )
        return active, {name: blocks[name] for name in passive}

    def _scaled(self, block: str) -> bool:
        if isinstance(self.scale, Mapping):
            return self.scale.get(block, True)
        return self.scale
