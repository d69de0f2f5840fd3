"""Circular binary segmentation of one sample, with smoothing and undoing."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.preprocessing._segmentation._p_values import (
    MAX_PERMUTED_ARC,
    long_arc_tail,
    stopping_boundary,
)

_MAX_FULLY_PERMUTED = 200
# With this many probes a side, a large statistic needs no permutations.
_AMPLE = 10
_ROUNDING = 0.99999
_SMOOTHING_REACH = 10


@dataclass(frozen=True)
class Segmenter:
    """The settings of a segmentation."""

    alpha: float
    n_permutations: int
    smooth: bool
    undo_sd: float | None
    seed: int

    def __call__(
        self, row: NDArray, chromosome: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Return the observed probes, the segments' bounds in them, and the means."""
        probes = np.flatnonzero(~np.isnan(row))
        values, chromosome = row[probes].astype(np.float64), chromosome[probes]
        if not len(probes):
            return probes, np.zeros(1, dtype=int), values
        if self.smooth:
            values = smooth_outliers(values, chromosome)
        least_step = self.undo_sd * trimmed_sd(values) if self.undo_sd else 0
        bounds = [0]
        ends = [0, *(np.flatnonzero(np.diff(chromosome)) + 1).tolist(), len(values)]
        for start, stop in pairwise(ends):
            cuts = self._segment(values[start:stop])
            if least_step:
                _undo_splits(values[start:stop], cuts, least_step)
            bounds += [start + cut for cut in cuts[1:]]
        return (
            probes,
            np.array(bounds),
            np.add.reduceat(values, bounds[:-1]) / np.diff(bounds),
        )

    def _segment(self, values: NDArray) -> list[int]:
        cuts, pending = [0], [len(values)]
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

        n = len(values)
        if n < 2 * MIN_WIDTH:
            return []
        total, strength, start, stop = strongest_arc(values)
        if total <= 1e-24 * n * values[0] ** 2:
            return []
        squared_t = strength * (n - 2) / max(total - strength, 1e-12 * total)
        obvious = squared_t >= 7**2 and _AMPLE <= stop - start <= n - _AMPLE
        if not obvious and not self._is_significant(values, total, squared_t):
            return []
        if start == 0 or stop == n:
            return [start or stop]
        edges = (start, values[:stop], start), (stop, values[start:], stop - start)
        return [cut for cut, part, size in edges if self._sides_differ(part, size)]

    def _is_significant(self, values: NDArray, total: float, squared_t: float) -> bool:
        from sklearn_omics.preprocessing._segmentation._kernels import (
            MIN_WIDTH,
            arcs_are_rare,
        )

        n, remaining, longest = len(values), self.alpha, len(values) // 2
        if n > _MAX_FULLY_PERMUTED:
            remaining -= long_arc_tail(np.sqrt(squared_t), n)
            longest = MAX_PERMUTED_ARC
        if squared_t <= 0.1**2 or remaining < 0:
            return False
        centred = (values - values.mean()) / np.sqrt(total)
        share = _ROUNDING * squared_t / (n - 2 + _ROUNDING * squared_t)
        lengths = np.arange(MIN_WIDTH, longest + 1)
        limits = np.sqrt(share * lengths * (n - lengths) / n)
        # Skip the lengths at which not even the most extreme values would suffice.
        ordered = np.sort(centred)
        extreme = np.maximum(
            -ordered[:longest].cumsum(), ordered[::-1][:longest].cumsum()
        )
        possible = extreme[MIN_WIDTH - 1 :] >= limits
        return not possible.any() or arcs_are_rare(
            centred,
            lengths[possible],
            limits[possible].astype(np.float32),
            self._stops(remaining),
            self.seed,
        )

    def _sides_differ(self, values: NDArray, size: int) -> bool:
        from sklearn_omics.preprocessing._segmentation._kernels import sums_are_rare

        n = len(values)
        if (smaller := min(size, n - size)) < 2:
            return False
        centred = values - values.mean()
        reach = abs(centred[:size].sum())
        strength = n * reach**2 / (size * (n - size))
        if smaller >= _AMPLE and strength * (n - 2) > 5**2 * (
            centred @ centred - strength
        ):
            return True
        return sums_are_rare(
            centred, smaller, _ROUNDING * reach, self._stops(self.alpha), self.seed
        )

    def _stops(self, level: float) -> NDArray:
        return stopping_boundary(
            int(level * self.n_permutations + 1e-9), self.n_permutations
        )


def trimmed_sd(values: NDArray) -> float:
    """Estimate the noise from the smallest 95% of the steps between neighbours."""
    squares = np.sort(np.square(np.diff(values)))[: round(0.95 * (len(values) - 1))]
    return float(np.sqrt(1.317798 * squares.mean() / 2)) if len(squares) else 0.0


def smooth_outliers(values: NDArray, chromosome: NDArray) -> NDArray:
    """Bring a probe 4 SDs beyond all its neighbours to 2 SDs from their median."""
    sd, reach = trimmed_sd(values), _SMOOTHING_REACH
    places = np.arange(len(values)) + reach * (chromosome + 1)
    spaced = np.full(places[-1] + reach + 1, np.nan)
    spaced[places] = values
    steps = np.abs(spaced[places[:, None] + [-1, 1]] - values[:, None])
    suspects = np.flatnonzero(np.fmin(*steps.T) > 4 * sd)
    windows = spaced[places[suspects, None] + np.arange(-reach, reach + 1)]
    excess = values[suspects, None] - np.delete(windows, reach, axis=1)
    sides = 1.0 * (np.nanmin(excess, axis=1) > 4 * sd) - (
        np.nanmax(excess, axis=1) < -4 * sd
    )
    smoothed = values.copy()
    for probe, window, side in zip(suspects, windows, sides, strict=True):
        if side:
            smoothed[probe] = np.nanmedian(window) + 2 * sd * side
    return smoothed


def _undo_splits(values: NDArray, cuts: list[int], least_step: float) -> None:
    """Remove, one at a time, the cut between the closest medians."""
    medians = [np.median(values[start:stop]) for start, stop in pairwise(cuts)]
    while len(medians) > 1 and (steps := np.abs(np.diff(medians))).min() < least_step:
        left = int(steps.argmin())
        del cuts[left + 1], medians[left + 1]
        medians[left] = np.median(values[cuts[left] : cuts[left + 1]])
