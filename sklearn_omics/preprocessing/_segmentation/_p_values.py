"""The analytic parts of the test of an arc (Venkatraman and Olshen 2007)."""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtr

MAX_PERMUTED_ARC = 25
_EARLY_ERROR = 0.05


def long_arc_tail(statistic: float, n_probes: int) -> float:
    """Approximate the chance that an arc too long to be permuted reaches a t."""
    roots, weights = _quadrature(n_probes)
    grid, nu = _nu_table()
    overshoot = np.interp(statistic * roots, grid, nu)
    density = np.exp(-(statistic**2) / 2) / np.sqrt(2 * np.pi)
    return float(statistic**3 * density / 2 * (overshoot**2 @ weights))


@lru_cache(maxsize=4096)
def _quadrature(n_probes: int) -> tuple[NDArray, NDArray]:
    edges = np.linspace(0.5, 1 - (MAX_PERMUTED_ARC + 1) / n_probes, 101)
    middles = (edges[1:] + edges[:-1]) / 2
    # The weight 1 / (t (1 - t))**2 is steep, so it is integrated exactly.
    primitive = 2 * np.log(edges / (1 - edges)) + 1 / (1 - edges) - 1 / edges
    return (n_probes * middles * (1 - middles)) ** -0.5, np.diff(primitive)


@cache
def _nu_table() -> tuple[NDArray, NDArray]:
    """Tabulate Siegmund's correction for the overshoot of a discrete walk."""
    # The series converges slowly for small steps, where an exponential is accurate.
    small = np.linspace(0, 0.3, 30, endpoint=False)
    large = np.geomspace(0.3, 20, 120)
    steps = np.arange(1, 1001)
    series = ndtr(-np.outer(large, np.sqrt(steps)) / 2) @ (1 / steps)
    nu = np.append(np.exp(-0.583 * small), 2 / large**2 * np.exp(-2 * series))
    return np.append(small, large), nu


@lru_cache(maxsize=1024)
def stopping_boundary(n_allowed: int, n_permutations: int) -> NDArray[np.int64]:
    """Return after how many shuffles to accept, for each count of exceedances so far.

    Had there been one exceedance too many in all, a run would cross the boundary
    about one time in twenty. The share of that error at each look is a fitted curve.
    """
    total = n_allowed + 1
    level = _EARLY_ERROR / max(2.7 * np.sqrt(total) - 1.9, 1)
    order = np.arange(1, total + 1)
    return np.ceil(
        n_permutations * betaincinv(order, total + 1 - order, 1 - level)
    ).astype(np.int64)
