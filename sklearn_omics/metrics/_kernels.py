"""Compiled loops of the survival metrics."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel


@kernel
def rank_with_ties(risk: NDArray, order: NDArray, rank: NDArray) -> int:
    """Fill `rank` with dense ranks, equal up to rounding, and count the levels."""
    level = 0
    previous = risk[order[0]]
    for row in order:
        level += risk[row] - previous > 1e-12 * abs(previous)
        previous = risk[row]
        rank[row] = level
    return level + 1


@kernel
def concordant_weight(
    event: NDArray,
    time: NDArray,
    order: NDArray,
    weight: NDArray,
    rank: NDArray,
    n_levels: int,
) -> tuple[float, float]:
    """Return the weight of concordant pairs (ties count half) and of comparable ones.

    Patients are met by decreasing time, and counted by rank in a Fenwick tree.
    """
    tree = np.zeros(n_levels + 1, np.int32)
    at_level = np.zeros(n_levels, np.int32)
    concordant = comparable = 0.0
    n_later = 0
    stop = len(order)
    while stop > 0:
        start = stop - 1
        while start > 0 and time[order[start - 1]] == time[order[start]]:
            start -= 1
        # The censored outlived the events at their time; tied events form no pair.
        for entering_events in range(2):
            for position in range(start, stop):
                row = order[position]
                if event[row] == entering_events:
                    n_later += 1
                    at_level[rank[row]] += 1
                    node = rank[row] + 1
                    while node <= n_levels:
                        tree[node] += 1
                        node += node & -node
            if entering_events:
                break
            for position in range(start, stop):
                row = order[position]
                if event[row]:
                    n_lower = 0
                    node = rank[row]
                    while node > 0:
                        n_lower += tree[node]
                        node &= node - 1
                    concordant += weight[row] * (n_lower + 0.5 * at_level[rank[row]])
                    comparable += weight[row] * n_later
        stop = start
    return concordant, comparable


@kernel
def reverse_kaplan_meier(
    event: NDArray, time: NDArray, order: NDArray, up_to: NDArray, past: NDArray
) -> None:
    """Fill in each row's chance of being followed up to its time, and past it.

    At a tied time the events leave first, and are not at risk of censoring.
    """
    n_samples = len(order)
    followed = 1.0
    start = 0
    while start < n_samples:
        stop = start
        n_events = 0
        while stop < n_samples and time[order[stop]] == time[order[start]]:
            n_events += event[order[stop]]
            stop += 1
        before = followed
        if stop - start > n_events:
            followed *= (n_samples - stop) / (n_samples - start - n_events)
        for position in range(start, stop):
            up_to[order[position]] = before
            past[order[position]] = followed
        start = stop


@kernel
def cases_and_controls(
    time: NDArray,
    weight: NDArray,
    rank: NDArray,
    horizon: float,
    cases: NDArray,
    controls: NDArray,
) -> None:
    """Add to each level of risk its weighted events by `horizon`, and survivors."""
    for row in range(len(time)):
        survived = time[row] > horizon
        controls[rank[row]] += survived
        cases[rank[row]] += 0.0 if survived else weight[row]


@kernel
def area_under_curve(cases: NDArray, controls: NDArray) -> tuple[float, float]:
    """Return the weight of case-control pairs in the right order, and of all."""
    ordered = n_cases = n_controls = 0.0
    for level in range(len(cases)):
        ordered += cases[level] * (n_controls + 0.5 * controls[level])
        n_cases += cases[level]
        n_controls += controls[level]
    return ordered, n_cases * n_controls
