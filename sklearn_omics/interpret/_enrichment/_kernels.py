"""The running sum of gene set enrichment analysis, compiled."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def running_extremes(
    weights: NDArray, ranks: NDArray, bounds: NDArray
) -> tuple[NDArray, NDArray]:
    """Return each set's enrichment score, and the member at which it is reached.

    `weights` are absolute and in rank order. Set ``i`` holds the increasing ranks
    ``ranks[bounds[i]:bounds[i + 1]]``.
    """
    scores = np.empty(len(bounds) - 1)
    peaks = np.empty(len(bounds) - 1, dtype=np.int64)
    for number in range(len(scores)):
        start, stop = bounds[number], bounds[number + 1]
        total = 0.0
        for member in range(start, stop):
            total += weights[ranks[member]]
        n_outside = len(weights) - (stop - start)
        fall, rise = 1 / n_outside if n_outside else 0.0, 1 / total if total else 0.0
        climbed = highest = lowest = 0.0
        top, bottom = start - 1, stop
        for member in range(start, stop if total else start):
            fallen = (ranks[member] - (member - start)) * fall
            if climbed - fallen < lowest:
                lowest, bottom = climbed - fallen, member
            climbed += weights[ranks[member]] * rise
            if climbed - fallen > highest:
                highest, top = climbed - fallen, member
        upwards = highest >= -lowest
        scores[number] = highest if upwards else lowest
        peaks[number] = top if upwards else bottom
    return scores, peaks
