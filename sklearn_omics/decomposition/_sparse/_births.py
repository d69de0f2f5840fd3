"""Proposals of new factors: the start, births from knots and in blocks, and fillers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches, gen_even_slices

from sklearn_omics.decomposition._sparse._axes import (
    distinct,
    leading_axes,
    unit_rows,
)
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._prior import Sparsity
from sklearn_omics.decomposition._sparse._unmixing import unmix
from sklearn_omics.decomposition._sparse._variational import (
    Fit,
    Loadings,
    infer_scores,
    update_loadings,
)

N_CANDIDATES = 60  # of each size of knot
# A newborn is judged before the other factors adapt to it, so it may lose a little.
BIRTH_SLACK = 35.0
# Features are compared within random groups of this size, so the cost stays linear.
_GROUP_SIZE = 4096
_MAX_OVERLAP = 0.4  # between the scores of factors that are born together
_MAX_LEVERAGE = 0.75
_N_ITERATIONS = 6
# After this iteration, the hopeless candidates and the repeats stop.
_CULLING_ITERATION = 2
_KNOT_SIZES = (20, 6)  # neighbours of a hub


class _Seed(NamedTuple):
    """A first guess at a factor's scores, and at its members in each block."""

    scores: NDArray
    n_members: NDArray


def start(data: Data, max_factors: int) -> Fit:
    """Rotate and threshold the principal components that stand above the noise."""
    dtype = data.values.dtype
    n_free = data.n_free
    regressors = np.linalg.pinv(data.design)
    effects = regressors.astype(dtype) @ data.values.T
    values = effects.T @ data.design.T.astype(dtype)
    np.subtract(data.values, values, out=values)
    total = np.vecdot(values, values) / n_free

    edge = (np.sqrt(n_free) + np.sqrt(data.n_features)) ** 2  # Marchenko and Pastur's
    n_axes = min(max_factors, max(n_free // 5, 1))
    noise = np.maximum(total, 0.05)
    applied = np.ones_like(total)
    # The second pass weighs each feature by the noise that the first has left it.
    for _ in range(2):
        values *= np.sqrt(applied / noise)[:, None]
        applied = noise
        eigenvalues, axes = leading_axes(values, n_axes, floor=edge)
        z_scores = axes.T @ values.T
        explained = np.square(z_scores).sum(axis=0) * applied / n_free
        # The axes take some of a feature's own noise. Were that not given back, the
        # next pass would weigh it too highly, and find an axis in its noise.
        leverage = np.minimum(1 / eigenvalues @ np.square(z_scores), _MAX_LEVERAGE)
        noise = np.maximum((total - explained) / (1 - leverage), 0.05)
        noise *= n_free / (n_free - len(z_scores))
    z_scores = unmix(z_scores)
    z_scores[np.abs(z_scores) < 2] = 0
    # From a dense start, a covariate without effect takes many sweeps to empty.
    effect_variance = np.outer(np.vecdot(regressors, regressors), noise)
    effects[np.square(effects) < 4 * effect_variance] = 0
    mean = np.vstack([effects, z_scores * np.sqrt(applied / n_free)])
    loadings = Loadings.from_guess(data, mean)
    return infer_scores(data, loadings, noise / data.observed_share)


def births(
    data: Data, fit: Fit, residuals: NDArray, room: int, rng: np.random.Generator
) -> Loadings | None:
    """Return new factors that each explain some of the residuals, best first."""
    if room < 1:
        return None
    n_free = data.n_free
    seeds = _seeds(data, residuals, rng)
    scores = unit_rows(np.array([seed.scores for seed in seeds])) * n_free**0.5
    squares = np.full(len(scores), float(n_free))
    noise = fit.noise / data.observed_share
    noise_precision = (1 / noise).astype(residuals.dtype)
    n_members = np.array([seed.n_members for seed in seeds], dtype=np.float64)
    sparsity = Sparsity.from_counts(n_members, 0.15 * n_members, data.widths)
    # Each candidate is a model of one factor; they run side by side.
    for step in range(_N_ITERATIONS):
        born, _ = update_loadings(
            data, scores @ residuals.T, np.diag(squares), noise, sparsity
        )
        weights = born.mean * noise_precision
        projections = weights @ residuals
        precision = 1 + np.vecdot(weights, born.mean) + born.variance @ noise_precision
        scores = projections / precision[:, None]
        squares = np.vecdot(scores, scores) + n_free / precision
        gain = (np.vecdot(scores, projections) - n_free * np.log(precision)) / 2
        gain -= born.divergence.sum(axis=1)
        alive = np.flatnonzero(born.count_members(0.5) >= 2)
        if step == _CULLING_ITERATION:
            alive = alive[distinct(scores[alive], gain[alive] + 2 * BIRTH_SLACK, 0.8)]
        if not len(alive):
            return None
        scores = scores[alive]
        squares = squares[alive]
        sparsity = Sparsity.from_counts(
            born.n_members[alive], born.sum_of_squares[alive], data.widths
        )
        if step < _N_ITERATIONS - 1:
            del born, weights  # with few samples, these outweigh the table

    admitted = alive[distinct(scores, gain[alive] + BIRTH_SLACK, _MAX_OVERLAP)][:room]
    return born.take(admitted) if len(admitted) else None


def _seeds(data: Data, residuals: NDArray, rng: np.random.Generator) -> list[_Seed]:
    unit = unit_rows(residuals.copy())
    return [*_knots(data, unit, rng), *_block_axes(data, unit)]


def _knots(data: Data, unit: NDArray, rng: np.random.Generator) -> Iterator[_Seed]:
    """Average the nearest neighbours of the best connected features."""
    hubs = np.argsort(-_connectivity(unit, data.n_free, rng))[: 4 * N_CANDIDATES]
    correlations = unit[hubs] @ unit.T
    block_of = np.arange(len(data.blocks)).repeat(data.sizes)
    for size in _KNOT_SIZES:
        last = min(size, len(unit) - 1)
        taken = np.zeros(len(unit), dtype=bool)
        fresh = (row for row, hub in enumerate(hubs) if not taken[hub])
        for row in islice(fresh, N_CANDIDATES):
            knot = np.argpartition(-np.abs(correlations[row]), last)[: last + 1]
            taken[knot] = True
            scores = np.clip(correlations[row, knot], -0.5, 0.5) @ unit[knot]
            yield _Seed(scores, np.bincount(block_of[knot], minlength=len(data.blocks)))


def _block_axes(data: Data, unit: NDArray) -> Iterator[_Seed]:
    """Take the leading axis of each block's residuals, if it nears the noise's edge.

    A weak factor on half of a narrow block makes no knot that stands out among the
    chance correlations of a wide one.
    """
    if len(data.blocks) == 1:
        return
    for block, rows in enumerate(data.blocks):
        n_present = data.n_present[block]
        if data.sizes[block] < 2 or n_present < 2:
            continue
        eigenvalues, axes = leading_axes(unit[rows], 1)
        edge = (1 + np.sqrt(data.sizes[block] / n_present)) ** 2
        if eigenvalues[0] > 0.9 * edge:
            z_scores = unit[rows] @ axes[:, 0] * n_present**0.5
            n_members = np.zeros(len(data.blocks))
            n_members[block] = np.count_nonzero(np.abs(z_scores) > 1.5)
            yield _Seed(axes[:, 0], n_members)


def _connectivity(unit: NDArray, n_free: int, rng: np.random.Generator) -> NDArray:
    """Sum each feature's squared correlations with others, beyond chance."""
    n_features = len(unit)
    n_groups = -(-n_features // _GROUP_SIZE)
    order = rng.permutation(n_features) if n_groups > 1 else np.arange(n_features)
    chance = 2.5**2 / n_free
    # The cap keeps a pair of duplicates from outranking a loosely knit set.
    cap = 5.0**2 / n_free
    connectivity = np.zeros(n_features)
    for group in gen_even_slices(n_features, n_groups):
        features = order[group]
        rows = unit[features]
        ones = np.ones(len(rows), dtype=unit.dtype)
        # Each pair is visited once, and counts for both of its features.
        for batch in gen_batches(len(rows), 256):
            excess = rows[batch] @ rows[batch.start :].T
            np.square(excess, out=excess)
            np.clip(excess, chance, cap, out=excess)
            excess -= chance
            connectivity[features[batch]] += excess @ ones[batch.start :]
            later = ones[: len(excess)] @ excess
            connectivity[features[batch.stop :]] += later[len(excess) :]
    return connectivity


def pad(data: Data, fit: Fit, count: int) -> Fit:
    """Append the residuals' principal components, as far as their rank allows."""
    residuals = fit.residuals(data)
    eigenvalues, axes = leading_axes(residuals, count)
    scores = axes[:, eigenvalues > 1e-6 * data.n_free].T * data.n_free**0.5
    cross = scores @ residuals.T
    mean = cross / data.n_free
    # The loadings are not shrunk, but their inclusion is judged under a sparse prior.
    one_member = np.tile(data.widths / data.widths.sum(), (len(scores), 1))
    sparsity = Sparsity.from_counts(one_member, one_member / 4, data.widths)
    gram = data.n_free * np.eye(len(scores))
    judged, _ = update_loadings(data, cross, gram, fit.noise, sparsity)
    return fit.restart(data, np.arange(fit.n_factors), judged._replace(mean=mean))
