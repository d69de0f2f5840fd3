"""Tests and intervals of an unpenalised Cox fit, on arrays.

They are those of R's ``coxph``, except where those reject too often: for a term that
rests on a few patients, for patients with several rows, and, in the tests of several
terms or of drift, for few events.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.special import chdtrc

from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.saving import saved_as
from sklearn_omics.survival._cox._sample import Sample
from sklearn_omics.survival._cox._solver import CoxFit, newton

GLOBAL_TESTS = ("likelihood_ratio", "wald", "score")

# A term rests on a few patients when its kurtosis is high, as a mutation's is under a
# frequency of 12%, and when its information is that of so few events.
_HIGH_KURTOSIS = 6.0
_FEW_EVENTS = 3.0
_NEAR_SIGNIFICANCE = 1.5  # a smaller z is not worth a refit
_NEGLIGIBLE_EXCESS = 0.04
_ROUNDING = 1e-10


@saved_as("Cox tests")
class CoxTests(NamedTuple):
    """What the tables of tests are made from."""

    terms: NDArray  # the positions of those with an estimate: all but the constant ones
    coef: NDArray
    errors: NDArray
    widening: NDArray  # Wald's z over the likelihood ratio's, where that test is used
    statistics: NDArray  # in the order of GLOBAL_TESTS
    p_values: NDArray  # likewise


def assess(sample: Sample, solution: CoxFit) -> CoxTests:
    """Test each term of an unpenalised fit, and all of them together."""
    terms, design, risk_sets, patients = sample
    coef = solution.coef
    log_likelihood = solution.sums.log_likelihood
    errors = np.sqrt(_inverse_diagonal(solution.information))
    statistics = np.array(
        [
            2 * (log_likelihood - risk_sets.null_sums.log_likelihood),
            coef @ solution.information @ coef,
            solution.first_gain,
        ]
    )

    n_events = float(risk_sets.n_events)
    support = _events_behind(design, risk_sets.null_sums.expected)
    rare = support < min(_FEW_EVENTS, n_events / _HIGH_KURTOSIS)
    wald = np.abs(coef) / errors
    widening = np.ones(len(coef))
    for term in (rare & (wald > _NEAR_SIGNIFICANCE)).nonzero()[0]:
        others = np.delete(design, term, axis=1)
        without = newton(others, risk_sets, np.zeros(len(coef) - 1))
        ratio_statistic = 2 * (log_likelihood - without.sums.log_likelihood)
        widening[term] = max(wald[term] / np.sqrt(ratio_statistic), 1)

    if patients is not None and len(coef):
        inflation = _design_effects(design, solution.sums.expected, patients)
        errors *= np.sqrt(inflation[:-1])
        statistics /= inflation[-1]
        n_events /= inflation[-1]
    p_values = _upper_tail(statistics, len(coef), (2 + len(coef) / 4) / n_events)
    if rare.any():
        p_values = np.maximum(p_values, p_values[0])
    return CoxTests(terms, coef, errors, widening, statistics, p_values)


def _inverse_diagonal(information: NDArray) -> NDArray:
    if not len(information):
        return np.empty(0)
    factor, _ = dpotrf(information)
    inverse, _ = dpotri(factor)
    return inverse.diagonal()


def _upper_tail(statistics: NDArray, freedom: NDArray | int, excess: Any) -> NDArray:
    """Return chi-squared p-values, with a correction of Bartlett's kind.

    With few events a statistic is too large by the share `excess`, whose formulas were
    fitted to simulated noise. A negligible one is left out, so that R's p-value stands.
    """
    factor = np.where(excess > _NEGLIGIBLE_EXCESS, 1 + excess, 1)
    return chdtrc(freedom, np.maximum(statistics, 0) / factor)


def _events_behind(design: NDArray, expected: NDArray) -> NDArray:
    """Count the events behind each term, as ``sum(e x^2)^2 / sum(e x^4)``.

    Here ``e`` is each row's expected events, and ``x`` is centred. The count is all
    the events over the term's kurtosis: for a mutation, those expected among carriers.
    """
    squares = np.square(design - expected @ design / expected.sum())
    second = expected @ squares
    return second**2 / (expected @ np.square(squares, out=squares))


def _design_effects(design: NDArray, expected: NDArray, patients: NDArray) -> NDArray:
    """Return how much repeated patients inflate each term's variance, then the mean.

    A patient's rows share one outcome, so their parts of the score add up before they
    are squared. Giving every patient the same row twice makes the factor two. Unlike
    the sandwich estimate, this one does not need many events.
    """
    weighted = design - expected @ design / expected.sum()
    weighted *= np.sqrt(expected)[:, None]
    by_patient = np.zeros((patients.max() + 1, design.shape[1]))
    np.add.at(by_patient, patients, weighted)
    independent = np.linalg.inv(weighted.T @ weighted)
    influence = by_patient @ independent
    by_term = np.square(influence).sum(axis=0) / independent.diagonal()
    overall = np.vdot(influence, by_patient) / design.shape[1]
    return np.append(by_term, overall).clip(min=1)


def drift_tests(sample: Sample, solution: CoxFit, transform: str) -> dict[str, NDArray]:
    """Test each coefficient, and then all, for a trend in transformed time.

    These are score tests. A term that varies at one event time only has none.
    """
    _, design, risk_sets, patients = sample
    trend = _transformed_time(risk_sets, transform)
    trend = trend - trend[risk_sets.event].mean()

    def derivatives(weight: NDArray) -> tuple[NDArray, NDArray]:
        """Return the score and the information, with each time so weighted."""
        sums = risk_sets.sums(solution.risk, design, weight)
        information = (design.T * sums.expected) @ design
        information -= (sums.means.T * weight[risk_sets.event]) @ sums.means
        return (risk_sets.event * weight - sums.expected) @ design, information

    score, cross = derivatives(trend)
    _, unadjusted = derivatives(trend**2)
    variance = unadjusted - cross @ np.linalg.solve(solution.information, cross)
    scale = np.square(trend).max() * solution.information.diagonal()
    testable = variance.diagonal() > _ROUNDING * scale
    statistics = np.full(len(score) + 1, np.nan)
    if testable.any():
        errors = np.sqrt(variance.diagonal()[testable])
        z = score[testable] / errors
        correlation = variance[testable][:, testable] / np.outer(errors, errors)
        statistics[:-1][testable] = z**2
        statistics[-1] = z @ np.linalg.lstsq(correlation, z, rcond=_ROUNDING)[0]
    support = _events_behind(design, solution.sums.expected)
    crowding = (len(score) - 1) / (1.5 * risk_sets.n_events)
    excess = np.append(1 / support, np.mean(1 / support) + crowding)
    if patients is not None:
        inflation = _design_effects(design, solution.sums.expected, patients)
        statistics /= inflation
        excess *= inflation
    freedom = np.append(testable, testable.sum())
    p_values = _upper_tail(statistics, freedom, excess)
    return {"statistic": statistics, "df": freedom, "p_value": p_values}


def _transformed_time(risk_sets: RiskSets, transform: str) -> NDArray:
    time = risk_sets.time
    if transform == "identity":
        return time
    _, step, n_leaving = np.unique(time, return_inverse=True, return_counts=True)
    n_earlier = n_leaving.cumsum() - n_leaving
    if transform == "rank":
        return (n_earlier + (n_leaving + 1) / 2)[step]
    n_events = np.bincount(step, risk_sets.event)
    survival = np.cumprod(1 - n_events / (len(time) - n_earlier))
    return 1 - np.append(1, survival)[step]
