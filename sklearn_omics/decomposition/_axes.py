"""Exact principal axes of a table of blocks, for MFA and MCA."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.completion import BlockScorer, BlockSpectrum, scorers_of_duals
from sklearn_omics._core.linalg import Standardized, spectrum, split_with_fewest_rows


class Axes(NamedTuple):
    """The axes, and what scores new rows on them."""

    eigenvalues: NDArray  # all the positive ones
    divisors: NDArray  # of each block's variance
    loadings: NDArray  # design columns x components, orthonormal
    scorers: list[BlockScorer]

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
    balance: bool,
) -> Axes:
    """Diagonalise the sum of the blocks' row products.

    `balance` divides each block by its first eigenvalue. `n_components` maps the
    eigenvalues to the number of axes to keep.
    """
    blocks, divisors, compromise = [], [], 0.0
    for matrix in split_with_fewest_rows(design, columns):
        gram = matrix.gram()
        blocks.append(BlockSpectrum(matrix, *spectrum(gram)))
        divisors.append(blocks[-1].eigenvalues[0] if balance else 1.0)
        compromise = compromise + gram / divisors[-1]
    if len(blocks) == 1:
        eigenvalues, axes = blocks[0].eigenvalues / divisors[0], blocks[0].vectors
    else:
        eigenvalues, axes = spectrum(np.asarray(compromise))
    kept = slice(n_components(eigenvalues))
    dual = axes[:, kept] / np.sqrt(eigenvalues[kept])

    scorers = scorers_of_duals(
        design, columns, blocks, [dual / one for one in divisors]
    )
    loadings = np.zeros((design.shape[1], dual.shape[1]))
    for scorer, divisor in zip(scorers, divisors, strict=True):
        loadings[scorer.columns] = scorer.weights * np.sqrt(divisor)
    return Axes(eigenvalues, np.array(divisors), loadings, scorers)
