"""Training samples that lack a whole block.

Filling such a block with its means would put those samples at its centre, whatever
their other blocks say. The gap between the blocks then becomes an axis of its own. So
the block is predicted from the others instead, by ridge regression.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized, chunks, reciprocal
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._completion import (
    on_rows,
    present_rows,
    ridge_coefficients,
)
from sklearn_omics.decomposition._spectra import spectrum

_MAX_PREDICTED_AXES = 30  # a block's later axes are noise that nothing predicts
_TIMES_CHANCE = 10


class CompletedBlock(NamedTuple):
    """A standardised block with a row for every sample."""

    matrix: Standardized
    shift: NDArray  # of its standardised means, once the absent rows are counted
    first_eigenvalue: float


def absent_rows(block: Table) -> NDArray[np.bool_]:
    """Mark the samples that lack a block, unless scattered gaps explain as many."""
    n_samples, n_features = block.shape
    nobody = np.zeros(n_samples, dtype=bool)
    if block.complete or n_features < 2:
        return nobody
    absent = ~present_rows(block.values)
    if absent.all() or not absent.any():
        return nobody
    gap_rate = np.isnan(block.values[~absent, :100]).mean()
    by_chance = n_samples * gap_rate**n_features
    return absent if absent.sum() > _TIMES_CHANCE * by_chance else nobody


def complete_blocks(
    blocks: list[Standardized], absent: list[NDArray], n_sources: int | None = None
) -> dict[int, CompletedBlock]:
    """Complete each block that has absent rows; return those, by their number.

    The first `n_sources` blocks, by default all, take part in the predictions.
    """
    axes = [
        _principal_scores(on_rows(block, ~rows))
        for block, rows in zip(blocks, absent, strict=True)
    ]
    balanced = [
        scores * reciprocal(np.sqrt(eigenvalues[:1]))
        for eigenvalues, scores in axes[:n_sources]
    ]
    completed = {}
    for number, (block, rows) in enumerate(zip(blocks, absent, strict=True)):
        eigenvalues, scores = axes[number]
        if rows.any() and len(eigenvalues):
            others = balanced[:number] + balanced[number + 1 :]
            sources = np.hstack([np.empty((len(rows), 0)), *others])
            completed[number] = _complete(block, rows, eigenvalues, scores, sources)
    return completed


def _principal_scores(block: Standardized) -> tuple[NDArray, NDArray]:
    """Return a weighted block's eigenvalues, and its rows' unweighted scores."""
    if block.shape[0] <= block.shape[1]:
        eigenvalues, vectors = spectrum(block.gram())
        unweighting = reciprocal(np.asarray(block.row_factor))[:, None]
        return eigenvalues, vectors * np.sqrt(eigenvalues) * unweighting
    eigenvalues, axes = spectrum(block.cross_product())
    return eigenvalues, replace(block, row_factor=None).dot(axes)


def _complete(
    block: Standardized,
    absent: NDArray[np.bool_],
    eigenvalues: NDArray,
    scores: NDArray,
    sources: NDArray,
) -> CompletedBlock:
    """Predict a block's leading `scores` from `sources`, and rebuild absent rows."""
    observed = on_rows(block, ~absent)
    row_factor = np.asarray(observed.row_factor)
    scores = scores[:, :_MAX_PREDICTED_AXES]
    sources = sources - row_factor**2 @ sources
    weighted = replace(Standardized.of(sources), row_factor=row_factor)
    predicted = sources[absent] @ ridge_coefficients(weighted, scores)[0]
    dual = scores * row_factor[:, None] / eigenvalues[:_MAX_PREDICTED_AXES]
    loadings = observed.transposed_dot(dual)

    unweighted = replace(block, row_factor=None)
    values = np.empty(block.shape, dtype=block.values.dtype)
    for columns in chunks(*block.shape[::-1]):
        values[:, columns] = unweighted.dense(columns=columns)
        values[absent, columns] = predicted @ loadings[columns].T
    # Who lacks a block may depend on the tumour, which moves the block's means.
    shift = loadings @ (np.asarray(block.row_factor)[absent] ** 2 @ predicted)
    matrix = Standardized(values, shift, np.ones(len(shift)), block.row_factor, True)
    # Predictions are shrunken, which must not raise the block's weight. Yet the absent
    # samples may also vary more than the others, and then the block must not dominate.
    scores = scores.copy()
    scores[absent] = predicted
    weights = np.asarray(block.row_factor) ** 2
    covariance = np.cov(scores, rowvar=False, aweights=weights, ddof=0)
    of_all = np.linalg.eigvalsh(np.atleast_2d(covariance))[-1]
    return CompletedBlock(matrix, shift, float(max(eigenvalues[0], of_all)))
