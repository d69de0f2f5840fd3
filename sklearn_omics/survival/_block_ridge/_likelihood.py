"""Cox's partial likelihood, as the ridge solver asks for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.ridge.solver import Expansion
from sklearn_omics._core.risk_sets import RiskSets


class CoxLikelihood:
    """The partial likelihood of risks that are in the order of the risk sets.

    The root is exact without tied events, and under Breslow's rule. Under Efron's it
    leaves out one small term for each tied time, which slows Newton's method a little
    and does not move its answer.
    """

    n_predictors = 1
    intercept_variance = 0.0

    def __init__(self, risk_sets: RiskSets) -> None:
        self.risk_sets = risk_sets

    def expand(self, predictors: NDArray) -> Expansion:
        """Return the value and the derivatives at these risks."""
        from sklearn_omics.survival._block_ridge import _kernels

        sums = self.risk_sets.sums(predictors)
        shares = _kernels.running_shares(predictors, self.risk_sets.stratum_bounds)
        scales = np.sqrt(sums.expected * (1 - shares))
        return Expansion(
            sums.log_likelihood,
            self.risk_sets.event - sums.expected,
            partial(_apply, _kernels.apply_root, shares, scales),
            partial(_apply, _kernels.apply_transposed_root, shares, scales),
        )


def _apply(loop: Callable, shares: NDArray, scales: NDArray, rows: NDArray) -> NDArray:
    loop(
        rows.reshape(len(rows), -1),
        shares.astype(rows.dtype, copy=False),
        scales.astype(rows.dtype, copy=False),
    )
    return rows
