"""The labelled tables that describe a multiple factor analysis."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import one_hot
from sklearn_omics._core.completion import BlockScorer
from sklearn_omics._core.linalg import (
    Standardized,
    column_moments,
    reciprocal,
    spectrum,
    split_with_fewest_rows,
    sum_signs,
    with_fewest_rows,
)
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._mfa._scaling import column_factors


@dataclass(frozen=True)
class BlockData:
    """One block of the samples being described. Supplementary ones have no weights."""

    matrix: Standardized
    names: NDArray
    indicator: NDArray
    first_eigenvalue: float
    score_weights: NDArray | None = None

    @classmethod
    def fitted(
        cls,
        table: Table,
        weights: NDArray,
        scorer: BlockScorer,
        first_eigenvalue: float,
    ) -> BlockData:
        """Standardise an active block as in training."""
        terms, sources = one_hot(table)
        matrix = Standardized(terms.values, scorer.mean, scorer.factor, weights**0.5)
        indicator = ~table.is_numeric[sources]
        return cls(matrix, terms.names, indicator, first_eigenvalue, scorer.weights)

    @classmethod
    def of(cls, table: Table, weights: NDArray, scale: bool) -> BlockData:
        """Standardise a supplementary block on its own rows."""
        terms, sources = one_hot(table)
        moments = column_moments(terms.values, weights)
        indicator = ~table.is_numeric[sources]
        factor = column_factors(moments, indicator, table.shape[1], scale)
        matrix = Standardized(terms.values, moments.mean, factor, weights**0.5)
        first_eigenvalue = np.linalg.eigvalsh(with_fewest_rows(matrix).gram())[-1]
        return cls(matrix, terms.names, indicator, first_eigenvalue)


class MFATables:
    """Samples, features, blocks and categories on the axes of a fitted MFA.

    It comes from :meth:`MultipleFactorAnalysis.tables`. Each table is a DataFrame
    with one column an axis, unless it says otherwise. Contributions are percentages.
    Coordinates, cos2 and partial points of rows hold for any sample; the other tables
    describe the fit, and expect the training samples.

    Parameters
    ----------
    blocks : dict
        The standardised blocks, by name.
    shares : ndarray of shape (n_active_blocks, n_samples, n_components)
        Each active block's part of the scores.
    eigenvalues : Series
        The variance of each axis, by name.
    sample_weight : Series
        The weight of each sample, by id.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> X = make_multiomics(random_state=0).X
    >>> tables = MultipleFactorAnalysis(2).fit(X).tables(X)
    >>> tables.block_contributions.sum().round().tolist()
    [100.0, 100.0]
    """

    def __init__(
        self,
        blocks: dict[str, BlockData],
        shares: NDArray,
        eigenvalues: pd.Series,
        sample_weight: pd.Series,
    ) -> None:
        self._blocks = blocks
        self._active = {
            name: block
            for name, block in blocks.items()
            if block.score_weights is not None
        }
        self._partial, self._scores = len(shares) * shares, shares.sum(axis=0)
        self._axes, self._eigenvalues = eigenvalues.index, eigenvalues.to_numpy()
        self._samples = sample_weight.index
        self._total_weight = sample_weight.sum()
        self._weights = sample_weight.to_numpy() / self._total_weight

    def __repr__(self) -> str:
        tables = ", ".join(name for name in dir(type(self)) if name[0] != "_")
        return f"MFATables of {len(self._samples)} samples: {tables}"

    @cached_property
    def row_coordinates(self) -> pd.DataFrame:
        """The scores."""
        return self._table(self._scores, self._samples)

    @cached_property
    def row_contributions(self) -> pd.DataFrame:
        """Each sample's part in an axis's variance."""
        parts = self._weights[:, None] * self._scores**2 / self._eigenvalues
        return self._table(100 * parts, self._samples)

    @cached_property
    def row_cos2(self) -> pd.DataFrame:
        """The share of a sample's squared distance from the centre on each axis."""
        distances = sum(
            replace(block.matrix, row_factor=None).squared_norms(axis=1)
            / block.first_eigenvalue
            for block in self._active.values()
        )
        # Filled gaps can take the scores past the distance that was observed.
        distances = np.maximum(distances, np.square(self._scores).sum(axis=1))
        return self.row_coordinates**2 * reciprocal(distances)[:, None]

    @cached_property
    def partial_points(self) -> pd.DataFrame:
        """Each sample as each active block sees it; their mean is its score."""
        return self._partial_table(self._partial, self._samples, "sample")

    @cached_property
    def within_inertia(self) -> pd.DataFrame:
        """Each sample's part in the disagreement between the blocks."""
        spread = np.square(self._partial - self._scores).sum(axis=0)
        spread *= self._weights[:, None]
        return self._table(100 * spread * reciprocal(spread.sum(axis=0)), self._samples)

    @cached_property
    def inertia_ratio(self) -> pd.Series:
        """How far the blocks agree on each axis, from 0 to 1."""
        total = (self._weights @ self._partial**2).mean(axis=0)
        return pd.Series(self._eigenvalues / total, self._axes)

    @cached_property
    def feature_coordinates(self) -> pd.DataFrame:
        """The covariance of each numeric feature, as analysed, with each unit axis."""
        return self._by_term(self._covariances, categories=False)

    @cached_property
    def feature_correlations(self) -> pd.DataFrame:
        """The correlation of each numeric feature with each axis."""
        correlations = {
            name: self._covariances[name]
            * reciprocal(np.sqrt(block.matrix.squared_norms(axis=0)))[:, None]
            for name, block in self._blocks.items()
        }
        return self._by_term(correlations, categories=False)

    @cached_property
    def feature_cos2(self) -> pd.DataFrame:
        """The squared correlations."""
        return self.feature_correlations**2

    @cached_property
    def feature_contributions(self) -> pd.DataFrame:
        """Each active numeric feature's part in an axis."""
        return self._by_term(self._contributions, categories=False)

    @cached_property
    def block_eigenvalues(self) -> pd.Series:
        """The first eigenvalue of each block alone."""
        blocks = self._blocks.items()
        return pd.Series({name: block.first_eigenvalue for name, block in blocks})

    @cached_property
    def block_coordinates(self) -> pd.DataFrame:
        """How strongly each block carries each axis, from 0 to 1."""
        sums = [np.square(part).sum(axis=0) for part in self._covariances.values()]
        table = self._table(np.array(sums), list(self._blocks))
        return table.div(self.block_eigenvalues, axis=0)

    @cached_property
    def block_contributions(self) -> pd.DataFrame:
        """Each active block's part in an axis."""
        return 100 * self.block_coordinates.loc[list(self._active)] / self._eigenvalues

    @cached_property
    def block_cos2(self) -> pd.DataFrame:
        """The share of a block's structure that each axis shows."""
        return self.block_coordinates**2 / np.diag(self.lg)[:-1, None]

    @cached_property
    def block_correlations(self) -> pd.DataFrame:
        """The correlation of each active block's partial points with the scores."""
        covariances = self._weights @ (self._partial * self._scores)
        variances = (self._weights @ self._partial**2) * (
            self._weights @ self._scores**2
        )
        return self._table(covariances * reciprocal(variances**0.5), list(self._active))

    @cached_property
    def lg(self) -> pd.DataFrame:
        """Block by block: the structure shared. ``MFA`` is the compromise."""
        grams = [gram.ravel() for gram in self._grams.values()]
        compromise = sum(self._grams[name] for name in self._active)
        stacked = np.array([*grams, np.ravel(compromise) / self._eigenvalues[0]])
        names = [*self._blocks, "MFA"]
        return pd.DataFrame(stacked @ stacked.T, names, names)

    @cached_property
    def rv(self) -> pd.DataFrame:
        """Block by block: Lg scaled like a correlation, from 0 to 1."""
        lengths = np.sqrt(np.diag(self.lg))
        return self.lg / np.outer(lengths, lengths)

    @cached_property
    def partial_axes(self) -> pd.DataFrame:
        """The correlation of each block's own principal axes with the common ones."""
        return self._own_axes[0]

    @cached_property
    def partial_axes_contributions(self) -> pd.DataFrame:
        """The part of each active block's own axes in the common ones."""
        correlations, sizes = self._own_axes
        parts = (correlations**2 * sizes[:, None]).loc[list(self._active)]
        return 100 * parts / parts.sum()

    @cached_property
    def category_coordinates(self) -> pd.DataFrame:
        """The mean score of the samples in each category."""
        names, averaging, _ = self._categories
        return self._table(averaging @ self._scores, names)

    @cached_property
    def category_partial_points(self) -> pd.DataFrame:
        """The mean partial points of the samples in each category."""
        names, averaging, _ = self._categories
        return self._partial_table(averaging @ self._partial, names, "category")

    @cached_property
    def category_contributions(self) -> pd.DataFrame:
        """Each active category's part in an axis."""
        return self._by_term(self._contributions, categories=True)

    @cached_property
    def category_cos2(self) -> pd.DataFrame:
        """The share of a category's squared distance from the centre on each axis."""
        averaging = self._categories[1]
        distances = sum(
            np.square(
                replace(block.matrix, row_factor=None).transposed_dot(averaging.T)
            ).sum(axis=0)
            / block.first_eigenvalue
            for block in self._active.values()
        )
        return self.category_coordinates**2 * reciprocal(np.asarray(distances))[:, None]

    @cached_property
    def category_v_tests(self) -> pd.DataFrame:
        """Each category's coordinate as a z-score against random samples."""
        frequencies = self._categories[2]
        # Weights count as frequencies, unless they were given as shares of one.
        n_samples = (
            self._total_weight if self._total_weight > 1.5 else len(self._samples)
        )
        precision = (n_samples - 1) * frequencies * reciprocal(1 - frequencies)
        return self.category_coordinates * np.sqrt(
            precision[:, None] / self._eigenvalues
        )

    @cached_property
    def _unit_axes(self) -> NDArray:
        """The weighted eigenvectors: scores with gaps filled as in the fit."""
        scores = sum(
            block.matrix.dot(np.asarray(block.score_weights))
            for block in self._active.values()
        )
        return scores / np.sqrt(self._eigenvalues)

    @cached_property
    def _covariances(self) -> dict[str, NDArray]:
        return {
            name: block.matrix.transposed_dot(self._unit_axes)
            for name, block in self._blocks.items()
        }

    @cached_property
    def _contributions(self) -> dict[str, NDArray]:
        return {
            name: 100
            * np.square(np.asarray(block.score_weights))
            * block.first_eigenvalue
            for name, block in self._active.items()
        }

    @cached_property
    def _short(self) -> tuple[dict[str, Standardized], NDArray]:
        """The blocks and the unit axes, with no more rows than columns in all."""
        matrices = [block.matrix for block in self._blocks.values()]
        axes = self._unit_axes
        bounds = np.cumsum([matrix.shape[1] for matrix in matrices])
        if len(axes) > bounds[-1]:
            whole = np.hstack([*(matrix.dense() for matrix in matrices), axes])
            *matrices, short_axes = split_with_fewest_rows(
                Standardized.of(whole), np.split(np.arange(whole.shape[1]), bounds)
            )
            axes = short_axes.dense()
        return dict(zip(self._blocks, matrices, strict=True)), axes

    @cached_property
    def _grams(self) -> dict[str, NDArray]:
        return {
            name: matrix.gram() / self._blocks[name].first_eigenvalue
            for name, matrix in self._short[0].items()
        }

    @cached_property
    def _own_axes(self) -> tuple[pd.DataFrame, NDArray]:
        matrices, axes = self._short
        correlations, sizes = {}, []
        for name, gram in self._grams.items():
            eigenvalues, vectors = (
                part[..., : len(self._axes)] for part in spectrum(gram)
            )
            vectors = vectors * sum_signs(matrices[name].transposed_dot(vectors))
            correlations[name] = self._table(vectors.T @ axes, None)
            sizes.append(eigenvalues)
        return pd.concat(correlations, names=["block", "axis"]), np.concatenate(sizes)

    @cached_property
    def _categories(self) -> tuple[NDArray, NDArray, NDArray]:
        """Names, the matrix that averages over each one's samples, and frequencies."""
        blocks = self._blocks.values()
        names = np.concatenate([block.names[block.indicator] for block in blocks])
        members = np.hstack(
            [block.matrix.values[:, block.indicator] for block in blocks]
        )
        weights = np.nan_to_num(members.T) * self._weights
        frequencies = weights.sum(axis=1)
        seen = frequencies > 0
        return names[seen], weights[seen] / frequencies[seen, None], frequencies[seen]

    def _table(self, values: NDArray, index: object) -> pd.DataFrame:
        return pd.DataFrame(values, index, self._axes)

    def _partial_table(self, points: NDArray, rows: object, noun: str) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [rows, list(self._active)], names=[noun, "block"]
        )
        return self._table(points.swapaxes(0, 1).reshape(-1, len(self._axes)), index)

    def _by_term(self, values: dict[str, NDArray], categories: bool) -> pd.DataFrame:
        blocks = [self._blocks[name] for name in values]
        wanted = np.concatenate([block.indicator for block in blocks]) == categories
        names = np.concatenate([block.names for block in blocks])
        return self._table(np.vstack(list(values.values()))[wanted], names[wanted])
