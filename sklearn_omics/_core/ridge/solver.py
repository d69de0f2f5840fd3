"""A ridge model of any likelihood, fitted through the products of its samples.

Each sample has one predictor, or several that share their prior. With one kernel
``K_b`` a block and ``K = sum_b v_b K_b``, the predictors are ``f = offset + K a``.
The dual coefficients ``a`` maximise::

    log likelihood(f) - a'K a / 2

With ``R'R`` for minus the likelihood's Hessian in ``f``, the log evidence is that
maximum less ``log det(I + R K R') / 2``. Predictors and dual coefficients are flat
vectors, in which those of one sample are neighbours.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import spotrf, spotri
from scipy.sparse.linalg import LinearOperator, cg

from sklearn_omics._core.ridge.evidence import (
    ChosenVariances,
    Derivatives,
    VariancePrior,
    maximize_evidence,
)

_MAX_NEWTON_STEPS = 100
_MAX_HALVINGS = 30
_ROUGH_TOL = 0.1  # the Newton step that promises less is the last


class Expansion(NamedTuple):
    """A log-likelihood to second order in the predictors.

    `root` multiplies a vector or a matrix by R, and `transposed_root` by R'. Both may
    overwrite it.
    """

    log_likelihood: float
    gradient: NDArray
    root: Callable[[NDArray], NDArray]
    transposed_root: Callable[[NDArray], NDArray]


class Likelihood(Protocol):
    """What the solver asks of an outcome."""

    n_predictors: int  # of each sample
    intercept_variance: float  # zero where the likelihood ignores a constant

    def expand(self, predictors: NDArray) -> Expansion:
        """Return the value and the derivatives at these predictors."""


class RidgeSolution(NamedTuple):
    """A fit, with samples in the order of the kernels."""

    chosen: ChosenVariances
    dual: NDArray  # samples x predictors
    contributions: NDArray  # blocks x samples x predictors


class KernelRidge:
    """A model's kernels and likelihood, and the dual coefficients found so far."""

    influence: NDArray  # Q = R' inv(I + R K R') R, in single precision

    def __init__(self, kernels: NDArray, likelihood: Likelihood) -> None:
        self.kernels = kernels
        self.likelihood = likelihood
        self.offset: NDArray | float = 0.0
        self.shape = (kernels.shape[1], likelihood.n_predictors)
        self.dual = np.zeros(self.shape).ravel()
        # Single precision halves the cost, and the variances need only two digits.
        self._rough_kernels = kernels.astype(np.float32)

    def choose_variances(self, priors: list[VariancePrior]) -> ChosenVariances:
        """Find the variances that the evidence and their priors favour."""
        return maximize_evidence(self._derivatives, priors)

    def solve(self, chosen: ChosenVariances) -> RidgeSolution:
        """Find the dual coefficients exactly, at the current offset."""
        self._find_mode(self._sum(self.kernels, chosen.variances), tol=1e-10)
        dual = self.dual.reshape(self.shape)
        contributions = chosen.variances[:, None, None] * (self.kernels @ dual)
        return RidgeSolution(chosen, dual, contributions)

    def approach(self, variances: NDArray) -> None:
        """Bring `dual` near its best at these variances, and set `influence` there."""
        kernel = self._sum(self._rough_kernels, variances)
        self.influence = self._influence(kernel, self._find_mode(kernel, _ROUGH_TOL))

    def _derivatives(self, variances: NDArray) -> Derivatives:
        """Differentiate the evidence, holding R fixed.

        The slope in ``log v_b`` is ``v_b (a'K_b a - trace(Q K_b)) / 2``. The curvature
        is the average information, ``(v_b K_b a)' Q (v_c K_c a) / 2``.
        """
        self.approach(variances)
        kernels = self._rough_kernels
        influence = self.influence
        dual = self.dual.astype(np.float32).reshape(self.shape)
        contributions = variances[:, None] * (kernels @ dual).reshape(len(kernels), -1)
        by_sample = influence
        if self.shape[1] > 1:
            by_sample = np.einsum("ikjk->ij", influence.reshape(self.shape * 2))
        traces = variances * (kernels.reshape(len(kernels), -1) @ by_sample.ravel())
        return Derivatives(
            slope=(contributions @ self.dual - traces) / 2,
            curvature=contributions @ (influence @ contributions.T.astype("f4")) / 2,
        )

    def _sum(self, kernels: NDArray, variances: NDArray) -> NDArray:
        kernel = np.tensordot(variances.astype(kernels.dtype), kernels, 1)
        if self.likelihood.intercept_variance:
            kernel += self.likelihood.intercept_variance
        return kernel

    def _times(self, kernel: NDArray, vector: NDArray) -> NDArray:
        columns = vector.astype(kernel.dtype).reshape(self.shape)
        return (kernel @ columns).astype(np.float64).ravel()

    def _influence(self, kernel: NDArray, expansion: Expansion) -> NDArray:
        """Return Q in single precision, overwriting the kernel."""
        if self.shape[1] > 1:
            kernel = np.kron(kernel, np.eye(self.shape[1], dtype=np.float32))
        system = _on_both_sides(expansion.root, kernel)
        diagonal = slice(None, None, len(system) + 1)
        system.ravel()[diagonal] += 1
        # The transpose is the Fortran order that LAPACK works on without a copy.
        factor, _ = spotrf(system.T, overwrite_a=True)
        upper, _ = spotri(factor, overwrite_c=True)
        inverse = np.add(upper, upper.T, order="C")
        inverse.ravel()[diagonal] /= 2
        return _on_both_sides(expansion.transposed_root, inverse)

    def _find_mode(self, kernel: NDArray, tol: float) -> Expansion:
        """Take damped Newton steps, until one promises less gain than `tol`."""
        fitted = self._times(kernel, self.dual)
        expansion = self.likelihood.expand(self.offset + fitted)
        objective = expansion.log_likelihood - self.dual @ fitted / 2
        for _ in range(_MAX_NEWTON_STEPS):
            residual = expansion.gradient - self.dual
            step = self._newton_step(kernel, expansion, residual)
            change = self._times(kernel, step)
            for length in 0.5 ** np.arange(_MAX_HALVINGS):
                new_dual = self.dual + length * step
                new_fitted = fitted + length * change
                expansion = self.likelihood.expand(self.offset + new_fitted)
                value = expansion.log_likelihood - new_dual @ new_fitted / 2
                if value >= objective - tol / 10:
                    break
            self.dual = new_dual
            fitted = new_fitted
            objective = value
            if residual @ change < tol:
                break
        return expansion

    def _newton_step(
        self, kernel: NDArray, expansion: Expansion, residual: NDArray
    ) -> NDArray:
        """Return ``(I - Q K) residual``, by conjugate gradients."""
        root = expansion.root
        transposed_root = expansion.transposed_root

        def system(vector: NDArray) -> NDArray:
            return vector + root(self._times(kernel, transposed_root(vector.copy())))

        operator = LinearOperator((len(residual),) * 2, system, dtype=np.float64)
        solved, _ = cg(operator, root(self._times(kernel, residual)), rtol=1e-3)
        return residual - transposed_root(solved)


def _on_both_sides(times: Callable[[NDArray], NDArray], symmetric: NDArray) -> NDArray:
    """Return ``A M A'``, where `times` multiplies by A."""
    return times(np.ascontiguousarray(times(symmetric).T))
