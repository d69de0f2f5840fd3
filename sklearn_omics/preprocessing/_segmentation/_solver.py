"""Circular binary segmentation of one sample, with smoothing and undoing.

A stretch of n probes is joined into a circle, and cut at the ends of the arc of k
probes that maximises

    t^2 = (n - 2) B / (T - B),    B = n S^2 / (k (n - k))

provided that shuffled probes rarely give so large a t. Here S is the sum of the arc's
centred values, and T the stretch's sum of squares. Each piece is then treated alike.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.preprocessing._segmentation._p_values import (
    MAX_PERMUTED_ARC,
    long_arc_tail,
    stopping_boundary,
)

_MAX_FULLY_PERMUTED = 200
# With this many probes a side, a t this large needs no permutations.
_AMPLE = 10
_OBVIOUS_ARC = 7
_OBVIOUS_EDGE = 5
# A shuffle that equals the observed statistic must reach it, also after rounding.
_ROUNDING = 0.99999
_SMOOTHING_REACH = 10
# A normal variance is this many times the mean of its smallest 95% of squares.
_TRIMMING_LOSS = 1.317798


class Segments(NamedTuple):
    """The segments of one sample."""

    probes: NDArray  # the probes that are observed
    bounds: NDArray  # where among those each segment starts, and the last one stops
    means: NDArray

    @property
    def first_probes(self) -> NDArray:
        """Return the first probe of each segment."""
        return self.probes[self.bounds[:-1]]

    @property
    def last_probes(self) -> NDArray:
        """Return the last probe of each segment."""
        return self.probes[self.bounds[1:] - 1]

    @property
    def sizes(self) -> NDArray:
        """Return the number of observed probes in each segment."""
        return np.diff(self.bounds)


@dataclass(frozen=True)
class Segmenter:
    """The settings of a segmentation."""

    alpha: float
    n_permutations: int
    smooth: bool
    undo_sd: float | None
    seed: int

    def __call__(self, row: NDArray, chromosome: NDArray) -> Segments:
        """Segment each chromosome of one sample."""
        probes = np.flatnonzero(~np.isnan(row))
        values = row[probes].astype(np.float64)
        chromosome = chromosome[probes]
        if not len(probes):
            return Segments(probes, np.zeros(1, dtype=int), values)
        if self.smooth:
            values = smooth_outliers(values, chromosome)
        least_step = self.undo_sd * trimmed_sd(values) if self.undo_sd else 0
        chromosome_starts = np.flatnonzero(np.diff(chromosome)) + 1
        bounds = [0]
        for start, stop in pairwise([0, *chromosome_starts.tolist(), len(values)]):
            cuts = self._segment(values[start:stop])
            if least_step:
                _undo_splits(values[start:stop], cuts, least_step)
            bounds += [start + cut for cut in cuts[1:]]
        means = np.add.reduceat(values, bounds[:-1]) / np.diff(bounds)
        return Segments(probes, np.array(bounds), means)

    def _segment(self, values: NDArray) -> list[int]:
        """Return the bounds of one chromosome's segments, working from the left."""
        cuts = [0]
        pending = [len(values)]
        while pending:
            found = self._split(values[cuts[-1] : pending[-1]])
            if found:
                pending += [cuts[-1] + cut for cut in reversed(found)]
            else:
                cuts.append(pending.pop())
        return cuts

    def _split(self, values: NDArray) -> list[int]:
        """Return the significant ends of the strongest arc."""
        from sklearn_omics.preprocessing._segmentation._kernels import (
            MIN_WIDTH,
            strongest_arc,
        )

        n_probes = len(values)
        if n_probes < 2 * MIN_WIDTH:
            return []
        total, strength, start, stop = strongest_arc(values)
        if total <= 1e-24 * n_probes * values[0] ** 2:  # constant, up to rounding
            return []
        squared_t = strength * (n_probes - 2) / max(total - strength, 1e-12 * total)
        is_ample = _AMPLE <= stop - start <= n_probes - _AMPLE
        is_obvious = is_ample and squared_t >= _OBVIOUS_ARC**2
        if not is_obvious and not self._is_significant(values, total, squared_t):
            return []
        if start == 0:
            return [stop]
        if stop == n_probes:
            return [start]
        # An arc in the middle has two ends, and each must hold on its own.
        cuts = []
        if self._sides_differ(values[:stop], start):
            cuts.append(start)
        if self._sides_differ(values[start:], stop - start):
            cuts.append(stop)
        return cuts

    def _is_significant(self, values: NDArray, total: float, squared_t: float) -> bool:
        """Test the strongest arc: short arcs by shuffling, and long ones by formula."""
        from sklearn_omics.preprocessing._segmentation._kernels import (
            MIN_WIDTH,
            arcs_are_rare,
        )

        n_probes = len(values)
        level = self.alpha
        longest = n_probes // 2
        if n_probes > _MAX_FULLY_PERMUTED:
            level -= long_arc_tail(np.sqrt(squared_t), n_probes)
            longest = MAX_PERMUTED_ARC
        if squared_t <= 0.1**2 or level < 0:
            return False
        centred = (values - values.mean()) / np.sqrt(total)
        share = _ROUNDING * squared_t / (n_probes - 2 + _ROUNDING * squared_t)
        lengths = np.arange(MIN_WIDTH, longest + 1)
        # The sum at which an arc of each length is as strong as the observed one.
        limits = np.sqrt(share * lengths * (n_probes - lengths) / n_probes)
        # Skip the lengths at which not even the most extreme values would suffice.
        ordered = np.sort(centred)
        extreme = np.maximum(
            -ordered[:longest].cumsum(), ordered[::-1][:longest].cumsum()
        )
        possible = extreme[MIN_WIDTH - 1 :] >= limits
        if not possible.any():
            return True
        return arcs_are_rare(
            centred,
            lengths[possible],
            limits[possible].astype(np.float32),
            self._stops(level),
            self.seed,
        )

    def _sides_differ(self, values: NDArray, n_left: int) -> bool:
        """Test the first `n_left` values against the others."""
        from sklearn_omics.preprocessing._segmentation._kernels import sums_are_rare

        n_probes = len(values)
        n_right = n_probes - n_left
        smaller = min(n_left, n_right)
        if smaller < 2:
            return False
        centred = values - values.mean()
        reach = abs(centred[:n_left].sum())
        between = n_probes * reach**2 / (n_left * n_right)
        within = centred @ centred - between
        if smaller >= _AMPLE and between * (n_probes - 2) > _OBVIOUS_EDGE**2 * within:
            return True
        return sums_are_rare(
            centred, smaller, _ROUNDING * reach, self._stops(self.alpha), self.seed
        )

    def _stops(self, level: float) -> NDArray:
        n_allowed = int(level * self.n_permutations + 1e-9)
        return stopping_boundary(n_allowed, self.n_permutations)


def trimmed_sd(values: NDArray) -> float:
    """Estimate the noise from the smallest 95% of the steps between neighbours."""
    n_kept = round(0.95 * (len(values) - 1))
    if n_kept == 0:
        return 0.0
    squares = np.sort(np.square(np.diff(values)))[:n_kept]
    return float(np.sqrt(_TRIMMING_LOSS * squares.mean() / 2))


def smooth_outliers(values: NDArray, chromosome: NDArray) -> NDArray:
    """Bring a probe 4 SDs beyond all its neighbours to 2 SDs from their median."""
    noise_sd = trimmed_sd(values)
    reach = _SMOOTHING_REACH
    # Gaps between the chromosomes keep each window within its own.
    places = np.arange(len(values)) + reach * (chromosome + 1)
    spaced = np.full(places[-1] + reach + 1, np.nan)
    spaced[places] = values
    steps = np.abs(spaced[places[:, None] + [-1, 1]] - values[:, None])
    suspects = np.flatnonzero(np.fmin(*steps.T) > 4 * noise_sd)
    windows = spaced[places[suspects, None] + np.arange(-reach, reach + 1)]
    excess = values[suspects, None] - np.delete(windows, reach, axis=1)
    is_high = np.nanmin(excess, axis=1) > 4 * noise_sd
    is_low = np.nanmax(excess, axis=1) < -4 * noise_sd
    medians = np.nanmedian(windows, axis=1)
    smoothed = values.copy()
    smoothed[suspects[is_high]] = medians[is_high] + 2 * noise_sd
    smoothed[suspects[is_low]] = medians[is_low] - 2 * noise_sd
    return smoothed


def _undo_splits(values: NDArray, cuts: list[int], least_step: float) -> None:
    """Remove, one at a time, the cut between the closest medians."""
    medians = [np.median(values[start:stop]) for start, stop in pairwise(cuts)]
    while len(medians) > 1:
        steps = np.abs(np.diff(medians))
        left = int(steps.argmin())
        if steps[left] >= least_step:
            return
        del cuts[left + 1]
        del medians[left + 1]
        medians[left] = np.median(values[cuts[left] : cuts[left + 1]])
