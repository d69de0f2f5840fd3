"""Scores that are linear in the features, estimated for rows with gaps.

Each score is a sum of one share a block. Within a block, missing features are filled
from the span of the block's weights. What the block itself leaves open, up to all of
it, is predicted from the other blocks by ridge regression.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import (
    Standardized,
    as_slice,
    group_equal_rows,
    spectrum,
    split_with_fewest_rows,
)

_BATCH_CELLS = 2**22
_MAX_BLOCKS = 10
_RELATIVE_PENALTIES = np.geomspace(1e-2, 1e3, 16)


class BlockSpectrum(NamedTuple):
    """A standardised training block, and the eigenpairs of its rows' products."""

    matrix: Standardized
    eigenvalues: NDArray
    vectors: NDArray

    @classmethod
    def of(cls, matrix: Standardized) -> BlockSpectrum:
        """Decompose a block."""
        return cls(matrix, *spectrum(matrix.gram()))

    def times_gram(self, right: NDArray) -> NDArray:
        """Multiply the rows' products by a matrix."""
        return self.vectors @ (self.eigenvalues[:, None] * (self.vectors.T @ right))


@dataclass(frozen=True)
class BlockScorer:
    """What one block knows about every block's share of the scores."""

    own: int  # its place among the blocks
    columns: NDArray
    mean: NDArray
    factor: NDArray
    predictors: NDArray  # features x blocks x components; its own weights among them
    errors: NDArray  # of its prediction of each block's share
    covariance: NDArray  # of its own share
    noise: float  # variance of a feature outside the span of its weights

    @property
    def weights(self) -> NDArray:
        """Return what turns its standardised features into its share."""
        return self.predictors[:, self.own]


def _learn_ridges(
    block: BlockSpectrum, shares: NDArray, n_samples: int
) -> tuple[NDArray, NDArray]:
    """Return dual ridge coefficients for `shares` (rows x blocks x components).

    Each share gets its own penalty, by generalised cross-validation. The second
    result is the error that this leaves in each block.
    """
    targets = shares.reshape(len(shares), -1)
    projected = block.vectors.T @ targets
    eigenvalues = block.eigenvalues
    penalties = _RELATIVE_PENALTIES * eigenvalues.sum() / n_samples
    fitted = eigenvalues / (eigenvalues + penalties[:, None])
    unreachable = np.maximum(np.square(targets).sum(0) - np.square(projected).sum(0), 0)
    residual = unreachable + np.square(1 - fitted) @ np.square(projected)
    freedom = np.maximum(1 - (1 + fitted.sum(axis=1)) / n_samples, 1e-6)
    errors = residual / freedom[:, None] ** 2
    best = penalties[errors.argmin(axis=0)]
    dual = block.vectors @ (projected / (eigenvalues[:, None] + best))
    by_block = errors.min(axis=0).reshape(shares.shape[1:]).sum(axis=1)
    return dual.reshape(shares.shape), by_block


def learn_scorers(
    design: Standardized,
    columns: list[NDArray],
    blocks: list[BlockSpectrum],
    duals: list[NDArray],
) -> list[BlockScorer]:
    """Learn each block's scorer; its weights are its transpose times its dual."""
    shares = np.stack(
        [block.times_gram(dual) for block, dual in zip(blocks, duals, strict=True)], 1
    )
    scorers = []
    for own, (positions, block) in enumerate(zip(columns, blocks, strict=True)):
        dual, errors = np.empty(shares.shape), np.zeros(1)
        if len(blocks) > 1:
            dual, errors = _learn_ridges(block, shares, design.shape[0])
        dual[:, own] = duals[own]
        predictors = _primal(block, dual)
        total = block.eigenvalues.sum()
        scorers.append(
            _scorer(design, positions, own, predictors, errors, shares, total)
        )
    return scorers


def scorers_of_weights(
    design: Standardized, columns: list[NDArray], weights: NDArray
) -> list[BlockScorer]:
    """Learn the scorers of given weights, which have one row a column of `design`.

    The noise in the standardised features should be about equal.
    """
    n_samples = design.shape[0]
    design = replace(design, row_factor=np.full(n_samples, n_samples**-0.5))
    matrices = split_with_fewest_rows(design, columns)
    pairs = list(zip(columns, matrices, strict=True))
    shares = np.stack([matrix.dot(weights[part]) for part, matrix in pairs], axis=1)
    scorers = []
    for own, (positions, matrix) in enumerate(pairs):
        if len(columns) > 1 and matrix.factor.any() and weights.size:
            block = BlockSpectrum.of(matrix)
            dual, errors = _learn_ridges(block, shares, n_samples)
            predictors, total = _primal(block, dual), block.eigenvalues.sum()
        else:
            predictors = np.zeros((len(positions), *shares.shape[1:]))
            errors, total = np.square(shares).sum((0, 2)), matrix.squared_norms(1).sum()
        predictors[:, own] = weights[positions]
        scorers.append(
            _scorer(design, positions, own, predictors, errors, shares, total)
        )
    return scorers


def scoring_groups(blocks: list[NDArray]) -> list[NDArray]:
    """Drop empty blocks. Each predicts every other, so very many become one."""
    blocks = [part for part in blocks if len(part)]
    return [np.sort(np.concatenate(blocks))] if len(blocks) > _MAX_BLOCKS else blocks


def linear_weights(scorers: list[BlockScorer], n_features: int) -> NDArray:
    """Return what multiplies a complete, centred row: features x components."""
    weights = np.zeros((n_features, scorers[0].weights.shape[1]))
    for scorer in scorers:
        weights[scorer.columns] = scorer.weights * scorer.factor[:, None]
    return weights


def _primal(block: BlockSpectrum, dual: NDArray) -> NDArray:
    flat = block.matrix.transposed_dot(dual.reshape(len(dual), -1))
    return flat.reshape(len(flat), *dual.shape[1:])


def _scorer(
    design: Standardized,
    positions: NDArray,
    own: int,
    predictors: NDArray,
    errors: NDArray,
    shares: NDArray,
    total_variance: float,
) -> BlockScorer:
    weights, covariance = predictors[:, own], shares[:, own].T @ shares[:, own]
    inside = np.vdot(_pseudo_inverse(weights.T @ weights), covariance)
    outside = max(total_variance - inside, 1e-6 * total_variance, 1e-300)
    noise = outside / max(len(positions) - len(covariance), 1)
    mean, factor = design.mean[positions], design.factor[positions]
    return BlockScorer(
        own, positions, mean, factor, predictors, errors, covariance, noise
    )


def block_shares(
    scorers: list[BlockScorer], values: NDArray, *, complete: bool
) -> NDArray:
    """Return each block's share of the scores: blocks x rows x components."""
    n_blocks, n_components = scorers[0].predictors.shape[1:]
    if not n_components:
        return np.empty((n_blocks, len(values), 0))
    # A row with gaps takes a square matrix for every pair of blocks.
    step = max(_BATCH_CELLS // (n_blocks * n_components) ** 2, 1)
    if not complete and len(values) > step:
        batches = np.split(values, range(step, len(values), step))
        return np.hstack([block_shares(scorers, x, complete=False) for x in batches])
    views = [_BlockView(scorer, values, complete) for scorer in scorers]
    if not any(view.has_gaps for view in views):
        return np.stack([view.observed[:, view.own] for view in views])

    guesses = np.stack([view.estimate(prior=None) for view in views])
    # Sources x rows x targets: trust goes with coverage and with accuracy in training.
    trust = np.stack(
        [view.coverage[:, None] / (view.scorer.errors + 1e-30) for view in views]
    )
    own = np.arange(len(views))
    trust[own, :, own] = 0
    trust /= np.maximum(trust.sum(axis=0), 1e-300)
    priors = np.einsum("srt,srtk->trk", trust, guesses)
    return np.stack([view.estimate(priors[view.own])[:, view.own] for view in views])


class _BlockView:
    """One block of the rows being scored."""

    def __init__(self, scorer: BlockScorer, values: NDArray, complete: bool) -> None:
        self.scorer, self.own = scorer, scorer.own
        values = values[:, as_slice(scorer.columns)]
        predictors = scorer.predictors
        flat = predictors.reshape(len(predictors), -1)
        gapped = np.empty(0, dtype=int)
        if not complete:
            gapped = np.flatnonzero(np.isnan(np.einsum("ij->j", values)))
        self.has_gaps = len(gapped) > 0
        matrix = Standardized(values, scorer.mean, scorer.factor, None, not len(gapped))
        flat = np.ascontiguousarray(flat) if self.has_gaps else flat
        self.observed = matrix.dot(flat).reshape(len(values), *predictors.shape[1:])
        self.coverage = np.ones(len(values))
        if not self.has_gaps:
            return

        weights = scorer.weights
        n_components = weights.shape[1]
        missing = np.isnan(values[:, as_slice(gapped)])
        lost = np.zeros((len(values), flat.shape[1], n_components))
        for rows in group_equal_rows(missing):
            features = gapped[missing[rows[0]]]
            lost[rows] = flat[features].T @ weights[features]
        self.coverage -= np.count_nonzero(missing, axis=1) / len(weights)
        self._inverse = _pseudo_inverse(products := weights.T @ weights)
        self._lost = lost.reshape(*self.observed.shape, n_components)
        kept = (products - self._lost[:, self.own]) * (self.coverage > 0)[:, None, None]
        self._precision = self._inverse @ kept @ self._inverse

    def estimate(self, prior: NDArray | None) -> NDArray:
        """Return what the complete block would say: rows x blocks x components."""
        if not self.has_gaps:
            return self.observed
        covariance = self.scorer.covariance
        evidence = (self.observed[:, self.own] @ self._inverse)[:, :, None]
        prior = np.zeros_like(evidence) if prior is None else prior[:, :, None]
        system = self._precision @ covariance + self.scorer.noise * np.eye(
            len(covariance)
        )
        update = np.linalg.solve(system, evidence - self._precision @ prior)
        filling = self._inverse @ (prior + covariance @ update)
        return self.observed + (self._lost @ filling[:, None])[..., 0]


def _pseudo_inverse(products: NDArray) -> NDArray:
    eigenvalues, vectors = spectrum(products, tolerance=1e-8)
    return (vectors / eigenvalues) @ vectors.T
