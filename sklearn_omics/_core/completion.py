"""Scores that are linear in the features, estimated for rows with gaps.

Each score is a sum of one share a block. Within a block, missing features are filled
from the span of the block's weights. What the block itself leaves open, up to all of
it, is predicted from the other blocks by ridge regression.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized, as_slice, chunks, spectrum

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
        dual, errors = _learn_ridges(block, shares, design.shape[0])
        dual[:, own] = duals[own]
        predictors = block.matrix.transposed_dot(dual.reshape(len(dual), -1))
        predictors = predictors.reshape(len(positions), *dual.shape[1:])
        covariance = shares[:, own].T @ shares[:, own]
        inverse = _pseudo_inverse(duals[own].T @ shares[:, own])
        total = block.eigenvalues.sum()
        outside = max(total - np.vdot(inverse, covariance), 1e-6 * total)
        noise = outside / max(len(positions) - len(covariance), 1)
        mean, factor = design.mean[positions], design.factor[positions]
        scorers.append(
            BlockScorer(
                own, positions, mean, factor, predictors, errors, covariance, noise
            )
        )
    return scorers


def block_shares(
    scorers: list[BlockScorer], values: NDArray, *, complete: bool
) -> NDArray:
    """Return each block's share of the scores: blocks x rows x components."""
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
        self.observed = matrix.dot(flat).reshape(len(values), *predictors.shape[1:])
        self.coverage = np.ones(len(values))
        if not self.has_gaps:
            return

        weights = scorer.weights
        n_components = weights.shape[1]
        lost = np.zeros((len(values), flat.shape[1] * n_components))
        n_missing = np.zeros(len(values))
        for part in chunks(len(gapped), max(lost.shape)):
            features = gapped[part]
            missing = np.isnan(values[:, features]).astype(np.float64)
            pairs = flat[features, :, None] * weights[features, None, :]
            lost += missing @ pairs.reshape(len(features), -1)
            n_missing += missing.sum(axis=1)
        self.coverage -= n_missing / len(weights)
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
