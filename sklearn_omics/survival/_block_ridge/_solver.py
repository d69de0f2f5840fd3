"""The risks of a kernel Cox model, and the variances that its evidence favours."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import spotrf, spotri
from scipy.sparse.linalg import LinearOperator, cg

from sklearn_omics._core.risk_sets import RiskSets, RiskSetSums

_MAX_STEP = 1.5  # in a log variance
_SMALL_STEP = 0.05
_MAX_ROUNDS = 50


class BlockRidgeSolution(NamedTuple):
    """A fit, with rows in the order of the risk sets."""

    variances: NDArray
    dual: NDArray
    shares: NDArray  # each block's part of the risks
    n_rounds: int
    converged: bool


class _Root:
    """R, where R'R is minus the Hessian of Breslow's likelihood in the risks."""

    def __init__(self, risk: NDArray, sums: RiskSetSums) -> None:
        self.shares = np.exp(risk - np.logaddexp.accumulate(risk))
        self.scales = np.sqrt(sums.expected * (1 - self.shares))

    def apply(self, rows: NDArray, *, transposed: bool = False) -> NDArray:
        """Multiply a vector or a matrix, in place."""
        from sklearn_omics.survival._block_ridge import _kernels

        function = _kernels.apply_transposed_root if transposed else _kernels.apply_root
        factors = (
            values.astype(rows.dtype, copy=False)
            for values in (self.shares, self.scales)
        )
        function(rows.reshape(len(rows), -1), *factors)
        return rows

    def sandwich(self, symmetric: NDArray, *, transposed: bool = False) -> NDArray:
        """Return R M R', or R' M R, overwriting M."""
        half = self.apply(symmetric, transposed=transposed)
        return self.apply(np.ascontiguousarray(half.T), transposed=transposed)


def fit_block_ridge(
    kernels: NDArray, risk_sets: RiskSets, log_means: NDArray, log_sds: NDArray
) -> BlockRidgeSolution:
    """Maximise the Laplace evidence times a Gaussian prior on the log variances."""
    logs, dual = log_means.copy(), np.zeros(len(risk_sets.event))
    # Single precision halves the cost, and the variances need only two digits.
    rough = kernels.astype(np.float32)
    n_rounds, converged = 0, False
    while not converged and n_rounds < _MAX_ROUNDS:
        variances = np.exp(logs)
        kernel = np.tensordot(variances.astype(np.float32), rough, 1)
        dual, root = _find_mode(kernel, risk_sets, dual, 1e-3)
        shares = variances[:, None] * (rough @ dual.astype(np.float32))
        influence = _influence(kernel, root)
        traces = variances * (rough.reshape(len(rough), -1) @ influence.ravel())
        slope = (shares @ dual - traces) / 2
        curvature = shares @ (influence @ shares.T.astype(np.float32)) / 2
        # Where the evidence falls, this estimate of its curvature vanishes too soon.
        curvature += np.diag(log_sds**-2 + np.maximum(-slope, 0))
        step = np.linalg.solve(curvature, slope - (logs - log_means) / log_sds**2)
        logs += step.clip(-_MAX_STEP, _MAX_STEP) * (1 if n_rounds < 10 else 0.5)
        n_rounds, converged = n_rounds + 1, np.abs(step).max() < _SMALL_STEP

    variances = np.exp(logs)
    dual, _ = _find_mode(np.tensordot(variances, kernels, 1), risk_sets, dual, 1e-12)
    shares = variances[:, None] * (kernels @ dual)
    return BlockRidgeSolution(variances, dual, shares, n_rounds, converged)


def _influence(kernel: NDArray, root: _Root) -> NDArray:
    """Return R' (I + R K R')^-1 R, overwriting the kernel."""
    system = root.sandwich(kernel)
    system.ravel()[:: len(system) + 1] += 1
    # The transposes are the Fortran order that LAPACK works on without a copy.
    upper = spotri(spotrf(system.T, overwrite_a=True)[0], overwrite_c=True)[0]
    inverse = np.add(upper, upper.T, order="C")
    inverse.ravel()[:: len(inverse) + 1] /= 2
    return root.sandwich(inverse, transposed=True)


def _find_mode(
    kernel: NDArray,
    risk_sets: RiskSets,
    dual: NDArray,
    tol: float,
) -> tuple[NDArray, _Root]:
    """Run Newton's method on the dual coefficients, with conjugate gradients."""

    def times_kernel(vector: NDArray) -> NDArray:
        return (kernel @ vector.astype(kernel.dtype)).astype(np.float64)

    risk = times_kernel(dual)
    sums = risk_sets.sums(risk)
    objective = sums.log_likelihood - dual @ risk / 2
    for _ in range(100):
        root, residual = _Root(risk, sums), risk_sets.event - sums.expected - dual

        def system(x: NDArray, root: _Root = root) -> NDArray:
            return x + root.apply(times_kernel(root.apply(x.copy(), transposed=True)))

        operator = LinearOperator((len(dual),) * 2, system, dtype=np.float64)
        target = root.apply(times_kernel(residual))
        step = residual - root.apply(
            cg(operator, target, rtol=1e-3)[0], transposed=True
        )
        change = times_kernel(step)
        gain = residual @ change
        for length in 0.5 ** np.arange(30):
            new_dual, new_risk = dual + length * step, risk + length * change
            sums = risk_sets.sums(new_risk)
            value = sums.log_likelihood - new_dual @ new_risk / 2
            if value >= objective - 10 * tol:
                break
        dual, risk, objective = new_dual, new_risk, value
        if gain < 100 * tol:
            break
    return dual, _Root(risk, sums)
