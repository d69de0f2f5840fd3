"""Multiple factor analysis on arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.completion import BlockScorer, BlockSpectrum, learn_scorers
from sklearn_omics._core.linalg import (
    Moments,
    Standardized,
    reciprocal,
    spectrum,
    split_with_fewest_rows,
    sum_signs,
)


class MFASolution(NamedTuple):
    """The axes, and what scores new rows on them."""

    eigenvalues: NDArray  # all the positive ones
    first_eigenvalues: NDArray  # of each block alone
    loadings: NDArray  # design columns x components, orthonormal
    scorers: list[BlockScorer]


def column_factors(
    moments: Moments, indicator: NDArray, n_variables: int, scale: bool
) -> NDArray:
    """Return what multiplies each centred column of one block.

    Gaps count as the mean, also in the SD. Beside numbers, a categorical variable
    weighs as in the factor analysis of mixed data.
    """
    varies = moments.std > 0
    factors = reciprocal(moments.std * np.sqrt(moments.observed)) if scale else varies
    if not indicator.any():
        return factors.astype(np.float64)
    divisor = n_variables if indicator.all() else 1
    frequencies = np.where(indicator & varies, moments.mean, 0)
    return np.where(indicator, reciprocal(np.sqrt(divisor * frequencies)), factors)


def solve_mfa(
    design: Standardized,
    columns: list[NDArray],
    n_components: Callable[[int], int],
) -> MFASolution:
    """Diagonalise the sum of the blocks' row products, each over its first eigenvalue.

    `n_components` maps the rank to the number of axes to keep.
    """
    blocks, compromise = [], 0.0
    for matrix in split_with_fewest_rows(design, columns):
        gram = matrix.gram()
        blocks.append(BlockSpectrum(matrix, *spectrum(gram)))
        compromise = compromise + gram / blocks[-1].eigenvalues[0]
    first_eigenvalues = np.array([block.eigenvalues[0] for block in blocks])
    eigenvalues, axes = spectrum(np.asarray(compromise))
    kept = slice(n_components(len(eigenvalues)))
    dual = axes[:, kept] / np.sqrt(eigenvalues[kept])

    duals = [dual / first for first in first_eigenvalues]
    scorers = learn_scorers(design, columns, blocks, duals)
    loadings = np.zeros((design.shape[1], dual.shape[1]))
    for scorer, first in zip(scorers, first_eigenvalues, strict=True):
        loadings[scorer.columns] = scorer.weights * np.sqrt(first)
    signs = sum_signs(loadings)
    scorers = [
        replace(
            scorer,
            predictors=scorer.predictors * signs,
            covariance=scorer.covariance * np.outer(signs, signs),
        )
        for scorer in scorers
    ]
    return MFASolution(eigenvalues, first_eigenvalues, loadings * signs, scorers)
