"""Exact principal axes of a table of blocks, for MFA and MCA.

With the standardised, row-weighted blocks ``A_g`` and their divisors ``d_g``, the axes
are the leading eigenvectors of::

    K = sum_g A_g A_g' / d_g
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from sklearn_omics._core.linalg import Standardized, reciprocal
from sklearn_omics.decomposition._absent import complete_blocks
from sklearn_omics.decomposition._completion import (
    BlockScorer,
    BlockSpectrum,
    scorers_of_duals,
    scorers_of_weights,
)
from sklearn_omics.decomposition._spectra import (
    RANK_TOLERANCE,
    spectrum,
    split_with_fewest_rows,
)


class Axes(NamedTuple):
    """The axes, and what scores new rows on them."""

    eigenvalues: NDArray  # all the positive ones
    divisors: NDArray  # of each block's variance
    loadings: NDArray  # design columns x components, orthonormal
    scorers: list[BlockScorer]
    unpredicted: float = 0.0  # the variance of absent cells, which is in no eigenvalue

    def signed(self, signs: NDArray) -> Axes:
        """Return the axes with some reversed."""
        scorers = [
            replace(
                scorer,
                predictors=scorer.predictors * signs,
                covariance=scorer.covariance * np.outer(signs, signs),
            )
            for scorer in self.scorers
        ]
        return self._replace(loadings=self.loadings * signs, scorers=scorers)


def principal_axes(
    design: Standardized,
    columns: list[NDArray],
    n_components: Callable[[NDArray], int],
    *,
    absent: list[NDArray],
    balance: bool,
) -> Axes:
    """Diagonalise the sum of the blocks' row products.

    `n_components` maps the eigenvalues to the number of axes to keep. `absent` marks
    the rows that lack each block. `balance` divides each by its first eigenvalue.
    """
    if any(rows.any() for rows in absent):
        return _axes_with_absent_rows(design, columns, n_components, absent, balance)
    matrices = split_with_fewest_rows(design, columns)
    grams = [matrix.gram() for matrix in matrices]
    blocks = [
        _block_spectrum(matrix, gram)
        for matrix, gram in zip(matrices, grams, strict=True)
    ]
    divisors = np.array([block.eigenvalues[0] if balance else 1 for block in blocks])
    if len(blocks) == 1:
        eigenvalues = blocks[0].eigenvalues / divisors[0]
        vectors = blocks[0].vectors
    else:
        eigenvalues, vectors = spectrum(_compromise(grams, divisors))
    dual = _dual(eigenvalues, vectors, n_components(eigenvalues))
    duals = [dual / divisor for divisor in divisors]
    scorers = scorers_of_duals(design, columns, blocks, duals)
    return _gathered(design, eigenvalues, divisors, scorers)


def _block_spectrum(matrix: Standardized, gram: NDArray) -> BlockSpectrum:
    """Diagonalise a block's row products, through its columns if they are fewer."""
    if matrix.shape[0] <= matrix.shape[1]:
        return BlockSpectrum(matrix, *spectrum(gram))
    eigenvalues, axes = spectrum(matrix.cross_product())
    return BlockSpectrum(matrix, eigenvalues, matrix.dot(axes / np.sqrt(eigenvalues)))


def _axes_with_absent_rows(
    design: Standardized,
    columns: list[NDArray],
    n_components: Callable[[NDArray], int],
    absent: list[NDArray],
    balance: bool,
) -> Axes:
    """Find the axes of the completed blocks, and the scorers from what was observed."""
    matrices = [design.take(positions) for positions in columns]
    completed = complete_blocks(matrices, absent)
    mean = design.mean.copy()
    for number, block in completed.items():
        matrices[number] = block.matrix
        positions = columns[number]
        mean[positions] += block.shift * reciprocal(design.factor[positions])
    matrices = shortened_together(matrices)
    grams = [matrix.gram() for matrix in matrices]
    divisors = np.ones(len(grams))
    for number, gram in enumerate(grams if balance else []):
        if number in completed:
            divisors[number] = completed[number].first_eigenvalue
        else:
            divisors[number] = np.linalg.eigvalsh(gram)[-1]
    eigenvalues, vectors = spectrum(_compromise(grams, divisors))
    dual = _dual(eigenvalues, vectors, n_components(eigenvalues))
    weights = np.zeros((design.shape[1], dual.shape[1]))
    for positions, matrix, divisor in zip(columns, matrices, divisors, strict=True):
        weights[positions] = matrix.transposed_dot(dual / divisor)
    scorers = scorers_of_weights(replace(design, mean=mean), columns, weights, absent)
    axes = _gathered(design, eigenvalues, divisors, scorers)
    lost = [block.unpredicted / divisors[number] for number, block in completed.items()]
    return axes._replace(unpredicted=sum(lost))


def shortened_together(matrices: list[Standardized]) -> list[Standardized]:
    """Return matrices with the same column products, and no more rows than columns."""
    bounds = np.cumsum([matrix.shape[1] for matrix in matrices])
    if matrices[0].shape[0] <= bounds[-1]:
        return matrices
    whole = Standardized.of(np.hstack([matrix.dense() for matrix in matrices]))
    return split_with_fewest_rows(whole, np.split(np.arange(bounds[-1]), bounds[:-1]))


def leading_axes(gram: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return what `spectrum` does, but only the first few, which is quicker."""
    size = len(gram)
    wanted = max(size - count, 0), size - 1
    eigenvalues, vectors = eigh(gram, subset_by_index=wanted, check_finite=False)
    rank = np.count_nonzero(eigenvalues > RANK_TOLERANCE * eigenvalues[-1])
    return eigenvalues[::-1][:rank], vectors[:, ::-1][:, :rank]


def _compromise(grams: list[NDArray], divisors: NDArray) -> NDArray:
    return np.asarray(sum(map(np.divide, grams, divisors)))


def _dual(eigenvalues: NDArray, vectors: NDArray, n_components: int) -> NDArray:
    """Return what a balanced block's transpose multiplies to give its loadings."""
    return vectors[:, :n_components] / np.sqrt(eigenvalues[:n_components])


def _gathered(
    design: Standardized,
    eigenvalues: NDArray,
    divisors: NDArray,
    scorers: list[BlockScorer],
) -> Axes:
    loadings = np.zeros((design.shape[1], scorers[0].weights.shape[1]))
    for scorer, divisor in zip(scorers, divisors, strict=True):
        loadings[scorer.columns] = scorer.weights * np.sqrt(divisor)
    return Axes(eigenvalues, divisors, loadings, scorers)
