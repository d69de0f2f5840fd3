"""The loops of a variational sweep that matrix products cannot express, compiled."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel
from sklearn_omics._core.kernel_math import FAST_MATH, decay

# Features are independent given the scores. So many at a time stay in the cache.
_TILE = 256
_GROUP = 8


@kernel
def copy_to_gaps(
    values: NDArray, missing: NDArray, samples: NDArray, fitted: NDArray
) -> None:
    """Copy `fitted`, which has a column for each of `samples`, to the gaps."""
    for feature in range(len(values)):
        for column, sample in enumerate(samples):
            if missing[feature, sample]:
                values[feature, sample] = fitted[feature, column]


@kernel(fastmath=FAST_MATH)
def _combine(weights: NDArray, rows: NDArray, total: NDArray) -> None:
    """Set `total` to ``weights @ rows``, several rows at a time to spare the stores."""
    total[:] = 0
    n_grouped = len(weights) // _GROUP * _GROUP
    for first in range(0, n_grouped, _GROUP):
        group_weights = weights[first : first + _GROUP]
        group = rows[first : first + _GROUP]
        for g in range(len(total)):
            running = total[g]
            for j in range(_GROUP):
                running += group_weights[j] * group[j, g]
            total[g] = running
    for j in range(n_grouped, len(weights)):
        for g in range(len(total)):
            total[g] += weights[j] * rows[j, g]


@kernel(fastmath=FAST_MATH)
def scan_loadings(
    cross: NDArray,
    gram: NDArray,
    coupled: bool,
    noise: NDArray,
    previous: NDArray,
    bounds: NDArray,
    prior_odds: NDArray,
    slab_precision: NDArray,
    posterior: NDArray,
) -> tuple[NDArray, NDArray]:
    """Update each factor's loadings in turn, given those of the others.

    With r the product of a factor's scores and what the other factors leave of a
    feature, G its diagonal entry of `gram`, and psi the feature's noise variance::

        slab variance   v = 1 / (G / psi + slab_precision)
        slab mean       m = v r / psi
        inclusion odds  prior_odds sqrt(v) exp(z), where z = m r / (2 psi)

    `posterior` gets the means, variances and inclusion probabilities. `cross` is
    overwritten with (1 + odds) exp(-z), whose logarithm would not vectorise here.

    The first result has three sums for each factor and block: the inclusion
    probabilities, the expected squares, and the expected log-likelihood less z. The
    second is the change in each feature's expected sum of squared residuals.
    """
    n_factors, n_features = cross.shape
    sums = np.zeros((3, n_factors, len(bounds) - 1))
    residual_change = np.zeros(n_features)
    tile = np.empty((n_factors, _TILE), cross.dtype)
    earlier = np.zeros(_TILE, cross.dtype)
    later = np.zeros(_TILE, cross.dtype)
    for block in range(len(bounds) - 1):
        for start in range(bounds[block], bounds[block + 1], _TILE):
            stop = min(start + _TILE, bounds[block + 1])
            width = stop - start
            precision = 1 / noise[start:stop]
            change = residual_change[start:stop]
            for k in range(n_factors):
                source = previous[k, start:stop]
                for g in range(width):
                    tile[k, g] = source[g]
            for k in range(n_factors):
                if coupled:
                    _combine(gram[k, :k], tile[:k], earlier[:width])
                    _combine(gram[k, k + 1 :], tile[k + 1 :], later[:width])
                n_members, squares, fit = _update_row(
                    cross[k, start:stop],
                    earlier,
                    later,
                    precision,
                    gram[k, k],
                    prior_odds[k, block],
                    slab_precision[k, block],
                    posterior[0, k, start:stop],
                    posterior[1, k, start:stop],
                    posterior[2, k, start:stop],
                    change,
                )
                sums[0, k, block] += n_members
                sums[1, k, block] += squares
                sums[2, k, block] += fit
                source = posterior[0, k, start:stop]
                for g in range(width):
                    tile[k, g] = source[g]
    return sums, residual_change


@kernel(fastmath=FAST_MATH)
def _update_row(
    cross: NDArray,
    earlier: NDArray,
    later: NDArray,
    precision: NDArray,
    own_square: float,
    prior_odds: float,
    slab_precision: float,
    means: NDArray,
    variances: NDArray,
    inclusions: NDArray,
    residual_change: NDArray,
) -> tuple[float, float, float]:
    """Update one factor's loadings on a run of features, as `scan_loadings` says."""
    n_members = squares = fit = 0.0
    for g in range(len(cross)):
        unexplained = np.float64(cross[g]) - earlier[g]
        pull = (unexplained - later[g]) * precision[g]
        curvature = own_square * precision[g]
        slab_variance = 1 / (curvature + slab_precision)
        slab_mean = pull * slab_variance
        z = pull * slab_mean / 2
        slab_weight = prior_odds * np.sqrt(slab_variance)
        total_weight = slab_weight + decay(z)
        inclusion = slab_weight / total_weight
        mean = inclusion * slab_mean
        square = inclusion * slab_variance + mean * slab_mean

        cross[g] = total_weight
        means[g] = mean
        variances[g] = square - mean * mean
        inclusions[g] = inclusion
        residual_change[g] += own_square * square - 2 * mean * unexplained
        n_members += inclusion
        squares += square
        fit += pull * mean - curvature * square / 2 - z
    return n_members, squares, fit
