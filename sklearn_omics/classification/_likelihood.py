"""The multinomial likelihood, as the ridge solver asks for it.

With C classes, a sample has C - 1 predictors: orthonormal contrasts of its logits. No
class is then a reference, and the penalty treats them all alike.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sklearn_omics._core.ridge.solver import Expansion

# It keeps the information of a sample invertible where a class is as good as certain.
_LEAST_INFORMATION = 1e-6
_SHARPNESS_SPREAD = 0.5  # the prior SD of the sharpness's logarithm


class MultinomialLikelihood:
    """The likelihood of classes, given as positions from zero."""

    intercept_variance = 10.0

    def __init__(self, codes: NDArray) -> None:
        self.members = codes[:, None] == np.arange(codes.max() + 1)
        self.contrasts = helmert(self.members.shape[1])  # predictors x classes
        self.n_predictors = len(self.contrasts)

    @property
    def null_predictors(self) -> NDArray:
        """The predictors at which each class has its share of the samples."""
        return self.contrasts @ np.log(self.members.mean(axis=0))

    def expand(self, predictors: NDArray) -> Expansion:
        """Return the value and the derivatives at these predictors."""
        log_chances = self._log_chances(predictors)
        chances = np.exp(log_chances)
        lower = np.linalg.cholesky(self._information(chances))
        return Expansion(
            log_chances[self.members].sum(),
            ((self.members - chances) @ self.contrasts.T).ravel(),
            partial(_times_blocks, lower.transpose(0, 2, 1)),
            partial(_times_blocks, lower),
        )

    def sharpness(self, fitted: NDArray, dual: NDArray, influence: NDArray) -> float:
        """Return the multiple of the fitted effects that best predicts unseen samples.

        Laplace's approximation makes probabilities timid where classes separate. With
        ``W`` a sample's information and ``Q`` its block of the influence, leaving it
        out would have given it the predictors ``f + (inv(W) - inv(Q)) a``.
        """
        blocks = np.einsum("ikil->ikl", influence.reshape(fitted.shape * 2))
        information = self._information(np.exp(self._log_chances(fitted)))
        pull = np.linalg.solve(blocks, dual[..., None])
        pull -= np.linalg.solve(information, dual[..., None])
        effects = fitted - pull[..., 0] - self.null_predictors

        def loss(log_sharpness: float) -> float:
            left_out = self.null_predictors + np.exp(log_sharpness) * effects
            log_loss = -self._log_chances(left_out)[self.members].sum()
            return log_loss + (log_sharpness / _SHARPNESS_SPREAD) ** 2 / 2

        best = minimize_scalar(loss, bounds=(-3, 3), method="bounded")
        return float(np.exp(best.x))

    def _log_chances(self, predictors: NDArray) -> NDArray:
        logits = predictors.reshape(-1, self.n_predictors) @ self.contrasts
        return log_softmax(logits, axis=1)

    def _information(self, chances: NDArray) -> NDArray:
        """Return each sample's covariance of the contrasts of its class."""
        deviations = self.contrasts - (chances @ self.contrasts.T)[:, :, None]
        covariance = (deviations * chances[:, None]) @ deviations.transpose(0, 2, 1)
        return covariance + _LEAST_INFORMATION * np.eye(self.n_predictors)


def _times_blocks(blocks: NDArray, rows: NDArray) -> NDArray:
    """Multiply by the block-diagonal matrix that has one block a sample."""
    blocks = blocks.astype(rows.dtype, copy=False)
    by_sample = rows.reshape(*blocks.shape[:2], -1)
    # A stack of products of size one is slow.
    product = blocks * by_sample if blocks.shape[1] == 1 else blocks @ by_sample
    return product.reshape(rows.shape)
