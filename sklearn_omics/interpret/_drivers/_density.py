"""The density of a set of loci along the genome, against that of all loci."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_omics._core.random_sets import draw_sets

_POINTS_PER_BANDWIDTH = 2.5
_CELLS_PER_BATCH = 2**17  # grid cells of random sets that stay in the cache


class Peak(NamedTuple):
    """Where a set is most crowded."""

    chromosome: int
    position: float
    loci: NDArray[np.intp]
    ratio: float
    deviance: float


class LocusDensity:
    """Gaussian kernels on a regular grid over each chromosome.

    Each grid point's kernel is scaled so that its sum over a random set has a
    variance equal to its mean. The sum then behaves as a Poisson count, whose
    deviance is comparable between gene deserts and gene-rich regions.

    Parameters
    ----------
    chromosome : ndarray of shape (n_loci,)
        Codes from 0 with none unused, sorted.
    position : ndarray of shape (n_loci,)
        Sorted within each chromosome.
    bandwidth : float
        The kernel's SD, as a share of the span of the chromosome's loci.
    """

    def __init__(self, chromosome: NDArray, position: NDArray, bandwidth: float):
        self.chromosome = chromosome
        self.position = position
        n_points = max(round(_POINTS_PER_BANDWIDTH / bandwidth), 2)
        bounds = np.searchsorted(chromosome, np.arange(chromosome[-1] + 2))
        first = position[bounds[:-1]]
        last = position[bounds[1:] - 1]
        self.grid = np.linspace(first, last, n_points, axis=1)
        self.kernel = np.empty((len(position), n_points), dtype=np.float32)
        self.mean = np.empty(self.grid.shape)
        for code, points in enumerate(self.grid):
            loci = slice(bounds[code], bounds[code + 1])
            width = bandwidth * (points[-1] - points[0]) or 1.0
            exponent = 0.5 * ((position[loci, None] - points) / width) ** 2
            # Far weights are floored: subnormal floats would slow every sum.
            weights = np.exp(-np.minimum(exponent - exponent.min(axis=0), 40))
            weights *= weights.sum(axis=0) / (weights**2).sum(axis=0)
            self.kernel[loci] = weights
            self.mean[code] = weights.sum(axis=0) / len(position)

    def profile(self, members: NDArray) -> tuple[NDArray, NDArray]:
        """Return a set's enrichment ratio and deviance, shaped like the grid."""
        observed = self._sums(members[None])[0].astype(float)
        expected = len(members) * self.mean
        return observed / expected, _deviance(observed, expected)

    def peak(self, members: NDArray) -> Peak:
        """Find the largest deviance, and the members within two SDs of it."""
        ratio, deviance = self.profile(members)
        # The floor keeps a set with no excess anywhere on one of its chromosomes.
        best = np.argmax(np.where(ratio > 0, deviance + 1e-12 * ratio, -1))
        code, point = np.unravel_index(best, ratio.shape)
        local = members[self.chromosome[members] == code]
        weights = self.kernel[local, point]
        return Peak(
            chromosome=int(code),
            position=float(np.average(self.position[local], weights=weights)),
            loci=local[weights >= np.exp(-2) * weights.max()],
            ratio=ratio[code, point],
            deviance=deviance[code, point],
        )

    def null_deviances(
        self, sizes: Sequence[int], n_sets: int, rng: np.random.Generator
    ) -> dict[int, NDArray]:
        """Return, for each size, the largest deviance of each random set.

        The sets of one size extend those of the size before, so that all sizes
        together cost little more than the largest.
        """
        null = {size: np.empty(n_sets) for size in sorted(set(sizes))}
        if not null:
            return null
        batch_size = max(_CELLS_PER_BATCH // self.mean.size, 1)
        for first in range(0, n_sets, batch_size):
            count = min(batch_size, n_sets - first)
            sets = draw_sets(len(self.position), max(null), count, rng)
            observed = np.zeros((count, *self.mean.shape), dtype=np.float32)
            previous = 0
            for size, largest in null.items():
                observed += self._sums(sets[:, previous:size])
                deviance = _deviance(observed, (size * self.mean).astype(np.float32))
                largest[first : first + count] = deviance.max(axis=(1, 2))
                previous = size
        return null

    def _sums(self, sets: NDArray) -> NDArray:
        """Add up the kernels of each row's loci: sets by chromosomes by grid points."""
        n_chromosomes = len(self.grid)
        rows = self.chromosome[sets] + n_chromosomes * np.arange(len(sets))[:, None]
        incidence = sparse.coo_array(
            (np.ones(sets.size, dtype=np.float32), (rows.ravel(), sets.ravel())),
            shape=(len(sets) * n_chromosomes, len(self.position)),
        )
        return (incidence @ self.kernel).reshape(len(sets), *self.mean.shape)


def _deviance(observed: NDArray, expected: NDArray) -> NDArray:
    """Return half the Poisson deviance of an excess, and zero for a shortfall."""
    observed = np.maximum(observed, expected)
    return observed * (np.log(observed / expected) - 1) + expected
