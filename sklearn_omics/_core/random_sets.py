"""Testing a set of genes against random sets of the same size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

_GRID_RATIO = 1.3
# Beyond the few most extreme draws, counting says too little and the tail takes over.
_MIN_EXCEEDANCES = 5
_MIN_DRAWS_FOR_TAIL = 100


def draw_sets(
    n_genes: int, size: int, n_sets: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Draw one set a row. Every prefix of a row is a random set too."""
    sets = rng.integers(n_genes, size=(n_sets, size))
    # Small sets seldom repeat a gene. Only those that do are drawn again, one by one.
    repeats = (np.diff(np.sort(sets), axis=1) == 0).any(axis=1)
    for row in np.flatnonzero(repeats):
        sets[row] = rng.choice(n_genes, size, replace=False)
    return sets


def size_grid(sizes: NDArray) -> list[int]:
    """Choose among the sizes, with both extremes, so that each has one close by."""
    distinct = np.unique(sizes).tolist()
    grid = distinct[:1]
    for size, following in pairwise([*distinct[1:], np.inf]):
        if following > _GRID_RATIO * grid[-1]:
            grid.append(size)
    return grid


def size_matched_nulls(
    statistic: Callable[[NDArray], NDArray],
    sizes: NDArray,
    n_genes: int,
    n_random: int,
    rng: np.random.Generator,
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield the positions of the sets of each size, and that size's sorted null.

    `statistic` maps sets in rows to one row each. Where sizes are many, nulls are
    drawn on a grid of them, and their quantiles are interpolated.
    """
    grid = size_grid(sizes)
    if not grid:
        return
    sets = draw_sets(n_genes, grid[-1], n_random, rng)
    nulls = [np.sort(statistic(sets[:, :size]), axis=0) for size in grid]
    for size in np.unique(sizes):
        place = np.interp(np.log(size), np.log(grid), np.arange(len(grid)))
        lower = int(place)
        fraction = place - lower
        null = nulls[lower]
        if fraction:
            null = (1 - fraction) * null + fraction * nulls[lower + 1]
        yield np.flatnonzero(sizes == size), null


def tail_p_values(observed: NDArray, null: NDArray, tie: float = 1e-9) -> NDArray:
    """Return the chance of reaching each value under a sorted, one-dimensional null.

    The far tail is extended as an exponential. That is cautious for the bounded
    statistics used here, and lets a p-value survive adjustment over many sets.
    """
    margin = tie * (1 + np.abs(observed))
    n_reached = len(null) - null.searchsorted(observed - margin)
    p_values = (1 + n_reached) / (1 + len(null))
    if len(null) < _MIN_DRAWS_FOR_TAIL:
        return p_values
    tail = null[-max(len(null) // 10, 20) :]
    decay = tail.mean() - tail[0]
    if decay <= tie * (1 + abs(tail[-1])):
        return p_values
    excess = np.maximum(observed - null[-_MIN_EXCEEDANCES], 0)
    extended = (1 + _MIN_EXCEEDANCES) / (1 + len(null)) * np.exp(-excess / decay)
    return np.where(n_reached < _MIN_EXCEEDANCES, extended, p_values)
