"""The labelled tables that describe a multiple factor analysis."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.linalg import (
    Standardized,
    reciprocal,
    sum_signs,
)
from sklearn_omics._core.weights import SampleWeights
from sklearn_omics.decomposition._absent import (
    CompletedBlock,
    centred_on_present,
    complete_blocks,
)
from sklearn_omics.decomposition._axes import leading_axes, shortened_together
from sklearn_omics.decomposition._mfa._blocks import BlockData
from sklearn_omics.decomposition._v_tests import (
    effective_patients,
    held_to_level,
    indicator_correlations,
    standard_scores,
    v_tests,
)


class _Categories(NamedTuple):
    """The categories that some sample has."""

    names: pd.Index
    averaging: NDArray  # categories x samples: takes each one's weighted mean
    frequencies: NDArray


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
    eigenvalues : ndarray of shape (n_components,)
        The variance of each axis.
    axes : Index
        The names of the axes.
    weights : named tuple
        Each sample's share of the weight, and the patients that the weights count.
    samples : Index
        The ids of the samples.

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
        *,
        eigenvalues: NDArray,
        axes: pd.Index,
        weights: SampleWeights,
        samples: pd.Index,
    ) -> None:
        self._blocks = blocks
        self._active = {
            name: block
            for name, block in blocks.items()
            if block.score_weights is not None
        }
        self._block_names = pd.Index(list(blocks), dtype=object)
        self._active_names = self._block_names[: len(self._active)]
        self._partial = len(shares) * shares
        self._scores = shares.sum(axis=0)
        self._axes = axes
        self._eigenvalues = eigenvalues
        self._samples = samples
        self._weighing = weights
        self._weights = weights.shares

    def __repr__(self) -> str:
        tables = ", ".join(name for name in dir(type(self)) if name[0] != "_")
        return f"MFATables of {len(self._samples)} samples: {tables}"

    @cached_property
    def row_coordinates(self) -> pd.DataFrame:
        """The scores."""
        return self._table(self._scores.copy(), self._samples)

    @cached_property
    def row_contributions(self) -> pd.DataFrame:
        """Each sample's part in an axis's variance."""
        shares = self._weights[:, None] * self._scores**2 / self._eigenvalues
        return self._table(100 * shares, self._samples)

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
        correlations = {name: self._correlations(name) for name in self._blocks}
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
        return pd.Series(self._first_eigenvalues)

    @cached_property
    def block_coordinates(self) -> pd.DataFrame:
        """How strongly each block carries each axis, from 0 to 1."""
        return self._table(self._block_coordinates.copy(), self._block_names)

    @cached_property
    def block_contributions(self) -> pd.DataFrame:
        """Each active block's part in an axis."""
        coordinates = self._block_coordinates[: len(self._active)]
        return self._table(100 * coordinates / self._eigenvalues, self._active_names)

    @cached_property
    def block_cos2(self) -> pd.DataFrame:
        """The share of a block's structure that each axis shows."""
        return self.block_coordinates**2 / np.diag(self.lg)[:-1, None]

    @cached_property
    def block_correlations(self) -> pd.DataFrame:
        """The correlation of each active block's partial points with the scores."""
        covariances = self._weights @ (self._partial * self._scores)
        variances = self._weights @ self._partial**2
        variances *= self._weights @ self._scores**2
        return self._table(covariances * reciprocal(variances**0.5), self._active_names)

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
        """Block by block: Lg scaled like a correlation, from 0 to 1.

        Two blocks are compared in the samples that have both, since a block that is
        predicted from the other would agree with it too well.
        """
        lengths = np.sqrt(np.diag(self.lg))
        rv = self.lg / np.outer(lengths, lengths)
        for first, second in combinations(self._blocks, 2):
            if first in self._completed or second in self._completed:
                observed = _observed_rv(self._blocks[first], self._blocks[second])
                rv.loc[first, second] = rv.loc[second, first] = observed
        return rv

    @cached_property
    def partial_axes(self) -> pd.DataFrame:
        """The correlation of each block's own principal axes with the common ones."""
        return self._own_axes[0]

    @cached_property
    def partial_axes_contributions(self) -> pd.DataFrame:
        """The part of each active block's own axes in the common ones."""
        correlations, sizes = self._own_axes
        inertia = (correlations**2 * sizes[:, None]).loc[list(self._active)]
        return 100 * inertia / inertia.sum()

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
        averaging = self._categories.averaging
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
        """Each category's mean score as a z-score against random samples.

        It is only a test for supplementary categories.
        """
        names, averaging, frequencies = self._categories
        standard = standard_scores(self._scores, self._weights)
        n_patients = effective_patients(self._weighing, self._samples, standard)
        correlations = indicator_correlations(averaging @ standard, frequencies)
        tests = v_tests(correlations, n_patients)
        active = [block.names[block.is_category] for block in self._active.values()]
        added = ~names.isin(np.concatenate(active))
        tests[added] = held_to_level(
            tests[added], frequencies[added], standard, self._weights, n_patients
        )
        return self._table(tests, names)

    @cached_property
    def _completed(self) -> dict[str, CompletedBlock]:
        """The blocks that some samples lack, completed as in the fit."""
        absent = [block.absent for block in self._blocks.values()]
        if not any(rows.any() for rows in absent):
            return {}
        matrices = [block.matrix for block in self._blocks.values()]
        completed = complete_blocks(matrices, absent, len(self._active))
        return {self._block_names[number]: completed[number] for number in completed}

    @cached_property
    def _matrices(self) -> dict[str, Standardized]:
        blocks = self._blocks | self._completed
        return {name: block.matrix for name, block in blocks.items()}

    @cached_property
    def _first_eigenvalues(self) -> dict[str, float]:
        """Those of the fit for the active blocks, and of these samples for the rest."""
        blocks = self._blocks | self._completed | self._active
        return {name: block.first_eigenvalue for name, block in blocks.items()}

    @cached_property
    def _unit_axes(self) -> NDArray:
        """The weighted eigenvectors: scores with gaps filled as in the fit."""
        blocks = self._active.items()
        if all(block.matrix.complete for _, block in blocks):
            scores = self._scores * np.sqrt(self._weights)[:, None]
        else:
            scores = sum(
                self._matrices[name].dot(np.asarray(block.score_weights))
                for name, block in blocks
            )
        return scores / np.sqrt(self._eigenvalues)

    @cached_property
    def _covariances(self) -> dict[str, NDArray]:
        return {
            name: matrix.transposed_dot(self._unit_axes)
            for name, matrix in self._matrices.items()
        }

    def _correlations(self, name: str) -> NDArray:
        """Correlate a block's terms with the axes, over the samples that have it."""
        block = self._blocks[name]
        matrix = block.matrix
        covariances = self._covariances[name]
        if block.absent.any():
            matrix = centred_on_present(matrix, block.absent)
            root = np.asarray(matrix.row_factor)
            axes = standard_scores(self._scores, root**2) * root[:, None]
            covariances = matrix.transposed_dot(axes)
        return covariances * reciprocal(np.sqrt(matrix.squared_norms(axis=0)))[:, None]

    @cached_property
    def _block_coordinates(self) -> NDArray:
        return np.array(
            [
                np.square(self._covariances[name]).sum(axis=0) / eigenvalue
                for name, eigenvalue in self._first_eigenvalues.items()
            ]
        )

    @cached_property
    def _contributions(self) -> dict[str, NDArray]:
        return {
            name: 100 * block.first_eigenvalue * np.asarray(block.score_weights) ** 2
            for name, block in self._active.items()
        }

    @cached_property
    def _short(self) -> tuple[dict[str, Standardized], NDArray]:
        """The blocks and the unit axes, with no more rows than columns in all."""
        *matrices, axes = shortened_together(
            [*self._matrices.values(), Standardized.of(self._unit_axes)]
        )
        return dict(zip(self._blocks, matrices, strict=True)), axes.dense()

    @cached_property
    def _grams(self) -> dict[str, NDArray]:
        return {
            name: matrix.gram() / self._first_eigenvalues[name]
            for name, matrix in self._short[0].items()
        }

    @cached_property
    def _own_axes(self) -> tuple[pd.DataFrame, NDArray]:
        """The correlations of the blocks' own axes, and those axes' eigenvalues."""
        matrices, axes = self._short
        correlations = []
        sizes = []
        for name, gram in self._grams.items():
            eigenvalues, vectors = leading_axes(gram, len(self._axes))
            vectors = vectors * sum_signs(matrices[name].transposed_dot(vectors))
            correlations.append(vectors.T @ axes)
            sizes.append(eigenvalues)
        counts = [len(eigenvalues) for eigenvalues in sizes]
        index = pd.MultiIndex(
            levels=[self._block_names, pd.RangeIndex(max(counts))],
            codes=[
                np.arange(len(counts)).repeat(counts),
                np.concatenate([np.arange(count) for count in counts]),
            ],
            names=["block", "axis"],
            verify_integrity=False,
        )
        return self._table(np.vstack(correlations), index), np.concatenate(sizes)

    @cached_property
    def _categories(self) -> _Categories:
        blocks = self._blocks.values()
        names = np.concatenate([block.names[block.is_category] for block in blocks])
        members = np.hstack(
            [block.matrix.values[:, block.is_category] for block in blocks]
        )
        weights = np.nan_to_num(members.T) * self._weights
        frequencies = weights.sum(axis=1)
        seen = frequencies > 0
        averaging = weights[seen] / frequencies[seen, None]
        return _Categories(
            pd.Index(names[seen], dtype=object), averaging, frequencies[seen]
        )

    def _table(self, values: NDArray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values, index, self._axes, copy=False)

    def _partial_table(
        self, points: NDArray, rows: pd.Index, noun: str
    ) -> pd.DataFrame:
        n_blocks, n_rows, n_axes = points.shape
        # MultiIndex.from_product takes longer than a small fit.
        codes = np.arange(n_rows)
        labels = rows
        if not rows.is_unique:
            codes, labels = rows.factorize()
        index = pd.MultiIndex(
            levels=[labels, self._active_names],
            codes=[codes.repeat(n_blocks), np.tile(np.arange(n_blocks), n_rows)],
            names=[noun, "block"],
            verify_integrity=False,
        )
        return self._table(points.swapaxes(0, 1).reshape(-1, n_axes).copy(), index)

    def _by_term(self, values: dict[str, NDArray], categories: bool) -> pd.DataFrame:
        blocks = [self._blocks[name] for name in values]
        wanted = np.concatenate([block.is_category for block in blocks]) == categories
        names = np.concatenate([block.names for block in blocks])[wanted]
        cells = np.vstack(list(values.values()))[wanted]
        return self._table(cells, pd.Index(names, dtype=object))


def _observed_rv(first: BlockData, second: BlockData) -> float:
    """Return the RV coefficient over the samples that have both blocks."""
    absent = first.absent | second.absent
    if np.count_nonzero(~absent) < 3:
        return np.nan
    matrices = [centred_on_present(block.matrix, absent) for block in (first, second)]
    one, other = (matrix.gram() for matrix in shortened_together(matrices))
    length = np.linalg.norm(one) * np.linalg.norm(other)
    return float(np.vdot(one, other) / length) if length else np.nan
