"""Training samples that lack a whole block, or share a large gap in it.

Filling such a block with its means would put those samples at its centre, whatever
their other blocks say. The gap between the blocks then becomes an axis of its own. So
the block is predicted from what those samples have instead, by ridge regression.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import (
    Standardized,
    chunks,
    column_moments,
    gapped_columns,
    reciprocal,
)
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._completion import (
    on_rows,
    present_rows,
    ridge_coefficients,
)
from sklearn_omics.decomposition._spectra import spectrum

_MAX_PREDICTED_AXES = 30  # a block's later axes are noise that nothing predicts
_TIMES_CHANCE = 10
# A gap is shared if this many samples lack the same columns, and these are many.
_MIN_GROUP = 3
_MIN_PART = 0.1
_MIN_PART_COLUMNS = 10


class CompletedBlock(NamedTuple):
    """A standardised block with a row for every sample."""

    matrix: Standardized
    shift: NDArray  # of its standardised means, once the absent rows are counted
    first_eigenvalue: float
    unpredicted: float  # the variance that the absent rows would have had on top


class Absence(NamedTuple):
    """Who lacks a block, or a part of it, beyond what scattered gaps explain."""

    whole: NDArray[np.bool_]  # the samples that lack all of it
    rows: NDArray[np.bool_]  # those, and the samples that lack the part
    part: NDArray[np.bool_]  # the columns, such as the CpGs that an older array lacks

    @classmethod
    def of(cls, block: Table) -> Absence:
        """Find them in a block of training samples."""
        n_samples, n_features = block.shape
        nobody = np.zeros(n_samples, dtype=bool)
        nothing = np.zeros(n_features, dtype=bool)
        if block.complete or n_features < 2:
            return cls(nobody, nobody, nothing)
        is_empty = ~present_rows(block.values)
        if is_empty.all():
            return cls(nobody, nobody, nothing)
        gap_rate = np.isnan(block.values[~is_empty, :100]).mean()
        by_chance = n_samples * gap_rate**n_features
        whole = is_empty if is_empty.sum() > _TIMES_CHANCE * by_chance else nobody
        partial, part = _shared_gap(block.values, ~is_empty) or (nobody, nothing)
        return cls(whole, whole | partial, part)

    def present_shares(self, weights: NDArray) -> NDArray:
        """Return for each column the weight of the samples that it was measured in."""
        return 1 - np.where(self.part, weights @ self.rows, weights @ self.whole)


def _shared_gap(
    values: NDArray, present: NDArray[np.bool_]
) -> tuple[NDArray, NDArray] | None:
    """Mark several samples that all lack the same large part of a block, and it."""
    least = max(_MIN_PART * values.shape[1], _MIN_PART_COLUMNS)
    if present.sum() < 2 * _MIN_GROUP or len(gapped_columns(values)) < least:
        return None
    runs = list(chunks(*values.shape[::-1]))
    n_gaps = np.sum([np.isnan(values[:, run]).sum(axis=1) for run in runs], axis=0)
    few, many = np.sort(n_gaps[present])[[_MIN_GROUP - 1, -_MIN_GROUP]]
    if many - few < least:
        return None
    suspects = present & (n_gaps > (few + many) / 2)
    others = present & ~suspects
    part = np.empty(values.shape[1], dtype=bool)
    for run in runs:
        missing = np.isnan(values[:, run])
        part[run] = missing[suspects].mean(axis=0) - missing[others].mean(axis=0) > 0.5
    if part.sum() < least:
        return None
    rows = present.copy()
    for run in runs:
        rows &= np.isnan(values[:, run][:, part[run]]).all(axis=1)
    return (rows, part) if rows.sum() >= _MIN_GROUP else None


def complete_blocks(
    blocks: list[Standardized], absent: list[NDArray], n_sources: int | None = None
) -> dict[int, CompletedBlock]:
    """Complete each block that has absent rows; return those, by their number.

    The first `n_sources` blocks, by default all, take part in the predictions.
    """
    observed = list(map(centred_on_present, blocks, absent))
    axes = [_principal_scores(block) for block in observed]
    balanced = [
        scores * reciprocal(np.sqrt(eigenvalues[:1]))
        for eigenvalues, scores in axes[:n_sources]
    ]
    completed = {}
    for number, (block, rows) in enumerate(zip(blocks, absent, strict=True)):
        if rows.any() and len(axes[number][0]):
            others = balanced[:number] + balanced[number + 1 :]
            sources = np.hstack([np.empty((len(rows), 0)), *others])
            completed[number] = _complete(
                block, observed[number], rows, axes[number], sources
            )
    return completed


def centred_on_present(block: Standardized, absent: NDArray) -> Standardized:
    """Weigh only the samples that have a block, and centre it on them."""
    present = on_rows(block, ~absent)
    if not absent.any():
        return present
    weights = np.asarray(present.row_factor) ** 2
    return replace(present, mean=column_moments(block.values, weights).mean)


def _principal_scores(block: Standardized) -> tuple[NDArray, NDArray]:
    """Return a weighted block's eigenvalues, and its rows' unweighted scores."""
    if block.shape[0] <= block.shape[1]:
        eigenvalues, vectors = spectrum(block.gram())
        unweighting = reciprocal(np.asarray(block.row_factor))[:, None]
        return eigenvalues, vectors * np.sqrt(eigenvalues) * unweighting
    eigenvalues, axes = spectrum(block.cross_product())
    return eigenvalues, replace(block, row_factor=None).dot(axes)


def _predict(
    observed: Standardized, absent: NDArray, scores: NDArray, sources: NDArray
) -> NDArray:
    """Predict the absent rows' scores from `sources`, and from any cells they have."""
    row_factor = np.asarray(observed.row_factor)

    def regress(predictors: NDArray, rows: NDArray) -> NDArray:
        centred = predictors - row_factor**2 @ predictors
        weighted = replace(Standardized.of(centred), row_factor=row_factor)
        return centred[rows] @ ridge_coefficients(weighted, scores)[0]

    predicted = regress(sources, absent)
    partial = absent & present_rows(observed.values)
    n_measured = (~np.isnan(observed.values[partial])).sum(axis=0)
    measured = np.flatnonzero(n_measured > partial.sum() / 2)
    if len(measured):
        rest = replace(observed.take(measured), row_factor=None)
        eigenvalues, of_rest = _principal_scores(on_rows(rest, partial | ~absent))
        of_rest *= reciprocal(np.sqrt(eigenvalues[:1]))
        predicted[partial[absent]] = regress(np.hstack([sources, of_rest]), partial)
    return predicted


def _complete(
    block: Standardized,
    observed: Standardized,
    absent: NDArray[np.bool_],
    axes: tuple[NDArray, NDArray],
    sources: NDArray,
) -> CompletedBlock:
    """Predict a block's leading scores, and rebuild the gaps of its absent rows."""
    eigenvalues = axes[0][:_MAX_PREDICTED_AXES]
    scores = axes[1][:, :_MAX_PREDICTED_AXES]
    predicted = _predict(observed, absent, scores, sources)
    dual = scores * np.asarray(observed.row_factor)[:, None] / eigenvalues
    loadings = observed.transposed_dot(dual)

    unweighted = replace(observed, row_factor=None)
    values = np.empty(block.shape, dtype=block.values.dtype)
    for columns in chunks(*block.shape[::-1]):
        piece = unweighted.dense(columns=columns)
        is_gap = np.isnan(block.values[absent, columns])
        piece[absent] += is_gap * (predicted @ loadings[columns].T)
        values[:, columns] = piece
    # Who lacks a block may depend on the tumour, which moves the block's means.
    weights = np.asarray(block.row_factor) ** 2
    mean = column_moments(values, weights, complete=True).mean
    shift = mean + (observed.mean - block.mean) * block.factor
    matrix = Standardized(values, mean, np.ones(len(shift)), block.row_factor, True)
    # Predictions are shrunken, which must not raise the block's weight. Yet the absent
    # samples may also vary more than the others, and then the block must not dominate.
    scores = scores.copy()
    scores[absent] = predicted
    covariance = np.cov(scores, rowvar=False, aweights=weights, ddof=0)
    of_all = np.linalg.eigvalsh(np.atleast_2d(covariance))[-1]
    unpredicted = axes[0].sum() - matrix.squared_norms(axis=0).sum()
    return CompletedBlock(
        matrix, shift, float(max(eigenvalues[0], of_all)), float(max(unpredicted, 0))
    )
