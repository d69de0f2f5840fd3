"""Cox's partial likelihood and its derivatives, on arrays.

With ``w = exp(risk)``, each event adds ``risk - log(sum of w over those at risk)``.
Of ``d`` tied events, Efron's rule takes ``k / d`` of their weight out of the sum for
the ``k``-th, counting from zero; Breslow's rule takes none.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class RiskSetSums(NamedTuple):
    """What one pass over the risk sets gives, in their order."""

    log_likelihood: float
    expected: NDArray  # events expected of each row: exp(risk) times its hazard
    means: NDArray  # for each event, the weighted mean of the design over its risk set
    hazard: NDArray  # baseline cumulative hazard at each distinct time


class RiskSets:
    """Patients sorted by stratum and decreasing time, and grouped by tied time.

    Within a tie the censored come first, since they stay at risk longest. The methods
    take risks and designs in that order, that is, indexed by `order`. Rows
    ``bounds[k]:bounds[k + 1]`` share a time, and `stratum_bounds` cuts out the strata.
    """

    def __init__(
        self,
        event: NDArray,
        time: NDArray,
        stratum: NDArray | None = None,
        *,
        ties: str = "efron",
    ) -> None:
        keys = (event, -time) if stratum is None else (event, -time, stratum)
        self.order = np.lexsort(keys)
        self.event = event[self.order]
        self.time = time[self.order]
        self.stratum = None if stratum is None else stratum[self.order]
        self.ties = ties
        self.n_events = np.count_nonzero(event)

        new_stratum = np.zeros(len(time) + 1, dtype=bool)
        new_stratum[0] = new_stratum[-1] = True
        if self.stratum is not None:
            new_stratum[1:-1] = self.stratum[1:] != self.stratum[:-1]
        new_time = new_stratum.copy()
        new_time[1:-1] |= self.time[1:] != self.time[:-1]
        self.bounds = new_time.nonzero()[0]
        self.stratum_bounds = new_stratum.nonzero()[0]
        self._opens_stratum = new_stratum[self.bounds]
        self._unit_weight = np.ones(len(self.bounds) - 1)

    def sums(
        self,
        risk: NDArray,
        design: NDArray | None = None,
        time_weight: NDArray | None = None,
    ) -> RiskSetSums:
        """Pass over the risk sets; a row's `time_weight` scales the hazard then."""
        from sklearn_omics._core.risk_set_kernels import sweep_risk_sets

        if design is None:
            design = np.empty((len(risk), 0))
        expected = np.empty(len(risk))
        means = np.empty((self.n_events, design.shape[1]))
        hazard = np.empty(len(self.bounds) - 1)
        log_likelihood = sweep_risk_sets(
            np.ascontiguousarray(design, dtype=np.float64),
            np.ascontiguousarray(risk, dtype=np.float64),
            self.event,
            self.bounds,
            self._opens_stratum,
            self._unit_weight if time_weight is None else time_weight[self.bounds[:-1]],
            self.ties == "efron",
            expected,
            means,
            hazard,
        )
        return RiskSetSums(log_likelihood, expected, means, hazard)

    @cached_property
    def null_sums(self) -> RiskSetSums:
        """Return the sums when every risk is zero."""
        return self.sums(np.zeros(len(self.time)))

    def derivatives(
        self, sums: RiskSetSums, design: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Return the gradient and the information matrix in the coefficients."""
        weighted = design * np.sqrt(sums.expected)[:, None]
        information = weighted.T @ weighted
        information -= sums.means.T @ sums.means
        return (self.event - sums.expected) @ design, information

    def score_tests(self, design: NDArray) -> tuple[NDArray, NDArray]:
        """Return each column's gradient and information, alone and at no effect."""
        sums = self.sums(np.zeros(len(design)), design)
        squares = sums.expected @ np.square(design)
        information = squares - np.einsum("ij,ij->j", sums.means, sums.means)
        information[information <= 1e-12 * squares] = 0  # only rounding is left
        return (self.event - sums.expected) @ design, information
