"""The search for an arc and its permutation tests, compiled.

An arc is a run of probes, set against all the others. Its strength is the sum of
squares between the two: ``n * sum**2 / (k * (n - k))`` for `k` of `n` centred values.
"""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel

MIN_WIDTH = 2
_FAST = {"nnan", "ninf", "nsz", "reassoc"}


@kernel(fastmath=_FAST)
def strongest_arc(values: NDArray) -> tuple[float, float, int, int]:
    """Return the total sum of squares, and the best arc's strength, start and stop."""
    n = len(values)
    mean = total = 0.0
    for value in values:
        mean += value / n
    sums = np.empty(n + 1)
    weights = np.empty(n + 1)  # by an arc's length, what its squared sum is worth
    sums[0] = weights[0] = 0.0
    for i in range(n):
        total += (values[i] - mean) ** 2
        sums[i + 1] = sums[i] + (values[i] - mean)
        k = i + 1
        weights[k] = n / (k * (n - k)) if MIN_WIDTH <= k <= n - MIN_WIDTH else 0.0

    # The extremes of the sums in two blocks bound every arc between those blocks.
    size = int(np.sqrt(n) / 2) + 4
    n_blocks = n // size + 1
    lows = np.empty(n_blocks)
    highs = np.empty(n_blocks)
    lowest = highest = 0
    for i in range(n + 1):
        block = i // size
        lows[block] = min(lows[block], sums[i]) if i % size else sums[i]
        highs[block] = max(highs[block], sums[i]) if i % size else sums[i]
        lowest = i if sums[i] < sums[lowest] else lowest
        highest = i if sums[i] > sums[highest] else highest
    start = min(lowest, highest)
    stop = max(lowest, highest)
    best = (sums[stop] - sums[start]) ** 2 * weights[stop - start]
    for first in range(n_blocks):
        for second in range(first, n_blocks):
            shortest = min(
                max((second - first - 1) * size + 1, MIN_WIDTH), n - MIN_WIDTH
            )
            longest = min((second - first + 1) * size - 1, n - MIN_WIDTH)
            weight = max(weights[shortest], weights[longest])
            reach = max(highs[second] - lows[first], highs[first] - lows[second])
            if reach * reach * weight <= best:
                continue
            for i in range(first * size, min((first + 1) * size, n + 1)):
                reach = max(highs[second] - sums[i], sums[i] - lows[second])
                if reach * reach * weight <= best:
                    continue
                for j in range(max(second * size, i), min((second + 1) * size, n + 1)):
                    strength = (sums[j] - sums[i]) ** 2 * weights[j - i]
                    if strength > best:
                        best = strength
                        start = i
                        stop = j
    return total, best, start, stop


@kernel(inline="always")
def _swap_at_random(values: NDArray, last: int, state: np.uint64) -> np.uint64:
    """Swap a value with a random one at or before it; return the generator's state."""
    # Knuth's 64-bit linear congruential generator, of which the high half is used.
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
    values[np.uint64(last)], values[other] = values[other], values[np.uint64(last)]
    return state


@kernel(fastmath=_FAST)
def arcs_are_rare(
    values: NDArray, lengths: NDArray, limits: NDArray, stops: NDArray, seed: int
) -> bool:
    """Say whether few shuffles have an arc, wrapping round, that reaches its limit.

    `values` are centred, and are shuffled in place. The answer is yes after
    ``stops[k]`` shuffles of which k reached it, and no once k runs off the end.
    """
    n = len(values)
    state = np.uint64(seed)
    n_reached = 0
    n_shuffles = 0
    sums = np.empty(n + lengths[-1] + 1, dtype=np.float32)
    while n_shuffles < stops[n_reached]:
        running = 0.0
        for i in range(n - 1, -1, -1):
            state = _swap_at_random(values, i, state)
            sums[np.uint64(n - 1 - i)] = running
            running += values[np.uint64(i)]
        for i in range(lengths[-1] + 1):
            sums[n + i] = sums[i]
        for number in range(len(lengths)):
            ends = sums[lengths[number] :]
            limit = limits[number]
            reached = False
            for i in range(n):
                reached |= abs(ends[i] - sums[i]) >= limit
            if reached:
                n_reached += 1
                break
        if n_reached == len(stops):
            return False
        n_shuffles += 1
    return True


@kernel(fastmath=_FAST)
def sums_are_rare(
    values: NDArray, size: int, limit: float, stops: NDArray, seed: int
) -> bool:
    """Say whether few random subsets reach a sum; otherwise as `arcs_are_rare`."""
    n = len(values)
    state = np.uint64(seed)
    n_reached = 0
    n_shuffles = 0
    while n_shuffles < stops[n_reached]:
        running = 0.0
        for i in range(n - 1, n - 1 - size, -1):
            state = _swap_at_random(values, i, state)
            running += values[np.uint64(i)]
        if abs(running) >= limit:
            n_reached += 1
        if n_reached == len(stops):
            return False
        n_shuffles += 1
    return True
