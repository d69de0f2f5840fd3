"""The running sum of gene set enrichment analysis, compiled."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def running_extremes(
    weights: NDArray, ranks: NDArray, bounds: NDArray
) -> tuple[NDArray, NDArray]:
    """Return each set's enrichment score, and the member at which it is reached.

    A walk down the ranking climbs at each member by its share of the set's weight, and
    falls by an equal step at every other gene. The score is its farthest excursion.
    `weights` are absolute and in rank order. Set ``i`` holds the increasing ranks
    ``ranks[bounds[i]:bounds[i + 1]]``.
    """
    scores = np.empty(len(bounds) - 1)
    peaks = np.empty(len(bounds) - 1, dtype=np.int64)
    for number in range(len(scores)):
        start = bounds[number]
        stop = bounds[number + 1]
        total = 0.0
        for member in range(start, stop):
            total += weights[ranks[member]]
        if total == 0:  # A set without weight has no score and no leading edge.
            scores[number] = 0.0
            peaks[number] = start - 1
            continue
        n_outside = len(weights) - (stop - start)
        fall = 1 / n_outside if n_outside else 0.0
        rise = 1 / total

        # The extremes lie just before a member or just after one.
        climbed = highest = lowest = 0.0
        top = start - 1
        bottom = stop
        for member in range(start, stop):
            fallen = (ranks[member] - (member - start)) * fall
            if climbed - fallen < lowest:
                lowest = climbed - fallen
                bottom = member
            climbed += weights[ranks[member]] * rise
            if climbed - fallen > highest:
                highest = climbed - fallen
                top = member
        # A set with as many genes above it as below ties. Rounding must not decide.
        upwards = highest >= -lowest - 1e-12
        scores[number] = highest if upwards else lowest
        peaks[number] = top if upwards else bottom
    return scores, peaks
