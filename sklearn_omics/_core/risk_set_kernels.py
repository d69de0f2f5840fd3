"""The compiled pass over the risk sets of a Cox model."""

import math

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def sweep_risk_sets(
    design: NDArray,
    risk: NDArray,
    event: NDArray,
    bounds: NDArray,
    opens_stratum: NDArray,
    time_weight: NDArray,
    efron: bool,
    expected: NDArray,
    means: NDArray,
    hazard: NDArray,
) -> float:
    """Return the log partial likelihood, and fill the last three arrays.

    Rows ``bounds[tie]:bounds[tie + 1]`` share a time, and times decrease within a
    stratum. Sums are kept relative to the highest risk met so far, so that no
    spread of risks overflows.
    """
    n_features = design.shape[1]
    n_ties = len(bounds) - 1
    moment = np.zeros(n_features)
    dead_moment = np.zeros(n_features)
    shifts = np.zeros(n_ties)
    efron_relief = np.zeros(n_ties)
    log_likelihood = 0.0
    total = 0.0  # the weight of those at risk
    shift = 0.0  # the risk whose weight is one
    n_seen = 0
    # Going back in time, each tie joins the risk set, and its events are scored.
    for tie in range(n_ties):
        top = risk[bounds[tie]]
        for row in range(bounds[tie] + 1, bounds[tie + 1]):
            if risk[row] > top:
                top = risk[row]
        if opens_stratum[tie] or top > shift:
            rescale = 0.0 if opens_stratum[tie] else math.exp(shift - top)
            total *= rescale
            for column in range(n_features):
                moment[column] *= rescale
            shift = top
        shifts[tie] = shift

        n_dead = 0
        dead_total = 0.0
        for row in range(bounds[tie], bounds[tie + 1]):
            weight = math.exp(risk[row] - shift)
            expected[row] = weight
            total += weight
            for column in range(n_features):
                moment[column] += weight * design[row, column]
            if event[row]:
                n_dead += 1
                dead_total += weight
                log_likelihood += risk[row] - shift
                for column in range(n_features):
                    dead_moment[column] += weight * design[row, column]

        hazard[tie] = 0.0
        for rank in range(n_dead):
            gone = rank / n_dead if efron else 0.0
            step = 1.0 / (total - gone * dead_total)
            log_likelihood += math.log(step)
            hazard[tie] += time_weight[tie] * step
            efron_relief[tie] += time_weight[tie] * step * gone
            for column in range(n_features):
                left = moment[column] - gone * dead_moment[column]
                means[n_seen, column] = left * step
            n_seen += 1
        if n_dead:
            for column in range(n_features):
                dead_moment[column] = 0.0

    # Going forward in time, the steps of the hazard add up.
    cumulative = 0.0
    for tie in range(n_ties - 1, -1, -1):
        if tie == n_ties - 1 or opens_stratum[tie + 1]:
            cumulative = 0.0
            unshift = math.exp(-shifts[tie])
        elif shifts[tie] != shifts[tie + 1]:
            cumulative *= math.exp(shifts[tie] - shifts[tie + 1])
            unshift = math.exp(-shifts[tie])
        cumulative += hazard[tie]
        hazard[tie] = cumulative * unshift if cumulative else 0.0
        for row in range(bounds[tie], bounds[tie + 1]):
            expected[row] *= cumulative - (efron_relief[tie] if event[row] else 0.0)
    return log_likelihood
