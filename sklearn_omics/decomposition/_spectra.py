"""Eigenpairs of a table's products, through whichever side of it is shorter."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf

from sklearn_omics._core.linalg import Standardized, reciprocal

# Squaring a table leaves eigenvalues below this share of the first to rounding.
RANK_TOLERANCE = 1e-12


def with_fewest_rows(matrix: Standardized) -> Standardized:
    """Return a matrix with the same column products, and no more rows than columns.

    Code written for wide tables then serves tall ones too.
    """
    if matrix.shape[0] <= matrix.shape[1]:
        return matrix
    products = matrix.cross_product()
    # Pivoting judges each column against the largest, so they are made equal first.
    lengths = np.sqrt(products.diagonal())
    products *= np.outer(reciprocal(lengths), reciprocal(lengths))
    factor, pivots, rank, _ = dpstrf(products, overwrite_a=True)
    rows = np.triu(factor[: max(rank, 1)])[:, pivots.argsort()]
    return Standardized.of(rows * lengths)


def split_with_fewest_rows(
    matrix: Standardized, columns: list[NDArray]
) -> list[Standardized]:
    """Cut a matrix into blocks of columns, shortened together if they are tall."""
    bounds = np.cumsum([len(positions) for positions in columns])
    if matrix.shape[0] > bounds[-1]:
        matrix = with_fewest_rows(matrix.take(np.concatenate(columns)))
        columns = np.split(np.arange(bounds[-1]), bounds[:-1])
    return [matrix.take(positions) for positions in columns]


def spectrum(
    gram: NDArray, tolerance: float = RANK_TOLERANCE
) -> tuple[NDArray, NDArray]:
    """Return the positive eigenvalues, decreasing, and their vectors in columns."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    rank = np.count_nonzero(eigenvalues > tolerance * eigenvalues.max(initial=0))
    return eigenvalues[::-1][:rank], vectors[:, ::-1][:, :rank]
