"""The curves that a Cox model keeps in place of its training outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.outcome import Outcome
from sklearn_omics._core.risk_sets import RiskSets, RiskSetSums
from sklearn_omics._core.saving import saved_as

_MAX_RISK = 500  # exp of more would overflow


@saved_as("baseline hazard")
class Baseline(NamedTuple):
    """Cumulative hazards at zero risk, as steps at the times of events.

    Curve ``k`` is entries ``bounds[k]:bounds[k + 1]``. There is one a stratum, and
    then, if there are strata, one of all the patients together. That last curve serves
    any stratum that training did not have, whose number is -1.
    """

    times: NDArray
    hazard: NDArray
    null_hazard: NDArray  # of the model without any term
    bounds: NDArray

    @classmethod
    def estimate(
        cls, risk_sets: RiskSets, risk: NDArray, sums: RiskSetSums
    ) -> Baseline:
        """Estimate the curves from risks in the order of `risk_sets`, with sums."""
        # The risk sets run backwards in time, and reversed, in stratum too.
        hazard = sums.hazard[::-1]
        null_hazard = risk_sets.null_sums.hazard[::-1]
        last_rows = risk_sets.bounds[:0:-1] - 1
        steps = risk_sets.event[last_rows].nonzero()[0]  # a tie ends with its events
        if risk_sets.stratum is None:
            times = risk_sets.time[last_rows[steps]]
            bounds = np.array([0, len(steps)])
            return cls(times, hazard[steps], null_hazard[steps], bounds)

        strata = risk_sets.stratum[last_rows[steps]]
        steps = steps[strata.argsort(kind="stable")]
        sizes = np.bincount(strata, minlength=risk_sets.stratum[-1] + 1)
        everyone = RiskSets(risk_sets.event, risk_sets.time, ties=risk_sets.ties)
        risk = risk[everyone.order]
        pooled = cls.estimate(everyone, risk, everyone.sums(risk))
        return cls(
            np.append(risk_sets.time[last_rows[steps]], pooled.times),
            np.append(hazard[steps], pooled.hazard),
            np.append(null_hazard[steps], pooled.null_hazard),
            np.cumsum([0, *sizes, len(pooled.times)]),
        )

    def at(self, times: NDArray, strata: NDArray) -> NDArray:
        """Return the cumulative hazard: strata x times."""
        hazards = np.empty((len(strata), len(times)))
        for rows, steps in self._by_stratum(strata):
            reached = self.times[steps].searchsorted(times, "right")
            hazards[rows] = np.append(0, self.hazard[steps])[reached]
        return hazards

    def gain_over_null(
        self, outcome: Outcome, risk: NDArray, strata: NDArray
    ) -> NDArray:
        """Return each patient's log-likelihood, less that under the null model.

        With ``H`` the cumulative hazard and ``h`` its slope, the log-likelihood is
        ``event * (log h(time) + risk) - H(time) * exp(risk)``. The two models' slopes
        have the ratio of their next steps, or of their last ones.
        """
        gains = np.zeros(len(risk))
        for rows, steps in self._by_stratum(strata):
            times = self.times[steps]
            if not len(times):
                continue  # a stratum without events favours no model
            hazard = np.append(0, self.hazard[steps])
            null_hazard = np.append(0, self.null_hazard[steps])
            event, time = outcome.take(rows)
            reached = times.searchsorted(time, "right")
            coming = times.searchsorted(time).clip(max=len(times) - 1)
            slope = np.diff(hazard)[coming].clip(min=np.finfo(float).tiny)
            log_ratio = np.log(slope) - np.log(np.diff(null_hazard)[coming])
            expected = hazard[reached] * hazard_ratios(risk[rows])
            gains[rows] = np.where(event, log_ratio + risk[rows], 0)
            gains[rows] -= expected - null_hazard[reached]
        return gains

    def _by_stratum(self, strata: NDArray) -> Iterator[tuple[NDArray, slice]]:
        """Give each stratum's rows, and the entries of its curve."""
        starts = self.bounds[:-1]
        stops = self.bounds[1:]
        for stratum in np.unique(strata):
            yield strata == stratum, slice(starts[stratum], stops[stratum])


def hazard_ratios(risk: NDArray) -> NDArray:
    """Return ``exp(risk)``, kept finite."""
    return np.exp(risk.clip(max=_MAX_RISK))


@saved_as("censoring curve")
class CensoringCurve(NamedTuple):
    """The chance of being followed past a time, as steps at the times of censoring."""

    times: NDArray
    followed: NDArray

    @classmethod
    def estimate(cls, risk_sets: RiskSets) -> CensoringCurve:
        """Compute the reverse Kaplan-Meier curve. At a tie, events leave first."""
        if risk_sets.stratum is not None:
            risk_sets = RiskSets(risk_sets.event, risk_sets.time)
        starts = risk_sets.bounds[:-1]  # also the number who are followed for longer
        n_censored = np.add.reduceat(~risk_sets.event, starts, dtype=np.intp)
        steps = n_censored.nonzero()[0][::-1]
        n_staying = starts[steps]
        followed = (n_staying / (n_staying + n_censored[steps])).cumprod()
        return cls(risk_sets.time[n_staying], followed)

    def at(self, times: NDArray) -> NDArray:
        """Return the chance of being followed past each time."""
        return np.append(1, self.followed)[self.times.searchsorted(times, "right")]
