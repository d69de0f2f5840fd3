"""Recognising a time on another scale, such as its logarithm, by its order alone.

Each function takes one row a feature and one column a patient, and marks the rows for
which chance would give so close an order less often than `level`.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

# A marker sets about log(n) records among n patients, and a very strong one sqrt(n).
_RECORDS_PER_ROOT = 3
_FIRST_PATIENTS = 32


def rises_or_falls_with(values: NDArray, time: NDArray, level: float) -> NDArray:
    """Mark the monotone functions of a time: its log, its rank or its quartile."""
    # A few patients rule out nearly every feature.
    found = _is_monotone(values[:, :_FIRST_PATIENTS], time[:_FIRST_PATIENTS])
    found[found] = _is_monotone(values[found], time)
    for row in np.flatnonzero(found):
        is_known = ~np.isnan(values[row]) & ~np.isnan(time)
        counts = np.unique(values[row, is_known], return_counts=True)[1]
        log_orders = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
        found[row] = log_orders > -np.log(level)
    return found


def shadows(values: NDArray, time: NDArray, level: float) -> NDArray:
    """Mark the monotone functions of an endpoint that often coincides with `time`.

    Progression comes no later than death. So in order of survival, each patient
    without progression has a longer progression-free time than all before: a record.
    Counting from the other end finds a later endpoint, and the lows a falling function.
    """
    lowest, highest = _range_at_each_time(values, time)
    n_times = np.count_nonzero(~np.isnan(highest), axis=1)
    views = (highest, -lowest, highest[:, ::-1], -lowest[:, ::-1])
    n_records = np.max([_count_records(view) for view in views], axis=0)
    found = n_records >= _RECORDS_PER_ROOT * np.sqrt(n_times)
    for row in np.flatnonzero(found):
        found[row] = _chance_of_records(n_records[row], n_times[row]) < level
    return found


def _is_monotone(values: NDArray, time: NDArray) -> NDArray:
    lowest, highest = _range_at_each_time(values, time)
    falls = (lowest < np.fmax.accumulate(highest, axis=1)).any(axis=1)
    rises = (highest > np.fmin.accumulate(lowest, axis=1)).any(axis=1)
    return np.asarray(~(falls & rises))


def _range_at_each_time(values: NDArray, time: NDArray) -> tuple[NDArray, NDArray]:
    """Return each row's least and greatest value at each distinct time, in order."""
    order = time.argsort()[: np.count_nonzero(~np.isnan(time))]
    starts = np.unique(time[order], return_index=True)[1]
    ordered = values[:, order]
    if len(starts) == len(order):
        return ordered, ordered
    return np.fmin.reduceat(ordered, starts, 1), np.fmax.reduceat(ordered, starts, 1)


def _count_records(values: NDArray) -> NDArray:
    """Count in each row the values that exceed all before them, but for the first."""
    best = np.fmax.accumulate(values, axis=1)
    return np.count_nonzero(best[:, 1:] > best[:, :-1], axis=1)


def _chance_of_records(n_records: int, n_values: int) -> float:
    """Return the chance of so many; the k-th value is a record once in k times."""
    chances = np.ones(1)
    for place in range(2, n_values + 1):
        chances = np.convolve(chances, [1 - 1 / place, 1 / place])
    return float(chances[n_records:].sum())
