"""Newton's method for the ridge-penalised Cox model, on arrays.

The coefficients maximise::

    log partial likelihood(design @ coef) - strength * sum(penalty * coef^2) / 2

where the strength is one, or else is chosen by the evidence. Designs are centred, and
in the order of the risk sets.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.linalg.lapack import dposv, dpotrf, dpotri

from sklearn_omics._core.linalg import Standardized, reciprocal
from sklearn_omics._core.ridge.evidence import (
    Derivatives,
    VariancePrior,
    maximize_evidence,
)
from sklearn_omics._core.risk_sets import RiskSets, RiskSetSums

# A column is redundant when the others leave less than this share of its variation.
_REDUNDANCY = 1e-11
_MAX_HALVINGS = 50


class CoxFit(NamedTuple):
    """A fit, with the derivatives that the tests need when there is no penalty."""

    coef: NDArray
    risk: NDArray
    sums: RiskSetSums
    information: NDArray
    first_gain: float  # from a start at zero, the statistic of the score test
    n_iter: int
    converged: bool
    strength: float = 1.0


class NoMaximumError(ArithmeticError):
    """The likelihood has no single finite maximum in these unpenalised columns."""

    def __init__(self, columns: NDArray) -> None:
        self.columns = columns


class CollinearError(NoMaximumError):
    """The data cannot tell these columns apart; a lone column is constant."""


class DivergenceError(NoMaximumError):
    """The likelihood keeps rising as these columns' coefficients go to infinity."""


class TooManyTermsError(NoMaximumError):
    """There are as many unpenalised columns as rows, or more."""


def fit_cox(
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
    *,
    prior: VariancePrior | None = None,
    max_iter: int = 100,
    tol: float = 1e-9,
) -> CoxFit:
    """Fit the coefficients. With a `prior` on one over the strength, choose it too."""
    free = (penalty == 0).nonzero()[0]
    if len(free) >= len(design):
        raise TooManyTermsError(free)
    solve: Callable[..., CoxFit]
    solve = partial(newton, max_iter=max_iter, tol=tol)
    if prior is not None:
        solve = partial(_fit_by_evidence, solve, prior)
    try:
        if len(penalty) - len(free) > len(design):
            return _fit_wide(solve, design, risk_sets, penalty)
        return solve(design, risk_sets, penalty)
    except NoMaximumError as error:
        error.columns = free[error.columns]
        raise


def _fit_wide(
    solve: Callable[..., CoxFit],
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
) -> CoxFit:
    """Fit the penalised columns through their principal scores, which is exact."""
    free = (penalty == 0).nonzero()[0]
    scale = reciprocal(np.sqrt(penalty))
    scaled = Standardized(design, np.zeros(len(scale)), scale, complete=True)
    variances, axes = eigh(scaled.gram(), driver="evd", check_finite=False)
    kept = variances > variances[-1] * len(design) * np.finfo(float).eps
    lengths = np.sqrt(variances[kept])
    axes = axes[:, kept]

    solution = solve(
        np.hstack([design[:, free], axes * lengths]),
        risk_sets,
        np.repeat([0.0, 1.0], [len(free), len(lengths)]),
    )
    dual = axes @ (solution.coef[len(free) :] / lengths)
    coef = scale**2 * (dual @ design)
    coef[free] = solution.coef[: len(free)]
    return solution._replace(coef=coef)


def _fit_by_evidence(
    solve: Callable[..., CoxFit],
    prior: VariancePrior,
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
) -> CoxFit:
    """Choose the strength of the penalty as block ridge does, for a single block."""
    coef = np.zeros(len(penalty))

    def derivatives_at(variance: NDArray) -> Derivatives:
        nonlocal coef
        ridge = penalty / variance
        fit = newton(design, risk_sets, ridge, start=coef, tol=1.0)
        coef = fit.coef
        factor, _ = dpotrf(fit.information + np.diag(ridge))
        covariance, _ = dpotri(factor)  # its upper triangle
        # The evidence peaks where the penalty equals the effective number of terms.
        n_effective = np.count_nonzero(ridge) - ridge @ covariance.diagonal()
        pull = ridge * coef
        absorbed = 2 * pull @ covariance @ pull - pull**2 @ covariance.diagonal()
        return Derivatives(
            slope=np.array([pull @ coef - n_effective]) / 2,
            curvature=np.array([[pull @ coef - absorbed]]) / 2,
        )

    strength = 1 / maximize_evidence(derivatives_at, [prior]).variances.item()
    solution = solve(design, risk_sets, strength * penalty, start=coef)
    return solution._replace(strength=strength)


def newton(
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
    *,
    start: NDArray | None = None,
    max_iter: int = 100,
    tol: float = 1e-9,
) -> CoxFit:
    """Take damped Newton steps. Errors count among the unpenalised columns alone."""
    free = (penalty == 0).nonzero()[0]
    coef = np.zeros(len(penalty)) if start is None else start
    risk = design @ coef
    sums = risk_sets.sums(risk, design)
    objective = sums.log_likelihood - (penalty * coef) @ coef / 2
    gradient, information = risk_sets.derivatives(sums, design)
    if len(free):
        squares = np.einsum("ij,ij->j", design, design)[free]
        _check_identifiable(information.take(free, 0).take(free, 1), squares)
    ridge = np.diag(penalty)

    step = np.zeros(len(coef))
    first_gain = 0.0
    travelled = 0.0  # how far the steps have spread the risks
    n_flat_steps = 0
    n_iter = 0
    converged = len(coef) == 0
    while not converged and n_iter < max_iter:
        gradient -= penalty * coef
        _, direction, singular = dposv(information + ridge, gradient)
        if singular:
            break
        step = direction
        gain = float(step @ gradient)
        if n_iter == 0:
            first_gain = gain
        n_iter += 1

        change = design @ step
        reach = change.max() - change.min()
        # A flat likelihood under long steps is the mark of an optimum at infinity.
        converged = gain < tol and (reach < 1e-2 or not len(free))
        flat = gain < min(tol, 1e-9) and not converged
        n_flat_steps = n_flat_steps + 1 if flat else 0
        if n_flat_steps == 3:
            break

        # A wild step could land where the gradient underflows, and pass for converged.
        length = min(1.0, max(10.0, travelled) / reach) if reach else 1.0
        for _ in range(_MAX_HALVINGS):
            new_coef = coef + length * step
            new_risk = risk + length * change
            sums = risk_sets.sums(new_risk, design)
            value = sums.log_likelihood - (penalty * new_coef) @ new_coef / 2
            if value >= objective - 1e-12 * (1 + abs(objective)):
                break
            length /= 2
        coef = new_coef
        risk = new_risk
        objective = value
        travelled += length * reach
        gradient, information = risk_sets.derivatives(sums, design)

    if len(free) and not converged and n_iter < max_iter:
        growth = np.abs(step[free]) * np.sqrt(squares)
        raise DivergenceError(np.flatnonzero(growth >= 0.1 * growth.max()))
    return CoxFit(coef, risk, sums, information, first_gain, n_iter, converged)


def _check_identifiable(information: NDArray, squares: NDArray) -> None:
    """Raise for the first column that the preceding ones explain, naming them."""
    factor, failed = dpotrf(information)
    redundant = factor.diagonal() ** 2 <= _REDUNDANCY * squares
    if failed:
        redundant[failed - 1] = True
    if not redundant.any():
        return
    column = int(redundant.argmax())
    partners = np.empty(0, dtype=int)
    if information[column, column] > _REDUNDANCY * squares[column]:
        slopes = np.linalg.solve(
            information[:column, :column], information[:column, column]
        )
        shares = slopes**2 * information.diagonal()[:column]
        partners = np.flatnonzero(shares > 1e-8 * shares.max())
    raise CollinearError(np.append(partners, column))
