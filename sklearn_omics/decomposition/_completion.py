"""Scores that are linear in the features, estimated for rows with gaps.

A score is the sum of one share a block: ``s = W' x``, for the block's standardised
features ``x`` and weights ``W``. Missing features are filled in under the model::

    x = W (W' W)^-1 s + noise,      s ~ N(prior, covariance of s in training)

The prior is what ridge regressions on the other blocks predict. It matters little
where most of the block is observed, and is the whole answer where none of it is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import (
    Standardized,
    as_slice,
    gapped_columns,
    group_equal_rows,
)
from sklearn_omics._core.saving import saved_as
from sklearn_omics.decomposition._spectra import spectrum

_BATCH_CELLS = 2**22
_MAX_BLOCKS = 10
_MIN_ROWS_FOR_RIDGE = 3
_RELATIVE_PENALTIES = np.geomspace(1e-2, 1e3, 16)


@saved_as("block scorer")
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


class BlockSpectrum(NamedTuple):
    """A standardised training block, and the eigenpairs of its rows' products."""

    matrix: Standardized
    eigenvalues: NDArray
    vectors: NDArray

    def times_gram(self, right: NDArray) -> NDArray:
        """Multiply the rows' products by a matrix."""
        return self.vectors @ (self.eigenvalues[:, None] * (self.vectors.T @ right))


def present_rows(values: NDArray) -> NDArray[np.bool_]:
    """Mark the rows that have a value for some feature of a block."""
    present = ~np.isnan(values[:, 0])
    present[~present] = ~np.isnan(values[~present]).all(axis=1)
    return present


def on_rows(matrix: Standardized, rows: NDArray[np.bool_]) -> Standardized:
    """Give the other rows no weight, and these rows weights that sum to one."""
    factor = rows * (1.0 if matrix.row_factor is None else matrix.row_factor)
    return replace(matrix, row_factor=factor / (np.linalg.norm(factor) or 1.0))


def ridge_coefficients(
    source: Standardized, targets: NDArray
) -> tuple[NDArray, NDArray]:
    """Regress each column of `targets` on a block whose rows are weighted.

    Return the coefficients, features x targets, and each target's prediction error.
    """
    row_factor = np.asarray(source.row_factor)
    n_samples = int(np.count_nonzero(row_factor))
    if n_samples < _MIN_ROWS_FOR_RIDGE:
        n_targets = targets.shape[1]
        return np.zeros((source.shape[1], n_targets)), np.full(n_targets, np.inf)
    targets = targets * row_factor[:, None]
    if source.shape[0] <= source.shape[1]:
        eigenvalues, vectors = spectrum(source.gram())
        shrunk, errors = _ridge(eigenvalues, vectors.T @ targets, targets, n_samples)
        return source.transposed_dot(vectors @ shrunk), errors
    eigenvalues, vectors = spectrum(source.cross_product())
    singular_values = np.sqrt(eigenvalues)[:, None]
    projected = vectors.T @ source.transposed_dot(targets) / singular_values
    shrunk, errors = _ridge(eigenvalues, projected, targets, n_samples)
    return vectors @ (singular_values * shrunk), errors


def _ridge(
    eigenvalues: NDArray, projected: NDArray, targets: NDArray, n_samples: int
) -> tuple[NDArray, NDArray]:
    """Return dual ridge coefficients in the source's eigenvectors, and their errors.

    Each target gets the penalty that minimises generalised cross-validation::

        |target - fit|^2 / (1 - (1 + degrees of freedom) / n)^2
    """
    penalties = _RELATIVE_PENALTIES * eigenvalues.sum() / n_samples
    kept = eigenvalues / (eigenvalues + penalties[:, None])
    reachable = np.square(projected)
    unreachable = np.maximum(np.square(targets).sum(axis=0) - reachable.sum(axis=0), 0)
    residual = unreachable + np.square(1 - kept) @ reachable
    freedom = np.maximum(1 - (1 + kept.sum(axis=1)) / n_samples, 1e-6)
    errors = residual / freedom[:, None] ** 2
    best = penalties[errors.argmin(axis=0)]
    return projected / (eigenvalues[:, None] + best), errors.min(axis=0)


def _uncorrelated(shares: NDArray) -> tuple[NDArray, NDArray]:
    """Turn each block's shares to their principal axes; also return the way back.

    The ridges predict these, each with its own penalty. A block may hardly carry some
    combination of the components. Were each component predicted alone, their errors
    would not cancel in that combination, and only huge features could explain it.
    """
    axes = np.linalg.eigh(shares.mT @ shares)[1]
    return shares @ axes, axes.mT


def scorers_of_duals(
    design: Standardized,
    columns: list[NDArray],
    blocks: list[BlockSpectrum],
    duals: list[NDArray],
) -> list[BlockScorer]:
    """Learn the scorers of blocks whose weights are their transpose times a dual.

    It reuses the blocks' spectra, and so needs every block in every row.
    """
    shares = np.stack(
        [block.times_gram(dual) for block, dual in zip(blocks, duals, strict=True)]
    )
    n_blocks, n_rows, n_components = shares.shape
    turned, back = _uncorrelated(shares)
    targets = turned.swapaxes(0, 1).reshape(n_rows, -1)
    scorers = []
    for number, block in enumerate(blocks):
        shrunk, errors = _ridge(
            block.eigenvalues, block.vectors.T @ targets, targets, design.shape[0]
        )
        dual = (block.vectors @ shrunk).reshape(n_rows, n_blocks, n_components)
        dual = (dual.swapaxes(0, 1) @ back).swapaxes(0, 1)
        dual[:, number] = duals[number]
        predictors = block.matrix.transposed_dot(dual.reshape(n_rows, -1))
        scorers.append(
            _scorer(
                design,
                columns[number],
                number,
                predictors=predictors.reshape(-1, n_blocks, n_components),
                errors=errors.reshape(n_blocks, n_components).sum(axis=1),
                share=shares[number],
                total_variance=block.eigenvalues.sum(),
            )
        )
    return scorers


def scorers_of_weights(
    design: Standardized,
    columns: list[NDArray],
    weights: NDArray,
    absent: list[NDArray] | None = None,
) -> list[BlockScorer]:
    """Learn the scorers of given weights, which have one row a column of `design`.

    The noise in the standardised features should be about equal. A block is learnt
    without the rows that have none of it, or that `absent` marks.
    """
    blocks = [design.take(positions) for positions in columns]
    present = np.array([present_rows(block.values) for block in blocks])
    if absent is not None:
        present &= ~np.array(absent)
    shares = np.stack(
        [
            replace(block, row_factor=None).dot(weights[positions])
            for block, positions in zip(blocks, columns, strict=True)
        ]
    )
    turned, back = _uncorrelated(shares)
    n_blocks, n_rows, n_components = shares.shape
    scorers = []
    for number, block in enumerate(blocks):
        predictors = np.zeros((block.shape[1], n_blocks, n_components))
        errors = np.full(n_blocks, np.inf)
        others = np.delete(np.arange(n_blocks), number)
        # One block predicts another from the rows that have both.
        common = present[others] & present[number]
        for group in group_equal_rows(common) if n_components else []:
            targets = others[group]
            coefficients, target_errors = ridge_coefficients(
                on_rows(block, common[group[0]]),
                turned[targets].swapaxes(0, 1).reshape(n_rows, -1),
            )
            coefficients = coefficients.reshape(-1, len(targets), n_components)
            for place, target in enumerate(targets):
                predictors[:, target] = coefficients[:, place] @ back[target]
            errors[targets] = target_errors.reshape(len(targets), -1).sum(axis=1)
        predictors[:, number] = weights[columns[number]]
        observed = on_rows(block, present[number])
        scorers.append(
            _scorer(
                design,
                columns[number],
                number,
                predictors=predictors,
                errors=errors,
                share=shares[number] * np.asarray(observed.row_factor)[:, None],
                total_variance=observed.squared_norms(axis=1).sum(),
            )
        )
    return scorers


def _scorer(
    design: Standardized,
    columns: NDArray,
    number: int,
    *,
    predictors: NDArray,
    errors: NDArray,
    share: NDArray,
    total_variance: float,
) -> BlockScorer:
    """Add the model that fills a block's gaps to its predictors."""
    weights = predictors[:, number]
    covariance = share.T @ share
    inside = np.vdot(_pseudo_inverse(weights.T @ weights), covariance)
    outside = max(total_variance - inside, 1e-6 * total_variance, 1e-300)
    return BlockScorer(
        own=number,
        columns=columns,
        mean=design.mean[columns],
        factor=design.factor[columns],
        predictors=predictors,
        errors=errors,
        covariance=covariance,
        noise=float(outside / max(len(columns) - len(covariance), 1)),
    )


def scoring_groups(blocks: list[NDArray]) -> list[NDArray]:
    """Drop empty blocks. Each predicts every other, so very many become one."""
    blocks = [columns for columns in blocks if len(columns)]
    return [np.sort(np.concatenate(blocks))] if len(blocks) > _MAX_BLOCKS else blocks


def linear_weights(
    scorers: list[BlockScorer], n_features: int
) -> tuple[NDArray, NDArray]:
    """Return `weights` and `mean` such that scores are ``(row - mean) @ weights``."""
    weights = np.zeros((n_features, scorers[0].weights.shape[1]))
    mean = np.zeros(n_features)
    for scorer in scorers:
        weights[scorer.columns] = scorer.weights * scorer.factor[:, None]
        mean[scorer.columns] = scorer.mean
    return weights, mean


def block_shares(
    scorers: list[BlockScorer], values: NDArray, *, complete: bool
) -> NDArray:
    """Return each block's share of the scores: blocks x rows x components."""
    n_blocks, n_components = scorers[0].predictors.shape[1:]
    if not n_components:
        return np.empty((n_blocks, len(values), 0))
    if complete:
        return np.stack([_complete_share(scorer, values) for scorer in scorers])
    # A row with gaps takes a square matrix for every pair of blocks.
    step = max(_BATCH_CELLS // (n_blocks * n_components) ** 2, 1)
    if len(values) > step:
        batches = np.split(values, range(step, len(values), step))
        return np.hstack(
            [block_shares(scorers, batch, complete=False) for batch in batches]
        )

    views = [_BlockView(scorer, values) for scorer in scorers]
    guesses = np.stack([view.estimate(prior=None) for view in views])
    # Sources x rows x targets: trust goes with coverage and with accuracy in training.
    trust = np.stack(
        [view.coverage[:, None] / (view.scorer.errors + 1e-30) for view in views]
    )
    numbers = np.arange(n_blocks)
    trust[numbers, :, numbers] = 0
    trust /= np.maximum(trust.sum(axis=0), 1e-300)
    priors = np.einsum("srt,srtk->trk", trust, guesses)
    return np.stack(
        [view.estimate(priors[number])[:, number] for number, view in enumerate(views)]
    )


def _complete_share(scorer: BlockScorer, values: NDArray) -> NDArray:
    block = values[:, as_slice(scorer.columns)]
    matrix = Standardized(block, scorer.mean, scorer.factor, complete=True)
    return matrix.dot(scorer.weights)


class _BlockView:
    """One block of the rows being scored."""

    def __init__(self, scorer: BlockScorer, values: NDArray) -> None:
        self.scorer = scorer
        values = values[:, as_slice(scorer.columns)]
        n_rows, n_features = values.shape
        n_blocks, n_components = scorer.predictors.shape[1:]
        predictors = np.ascontiguousarray(scorer.predictors.reshape(n_features, -1))
        gapped = gapped_columns(values)
        self.has_gaps = len(gapped) > 0
        matrix = Standardized(
            values, scorer.mean, scorer.factor, complete=not self.has_gaps
        )
        self.observed = matrix.dot(predictors).reshape(n_rows, n_blocks, n_components)
        self.coverage = np.ones(n_rows)
        if not self.has_gaps:
            return

        weights = scorer.weights
        missing = np.isnan(values[:, as_slice(gapped)])
        self.coverage -= np.count_nonzero(missing, axis=1) / n_features
        # What each row's missing features would add, if they equalled the weights.
        lost = np.zeros((n_rows, n_blocks * n_components, n_components))
        for rows in group_equal_rows(missing):
            features = gapped[missing[rows[0]]]
            lost[rows] = predictors[features].T @ weights[features]
        self._lost = lost.reshape(n_rows, n_blocks, n_components, n_components)
        products = weights.T @ weights
        kept = products - self._lost[:, scorer.own]
        kept[self.coverage == 0] = 0  # exactly, where the subtraction leaves rounding
        self._inverse = _pseudo_inverse(products)
        self._precision = self._inverse @ kept @ self._inverse

    def estimate(self, prior: NDArray | None) -> NDArray:
        """Return what the complete block would say: rows x blocks x components."""
        if not self.has_gaps:
            return self.observed
        covariance = self.scorer.covariance
        evidence = (self.observed[:, self.scorer.own] @ self._inverse)[:, :, None]
        prior = np.zeros_like(evidence) if prior is None else prior[:, :, None]
        noise = self.scorer.noise * np.eye(len(covariance))
        update = np.linalg.solve(
            self._precision @ covariance + noise, evidence - self._precision @ prior
        )
        filling = self._inverse @ (prior + covariance @ update)
        return self.observed + (self._lost @ filling[:, None])[..., 0]


def _pseudo_inverse(products: NDArray) -> NDArray:
    eigenvalues, vectors = spectrum(products, tolerance=1e-8)
    return (vectors / eigenvalues) @ vectors.T
