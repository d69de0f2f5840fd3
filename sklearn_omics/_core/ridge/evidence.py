"""The prior variances of ridge coefficients that the data favour.

Block ``b`` has coefficients drawn from ``N(0, v_b)``, and ``log v_b`` is itself drawn
from ``N(log median_b, spread_b^2)``. The variances maximise::

    log evidence(v) - sum_b ((log v_b - log median_b) / spread_b)^2 / 2

where the evidence is Laplace's approximation to the marginal likelihood.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_STEP = 1.5  # in a log variance
_SMALL_STEP = 0.05
_MAX_ROUNDS = 50
_UNDAMPED_ROUNDS = 10


class VariancePrior(NamedTuple):
    """A log-normal prior on a variance: its median, and the SD of its logarithm."""

    median: float
    spread: float


class Derivatives(NamedTuple):
    """The log evidence's gradient, and minus its Hessian, in the log variances."""

    slope: NDArray
    curvature: NDArray


class ChosenVariances(NamedTuple):
    """The variances, and how the search for them ended."""

    variances: NDArray
    n_rounds: int
    converged: bool


def maximize_evidence(
    derivatives_at: Callable[[NDArray], Derivatives], priors: list[VariancePrior]
) -> ChosenVariances:
    """Take Newton steps in the log variances, from the medians of their priors."""
    medians, spreads = np.reshape(priors, (-1, 2)).T
    precisions = spreads**-2
    log_ratios = np.zeros(len(priors))  # of each variance to its median
    n_rounds = 0
    converged = not priors
    while not converged and n_rounds < _MAX_ROUNDS:
        slope, curvature = derivatives_at(medians * np.exp(log_ratios))
        # Where the evidence falls, the estimate of its curvature vanishes too soon.
        curvature = curvature + np.diag(precisions + np.maximum(-slope, 0))
        step = np.linalg.solve(curvature, slope - precisions * log_ratios)
        # A search that lasts is going back and forth, which shorter steps end.
        length = 1.0 if n_rounds < _UNDAMPED_ROUNDS else 0.5
        log_ratios += length * step.clip(-_MAX_STEP, _MAX_STEP)
        converged = bool(np.abs(step).max() < _SMALL_STEP)
        n_rounds += 1
    return ChosenVariances(medians * np.exp(log_ratios), n_rounds, converged)
