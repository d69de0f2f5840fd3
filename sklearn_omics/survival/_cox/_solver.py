"""Newton's method for the ridge-penalised Cox model, on arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.linalg.lapack import dposv, dpotrf

from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.saving import saved_as

# A column is redundant when the others leave less than this share of its variation.
REDUNDANCY = 1e-11


@saved_as("Cox solution")
class CoxSolution(NamedTuple):
    """A fit, with the derivatives that the tests need when there is no penalty."""

    coef: NDArray
    risk: NDArray
    log_likelihood: float
    null_log_likelihood: float
    information: NDArray
    score_statistic: float
    n_iter: int
    converged: bool


class CollinearError(ArithmeticError):
    """The data cannot tell these columns apart; a lone column is constant."""

    def __init__(self, columns: NDArray) -> None:
        self.columns = columns


class DivergenceError(ArithmeticError):
    """The likelihood keeps rising as these columns' coefficients go to infinity."""

    def __init__(self, columns: NDArray) -> None:
        self.columns = columns


def fit_cox(
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
    *,
    max_iter: int = 100,
    tol: float = 1e-9,
) -> CoxSolution:
    """Maximise the log partial likelihood less ``sum(penalty * coef**2) / 2``.

    `design` is centred and in the order of `risk_sets`. It is overwritten when it
    has more penalised columns than rows.
    """
    free = (penalty == 0).nonzero()[0]
    try:
        if len(penalty) - len(free) > len(design):
            return _fit_wide(design, risk_sets, penalty, free, max_iter, tol)
        return _newton(design, risk_sets, penalty, free, max_iter, tol)
    except (CollinearError, DivergenceError) as error:
        error.columns = free[error.columns]
        raise


def _fit_wide(
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
    free: NDArray,
    max_iter: int,
    tol: float,
) -> CoxSolution:
    """Fit the penalised columns through their principal scores, which is exact."""
    unpenalized = design[:, free]
    scale = np.divide(
        1, np.sqrt(penalty), out=np.zeros_like(penalty), where=penalty > 0
    )
    design *= scale
    variances, axes = eigh(design @ design.T, driver="evd", check_finite=False)
    kept = variances > variances[-1] * len(design) * np.finfo(float).eps
    lengths, axes = np.sqrt(variances[kept]), axes[:, kept]

    solution = _newton(
        np.hstack([unpenalized, axes * lengths]),
        risk_sets,
        np.repeat([0.0, 1.0], [len(free), len(lengths)]),
        np.arange(len(free)),
        max_iter,
        tol,
    )
    coef = scale * ((axes @ (solution.coef[len(free) :] / lengths)) @ design)
    coef[free] = solution.coef[: len(free)]
    return solution._replace(coef=coef)


def _newton(
    design: NDArray,
    risk_sets: RiskSets,
    penalty: NDArray,
    free: NDArray,
    max_iter: int,
    tol: float,
) -> CoxSolution:
    """Run damped Newton steps from zero. Errors give positions within `free`."""
    n_samples, n_features = design.shape
    coef, step, risk = np.zeros(n_features), np.zeros(n_features), np.zeros(n_samples)
    sums = risk_sets.sums(risk, design)
    objective = null_log_likelihood = sums.log_likelihood
    gradient, information = risk_sets.derivatives(sums, design)
    if len(free):
        squares = np.einsum("ij,ij->j", design, design)[free]
        _check_identifiable(information[free][:, free], squares)
    ridge = np.diag(penalty)

    score_statistic, n_iter, n_flat, spread = 0.0, 0, 0, 0.0
    converged = n_features == 0
    while not converged and n_iter < max_iter:
        gradient -= penalty * coef
        _, direction, singular = dposv(information + ridge, gradient)
        if singular:
            break
        step, gain = direction, float(direction @ gradient)
        if n_iter == 0:
            score_statistic = gain
        n_iter += 1

        change = design @ step
        reach = change.max() - change.min()
        # Flat likelihood under long steps is the mark of an optimum at infinity.
        converged = gain < tol and reach < 1e-2
        n_flat = n_flat + 1 if gain < min(tol, 1e-9) and not converged else 0
        if n_flat == 3 and len(free):
            break

        # A wild step could land where the gradient underflows, and pass for converged.
        length = min(1.0, max(10.0, spread) / reach) if reach else 1.0
        for _ in range(50):
            new_coef, new_risk = coef + length * step, risk + length * change
            sums = risk_sets.sums(new_risk, design)
            value = sums.log_likelihood - (penalty * new_coef) @ new_coef / 2
            if value >= objective - 1e-12 * (1 + abs(objective)):
                break
            length /= 2
        coef, risk, objective = new_coef, new_risk, value
        spread += length * reach
        gradient, information = risk_sets.derivatives(sums, design)

    if len(free) and not converged and n_iter < max_iter:
        growth = np.abs(step[free]) * np.sqrt(squares)
        raise DivergenceError(np.flatnonzero(growth >= 0.1 * growth.max()))
    return CoxSolution(
        coef,
        risk,
        sums.log_likelihood,
        null_log_likelihood,
        information,
        score_statistic,
        n_iter,
        converged,
    )


def _check_identifiable(information: NDArray, squares: NDArray) -> None:
    """Raise for the first column that the preceding ones explain, naming them."""
    factor, failed = dpotrf(information)
    redundant = factor.diagonal() ** 2 <= REDUNDANCY * squares
    if failed:
        redundant[failed - 1] = True
    if not redundant.any():
        return
    column = int(redundant.argmax())
    partners = np.empty(0, dtype=int)
    if information[column, column] > REDUNDANCY * squares[column]:
        slopes = np.linalg.solve(
            information[:column, :column], information[:column, column]
        )
        shares = slopes**2 * information.diagonal()[:column]
        partners = np.flatnonzero(shares > 1e-8 * shares.max())
    raise CollinearError(np.append(partners, column))
